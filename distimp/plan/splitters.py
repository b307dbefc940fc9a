"""Purged folds of whole dates."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

from distimp.errors import InputError, require_count
from distimp.panel.panel import Panel
from distimp.panel.positions import frame_positions

MOST_FOLDS = 1_000


@dataclass(frozen=True)
class Fold:
    """One split, as rules on a row's date and label end (positions among the panel's dates)."""

    number: int
    blocks: tuple[tuple[int, int, int], ...]  # first test date, last test date, last label end
    embargo: int = 0
    forward_only: bool = False

    def tests(self, date: np.ndarray) -> np.ndarray:
        """Rows in a test block."""
        return np.any([(date >= first) & (date <= last) for first, last, _ in self.blocks], axis=0)

    def overlaps(self, date: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Rows whose span meets the span of a test block."""
        return np.any([(end >= first) & (date <= reach) for first, _, reach in self.blocks], axis=0)

    def embargoes(self, date: np.ndarray) -> np.ndarray:
        """Rows just after the span of a test block."""
        after = [(date > reach) & (date <= reach + self.embargo) for _, _, reach in self.blocks]
        return np.any(after, axis=0)

    def considers(self, date: np.ndarray) -> np.ndarray:
        """Rows that would train if nothing were purged."""
        return date < self.blocks[0][0] if self.forward_only else ~self.tests(date)

    def trains(self, date: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Rows to train on."""
        if not self.blocks:
            return np.ones(len(date), bool)
        return self.considers(date) & ~self.overlaps(date, end) & ~self.embargoes(date)


@dataclass(frozen=True)
class Splitter(ABC):
    """What all splitters share, scikit-learn's `cv` protocol included."""

    panel: Panel | None = field(default=None, kw_only=True, repr=False, compare=False)

    @abstractmethod
    def _layout(self) -> tuple[int, list[tuple[int, ...]]]:
        """How many blocks to cut the dates into, and the blocks that each fold tests."""

    @abstractmethod
    def _fold(self, number: int, blocks: tuple[tuple[int, int, int], ...], n_dates: int) -> Fold:
        """The fold that tests these blocks, in a window of `n_dates`."""

    def folds(self, date: np.ndarray, end: np.ndarray, n_dates: int) -> list[Fold]:
        """The folds over labelled rows with these dates and label ends."""
        n_blocks, tested = self._layout()
        dates = np.unique(date)
        if len(dates) < n_blocks:
            raise InputError(
                f"{self!r} needs at least {n_blocks} dates with usable labels, but there are "
                f"{len(dates)}. Use fewer folds, a longer window or a shorter horizon."
            )
        blocks = [
            (int(run[0]), int(run[-1]), int(end[(date >= run[0]) & (date <= run[-1])].max()))
            for run in np.array_split(dates, n_blocks)
        ]
        return [
            self._fold(number, tuple(blocks[i] for i in chosen), n_dates)
            for number, chosen in enumerate(tested)
        ]

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return len(self._layout()[1])

    def split(
        self, X: Any = None, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Training and test positions in the frame that the panel was made from.

        `X` is that frame's rows in the same order, or the panel itself. Rows that the panel
        leaves out, such as those with no label, are in neither set.
        """
        panel = X if isinstance(X, Panel) else self.panel
        if panel is None:
            raise InputError(
                f"Purging needs each row's date and label end: use {type(self).__name__}"
                "(..., panel=panel), with a Panel made from the same rows."
            )
        found = frame_positions(panel)
        rows, date, end, n_given = found.row, found.date, found.end, found.frame_length
        if X is not None and X is not panel and np.shape(X)[0] != n_given:
            raise InputError(
                f"X has {np.shape(X)[0]:,} rows, but the panel was made from {n_given:,}. "
                "Pass the same rows in the same order."
            )
        for fold in self.folds(date, end, len(panel.dates)):
            train = rows[fold.trains(date, end)]
            if not len(train):
                raise InputError(f"Purging leaves fold {fold.number} of {self!r} no training rows.")
            yield train, rows[fold.tests(date)]


class _Embargoed(Splitter):
    """A splitter that also trains on dates after its test blocks."""

    embargo: int | None

    def __post_init__(self) -> None:
        if self.embargo is not None:
            require_count("embargo, a number of dates,", self.embargo, 0)

    def _fold(self, number: int, blocks: tuple[tuple[int, int, int], ...], n_dates: int) -> Fold:
        return Fold(number, blocks, -(-n_dates // 100) if self.embargo is None else self.embargo)


@dataclass(frozen=True)
class PurgedKFold(_Embargoed):
    """Test each run of dates once; train on the rest, less labels that overlap the test's.

    Parameters
    ----------
    n_splits : int
        The number of folds.
    embargo : int, optional
        Dates to leave out of training after the last test label ends. By default 1% of the
        window's dates, rounded up.
    panel : Panel, optional
        Needed only as `cv=` in scikit-learn's own tools.

    Examples
    --------
    >>> import distimp as di
    >>> panel = di.Panel(di.datasets.make_factors(), target="ret", horizon=1)
    >>> len(list(di.PurgedKFold(3, embargo=2).split(panel)))
    3
    """

    n_splits: int = 5
    embargo: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("n_splits", self.n_splits, 2)
        _limit_folds(self.n_splits)

    def _layout(self) -> tuple[int, list[tuple[int, ...]]]:
        return self.n_splits, [(block,) for block in range(self.n_splits)]


@dataclass(frozen=True)
class CombinatorialPurgedKFold(_Embargoed):
    """Cut the dates into blocks and test every choice of `n_test_blocks` of them.

    Each test block is purged and embargoed on its own, so the dates between two still train.

    Parameters
    ----------
    n_blocks, n_test_blocks : int
        Blocks in all, and in each fold's test set.
    embargo, panel
        As for `PurgedKFold`.

    Examples
    --------
    >>> CombinatorialPurgedKFold(6, 2).get_n_splits()
    15
    """

    n_blocks: int = 6
    n_test_blocks: int = 2
    embargo: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("n_test_blocks", self.n_test_blocks, 1)
        require_count("n_blocks", self.n_blocks, self.n_test_blocks + 1)
        _limit_folds(self.n_blocks)
        _limit_folds(math.comb(self.n_blocks, self.n_test_blocks))

    def _layout(self) -> tuple[int, list[tuple[int, ...]]]:
        return self.n_blocks, list(combinations(range(self.n_blocks), self.n_test_blocks))


@dataclass(frozen=True)
class WalkForward(Splitter):
    """Test each run of dates but the first; train on the labels that end before it starts.

    Parameters
    ----------
    n_splits : int
        The number of folds; the dates are cut into one more run than that.
    panel : Panel, optional
        Needed only as `cv=` in scikit-learn's own tools.

    Examples
    --------
    >>> WalkForward(4).get_n_splits()
    4
    """

    n_splits: int = 5

    def __post_init__(self) -> None:
        require_count("n_splits", self.n_splits, 1)
        _limit_folds(self.n_splits)

    def _layout(self) -> tuple[int, list[tuple[int, ...]]]:
        return self.n_splits + 1, [(block + 1,) for block in range(self.n_splits)]

    def _fold(self, number: int, blocks: tuple[tuple[int, int, int], ...], n_dates: int) -> Fold:
        return Fold(number, blocks, forward_only=True)


def _limit_folds(count: int) -> None:
    if count > MOST_FOLDS:
        raise InputError(f"{count:,} folds are more than the limit of {MOST_FOLDS:,}. Use fewer.")
