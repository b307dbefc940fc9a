"""LightGBM's trees in the flat format, read from its model text."""

from typing import Any

import numpy as np

from distimp.trees import links
from distimp.trees.ensemble import Ensemble, Link
from distimp.trees.layout import Tree, UnsupportedError, assemble, set_bits

_Fields = dict[str, str]
_LINKS: dict[str, Link] = {
    **dict.fromkeys(
        ["regression", "regression_l1", "huber", "fair", "quantile", "mape"], links.identity
    ),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], links.exponential),
    **dict.fromkeys(["binary", "cross_entropy", "multiclassova"], links.logistic),
    "multiclass": links.softmax,
}
# The bits of a split's decision_type.
_BY_CATEGORY, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8
_ZERO = np.float32(1e-35)  # LightGBM reads anything this small as 0


def ensemble(model: Any) -> Ensemble:
    """The trees that `predict` uses, which stop at the best iteration."""
    header, described = _read(model)
    if model.get_params().get("pred_early_stop"):
        raise UnsupportedError
    link, factor = _link(header.get("objective", "custom"), hasattr(model, "classes_"))
    n_outputs = int(header["num_tree_per_iteration"])
    trees = [_tree(fields, factor, place % n_outputs) for place, fields in enumerate(described)]
    return assemble(
        trees,
        model.n_features_in_,
        link,
        baseline=np.zeros(n_outputs),
        divisor=len(trees) // n_outputs if "average_output" in header else 1,
        blanks=dict.fromkeys(_features_missing_zero(described), (-float(_ZERO), float(_ZERO))),
    )


def gains(model: Any) -> list[np.ndarray]:
    """Each tree's gain by feature."""
    return [
        np.bincount(_whole(tree["split_feature"]), _real(tree["split_gain"]), model.n_features_in_)
        for tree in _read(model)[1]
    ]


def _read(model: Any) -> tuple[_Fields, list[_Fields]]:
    text = model.booster_.model_to_string().partition("\nend of trees\n")[0]
    header, *trees = (
        dict(line.partition("=")[::2] for line in part.split("\n"))
        for part in text.split("\nTree=")
    )
    return header, trees


def _link(objective: str, has_classes: bool) -> tuple[Link, float]:
    """The link, and the factor by which it multiplies the sum of leaves first."""
    name, *words = objective.split()
    options = dict(word.partition(":")[::2] for word in words)
    if name not in _LINKS:
        raise UnsupportedError
    link = links.signed_square if "sqrt" in options else _LINKS[name]
    if has_classes and name in ("binary", "cross_entropy"):
        link = links.binary_logistic
    return link, float(options.get("sigmoid", 1))


def _tree(fields: _Fields, factor: float, output: int) -> Tree:
    """LightGBM numbers splits from 0 up and leaves from -1 down; here leaves follow the splits."""
    if fields.get("is_linear") == "1":
        raise UnsupportedError
    rule, threshold = _whole(fields["decision_type"]), _real(fields["threshold"])
    categories = _categories(fields, rule, threshold)
    threshold[(threshold >= 0) & (threshold < _ZERO)] = _ZERO
    threshold[(threshold < 0) & (threshold >= -_ZERO)] = np.nextafter(-_ZERO, np.float32(-1))
    # With no rule for missing values, NaN is read as 0. At a category split it goes right.
    has_rule = rule & (_ZERO_IS_MISSING | _NAN_IS_MISSING)
    missing_left = np.where(has_rule, rule & _DEFAULT_LEFT, threshold >= 0) * (~rule & _BY_CATEGORY)
    children = _whole(f"{fields['left_child']} {fields['right_child']}".strip()).reshape(2, -1)
    left, right = np.where(children < 0, len(rule) + ~children, children)
    leaves = np.full(len(rule) + 1, -1)
    return Tree(
        feature=np.concatenate([_whole(fields["split_feature"]), leaves]),
        threshold=np.concatenate([threshold, leaves]),
        missing_left=np.concatenate([missing_left, leaves]),
        left=np.concatenate([left, leaves]),
        right=np.concatenate([right, leaves]),
        value=np.concatenate([np.zeros(len(rule)), factor * _real(fields["leaf_value"])])[:, None],
        output=output,
        categories=categories,
    )


def _categories(fields: _Fields, rule: np.ndarray, threshold: np.ndarray) -> dict[int, np.ndarray]:
    """A category split's threshold is the number of its bit set."""
    if fields["num_cat"] == "0":
        return {}
    sets = np.split(_whole(fields["cat_threshold"]), _whole(fields["cat_boundaries"])[1:])
    nodes = np.flatnonzero(rule & _BY_CATEGORY).tolist()
    return {node: set_bits(sets[int(threshold[node])]) for node in nodes}


def _features_missing_zero(described: list[_Fields]) -> list[int]:
    """The features for which 0 counts as missing, as it must then at all their splits."""
    rule, feature = (
        _whole(" ".join(fields[name] for fields in described).strip())
        for name in ("decision_type", "split_feature")
    )
    zero_rule = rule & (_ZERO_IS_MISSING | _BY_CATEGORY) == _ZERO_IS_MISSING
    if np.isin(feature[~zero_rule], feature[zero_rule]).any():
        raise UnsupportedError
    return np.unique(feature[zero_rule]).tolist()


def _whole(text: str) -> np.ndarray:
    return np.fromstring(text, np.int64, sep=" ")


def _real(text: str) -> np.ndarray:
    return np.fromstring(text, np.float64, sep=" ")
