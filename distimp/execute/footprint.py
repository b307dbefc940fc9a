"""The bytes that blocks, fits and results take. `benchmarks/scale.py memory` checks the sum."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from distimp.measure import models
from distimp.measure.catalogue import forest_sizes
from distimp.measure.recipe import Recipe
from distimp.panel.panel import Panel
from distimp.plan.schedule import WindowPlan
from distimp.trees.convert import is_convertible

PROCESS = 400 * 2**20  # Python, the libraries and the compiled kernels
# Bytes for each row and feature, with the copies that are made on the way.
_READ_CELL, _TREE_CELL, _FLOAT64_CELL = 8, 6, 22
_CELLS = {"distimp": 1, "lightgbm": 7, "xgboost": 9}
_LIGHTGBM_SAMPLE_ROWS, _LIGHTGBM_SAMPLE_CELL = 200_000, 12  # from which it finds its bins
# Bytes for each row's date, asset, label and weight.
_BLOCK_ROW, _WINDOW_ROW, _FIT_ROW = 28, 36, 130
# Bytes for each leaf: in the flat format, and while a forest is grown and converted.
_FLAT_LEAF, _OWN_LEAF, _OTHER_LEAF = 20, 80, 260
_TASK = 40 * 2**20  # a chunk of test rows and its predictions


def block_bytes(panel: Panel) -> np.ndarray:
    """Of each reader's block and its correlation sums."""
    rows, n_features = _rows_by_reader(panel), len(panel.features)
    cell = 2 if panel.preparation.ranks and panel.rows_per_date.max() < 2**15 else 4
    dates = np.array([reader.stop - reader.start for reader in panel.readers])
    # Two float32 tables for every eight dates, kept only where they are smaller than the ranks.
    sums = 0 if panel.is_series else np.minimum(dates * n_features, 2 * rows) * n_features
    return rows * (cell * n_features + _BLOCK_ROW) + sums


def read_bytes(panel: Panel) -> int:
    """The peak of reading and preparing the largest block."""
    return _TASK + int(_rows_by_reader(panel).max()) * (_READ_CELL * len(panel.features) + _FIT_ROW)


def fit_bytes(recipe: Recipe, n_rows: int) -> int:
    """The peak of a fit on this many rows."""
    model, library = recipe.model, models.library(recipe.model)
    takes_float32 = is_convertible(model) and not type(model).__name__.startswith("Hist")
    feature = n_rows * _CELLS.get(library, _TREE_CELL if takes_float32 else _FLOAT64_CELL)
    if library == "lightgbm":
        feature += min(n_rows, _LIGHTGBM_SAMPLE_ROWS) * _LIGHTGBM_SAMPLE_CELL
    leaf = _OWN_LEAF if library == "distimp" else _OTHER_LEAF
    trees = leaf * _leaves(recipe, n_rows)
    return _TASK + feature * len(recipe.features) + n_rows * _FIT_ROW + trees


def window_bytes(panel: Panel, recipe: Recipe, plans: Sequence[WindowPlan], n_train: int) -> int:
    """What a window holds besides its blocks: labels, and each fold's model and correlations."""
    rows = max(panel.rows_per_date[plan.window.start : plan.window.stop].sum() for plan in plans)
    model = _FLAT_LEAF * _leaves(recipe, n_train)
    return int(rows) * _WINDOW_ROW + len(plans[0].folds) * (model + 8 * len(recipe.features) ** 2)


def result_bytes(recipe: Recipe, plans: Sequence[WindowPlan]) -> int:
    """Of all windows' results, with a value for each method, feature and date."""
    n_features, n_dates = len(recipe.features), sum(len(plan.dates) for plan in plans)
    by_date = len(recipe.methods) - len(recipe.doing("impurity"))
    return 8 * by_date * n_features * n_dates + len(plans) * n_features**2


def _rows_by_reader(panel: Panel) -> np.ndarray:
    starts = [reader.start for reader in panel.readers]
    return np.add.reduceat(panel.rows_per_date.astype(np.int64), starts)


def _leaves(recipe: Recipe, n_rows: int) -> int:
    """Of all of a forest's trees. Boosted trees are too small to count."""
    own = models.last_step(recipe.model).get_params(deep=False)
    if recipe.sized:  # the count of leaves barely depends on how far labels overlap
        sizes = forest_sizes(np.ones(n_rows, np.int8))
        own |= {name: sizes[name] for name in recipe.sized}
    tree = own["estimator"].get_params() if hasattr(own.get("estimator"), "get_params") else own
    leaf = _as_rows(tree.get("min_samples_leaf"), n_rows)
    if leaf is None or "num_leaves" in own:  # LightGBM takes the name as an alias
        return 0
    drawn = _as_rows(own.get("max_samples"), n_rows) or n_rows
    distinct = -n_rows * np.expm1(-drawn / n_rows) if own.get("bootstrap") else drawn
    leaf = max(leaf, distinct * (tree.get("min_weight_fraction_leaf") or 0))
    limits = tree.get("max_leaf_nodes") or np.inf, 2.0 ** min(tree.get("max_depth") or 64, 64)
    # A node splits until it has under two leaves' rows, so a leaf holds about 1.3 times the least.
    return int(min(distinct / max(1, 1.3 * leaf - 0.3), *limits) * (own.get("n_estimators") or 1))


def _as_rows(amount: Any, n_rows: int) -> float | None:
    """scikit-learn takes a count, or a fraction of the rows."""
    if not isinstance(amount, Real):
        return None
    return max(1, float(amount) * (1 if isinstance(amount, Integral) else n_rows))
