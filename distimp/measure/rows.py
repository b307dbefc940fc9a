"""The labelled rows that a window keeps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from distimp.panel.block import Block, Selection
from distimp.plan.windows import Window
from distimp.ranks import centred_ranks, run_bounds


@dataclass(frozen=True)
class Rows:
    """Rows in date order: where their features lie, and their labels."""

    date: np.ndarray
    offset: np.ndarray  # the row's place among its date's rows in the blocks
    end: np.ndarray
    asset: np.ndarray
    target: np.ndarray  # for classes, their codes
    weight: np.ndarray

    def __len__(self) -> int:
        return len(self.date)

    def __getitem__(self, which: np.ndarray | slice) -> "Rows":
        return Rows(*(array[which] for array in vars(self).values()))

    @property
    def bounds(self) -> np.ndarray:
        """Where each date's rows start, and where the last ends."""
        return run_bounds(self.date)

    def on(self, dates: np.ndarray) -> "Rows":
        """The rows on these sorted dates."""
        first, last = np.searchsorted(self.date, np.array([dates[0], dates[-1] + 1], np.int32))
        near = self[first:last]
        unbroken = dates[-1] - dates[0] + 1 == len(dates)
        return near if unbroken else near[np.isin(near.date, dates)]

    def select(self, blocks: Sequence[Block]) -> Selection:
        """These rows' features."""
        return Selection(blocks, self.date, self.offset)


def window_rows(
    window: Window, ranks_target: bool, class_values: np.ndarray | None, blocks: Sequence[Block]
) -> Rows:
    """The rows that the window keeps. The target is ranked among these, or later labels leak in."""
    parts = [vars(_kept(window, block)).values() for block in blocks]
    rows = Rows(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))
    if class_values is not None:
        return replace(rows, target=np.searchsorted(class_values, rows.target))
    if ranks_target:
        return replace(rows, target=centred_ranks(rows.target[None], rows.bounds)[0])
    return rows


def _kept(window: Window, block: Block) -> Rows:
    date, offset = block.locate(np.arange(block.start, block.stop))
    weight = np.ones(len(date)) if block.weight is None else block.weight
    rows = Rows(date, offset, block.end, block.asset, block.target, weight)
    return rows[window.keeps(date, block.end) & ~np.isnan(block.target)]
