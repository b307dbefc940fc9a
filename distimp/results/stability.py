"""How well groups hold across a window's halves, and from one window to the next."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

STABLE = 0.6  # the least Jaccard overlap of a group that counts as stable
_SAME_TRACK = 1 / 3


def adjusted_rand(first: np.ndarray, second: np.ndarray) -> float:
    """Agreement of two groupings: 1 if they are the same, about 0 if unrelated."""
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
    return shared / (shared.sum(axis=1)[:, None] + shared.sum(axis=0) - shared)


def follow_groups(groups: Sequence[np.ndarray]) -> list[pd.DataFrame]:
    """Match each window's groups to those before, given each feature's group name by window.

    A group's `track` is its name in the window where it first appeared, and `persistence` is
    its best overlap with a group of the window before.
    """
    followed = []
    before, tracks = None, np.empty(0, object)
    for names in groups:
        labels, named = pd.factorize(names)
        inherited: dict[int, str] = {}
        persistence = np.full(len(named), np.nan)
        if before is not None:
            overlap = jaccard(labels, before)
            persistence = overlap.max(axis=1)
            matches = zip(*linear_sum_assignment(overlap, maximize=True), strict=True)
            inherited = {
                new: tracks[old] for new, old in matches if overlap[new, old] >= _SAME_TRACK
            }
        before, tracks = labels, _name_tracks(named, inherited)
        followed.append(pd.DataFrame({"track": tracks[labels], "persistence": persistence[labels]}))
    return followed


def _name_tracks(names: np.ndarray, inherited: dict[int, str]) -> np.ndarray:
    tracks, taken = dict(inherited), set(inherited.values())
    for group in (group for group in range(len(names)) if group not in inherited):
        track = names[group]
        while track in taken:
            track += "'"
        tracks[group] = track
        taken.add(track)
    return np.array([tracks[group] for group in range(len(names))], object)


def _shared(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    shared = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(shared, (first, second), 1)
    return shared
