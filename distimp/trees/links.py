"""From sums of leaves (outputs, ...) to predictions (..., 1 or classes), overwriting the sums."""

import numpy as np


def identity(sums: np.ndarray) -> np.ndarray:
    """The sums are the predictions."""
    return sums[0, ..., None] if len(sums) == 1 else np.stack(list(sums), axis=-1)


def exponential(sums: np.ndarray) -> np.ndarray:
    """The sums are logarithms."""
    return identity(np.exp(sums, out=sums))


def signed_square(sums: np.ndarray) -> np.ndarray:
    """The sums are square roots, with the sign kept."""
    return identity(sums * np.abs(sums))


def logistic(sums: np.ndarray) -> np.ndarray:
    """The sums are the log-odds of a number between 0 and 1."""
    return identity(_sigmoid(sums))


def binary(sums: np.ndarray) -> np.ndarray:
    """The sums are the probability of the second of two classes."""
    both = np.empty((*sums.shape[1:], 2))
    np.subtract(1.0, sums[0], out=both[..., 0])
    both[..., 1] = sums[0]
    return both


def binary_logistic(sums: np.ndarray) -> np.ndarray:
    """The sums are the log-odds of the second of two classes."""
    return binary(_sigmoid(sums))


def softmax(sums: np.ndarray) -> np.ndarray:
    """The sums are the logarithms of the classes' probabilities, up to a constant."""
    sums -= sums.max(axis=0)
    np.exp(sums, out=sums)
    sums /= sums.sum(axis=0)
    return identity(sums)


def _sigmoid(sums: np.ndarray) -> np.ndarray:
    """Several times faster than scipy's expit, which uses no vector instructions."""
    with np.errstate(over="ignore"):
        np.exp(np.negative(sums, out=sums), out=sums)
    sums += 1.0
    return np.reciprocal(sums, out=sums)
