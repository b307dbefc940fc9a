"""Trees as the libraries describe them, and how they are laid out as one `Ensemble`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from distimp.jit import kernel
from distimp.trees.ensemble import Ensemble, Link, read_only
from distimp.trees.walk import COLUMN, LEAF, NODE, key_of

MOST_COLUMNS = _MOST_CATEGORIES = 1 << 16


class UnsupportedError(Exception):
    """The flat format can't reproduce this model exactly."""


@dataclass(frozen=True)
class Tree:
    """Arrays with an entry for each node. The root is first, and a leaf has a negative `left`.

    A value goes left if it is at most `threshold`, or at a node in `categories`, if it is listed.
    """

    feature: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray  # (nodes, outputs of one tree)
    output: int = 0
    categories: Mapping[int, np.ndarray] = field(default_factory=dict)

    def mirrored(self, at: np.ndarray) -> Self:
        """Exchange the children of the nodes marked in `at`, missing values going with theirs."""
        left, right = np.where(at, [self.right, self.left], [self.left, self.right])
        return replace(self, left=left, right=right, missing_left=self.missing_left ^ at)


def set_bits(words: np.ndarray) -> np.ndarray:
    """The members of a set that is stored as the bits of 32-bit words."""
    return np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))


def assemble(
    trees: Iterable[Tree],
    n_features: int,
    link: Link,
    *,
    baseline: np.ndarray | None = None,
    divisor: int = 1,
    blanks: Mapping[int, tuple[float, float]] | None = None,
) -> Ensemble:
    """Lay trees end to end. `blanks` gives features a range of values that count as missing."""
    columns = _Columns(n_features, blanks or {})
    starts, placed = [0], []
    for tree in trees:
        placed.append((*_lay_out(tree, columns, starts[-1]), tree.output))
        starts.append(starts[-1] + len(placed[-1][0]))
    if not placed or len(columns.columns) > MOST_COLUMNS:
        raise UnsupportedError
    nodes, values, depths, largest, outputs = zip(*placed, strict=True)
    return Ensemble(
        nodes=np.concatenate(nodes, dtype=NODE),
        values=_snap(np.concatenate(values, axis=1), sum(largest)),
        starts=np.array(starts, np.int64),
        outputs=np.array(outputs, np.int64),
        depth=max(depths),
        columns=np.array(columns.columns, COLUMN),
        tables=columns.tables(),
        n_features=n_features,
        baseline=np.zeros(len(values[0])) if baseline is None else np.ravel(baseline),
        divisor=divisor,
        link=link,
    )


class _Columns:
    """What the kernel reads: a column for each feature, then one for each category split."""

    def __init__(self, n_features: int, blanks: Mapping[int, tuple[float, float]]) -> None:
        self.columns: list[tuple[int, ...]] = [(feature, -1, 0, 0) for feature in range(n_features)]
        for feature, ends in blanks.items():
            low, high = (key_of(np.float32(end)) for end in ends)
            self.columns[feature] = (feature, -1, low, high)
        self.splits: dict[tuple[int, tuple[int, ...]], int] = {}

    def read_by(self, tree: Tree) -> tuple[np.ndarray, np.ndarray]:
        """Each node's column and threshold, a category split being 0 for left and 1 for right."""
        if not tree.categories:
            return tree.feature, tree.threshold
        column, threshold = tree.feature.astype(np.int32), tree.threshold.copy()
        for node, listed in tree.categories.items():
            split = int(column[node]), tuple(listed.tolist())
            if split not in self.splits:
                feature, _, *blank = self.columns[split[0]]
                self.columns.append((feature, len(self.splits), *blank))
                self.splits[split] = len(self.columns) - 1
            column[node], threshold[node] = self.splits[split], 0.5
        return column, threshold

    def tables(self) -> np.ndarray:
        """The key of each split and code, with a last entry for all codes beyond."""
        highest = max((max(listed, default=0) for _, listed in self.splits), default=0)
        if highest >= _MOST_CATEGORIES:
            raise UnsupportedError
        tables = np.full((len(self.splits), highest + 2), key_of(np.float32(1)), np.uint32)
        left = key_of(np.float32(0))
        for table, (_, listed) in zip(tables, self.splits, strict=True):
            table[list(listed)] = left
        return tables


def _lay_out(
    tree: Tree, columns: _Columns, start: int
) -> tuple[np.ndarray, np.ndarray, int, float]:
    """A tree's nodes and leaves, numbered from `start`; its depth, and its largest leaf value."""
    # There is one more leaf than splits, and both get that many places.
    size = len(tree.left) // 2 + 1
    nodes, values = np.zeros(size, NODE), np.zeros((tree.value.shape[1], size))
    column, threshold = columns.read_by(tree)
    depth = _place(
        read_only(column, np.int32),
        read_only(threshold, np.float64),
        read_only(tree.missing_left, np.bool_),
        read_only(tree.left, np.int32),
        read_only(tree.right, np.int32),
        read_only(tree.value, np.float64),
        start,
        nodes,
        values,
    )
    return nodes, values, depth, np.abs(values).max()


def _snap(values: np.ndarray, reach: float) -> np.ndarray:
    """Round to the finest grid on which all sums up to twice `reach` are exact."""
    _, exponent = np.frexp(reach)
    step = 2.0 ** max(int(exponent) - 52, -1000)
    values /= step
    np.rint(values, out=values)
    values *= step
    return values


@kernel
def _place(
    column: np.ndarray,
    threshold: np.ndarray,
    missing_left: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    value: np.ndarray,
    start: int,
    nodes: np.ndarray,
    values: np.ndarray,
) -> int:
    """Write a tree depth first, and return its depth."""
    nodes[0].limit = 0xFFFFFFFF  # a tree of one leaf gets a root that sends all rows to it
    pending = [(np.int32(0), 0, 0, 0)]
    n_nodes = n_leaves = depth = 0
    while pending:
        source, parent, side, level = pending.pop()
        if left[source] < 0:
            nodes[parent].children[side] = LEAF + start + n_leaves
            for part in range(len(values)):
                values[part, n_leaves] = value[source, part]
            n_leaves, depth = n_leaves + 1, max(depth, level)
        else:
            nodes[parent].children[side] = start + n_nodes
            # The highest float32 that goes left: rounding may have passed the threshold.
            rounded = np.float32(threshold[source])
            key = np.int64(key_of(rounded)) - (rounded > threshold[source])
            node, shift = nodes[n_nodes], 0 if missing_left[source] else 1
            node.column, node.shift, node.limit = column[source], shift, key - shift
            pending.append((right[source], n_nodes, 1, level + 1))
            pending.append((left[source], n_nodes, 0, level + 1))
            n_nodes += 1
    return depth
