"""Rank correlation between features over any set of dates, from sums that windows share."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from distimp.panel.block import Block, Selection, levels_on
from distimp.panel.survey import Kind
from distimp.ranks import centred_ranks, run_bounds

_DATES_IN_A_SUM = 8
# A squared rank averages 1/12, so two features need about ten rows in common to be compared.
_LEAST_SQUARES = 0.75


@dataclass(frozen=True)
class Sums:
    """Sums over rows, for each pair of features, where both are present."""

    products: np.ndarray
    squares: np.ndarray  # of the line's feature; one column if nothing is missing

    @classmethod
    def of(cls, ranks: np.ndarray) -> "Sums":
        """From centred ranks, features x rows, which are overwritten."""
        gappy = np.flatnonzero(np.isnan(ranks.sum(axis=1)))
        missing = np.isnan(ranks[gappy])
        ranks[gappy] = np.where(missing, 0, ranks[gappy])
        products = ranks @ ranks.T
        squares = products.diagonal()[:, None].copy()
        if len(gappy):
            squares = np.repeat(squares, len(ranks), axis=1)
            squares[:, gappy] = np.square(ranks) @ (~missing).T.astype(ranks.dtype)
        return cls(products, squares)


def shared_sums(block: Block) -> dict[int, Sums]:
    """Sums for short runs of a block's dates, by first date, where they are smaller than it."""
    sums = {}
    for dates in _runs(block):
        n_rows = block.bounds[dates[-1] + 1 - block.start] - block.bounds[dates[0] - block.start]
        if n_rows >= max(4 * len(block.kinds), 2_000):
            sums[int(dates[0])] = _sums_within(block, dates)
    return sums


def rank_correlation(
    blocks: Sequence[Block], shared: Sequence[dict[int, Sums]], dates: np.ndarray
) -> np.ndarray:
    """Correlation of ranks within these dates; along them for market-wide features.

    It is 0 between the two kinds, for categories, and wherever it is undefined.
    """
    market = blocks[0].kinds == Kind.MARKET
    correlation = np.zeros((len(market), len(market)))
    if not market.all():
        correlation = _correlation(_gather(blocks, shared, dates), len(market))
    if market.any():
        ranks = centred_ranks(levels_on(blocks, dates), np.array([0, len(dates)]))
        correlation[np.ix_(market, market)] = _correlation([Sums.of(ranks)], len(ranks))
    category = blocks[0].kinds == Kind.CATEGORY
    correlation[category] = correlation[:, category] = 0
    np.fill_diagonal(correlation, 1)
    return correlation


def _runs(block: Block) -> list[np.ndarray]:
    if (block.kinds == Kind.MARKET).all():
        return []
    starts = range(block.start, block.stop, _DATES_IN_A_SUM)
    return [np.arange(start, min(start + _DATES_IN_A_SUM, block.stop)) for start in starts]


def _gather(
    blocks: Sequence[Block], shared: Sequence[dict[int, Sums]], dates: np.ndarray
) -> Iterator[Sums]:
    """Shared sums where a whole run is wanted, and fresh ones for the dates left over."""
    for block, ready in zip(blocks, shared, strict=True):
        wanted = np.zeros(block.stop - block.start, bool)
        wanted[dates[(dates >= block.start) & (dates < block.stop)] - block.start] = True
        for first, sums in ready.items():
            run = wanted[first - block.start :][:_DATES_IN_A_SUM]
            if run.all():
                run[:] = False
                yield sums
        if wanted.any():
            yield _sums_within(block, block.start + np.flatnonzero(wanted))


def _sums_within(block: Block, dates: np.ndarray) -> Sums:
    date, offset = block.locate(dates)
    values = Selection([block], date, offset).read()
    unranked = block.line < 0
    if unranked.any():
        values[unranked] = centred_ranks(values[unranked], run_bounds(date))
    return Sums.of(values)


def _correlation(parts: Iterable[Sums], size: int) -> np.ndarray:
    products, squares = np.zeros((size, size)), np.zeros((size, size))
    for part in parts:
        products += part.products
        squares += part.squares
    defined = np.minimum(squares, squares.T) >= _LEAST_SQUARES
    scale = np.sqrt(np.where(defined, squares * squares.T, np.inf))
    return np.clip(products / scale, -1, 1)
