"""How a fold's work is cut into tasks.

The cuts depend on neither the cluster nor the number of assets, so the graph and the numbers
don't either.
"""

import numpy as np

from distimp.measure.evaluation import Batch
from distimp.measure.fitting import has_fast_path
from distimp.measure.methods import REFITS
from distimp.measure.recipe import Recipe
from distimp.trees.forest import Forest

_DATES_IN_A_BATCH, _MOST_DATE_BATCHES = 12, 8
_FEATURES_IN_A_BATCH, _MOST_UNIT_BATCHES = 8, 64
_SERIES_PREDICTIONS = 20_000_000
_QUICK_MODELS, _SLIGHT_VALUES = {"LinearRegression", "LogisticRegression", "Ridge"}, 150_000


def shuffle_batches(recipe: Recipe, dates: np.ndarray) -> list[Batch]:
    """By test dates where one pass serves all groups, and otherwise by groups."""
    if not len(dates):
        return []
    n_features = len(recipe.features)
    if not recipe.doing("shuffle", "shuffle_alike"):
        return [Batch(dates)]
    if not has_fast_path(recipe.model):
        return _by_units(dates, n_features / _FEATURES_IN_A_BATCH)
    if recipe.is_series:
        return _by_units(dates, min(n_features, 2 * n_features * len(dates) / _SERIES_PREDICTIONS))
    count = min(-(-len(dates) // _DATES_IN_A_BATCH), _MOST_DATE_BATCHES, -(-n_features // 32))
    return [Batch(run) for run in np.array_split(dates, count)]


def refit_batches(recipe: Recipe, dates: np.ndarray) -> list[Batch]:
    """By groups, as each needs a fit of its own."""
    return _by_units(dates, len(recipe.features)) if recipe.doing(*REFITS) else []


def is_slight(recipe: Recipe, n_rows: int) -> bool:
    """Whether a fit reads so few values that it is mostly Python, at which threads take turns."""
    model, width = recipe.model, len(recipe.features)
    if isinstance(model, Forest):
        forest = model.settings(n_rows, width)
        width += forest.n_trees * forest.limits.max_features
    elif type(model).__name__ not in _QUICK_MODELS:
        return False
    return n_rows * width * recipe.n_repeats < _SLIGHT_VALUES


def _by_units(dates: np.ndarray, wanted: float) -> list[Batch]:
    count = min(int(np.ceil(wanted)), _MOST_UNIT_BATCHES)
    return [Batch(dates, first, count) for first in range(count)]
