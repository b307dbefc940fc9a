"""scikit-learn's trees, forests and boosting in the flat format."""

from typing import Any

import numpy as np

from distimp.trees import links
from distimp.trees.ensemble import Ensemble
from distimp.trees.layout import Tree, UnsupportedError, assemble


def single_tree(model: Any) -> Ensemble:
    """A decision tree or an extra tree."""
    return _average(model, [model])


def forest(model: Any) -> Ensemble:
    """A random forest or extra trees."""
    return _average(model, model.estimators_)


def _average(model: Any, members: list[Any]) -> Ensemble:
    if members[0].n_outputs_ != 1:
        raise UnsupportedError
    binary = len(getattr(model, "classes_", ())) == 2
    trees = [_tree(member.tree_, member.tree_.value[:, 0, int(binary) :]) for member in members]
    link = links.binary if binary else links.identity
    return assemble(trees, model.n_features_in_, link, divisor=len(trees))


def _tree(tree: Any, value: np.ndarray) -> Tree:
    return Tree(
        tree.feature,
        tree.threshold,
        tree.missing_go_to_left,
        tree.children_left,
        tree.children_right,
        value,
    )
