"""How well groups hold across a window's halves, and from one window to the next."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

STABLE = 0.6  # the least Jaccard overlap of a group that counts as stable
_SAME_TRACK = 1 / 3


class Followed(NamedTuple):
    """One window's groups, numbered as they first appear among the features."""

    labels: np.ndarray  # each feature's group
    track_of: dict[str, str]  # by each group's name, its name in the window where it appeared
    persistence: np.ndarray  # each group's best overlap with a group of the window before


def adjusted_rand(first: np.ndarray, second: np.ndarray) -> float:
    """Agreement of two groupings: 1 if they are the same, about 0 if unrelated.

    scikit-learn's `adjusted_rand_score` is some 30 times slower, and every window needs two.
    """
    shared = _shared(first, second)

    def pairs(sizes: np.ndarray) -> float:
        return float((sizes * (sizes - 1)).sum())

    left, right = pairs(shared.sum(axis=1)), pairs(shared.sum(axis=0))
    chance = left * right / max(pairs(shared.sum()), 1)
    best = (left + right) / 2
    return (pairs(shared) - chance) / (best - chance) if best > chance else 1.0


def jaccard(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Shared features over joint features, for each pair of groups from two groupings."""
    shared = _shared(first, second)
    return shared / (np.bincount(first)[:, None] + np.bincount(second) - shared)


def follow_groups(groups: Sequence[np.ndarray]) -> list[Followed]:
    """Match each window's groups to those before, given each feature's group name by window."""
    labels, names = pd.factorize(groups[0])
    followed = [Followed(labels, _name_tracks(names, {}), np.full(len(names), np.nan))]
    for later in groups[1:]:
        followed.append(_follow(followed[-1], *pd.factorize(later)))
    return followed


def _follow(before: Followed, labels: np.ndarray, names: np.ndarray) -> Followed:
    tracks = list(before.track_of.values())
    if (labels == before.labels).all():
        return Followed(labels, dict(zip(names, tracks, strict=True)), np.ones(len(names)))
    overlap = jaccard(labels, before.labels)
    new, old = linear_sum_assignment(overlap, maximize=True)
    same = overlap[new, old] >= _SAME_TRACK
    inherited = {name: tracks[n] for name, n in zip(names[new[same]], old[same], strict=True)}
    return Followed(labels, _name_tracks(names, inherited), overlap.max(axis=1))


def _name_tracks(names: Iterable[str], inherited: dict[str, str]) -> dict[str, str]:
    """A new track takes its group's name, with primes if an inherited track has that name."""
    tracks, taken = {}, set(inherited.values())
    for name in names:
        track = inherited.get(name, name)
        while name not in inherited and track in taken:
            track += "'"
        tracks[name] = track
        taken.add(track)
    return tracks


def _shared(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    rows, columns = first.max() + 1, second.max() + 1
    return np.bincount(first * columns + second, minlength=rows * columns).reshape(rows, columns)
