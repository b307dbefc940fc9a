"""Residuals of factors on industries and size, each over the rows where it is present."""

import numpy as np

from distimp.jit import kernel

_REDUNDANT = 1e-10  # of a regressor's own sum of squares
_ROUNDING = 1e-6  # of float32 values, with a margin


def neutralise(lines: np.ndarray, exposures: list[np.ndarray]) -> np.ndarray:
    """Regress each line (features x one date's rows) on groups (integers) and numbers (floats).

    A missing group is a group of its own, and a missing number is the date's mean.
    """
    n_rows, slots, weights = lines.shape[1], [], []
    groups = [
        np.unique(each, return_inverse=True)[1] for each in exposures if each.dtype.kind == "i"
    ]
    numbers = [_centred(each) for each in exposures if each.dtype.kind != "i"]
    n_slots = 0
    # The largest grouping goes first: its block is diagonal, so eliminating it is nearly free.
    for codes in sorted(groups, key=np.max, reverse=True) or [np.zeros(n_rows, np.int64)]:
        slots.append(n_slots + codes)
        weights.append(np.ones(n_rows))
        n_slots += int(codes.max()) + 1
    slots += [np.full(n_rows, n_slots + place) for place in range(len(numbers))]
    design = np.column_stack(slots), np.column_stack(weights + numbers)
    return _residuals(np.asarray(lines, np.float32), *design, n_slots + len(numbers))


def _centred(exposure: np.ndarray) -> np.ndarray:
    known = np.isfinite(exposure)
    return np.where(known, exposure - exposure[known].sum() / max(1, known.sum()), 0)


@kernel
def _residuals(
    lines: np.ndarray, slots: np.ndarray, weights: np.ndarray, n_slots: int
) -> np.ndarray:
    """Row r has the value weights[r, k] for the regressor slots[r, k], and 0 for all others."""
    residuals = np.empty(lines.shape, np.float32)
    for line, values in enumerate(lines):
        slopes = _solve(_normal_equations(values, slots, weights, n_slots))
        largest = largest_left = 0.0
        for row, value in enumerate(values):
            left = np.float64(value)
            for k in range(slots.shape[1]):
                left -= slopes[slots[row, k]] * weights[row, k]
            residuals[line, row] = left
            if not np.isnan(value):
                largest, largest_left = max(largest, abs(value)), max(largest_left, abs(left))
        # Of a factor that the exposures explain only rounding is left, which ranks would magnify.
        if largest_left <= _ROUNDING * largest:
            residuals[line] *= 0
    return residuals


@kernel
def _normal_equations(
    values: np.ndarray, slots: np.ndarray, weights: np.ndarray, n_slots: int
) -> np.ndarray:
    """The upper triangle of X'X, with X'y as the last column."""
    system = np.zeros((n_slots, n_slots + 1))
    for row, value in enumerate(values):
        if not np.isnan(value):
            for k in range(slots.shape[1]):
                system[slots[row, k], n_slots] += weights[row, k] * value
                for other in range(k, slots.shape[1]):
                    system[slots[row, k], slots[row, other]] += (
                        weights[row, k] * weights[row, other]
                    )
    return system


@kernel
def _solve(system: np.ndarray) -> np.ndarray:
    """Symmetric elimination, in which a regressor that adds nothing gets the slope 0."""
    size = len(system)
    least = _REDUNDANT * np.diag(system)
    for pivot in range(size):
        for below in range(pivot + 1, size if system[pivot, pivot] > least[pivot] else 0):
            if system[pivot, below] != 0:
                share = system[pivot, below] / system[pivot, pivot]
                for column in range(below, size + 1):
                    system[below, column] -= share * system[pivot, column]
    slopes = np.zeros(size)
    for pivot in range(size - 1, -1, -1):
        if system[pivot, pivot] > least[pivot]:
            rest = system[pivot, size]
            for column in range(pivot + 1, size):
                rest -= system[pivot, column] * slopes[column]
            slopes[pivot] = rest / system[pivot, pivot]
    return slopes
