"""Factors as one byte a value, which is all that the forest's training reads."""

from collections.abc import Callable

import numpy as np
from numpy import uint64

from distimp.jit import kernel
from distimp.trees.ensemble import read_only

MISSING = 255  # the bin of NaN; values take the bins below
Reader = Callable[[int, int], np.ndarray]
_FEATURES_AT_ONCE = 8


def bin_columns(read: Reader, n_features: int, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Each value's bin (features, rows), and each bin's inclusive upper edge (features, 256)."""
    bins = np.empty((n_features, n_rows), np.uint8)
    edges = np.full((n_features, MISSING + 1), np.inf, np.float32)
    for start in range(0, n_features, _FEATURES_AT_ONCE):
        stop = min(start + _FEATURES_AT_ONCE, n_features)
        piece = read_only(read(start, stop), np.float32)
        if piece.shape != (stop - start, n_rows):
            raise ValueError(f"read gave shape {piece.shape}, not {(stop - start, n_rows)}.")
        for feature, values in enumerate(piece, start):
            ordered = np.sort(values)
            present = ordered[: np.searchsorted(ordered, np.float32(np.inf), side="right")]
            _set_edges(present, _cuts(present), edges[feature])
            _look_up(values, edges[feature], bins[feature])
    return bins, edges


def _cuts(ordered: np.ndarray) -> np.ndarray:
    """Where bins start among sorted values: at every new value, or else at equal counts."""
    changes = ordered[1:] != ordered[:-1]
    if np.count_nonzero(changes) < MISSING:
        return np.flatnonzero(changes) + 1
    # A value that spans several quantiles is cut on both sides, and so gets a bin to itself.
    quantiles = ordered[np.arange(1, MISSING) * len(ordered) // MISSING]
    cuts = np.searchsorted(ordered, quantiles, side="left")
    repeated = np.flatnonzero(quantiles[1:] == quantiles[:-1]) + 1
    cuts[repeated] = np.searchsorted(ordered, quantiles[repeated], side="right")
    return np.unique(cuts[(cuts > 0) & (cuts < len(ordered))])


def _set_edges(ordered: np.ndarray, cuts: np.ndarray, edges: np.ndarray) -> None:
    """Halfway between the neighbours, unless that rounds up to the higher."""
    below, above = ordered[cuts - 1], ordered[cuts]
    middle = below / 2 + above / 2
    edges[: len(cuts)] = np.where(middle < above, middle, below)


@kernel
def _look_up(values: np.ndarray, edges: np.ndarray, bins: np.ndarray) -> None:
    """A binary search with no branches."""
    for row in range(len(values)):
        value, found = values[row], uint64(0)
        for power in range(7, -1, -1):
            step = uint64(1 << power)
            found += step * uint64(value > edges[found + step - uint64(1)])
        bins[row] = found if value == value else uint64(MISSING)
