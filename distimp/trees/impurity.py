"""Mean decrease in impurity, tree by tree, for every model that has it."""

from typing import Any

import numpy as np


def has_mdi(model: Any) -> bool:
    """Whether `tree_importances` will work once the model is fitted."""
    return hasattr(type(model), "feature_importances_")


def tree_importances(model: Any) -> np.ndarray:
    """A line for each tree that split (trees, features); the column means are the MDI."""
    if hasattr(model, "tree_importances_"):
        return model.tree_importances_
    if type(model).__name__.startswith(("RandomForest", "ExtraTrees")):
        lines = np.array([tree.feature_importances_ for tree in model.estimators_])
    else:
        lines = np.array([model.feature_importances_], np.float64)
    lines = lines[lines.any(axis=1)]
    return lines / lines.sum(axis=1, keepdims=True)
