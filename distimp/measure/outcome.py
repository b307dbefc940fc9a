"""All that one fold measured, gathered from its batches."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from distimp.measure.evaluation import SKILL, SKILL_LINES, Patch, unit_labels
from distimp.measure.fitting import Fitted
from distimp.measure.recipe import Job
from distimp.plan.consensus import Grouping


@dataclass(frozen=True)
class Outcome:
    """One fold's measurements; a clustered method's lines are this fold's own groups."""

    dates: np.ndarray
    by_date: dict[str, np.ndarray]  # lines x test dates, for SKILL and out-of-sample methods
    impurity: dict[str, np.ndarray]  # lines x (mean, mean square) over the trees
    n_trees: int
    path: str
    learned: bool
    notes: tuple[str, ...]


def gather_fold(
    job: Job, fitted: Fitted, grouping: Grouping, batches: Sequence[list[Patch]]
) -> Outcome:
    """Put the batches' patches together, and sum up the trees' impurity."""
    labels = {method.name: unit_labels(method, grouping) for method in job.recipe.methods}
    in_sample = [method.name for method in job.recipe.doing("impurity")]
    sizes = {name: units.max() + 1 for name, units in labels.items() if name not in in_sample}
    by_date = _tables(job, {SKILL: len(SKILL_LINES), **sizes}, chain.from_iterable(batches))
    by_tree = np.empty((0, len(grouping.labels))) if fitted.by_tree is None else fitted.by_tree
    impurity = {name: _moments(by_tree, labels[name]) for name in in_sample}
    facts = len(by_tree), fitted.path, fitted.learned, fitted.notes
    return Outcome(job.test_dates, by_date, impurity, *facts)


def _tables(job: Job, sizes: dict[str, int], patches: Iterable[Patch]) -> dict[str, np.ndarray]:
    """A refit counts by what it gains on a constant, or loses against the full model."""
    tables = {name: np.full((size, len(job.test_dates)), np.nan) for name, size in sizes.items()}
    for patch in patches:
        columns = np.searchsorted(job.test_dates, patch.dates)
        tables[patch.table][np.ix_(patch.lines, columns)] = patch.values
    (full, constant, _), sign = tables[SKILL], job.recipe.score.sign
    for method in job.recipe.doing("fit_alone"):
        tables[method.name] = sign * tables[method.name] - sign * constant
    for method in job.recipe.doing("fit_without"):
        tables[method.name] = sign * full - sign * tables[method.name]
    return tables


def _moments(by_tree: np.ndarray, labels: np.ndarray) -> np.ndarray:
    if not len(by_tree):
        return np.full((labels.max() + 1, 2), np.nan)
    summed = np.array([np.bincount(labels, tree) for tree in by_tree])
    return np.column_stack([summed.mean(axis=0), np.square(summed).mean(axis=0)])
