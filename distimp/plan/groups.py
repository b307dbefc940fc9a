"""Groups of features: found from correlation, or given by the user."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from distimp.errors import InputError, listing, require_count

_MOST_SILHOUETTES = 100


@dataclass(frozen=True)
class CorrelationClusters:
    """Average-linkage groups on 1 - |rank correlation|, from each fold's training dates.

    Parameters
    ----------
    threshold : float, optional
        Join groups while their mean |correlation| is at least this. 0.5 by default.
    n_groups : int or "silhouette", optional
        In place of a threshold: this many groups, or the number with the best silhouette.

    Examples
    --------
    >>> correlation = np.array([[1, -0.9, 0.1], [-0.9, 1, 0], [0.1, 0, 1]])
    >>> CorrelationClusters().assign(correlation, market=np.zeros(3, bool)).tolist()
    [0, 0, 1]
    """

    threshold: float | None = None
    _: KW_ONLY
    n_groups: int | str | None = None

    def __post_init__(self) -> None:
        if self.threshold is not None and self.n_groups is not None:
            raise InputError("Give a correlation threshold or n_groups, not both.")
        if self.threshold is not None and not (
            isinstance(self.threshold, Real) and 0 < self.threshold <= 1
        ):
            raise InputError(
                f"The threshold is a correlation above 0 and at most 1, not {self.threshold!r}. "
                "For a number of groups, use n_groups."
            )
        if self.n_groups not in (None, "silhouette"):
            require_count('n_groups, unless it is "silhouette",', self.n_groups, 1)

    def assign(self, correlation: np.ndarray, market: np.ndarray) -> np.ndarray:
        """Each feature's group, numbered by first appearance; market-wide ones keep apart."""
        if len(correlation) < 2:
            return np.zeros(len(correlation), np.int64)
        distance = 1 - np.abs(correlation)
        tree = average_linkage(np.where(market[:, None] == market, distance, 2))
        if self.n_groups is None:
            labels = fcluster(tree, 1 - (self.threshold or 0.5) + 1e-6, "distance")
        elif self.n_groups == "silhouette":
            labels = _best_silhouette(tree, distance)
        else:
            labels = _cut(tree, int(self.n_groups))
        return pd.factorize(labels * 2 + market)[0]


@dataclass(frozen=True)
class GivenGroups:
    """The user's groups, with a group of its own for each feature that they leave out."""

    names: tuple[str, ...]
    labels: tuple[int, ...]

    @classmethod
    def of(cls, groups: Mapping[str, Iterable[str]], features: Sequence[str]) -> "GivenGroups":
        """Check a mapping from each group's name to its features."""
        members = {
            str(name): [str(member) for member in (group if is_list_like(group) else [group])]
            for name, group in groups.items()
        }
        counts = Counter(feature for group in members.values() for feature in group)
        alone = [feature for feature in features if feature not in counts]
        known = set(features)
        faults = {
            "are not among the panel's features": [f for f in counts if f not in known],
            "appear more than once": [f for f, count in counts.items() if count > 1],
            "have no features": [name for name, group in members.items() if not group],
            "name both a group and a feature outside all groups": [
                f for f in alone if f in members
            ],
        }
        for fault, names in faults.items():
            if names:
                raise InputError(f"In groups, {listing(names)} {fault}.")
        members |= {feature: [feature] for feature in alone}
        label = {f: number for number, group in enumerate(members.values()) for f in group}
        return cls(tuple(members), tuple(label[feature] for feature in features))

    def assign(self, correlation: np.ndarray, market: np.ndarray) -> np.ndarray:
        """Each feature's group, whatever the correlation."""
        return np.array(self.labels)


Grouper = CorrelationClusters | GivenGroups


def average_linkage(distance: np.ndarray) -> np.ndarray:
    """SciPy's linkage matrix for a square matrix of distances."""
    return linkage(squareform(distance, checks=False), "average")


def _cut(tree: np.ndarray, n_groups: int) -> np.ndarray:
    """Cut by order of merging, which gives exactly `n_groups` even where distances tie."""
    order = np.arange(len(tree), dtype=float)
    return fcluster(tree, len(tree) - n_groups + 0.5, "monocrit", monocrit=order)


def _best_silhouette(tree: np.ndarray, distance: np.ndarray) -> np.ndarray:
    from sklearn.metrics import silhouette_score

    size = len(distance)
    if size < 3:
        return np.arange(size)

    def best_of(counts: Iterable[int]) -> int:
        return max(
            counts, key=lambda n: silhouette_score(distance, _cut(tree, n), metric="precomputed")
        )

    stride = -(-size // _MOST_SILHOUETTES)
    near = best_of(range(2, size, stride))
    return _cut(tree, best_of(range(max(2, near - stride + 1), min(size, near + stride))))
