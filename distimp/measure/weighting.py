"""Training weights that follow from the labels' spans and age."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from distimp.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Weighting:
    """Weights for fitting, worked out from each fold's training rows.

    They multiply the panel's own weights, and leave the test scores alone.

    Parameters
    ----------
    uniqueness : bool
        Weigh a row by the mean, over its label's span, of 1 / the number of that asset's labels
        open at the time.
    half_life : float, optional
        Halve a row's weight for every this many dates before the last training date.

    Examples
    --------
    >>> date, asset = np.array([0, 1, 5]), np.zeros(3)
    >>> Weighting(uniqueness=True).of(date, date + 2, asset).round(2).tolist()
    [0.9, 0.9, 1.2]
    """

    uniqueness: bool = False
    half_life: float | None = None

    def __post_init__(self) -> None:
        if self.half_life is not None and not (
            isinstance(self.half_life, Real) and self.half_life > 0
        ):
            raise InputError(f"half_life is a number of dates above 0, not {self.half_life!r}.")

    def of(self, date: np.ndarray, end: np.ndarray, asset: np.ndarray) -> np.ndarray:
        """The weights of these rows, with a mean of 1."""
        weight = _uniqueness(date, end, asset) if self.uniqueness else np.ones(len(date))
        if self.half_life is not None:
            weight = weight * 0.5 ** ((date.max() - date) / self.half_life)
        return unit_free(weight)


def unit_free(weight: np.ndarray) -> np.ndarray:
    """Scaled so that those above 0 average 1, as penalties and least leaf weights assume."""
    return weight / weight[weight > 0].mean()


def _uniqueness(date: np.ndarray, end: np.ndarray, asset: np.ndarray) -> np.ndarray:
    """A label covers the steps from its date to its end; assets are laid end to end in time."""
    stop = np.maximum(end, date + 1)
    lane = np.unique(asset, return_inverse=True)[1] * int(stop.max() - date.min() + 1) - date.min()
    first, last = lane + date, lane + stop
    size = int(last.max()) + 1
    n_open = np.cumsum(np.bincount(first, minlength=size) - np.bincount(last, minlength=size))
    share = np.concatenate([[0], np.cumsum(1 / np.maximum(n_open, 1))])
    return (share[last] - share[first]) / (last - first)
