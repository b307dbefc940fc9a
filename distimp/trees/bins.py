"""Factors as one byte a value, which is all that the forest's training reads."""

from collections.abc import Callable

import numpy as np
from numpy import uint64

from distimp.jit import kernel
from distimp.trees.ensemble import read_only
from distimp.trees.walk import key_of

MISSING = 255  # the bin of NaN; values take the bins below
Reader = Callable[[int, int], np.ndarray]
_FEATURES_AT_ONCE = 8
_ROWS_FOR_QUANTILES = 1 << 14


def bin_columns(read: Reader, n_features: int, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Each value's bin (features, rows), and each bin's inclusive upper edge (features, 256)."""
    bins = np.empty((n_features, n_rows), np.uint8)
    edges = np.full((n_features, MISSING + 1), np.inf, np.float32)
    # Drawn, since every k-th row of a panel would be the same few assets.
    some = np.random.default_rng(0).choice(n_rows, min(n_rows, _ROWS_FOR_QUANTILES), replace=False)
    some.sort()
    for start in range(0, n_features, _FEATURES_AT_ONCE):
        stop = min(start + _FEATURES_AT_ONCE, n_features)
        piece = read_only(read(start, stop), np.float32)
        if piece.shape != (stop - start, n_rows):
            raise ValueError(f"read gave shape {piece.shape}, not {(stop - start, n_rows)}.")
        for feature, values in enumerate(piece, start):
            ordered = _in_order(values[some])
            # Only all the rows show a flag's rare values, or what lies next to a common value.
            if len(some) < n_rows and (_is_few_valued(ordered) or len(_common(ordered))):
                ordered = _in_order(values)
            cuts = _cuts(ordered)
            edges[feature, : len(cuts)] = _between(ordered[cuts - 1], ordered[cuts])
            _look_up(values, edges[feature], len(cuts), bins[feature])
    return bins, edges


def _in_order(values: np.ndarray) -> np.ndarray:
    """Sorted, without NaN."""
    ordered = np.sort(values)
    return ordered[: np.searchsorted(ordered, np.float32(np.inf), side="right")]


def _is_few_valued(ordered: np.ndarray) -> bool:
    return bool(np.count_nonzero(ordered[1:] != ordered[:-1]) < MISSING)


def _common(ordered: np.ndarray) -> np.ndarray:
    """The values that would fill two bins."""
    span = 2 * len(ordered) // MISSING
    return np.unique(ordered[span:][ordered[span:] == ordered[:-span]])


def _cuts(ordered: np.ndarray) -> np.ndarray:
    """Where bins start among sorted values: at every new value, or else at equal counts."""
    if _is_few_valued(ordered):
        return np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    # A common value gets a bin to itself, and the others share the rest.
    common = _common(ordered)
    others = ordered[~np.isin(ordered, common)] if len(common) else ordered
    n_bins = MISSING - 2 * len(common)
    firsts = np.concatenate([others[np.arange(1, n_bins) * len(others) // n_bins], common])
    cuts = np.union1d(ordered.searchsorted(firsts), ordered.searchsorted(common, side="right"))
    return cuts[(cuts > 0) & (cuts < len(ordered))]


def _between(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """Halfway, unless that rounds up to the higher."""
    middle = below / 2 + above / 2
    return np.where(middle < above, middle, below)


@kernel
def _look_up(values: np.ndarray, edges: np.ndarray, n_edges: int, bins: np.ndarray) -> None:
    """Guess each bin from a table of the keys' leading bits, and step on from there."""
    lowest, highest = np.int64(key_of(edges[0])), np.int64(key_of(edges[max(n_edges - 1, 0)]))
    shift = 0
    while (highest - lowest) >> shift >= 1 << 15:
        shift += 1
    guesses = np.empty(((highest - lowest) >> shift) + 1, np.uint8)
    filled = np.int64(0)
    for edge in range(max(n_edges, 1)):
        stop = ((np.int64(key_of(edges[edge])) - lowest) >> shift) + 1
        guesses[filled:stop], filled = edge, stop
    cells = np.empty(len(values), np.uint16)
    for row in range(len(values)):
        cells[row] = (min(max(np.int64(key_of(values[row])), lowest), highest) - lowest) >> shift
    for row in range(len(values)):
        value, found = values[row], uint64(guesses[cells[row]])
        found += uint64(value > edges[found])
        while value > edges[found]:
            found += uint64(1)
        bins[row] = found | uint64(MISSING * (value != value))
