"""Each fold's groups, and the one set of named groups that a window reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from distimp.panel.block import Block
from distimp.panel.survey import Kind
from distimp.plan.correlation import Sums, rank_correlation
from distimp.plan.groups import CorrelationClusters, GivenGroups, Grouper


@dataclass(frozen=True)
class Grouping:
    """Features grouped on some dates."""

    labels: np.ndarray
    correlation: np.ndarray


@dataclass(frozen=True)
class Consensus:
    """The groups that a window's folds agree on."""

    names: tuple[str, ...]
    labels: np.ndarray  # each feature's group
    centres: np.ndarray  # each group's most central feature
    correlation: np.ndarray  # the folds' mean
    by_fold: np.ndarray  # folds x features
    by_half: np.ndarray  # the same for the window's two halves; no lines for given groups


def group_features(
    grouper: Grouper, dates: np.ndarray, blocks: Sequence[Block], sums: Sequence[dict[int, Sums]]
) -> Grouping:
    """Group the features on these dates alone; no label is read."""
    correlation = rank_correlation(blocks, sums, dates)
    labels = grouper.assign(correlation, blocks[0].kinds == Kind.MARKET)
    return Grouping(labels, correlation.astype(np.float32))


def find_consensus(
    grouper: Grouper, features: Sequence[str], folds: Sequence[Grouping], halves: Sequence[Grouping]
) -> Consensus:
    """Join features that most folds put together, and name each group after its centre."""
    by_fold = np.array([fold.labels for fold in folds])
    by_half = np.array([half.labels for half in halves], int).reshape(-1, len(features))
    correlation = reduce(np.add, (fold.correlation for fold in folds)) / len(folds)
    if isinstance(grouper, GivenGroups):
        labels = by_fold[0]
    else:
        together = reduce(np.add, (1 * (line[:, None] == line) for line in by_fold)) / len(folds)
        labels = CorrelationClusters(0.5).assign(together, np.zeros(len(features), bool))
    closeness = np.abs(correlation, dtype=float) * (labels[:, None] == labels)
    # Rounded, so that the two members of a pair tie and the first is chosen on any machine.
    centrality = closeness.sum(axis=1).round(5)
    members = [np.flatnonzero(labels == group) for group in range(labels.max() + 1)]
    centres = np.array([group[centrality[group].argmax()] for group in members])
    given = grouper.names if isinstance(grouper, GivenGroups) else None
    names = given or tuple(features[centre] for centre in centres)
    return Consensus(names, labels, centres, correlation, by_fold, by_half)
