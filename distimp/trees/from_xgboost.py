"""XGBoost's trees in the flat format, read from its saved JSON."""

import json
from typing import Any

import numpy as np

from distimp.trees import links
from distimp.trees.ensemble import Ensemble, Link
from distimp.trees.layout import Tree, UnsupportedError, assemble

_Json = dict[str, Any]
_PLAIN = ["squarederror", "squaredlogerror", "pseudohubererror", "absoluteerror", "quantileerror"]
_LINKS: dict[str, Link] = {
    **dict.fromkeys([f"reg:{name}" for name in _PLAIN], links.identity),
    **dict.fromkeys(["count:poisson", "reg:gamma", "reg:tweedie"], links.exponential),
    **dict.fromkeys(["binary:logistic", "reg:logistic"], links.logistic),
    **dict.fromkeys(["multi:softprob", "multi:softmax"], links.softmax),
}


def ensemble(model: Any) -> Ensemble:
    """The trees that `predict` uses, which stop at the best iteration."""
    learner, described = _read(model)
    link = _LINKS.get(learner["objective"]["name"])
    if link is None or callable(model.objective):
        raise UnsupportedError
    baseline = _baseline(learner["learner_model_param"], link)
    if link is links.logistic and hasattr(model, "classes_"):
        link = links.binary_logistic
    n_features, missing = model.n_features_in_, float(np.float32(model.missing))
    trees = [_tree(*tree) for tree in described]
    blanks = {} if np.isnan(missing) else dict.fromkeys(range(n_features), (missing, missing))
    return assemble(trees, n_features, link, baseline=baseline, blanks=blanks)


def gains(model: Any) -> list[np.ndarray]:
    """Each tree's gain by feature."""
    lines = []
    for tree, _, _ in _read(model)[1]:
        splits = np.array(tree["left_children"]) >= 0
        feature, gain = (np.array(tree[name])[splits] for name in ("split_indices", "loss_changes"))
        lines.append(np.bincount(feature, gain, model.n_features_in_))
    return lines


def _read(model: Any) -> tuple[_Json, list[tuple[_Json, int, float]]]:
    """The whole model, and each tree in use with its output and its weight."""
    learner = json.loads(model.get_booster().save_raw("json"))["learner"]
    booster = learner["gradient_booster"]
    # Dropout's weights are in a dart booster around an ordinary one or, by XGBoost 3.4, within it.
    forest = booster.get("gbtree", booster)["model"]
    weights = (booster | forest).get("weight_drop", [1.0] * len(forest["trees"]))
    trees = list(zip(forest["trees"], forest["tree_info"], weights, strict=True))
    if "best_iteration" in learner["attributes"]:
        trees = trees[: forest["iteration_indptr"][model.best_iteration + 1]]
    return learner, trees


def _baseline(params: _Json, link: Link) -> np.ndarray:
    """The base score, which is saved on the scale of the predictions except among many classes."""
    if int(params["num_target"]) > 1:
        raise UnsupportedError
    score = np.array(json.loads(params["base_score"]), np.float32).astype(np.float64)
    if link is links.logistic:
        score = np.log(score / (1 - score))
    elif link is links.exponential:
        score = np.log(score)
    return np.broadcast_to(score, max(1, int(params["num_class"])))


def _tree(tree: _Json, output: int, weight: float) -> Tree:
    if int(tree["tree_param"]["size_leaf_vector"]) > 1:
        raise UnsupportedError
    condition = np.array(tree["split_conditions"], np.float32)  # in a leaf, its value
    left, codes = np.array(tree["left_children"]), np.array(tree["categories"], np.int64)
    spans = zip(
        *(tree[f"categories_{part}"] for part in ("nodes", "segments", "sizes")), strict=True
    )
    categories = {node: codes[at : at + size] for node, at, size in spans if left[node] >= 0}
    return Tree(
        feature=np.array(tree["split_indices"]),
        # XGBoost goes left only below the condition, and right for a listed category.
        threshold=np.nextafter(condition, np.float32(-np.inf)),
        missing_left=np.array(tree["default_left"], bool),
        left=left,
        right=np.array(tree["right_children"]),
        value=weight * condition[:, None].astype(np.float64),
        output=output,
        categories=categories,
    ).mirrored(np.array(tree["split_type"], bool))
