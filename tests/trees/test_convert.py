"""Each converted model against its own predictions on matrices that are really swapped."""

import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble as sk
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeRegressor

from distimp.trees.convert import is_convertible, to_ensemble
from distimp.trees.forest import ForestClassifier, ForestRegressor

N_ROWS, N_FEATURES, N_CATEGORIES = 600, 7, 40
CATEGORY_FEATURES = (1, 4)
SLOTS = np.array([[0, 0, 1, 1, 0, -1, 2], [3, 4, 5, -1, 6, 7, 8]], np.int32)


def make_data(target, nan, categories):
    """Factors with ties, zeros and gaps; the last two categories are never met in training."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N_ROWS, N_FEATURES)).astype(np.float32)
    X[:, 2] = X[:, 2].round()
    X[:, 3] *= rng.random(N_ROWS) < 0.6
    signal = X.sum(axis=1) + 2 * (X[:, 3] == 0)
    for feature in CATEGORY_FEATURES if categories else ():
        X[:, feature] = rng.choice([1, 2, 3, 5, 8, 13, 31, 32, 37], N_ROWS)
        signal += 3 * rng.normal(size=N_CATEGORIES)[X[:, feature].astype(int)]
    if nan:
        X[:, :3][rng.random((N_ROWS, 3)) < 0.15] = np.nan
        signal += 3 * np.isnan(X[:, 0]) - 3 * np.isnan(X[:, 1])
    share = (signal.argsort().argsort() + 0.5) / N_ROWS
    return X, share if target == 1 else (share * target).astype(int)


def as_given(X, categories):
    if not categories:
        return X
    frame = pd.DataFrame(X).add_prefix("f")
    for feature in CATEGORY_FEATURES:
        codes = np.nan_to_num(X[:, feature], nan=-1).astype(int)
        frame[f"f{feature}"] = pd.Categorical.from_codes(codes, range(N_CATEGORIES))
    return frame


def awkward_rows(X, nan, categories, seed):
    """Training values, the midpoints at which libraries cut, and the floats next to both."""
    rng = np.random.default_rng(seed)
    ordered = np.sort(X, axis=0)
    values = np.concatenate([ordered, ordered[1:] / 2 + ordered[:-1] / 2])
    values = np.concatenate([values, *(np.nextafter(values, np.float32(end)) for end in (-9, 9))])
    tiny = np.float32([0.0, -0.0, 1e-35, -1e-35, 2e-35, -2e-35, 1e30, -1e30])
    values = np.concatenate([values, np.tile(tiny[:, None], (20, N_FEATURES))])
    for feature in CATEGORY_FEATURES if categories else ():
        values[:, feature] = rng.integers(N_CATEGORIES, size=len(values))
        values[::2, feature] = rng.choice(X[:, feature], len(values[::2]))
    if nan:
        values[rng.random(values.shape) < 0.05] = np.nan
    return rng.permuted(values, axis=0)[:1500]


def assert_equals_model(model, X, nan=True, categories=False):
    own, other = (awkward_rows(X, nan, categories, seed) for seed in (1, 2))
    predict = model.predict_proba if is_classifier(model) else model.predict
    swaps = [own] + [np.where((slot == SLOTS).any(axis=0), other, own) for slot in range(9)]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        expected = predict(as_given(np.concatenate(swaps), categories))
    tolerance = 3e-6 if expected.dtype == np.float32 else 1e-11
    expected = expected.reshape(10, len(own), -1)
    assert np.ptp(expected, axis=0).max() > 0.01

    ensemble = to_ensemble(model)
    found = ensemble.predict_swapped(own.T, other.T, SLOTS, 9)
    np.testing.assert_allclose(found, expected, atol=tolerance, rtol=tolerance)
    np.testing.assert_array_equal(ensemble.predict(own.T), found[0])
    np.testing.assert_array_equal(ensemble.predict_swapped(own.T, other.T, SLOTS[:1], 3), found[:4])


def check(model, target, nan=True, categories=False):
    X, y = make_data(target, nan, categories)
    assert is_convertible(model)
    model = clone(model).set_params(random_state=0).fit(as_given(X, categories), y)
    assert_equals_model(model, X, nan, categories)


def short(value):
    return " ".join(repr(value).split())[:70]


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (ForestRegressor(8, min_samples_leaf=2), 1),
        (ForestClassifier(8, min_samples_leaf=2), 2),
        (ForestClassifier(8, criterion="entropy"), 2),
        (ForestClassifier(8, max_features=None), 4),
        (DecisionTreeRegressor(), 1),
        (DecisionTreeClassifier(max_leaf_nodes=40), 3),
        (ExtraTreeRegressor(), 1),
        (sk.RandomForestRegressor(8, max_features=1), 1),
        (sk.RandomForestClassifier(8, class_weight="balanced_subsample", max_depth=6), 2),
        (sk.RandomForestClassifier(8, ccp_alpha=0.003), 3),
        (sk.ExtraTreesRegressor(8), 1),
        (sk.ExtraTreesClassifier(8, min_samples_leaf=4), 2),
        (sk.BaggingRegressor(max_features=1), 1),
        (sk.BaggingRegressor(ExtraTreeRegressor(), max_features=5, bootstrap_features=True), 1),
        (sk.BaggingClassifier(DecisionTreeClassifier(max_depth=5), max_features=0.6), 2),
        (sk.BaggingClassifier(max_samples=4), 4),
    ],
    ids=short,
)
def test_averaged_trees(model, target):
    check(model, target)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (sk.GradientBoostingRegressor(), 1),
        (sk.GradientBoostingRegressor(loss="quantile", init="zero", subsample=0.5), 1),
        (sk.GradientBoostingClassifier(), 2),
        (sk.GradientBoostingClassifier(loss="exponential"), 2),
        (sk.GradientBoostingClassifier(n_iter_no_change=1, tol=0.05), 3),
    ],
    ids=short,
)
def test_gradient_boosting(model, target):
    check(model.set_params(n_estimators=10), target, nan=False)


@pytest.mark.parametrize("categories", [False, True])
@pytest.mark.parametrize(
    ("model", "target"),
    [
        (sk.HistGradientBoostingRegressor(), 1),
        (sk.HistGradientBoostingRegressor(loss="poisson"), 1),
        (sk.HistGradientBoostingClassifier(), 2),
        (sk.HistGradientBoostingClassifier(early_stopping=True), 3),
    ],
    ids=short,
)
def test_histogram_boosting(model, target, categories):
    check(model.set_params(max_iter=6), target, categories=categories)


def lightgbm_model(target, **params):
    lightgbm = pytest.importorskip("lightgbm")
    kind = lightgbm.LGBMRegressor if target == 1 else lightgbm.LGBMClassifier
    defaults = {"n_estimators": 10, "min_child_samples": 5, "min_data_per_group": 5}
    return kind(n_jobs=1, verbose=-1, **defaults | params)


def xgboost_model(target, forest=False, **params):
    xgboost = pytest.importorskip("xgboost")
    name = f"XGB{'RF' if forest else ''}{'Regressor' if target == 1 else 'Classifier'}"
    defaults = {"n_estimators": 8, "enable_categorical": True}
    return getattr(xgboost, name)(n_jobs=1, **defaults | params)


@pytest.mark.parametrize("categories", [False, True])
@pytest.mark.parametrize(
    ("params", "target"),
    [
        ({}, 1),
        ({}, 2),
        ({}, 3),
        ({"zero_as_missing": True}, 1),
        ({"use_missing": False}, 1),
        ({"reg_sqrt": True}, 1),
        ({"objective": "huber", "reg_sqrt": True}, 1),
        ({"objective": "l1"}, 1),
        ({"objective": "tweedie"}, 1),
        ({"objective": "cross_entropy"}, 1),
        ({"objective": "cross_entropy"}, 2),
        ({"sigmoid": 0.7}, 2),
        ({"objective": "multiclassova", "sigmoid": 2}, 3),
        ({"objective": "multiclass", "num_class": 2}, 2),
        ({"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}, 3),
        ({"boosting_type": "dart", "skip_drop": 0}, 1),
        ({"max_cat_to_onehot": 20}, 1),
    ],
    ids=short,
)
def test_lightgbm(params, target, categories):
    check(lightgbm_model(target, **params), target, categories=categories)


@pytest.mark.parametrize("categories", [False, True])
@pytest.mark.parametrize(
    ("params", "target"),
    [
        ({}, 1),
        ({"base_score": 0.2}, 2),
        ({"num_parallel_tree": 2, "subsample": 0.7}, 3),
        ({"objective": "multi:softmax"}, 7),
        ({"objective": "count:poisson"}, 1),
        ({"objective": "reg:gamma", "base_score": 2}, 1),
        ({"objective": "reg:logistic"}, 1),
        ({"objective": "reg:absoluteerror"}, 1),
        ({"missing": 0}, 1),
        ({"missing": 2.0}, 1),
        ({"booster": "dart", "rate_drop": 0.5}, 2),
        ({"forest": True}, 2),
        ({"max_cat_to_onehot": 64}, 1),
    ],
    ids=short,
)
def test_xgboost(params, target, categories):
    check(xgboost_model(target, **params), target, categories=categories)


def test_xgboost_with_pruned_nodes():
    check(xgboost_model(1, tree_method="exact", gamma=0.1, enable_categorical=False), 1)


def test_boosters_stop_at_the_best_iteration():
    lightgbm = pytest.importorskip("lightgbm")
    X, y = make_data(3, nan=True, categories=False)
    held_out = [(X[400:], y[400:])]
    light = lightgbm_model(3, n_estimators=50, learning_rate=0.7)
    with warnings.catch_warnings(action="ignore"):  # newer versions rename eval_set
        light.fit(X[:400], y[:400], eval_set=held_out, callbacks=[lightgbm.early_stopping(5)])
    extreme = xgboost_model(3, n_estimators=50, learning_rate=1, early_stopping_rounds=5)
    extreme.fit(X[:400], y[:400], eval_set=held_out, verbose=False)
    assert light.best_iteration_ < 45
    assert extreme.best_iteration + 1 < extreme.get_booster().num_boosted_rounds()
    assert_equals_model(light, X)
    assert_equals_model(extreme, X)


@pytest.mark.parametrize(
    "make",
    [
        lambda: ForestRegressor(3, min_samples_leaf=400),
        lambda: sk.RandomForestRegressor(3, min_samples_leaf=400),
        lambda: sk.HistGradientBoostingRegressor(max_iter=3, min_samples_leaf=400),
        lambda: lightgbm_model(1, min_child_samples=400),
        lambda: xgboost_model(1, min_child_weight=400),
    ],
)
def test_a_model_that_never_split(make):
    X, y = make_data(1, nan=True, categories=False)
    ensemble = to_ensemble(make().fit(X, y))
    assert ensemble.depth == 0
    found = ensemble.predict_swapped(X.T, X[::-1].T, SLOTS, 9)
    assert np.ptp(found) == 0
    assert found[0, 0, 0] == pytest.approx(y.mean(), abs=0.03)


class Doubled(sk.RandomForestRegressor):
    def predict(self, X):
        return 2 * super().predict(X)


class DoubledTree(DecisionTreeRegressor):
    def predict(self, X):
        return 2 * super().predict(X)


class Renamed(sk.RandomForestRegressor):
    pass


def squared_error(y, predicted):
    return predicted - y, np.ones(len(y))


@pytest.mark.parametrize(
    ("make", "target"),
    [
        (Ridge, 1),
        (lambda: make_pipeline(DecisionTreeRegressor()), 1),
        (lambda: Doubled(2), 1),
        (lambda: sk.BaggingRegressor(Ridge()), 1),
        (lambda: sk.BaggingRegressor(DoubledTree()), 1),
        (lambda: sk.AdaBoostRegressor(n_estimators=2), 1),
        (lambda: sk.GradientBoostingRegressor(n_estimators=2, init=LinearRegression()), 1),
        (lambda: sk.GradientBoostingRegressor(n_estimators=2, init=sk.BaggingRegressor()), 1),
        (lambda: lightgbm_model(1, linear_tree=True), 1),
        (lambda: lightgbm_model(1, objective=squared_error), 1),
        (lambda: lightgbm_model(1, objective="cross_entropy_lambda"), 1),
        (lambda: lightgbm_model(2, objective="regression"), 2),
        (lambda: lightgbm_model(2, pred_early_stop=True), 2),
        (lambda: xgboost_model(1, booster="gblinear"), 1),
        (lambda: xgboost_model(1, objective=squared_error), 1),
        (lambda: xgboost_model(1, objective="reg:quantileerror", quantile_alpha=[0.1, 0.9]), 1),
        (lambda: xgboost_model(2, objective="binary:hinge"), 2),
        (lambda: xgboost_model(3, multi_strategy="multi_output_tree"), 3),
    ],
)
def test_what_would_not_be_exact_is_not_converted(make, target):
    assert to_ensemble(make().fit(*make_data(target, nan=False, categories=False))) is None


def test_several_targets_are_not_converted():
    X, y = make_data(2, nan=False, categories=False)
    for model in DecisionTreeRegressor(), sk.RandomForestClassifier(2):
        assert to_ensemble(model.fit(X, np.column_stack([y, y]))) is None


def test_a_subclass_that_predicts_as_its_parent_is_converted():
    check(Renamed(3), 1)


def test_no_model_library_is_imported():
    script = (
        "import sys, distimp.trees.convert, distimp.trees.impurity, distimp.trees.forest;"
        "print({'lightgbm', 'xgboost', 'sklearn.ensemble'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
