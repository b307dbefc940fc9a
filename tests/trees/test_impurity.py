import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble as sk
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

from distimp.trees.forest import ForestClassifier
from distimp.trees.impurity import has_mdi, tree_importances

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 5)).astype(np.float32)
Y = np.digitize(X[:, 1] + X[:, 3] / 2 + RNG.normal(size=400) / 2, [-0.5, 0.5])


class OwnImportances(sk.RandomForestRegressor):
    @property
    def feature_importances_(self):
        return np.arange(5) / 10


@pytest.mark.parametrize(
    ("model", "n_lines"),
    [
        (ForestClassifier(7), 7),
        (DecisionTreeRegressor(), 1),
        (sk.RandomForestClassifier(7), 7),
        (sk.ExtraTreesRegressor(7), 7),
        (sk.GradientBoostingClassifier(n_estimators=4), 12),
        (sk.AdaBoostRegressor(n_estimators=4), 1),
        (OwnImportances(2), 1),
    ],
    ids=lambda value: type(value).__name__,
)
def test_equals_feature_importances(model, n_lines):
    assert has_mdi(model)
    lines = tree_importances(model.fit(X, Y))
    assert lines.shape == (n_lines, 5)
    np.testing.assert_allclose(lines.mean(axis=0), model.feature_importances_)


def test_trees_that_did_not_split_are_left_out():
    model = sk.RandomForestRegressor(30, min_samples_leaf=126, random_state=0).fit(X, Y)
    lines = tree_importances(model)
    assert 0 < len(lines) == sum(tree.get_depth() > 0 for tree in model.estimators_) < 30
    np.testing.assert_allclose(lines.mean(axis=0), model.feature_importances_)


def test_bagged_trees_credit_the_features_they_were_given():
    model = sk.BaggingRegressor(max_features=3, bootstrap_features=True, random_state=0).fit(X, Y)
    expected = np.zeros((10, 5))
    for line, tree, given in zip(expected, model, model.estimators_features_, strict=True):
        np.add.at(line, given, tree.feature_importances_)
    assert has_mdi(model)
    np.testing.assert_allclose(tree_importances(model), expected)


def test_histogram_boosting_gains_what_a_tree_explains():
    """Two independent effects, of variance 1 and 4, the second from a category."""
    frame = pd.DataFrame({"noise": X[:, 0], "flag": np.arange(400) % 2})
    frame["kind"] = pd.Categorical(np.arange(400) // 2 % 4)
    y = 2 * frame["flag"] + 4 * frame["kind"].isin([0, 3])
    model = sk.HistGradientBoostingRegressor(max_iter=5, max_depth=2)
    assert has_mdi(model)
    mdi = tree_importances(model.fit(frame, y)).mean(axis=0)
    np.testing.assert_allclose(mdi, [0, 0.2, 0.8], atol=1e-6)


@pytest.mark.parametrize("params", [{}, {"linear_tree": True}])
def test_lightgbm_gives_total_gain_not_split_counts(params):
    model = pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1)
    gain = model.set_params(**params).fit(X, Y).booster_.feature_importance("gain")
    np.testing.assert_allclose(tree_importances(model).mean(axis=0), gain / gain.sum(), rtol=1e-5)


@pytest.mark.parametrize("params", [{}, {"tree_method": "exact", "gamma": 2}, {"booster": "dart"}])
def test_xgboost_gives_total_gain_not_mean_gain(params):
    model = pytest.importorskip("xgboost").XGBClassifier(n_estimators=5, n_jobs=1, **params)
    scores = model.fit(X, Y).get_booster().get_score(importance_type="total_gain")
    gain = np.array([scores.get(f"f{feature}", 0) for feature in range(5)])
    np.testing.assert_allclose(tree_importances(model).mean(axis=0), gain / gain.sum(), rtol=1e-5)


@pytest.mark.parametrize(
    "make",
    [
        lambda: ForestClassifier(3, min_samples_leaf=300),
        lambda: sk.RandomForestRegressor(3, min_samples_leaf=300),
        lambda: sk.GradientBoostingRegressor(n_estimators=3, min_samples_leaf=300),
        lambda: sk.HistGradientBoostingRegressor(max_iter=3, min_samples_leaf=300),
        lambda: pytest.importorskip("lightgbm").LGBMRegressor(min_child_samples=300, verbose=-1),
        lambda: pytest.importorskip("xgboost").XGBRegressor(min_child_weight=300, n_jobs=1),
    ],
)
def test_a_model_that_never_split_has_no_lines(make):
    assert tree_importances(make().fit(X, Y)).shape == (0, 5)


def test_linear_models_have_no_mdi():
    assert not has_mdi(Ridge())
    assert not has_mdi(sk.AdaBoostRegressor(Ridge()))
    assert not has_mdi(sk.BaggingRegressor(Ridge()))
    assert not has_mdi(pytest.importorskip("xgboost").XGBRegressor(booster="gblinear"))
