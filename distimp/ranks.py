"""Average ranks within dates, for factors, targets and predictions alike.

Each value is packed with its position into one 64-bit key, because numpy sorts plain integers
with vector instructions, several times faster than any argsort.
"""

from itertools import pairwise

import numpy as np

from distimp.jit import kernel

_KEYS_AT_ONCE = 1 << 16  # stays in the second-level cache
_NAN_KEY = 0xFFFFFFFF


def rank_codes(values: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rank each line of `values` (lines x rows, compared as float32) between `bounds`.

    Returns the whole numbers 2 x average rank - 1, with 0 for NaN, and how many values are
    present in each line and date.
    """
    bounds = np.asarray(bounds, np.int64)
    n_lines, n_rows = values.shape
    fits_short = np.diff(bounds).max(initial=0) < 1 << 15
    codes = np.empty(values.shape, np.uint16 if fits_short else np.uint32)
    counts = np.empty((n_lines, len(bounds) - 1), np.int32)
    # Many lines of a few dates at a time keep the number of calls to sort small.
    dates_at_once = max(1, _KEYS_AT_ONCE * (len(bounds) - 1) // max(1, n_lines * n_rows))
    for first in range(0, len(bounds) - 1, dates_at_once):
        edges = bounds[first : first + dates_at_once + 1]
        piece = np.ascontiguousarray(values[:, edges[0] : edges[-1]], np.float32)
        keys = _pack(piece.view(np.uint32))
        local = (edges - edges[0]).tolist()
        for start, stop in pairwise(local):
            keys[:, start:stop].sort(axis=1)
        _unpack(keys, edges, codes, counts, first)
    return codes, counts


def centred_ranks(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """(average rank - 0.5) / n - 0.5 of each line between `bounds`; NaN stays NaN."""
    codes, counts = rank_codes(values, bounds)
    ranks = codes / np.repeat(2.0 * np.maximum(counts, 1), np.diff(bounds), axis=1) - 0.5
    ranks[codes == 0] = np.nan
    return ranks


def run_bounds(labels: np.ndarray) -> np.ndarray:
    """Where each run of equal labels starts, and where the last one ends."""
    if not len(labels):
        return np.zeros(1, np.int64)
    return np.concatenate([[0], np.flatnonzero(labels[1:] != labels[:-1]) + 1, [len(labels)]])


@kernel
def _pack(bits: np.ndarray) -> np.ndarray:
    keys = np.empty(bits.shape, np.uint64)
    for line in range(bits.shape[0]):
        for row in range(bits.shape[1]):
            size = np.int64(bits[line, row] & 0x7FFFFFFF)
            ordered = 0x80000000 - size if bits[line, row] >> 31 else 0x80000000 + size
            ordered = np.int64(_NAN_KEY) if size > 0x7F800000 else ordered
            keys[line, row] = (np.uint64(ordered) << np.uint64(32)) | np.uint64(row)
    return keys


@kernel
def _unpack(
    keys: np.ndarray, edges: np.ndarray, codes: np.ndarray, counts: np.ndarray, first: int
) -> None:
    high, low = np.uint64(32), np.uint64(0xFFFFFFFF)
    for line in range(keys.shape[0]):
        out = codes[line, edges[0] :]
        for date in range(len(edges) - 1):
            ordered = keys[line, edges[date] - edges[0] : edges[date + 1] - edges[0]]
            present = len(ordered)
            while present and ordered[present - 1] >> high == _NAN_KEY:
                present -= 1
                out[ordered[present] & low] = 0
            counts[line, first + date] = present
            tied = False
            for place in range(present):
                out[ordered[place] & low] = 2 * place + 1
            for place in range(present - 1):
                tied |= ordered[place] >> high == ordered[place + 1] >> high
            start = 0
            while tied and start < present:
                stop = start + 1
                while stop < present and ordered[stop] >> high == ordered[start] >> high:
                    stop += 1
                if stop - start > 1:
                    for place in range(start, stop):
                        out[ordered[place] & low] = start + stop
                start = stop
