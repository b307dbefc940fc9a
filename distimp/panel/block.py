"""Blocks: prepared dates in a compact form, shared by every window that overlaps them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from distimp.jit import kernel
from distimp.panel.preparation import Preparation
from distimp.panel.slab import SlabReader
from distimp.panel.survey import Kind, date_bounds, first_distinct
from distimp.ranks import rank_codes


@dataclass(frozen=True)
class Block:
    """Consecutive dates. Ranks are held as whole numbers, in half the room of float32."""

    start: int
    bounds: np.ndarray  # where each date's rows start, and where the last ends
    kinds: np.ndarray
    line: np.ndarray  # each feature's line in `codes`, or ~line in `raw`
    codes: np.ndarray
    counts: np.ndarray
    raw: np.ndarray
    levels: np.ndarray  # market-wide features x dates
    end: np.ndarray
    asset: np.ndarray
    target: np.ndarray
    weight: np.ndarray | None

    @property
    def stop(self) -> int:
        """The position after the last date."""
        return self.start + len(self.bounds) - 1

    @property
    def nbytes(self) -> int:
        """The memory held."""
        return sum(getattr(value, "nbytes", 0) for value in vars(self).values())

    def locate(self, dates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The date of every row on these dates, and its place among that date's rows."""
        sizes = np.diff(self.bounds)[dates - self.start]
        offset = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        return np.repeat(dates, sizes).astype(np.int32), offset.astype(np.int32)


def load_block(reader: SlabReader, preparation: Preparation, kinds: np.ndarray) -> Block:
    """Read some dates, and prepare and rank their continuous features."""
    continuous = kinds == Kind.CONTINUOUS
    slab = preparation.apply(reader.read(), continuous)
    bounds = date_bounds(slab, reader)
    ranked = continuous & preparation.ranks
    codes, counts = rank_codes(slab.values if ranked.all() else slab.values[ranked], bounds)
    line = np.where(ranked, np.cumsum(ranked) - 1, ~(np.cumsum(~ranked) - 1))
    levels = first_distinct(slab.values[kinds == Kind.MARKET], bounds, 1)[:, :, 0].T.copy()
    labels = slab.end, slab.asset, slab.target, slab.weight
    raw = slab.values[~ranked]
    return Block(reader.start, bounds, kinds, line, codes, counts, raw, levels, *labels)


def levels_on(blocks: Sequence[Block], dates: np.ndarray) -> np.ndarray:
    """The market-wide features x these dates, from consecutive blocks that hold them."""
    return np.hstack([block.levels for block in blocks])[:, dates - blocks[0].start]


class Selection:
    """Some rows of some blocks, from which features are read a few at a time."""

    def __init__(self, blocks: Sequence[Block], date: np.ndarray, offset: np.ndarray) -> None:
        self._n_rows, self._n_features = len(date), len(blocks[0].line)
        # Runs of neighbouring rows decode with vector instructions.
        first = np.flatnonzero((np.diff(date, prepend=-1) != 0) | (np.diff(offset, prepend=0) != 1))
        runs = np.column_stack(
            [first, np.diff(first, append=len(date)), date[first], offset[first]]
        )
        self._runs = []
        for block in blocks:
            low, high = np.searchsorted(runs[:, 2], [block.start, block.stop])
            if high > low:
                self._runs.append((block, runs[low:high] - [0, 0, block.start, 0]))

    def read(self, features: np.ndarray | None = None) -> np.ndarray:
        """These features (by default all) x the rows, as float32."""
        if features is None:
            features = np.arange(self._n_features)
        out = np.empty((len(features), self._n_rows), np.float32)
        for block, runs in self._runs:
            lines = block.line[features]
            _decode(block.codes, block.counts, block.raw, block.bounds, lines, runs, out)
        return out


@kernel
def _decode(
    codes: np.ndarray,
    counts: np.ndarray,
    raw: np.ndarray,
    bounds: np.ndarray,
    lines: np.ndarray,
    runs: np.ndarray,
    out: np.ndarray,
) -> None:
    for feature, line in enumerate(lines):
        for run in range(len(runs)):
            size, date = runs[run, 1], runs[run, 2]
            target, first = out[feature, runs[run, 0] :], bounds[date] + runs[run, 3]
            if line < 0:
                values = raw[~line, first:]
                for row in range(size):
                    target[row] = values[row]
            else:
                ranks, n = codes[line, first:], np.float32(counts[line, date])
                for row in range(size):
                    rank = (np.float32(ranks[row]) - n) / (n + n)
                    target[row] = rank if ranks[row] else np.float32(np.nan)
