"""Growing all the trees of a forest, from binned factors and labels."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from distimp.trees.grow import GROWN, SAMPLE, draw_sample, grow_tree
from distimp.trees.layout import Tree
from distimp.trees.settings import Settings


@dataclass(frozen=True)
class Labels:
    """Targets and weights in float32, brought to a scale on which that loses nothing of note."""

    target: np.ndarray
    weight: np.ndarray
    mean: np.ndarray  # what a tree that can't split predicts
    n_classes: int = 0
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def of_numbers(cls, y: np.ndarray, weight: np.ndarray) -> Self:
        """A continuous target."""
        centre = float(np.median(y[weight > 0]))
        scale = float(np.abs(y - centre).max()) or 1.0
        target = ((y - centre) / scale).astype(np.float32)
        mean = np.average(y, weights=weight, keepdims=True)
        return cls(target, _scaled(weight), mean, centre=centre, scale=scale)

    @classmethod
    def of_classes(cls, codes: np.ndarray, n_classes: int, weight: np.ndarray) -> Self:
        """Classes numbered from 0."""
        shares = np.bincount(codes, weight, n_classes) / weight.sum()
        return cls(codes.astype(np.float32), _scaled(weight), shares, n_classes)


def grow_forest(
    bins: np.ndarray, edges: np.ndarray, labels: Labels, settings: Settings, gains: np.ndarray
) -> Iterator[Tree]:
    """Yield trees as they grow, filling `gains` (trees, features) with their falls in impurity."""
    grow = partial(_grow_some, bins, edges, labels, settings, settings.draw_seeds(), gains)
    first, *others = np.array_split(np.arange(len(gains)), settings.n_threads)
    with ThreadPoolExecutor(settings.n_threads) as pool:
        theirs = pool.map(lambda numbers: list(grow(numbers)), others)
        yield from grow(first)
        for trees in theirs:
            yield from trees


def _grow_some(
    bins: np.ndarray,
    edges: np.ndarray,
    labels: Labels,
    settings: Settings,
    seeds: np.ndarray,
    gains: np.ndarray,
    numbers: np.ndarray,
) -> Iterator[Tree]:
    """Grow the trees of these numbers, all in the same scratch space."""
    n_rows, limits = bins.shape[1], settings.limits
    # For two classes, Gini impurity is twice the variance of the class number: one sum will do.
    by_class = labels.n_classes > 2 or (labels.n_classes == 2 and limits.entropy)
    most_nodes = 2 * (n_rows // limits.min_leaf) + 2
    lists, nodes = np.empty((2, n_rows), SAMPLE), np.zeros(most_nodes, GROWN)
    totals = np.empty((most_nodes, 2 + (labels.n_classes if by_class else 1)))
    constant = bins.min(axis=1) == bins.max(axis=1)
    for number in numbers:
        state = seeds[[number]]
        size, weight = draw_sample(labels.weight, labels.target, settings.n_draws, state, lists[0])
        if settings.balance_each_tree:
            weight = _balance(lists[0, :size])
        own = limits._replace(min_leaf_weight=limits.min_leaf_weight * weight)
        n_nodes = grow_tree(bins, constant, lists, size, own, state, nodes, totals, gains[number])
        yield _as_tree(nodes[:n_nodes], totals[:n_nodes], edges, labels)


def _balance(sample: np.ndarray) -> float:
    """Give the classes of a bootstrap the same weight, and return the total."""
    codes = sample["target"].astype(np.intp)
    sample["weight"] /= np.bincount(codes, sample["weight"])[codes]
    return float(sample["weight"].sum(dtype=np.float64))


def _as_tree(nodes: np.ndarray, totals: np.ndarray, edges: np.ndarray, labels: Labels) -> Tree:
    if len(nodes) == 1:
        value = labels.mean[None]
    elif labels.n_classes:
        value = np.clip(totals[:, 2:] / totals[:, 1:2], 0.0, 1.0)
    else:
        value = totals[:, 2:] / totals[:, 1:2] * labels.scale + labels.centre
    return Tree(
        feature=nodes["feature"].copy(),
        threshold=edges[nodes["feature"], nodes["bin"]],
        missing_left=nodes["missing_left"] > 0,
        left=nodes["left"].copy(),
        right=nodes["left"] + 1,
        value=value[:, -1:] if labels.n_classes == 2 else value,
    )


def _scaled(weight: np.ndarray) -> np.ndarray:
    return (weight / weight.max()).astype(np.float32)
