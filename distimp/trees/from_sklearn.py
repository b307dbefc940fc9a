"""scikit-learn's trees, forests and boosting in the flat format."""

from typing import Any

import numpy as np

from distimp.trees import links
from distimp.trees.ensemble import Ensemble, Link
from distimp.trees.layout import Tree, UnsupportedError, assemble, set_bits

# For the link of a loss: ours, and the factor by which it multiplies the sum of leaves first.
_LINKS: dict[str, tuple[Link, float]] = {
    "IdentityLink": (links.identity, 1.0),
    "LogLink": (links.exponential, 1.0),
    "LogitLink": (links.binary_logistic, 1.0),
    "HalfLogitLink": (links.binary_logistic, 2.0),
    "MultinomialLogit": (links.softmax, 1.0),
}


def averaged(model: Any) -> Ensemble:
    """A single tree, a forest or bagged trees."""
    n_classes = len(getattr(model, "classes_", ()))
    trees = [
        _tree(member.tree_, _values(member, n_classes), features)
        for member, features in _members(model)
    ]
    link = links.binary if n_classes == 2 else links.identity
    return assemble(trees, model.n_features_in_, link, divisor=len(trees))


def boosting(model: Any) -> Ensemble:
    """Gradient boosting that starts from a constant."""
    if model.init not in (None, "zero"):
        raise UnsupportedError
    link, factor = _link(model)
    rate = factor * model.learning_rate
    trees = [
        _tree(member.tree_, rate * member.tree_.value[:, 0], output=output)
        for (_, output), member in np.ndenumerate(model.estimators_)
    ]
    baseline = factor * model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))
    return assemble(trees, model.n_features_in_, link, baseline=baseline)


def histogram_boosting(model: Any) -> Ensemble:
    """Histogram boosting, whose categories must be whole numbers."""
    link, _ = _link(model)
    features, known = _histogram_features(model), _known_categories(model)
    trees = [
        _histogram_tree(predictor, features, known, output)
        for predictors in model._predictors
        for output, predictor in enumerate(predictors)
    ]
    return assemble(trees, model.n_features_in_, link, baseline=model._baseline_prediction)


def gains(model: Any) -> list[np.ndarray]:
    """Each tree's fall in impurity by feature."""
    lines = []
    for member, features in _members(model):
        line = member.tree_.compute_feature_importances(normalize=False)
        lines.append(
            line if features is None else np.bincount(features, line, model.n_features_in_)
        )
    return lines


def histogram_gains(model: Any) -> list[np.ndarray]:
    """Each tree's gain by feature."""
    features = _histogram_features(model)
    trees = [predictor.nodes for predictors in model._predictors for predictor in predictors]
    splits = [nodes[nodes["is_leaf"] == 0] for nodes in trees]
    return [
        np.bincount(features[nodes["feature_idx"]], nodes["gain"], len(features))
        for nodes in splits
    ]


def _members(model: Any) -> list[tuple[Any, np.ndarray | None]]:
    """Each tree, with the features that it was given if it had a subset."""
    members = np.ravel(getattr(model, "estimators_", [model]))
    subsets = getattr(model, "estimators_features_", [None] * len(members))
    return list(zip(members, subsets, strict=True))


def _values(member: Any, n_classes: int) -> np.ndarray:
    if member.n_outputs_ != 1:
        raise UnsupportedError
    value = member.tree_.value[:, 0]
    if value.shape[1] < n_classes:  # a bagged tree that drew no row of some class
        value, drawn = np.zeros((len(value), n_classes)), value
        value[:, member.classes_] = drawn
    return value[:, 1:] if n_classes == 2 else value


def _tree(
    tree: Any, value: np.ndarray, features: np.ndarray | None = None, output: int = 0
) -> Tree:
    return Tree(
        feature=tree.feature if features is None else features.take(tree.feature, mode="clip"),
        threshold=tree.threshold,
        missing_left=tree.missing_go_to_left,
        left=tree.children_left,
        right=tree.children_right,
        value=value,
        output=output,
    )


def _link(model: Any) -> tuple[Link, float]:
    name = type(model._loss.link).__name__
    if not isinstance(model.loss, str) or name not in _LINKS:
        raise UnsupportedError
    return _LINKS[name]


def _histogram_features(model: Any) -> np.ndarray:
    """The features as its trees number them: categories come first."""
    if model.is_categorical_ is None:
        return np.arange(model.n_features_in_)
    return np.argsort(~model.is_categorical_, kind="stable")


def _known_categories(model: Any) -> list[np.ndarray]:
    """For each category feature the codes met in training, which its trees number afresh."""
    if model.is_categorical_ is None:
        return []
    known = []
    for categories in model._preprocessor.named_transformers_["encoder"].categories_:
        if categories.dtype.kind not in "iuf":
            raise UnsupportedError
        codes = categories[~np.isnan(categories)]
        if np.any((codes < 0) | (codes % 1 != 0)):
            raise UnsupportedError
        known.append(codes.astype(np.int64))
    return known


def _histogram_tree(
    predictor: Any, features: np.ndarray, known: list[np.ndarray], output: int
) -> Tree:
    nodes = predictor.nodes
    splits, missing_left = nodes["is_leaf"] == 0, nodes["missing_go_to_left"] == 1
    by_category = splits & (nodes["is_categorical"] == 1)
    categories = {}
    for node in np.flatnonzero(by_category).tolist():
        codes = known[nodes["feature_idx"][node]]
        chosen = set_bits(predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]])
        # An unknown category goes with the missing values, so list the other side.
        categories[node] = np.delete(codes, chosen) if missing_left[node] else codes[chosen]
    return Tree(
        feature=features[nodes["feature_idx"]],
        threshold=nodes["num_threshold"],
        missing_left=missing_left,
        left=np.where(splits, nodes["left"].astype(np.int32), -1),
        right=nodes["right"].astype(np.int32),
        value=nodes["value"][:, None],
        output=output,
        categories=categories,
    ).mirrored(by_category & missing_left)
