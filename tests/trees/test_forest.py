import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from distimp.errors import InputError
from distimp.trees.forest import ForestClassifier, ForestRegressor

ONE_TREE = {"n_estimators": 1, "bootstrap": False, "max_features": None, "random_state": 0}


def make_data(n_rows=2000, n_features=6, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features)).astype(np.float32)
    return X, X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=n_rows)


@parametrize_with_checks([ForestRegressor(10), ForestClassifier(10)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize(
    "limits",
    [
        {"min_samples_leaf": 25},
        {"min_samples_leaf": 0.0151, "max_depth": 4},
        {"min_samples_leaf": 12, "min_samples_split": 150},
        {"min_samples_leaf": 12, "min_samples_split": 0.1},
        {"min_samples_leaf": 1, "min_weight_fraction_leaf": 0.03},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    ("n_classes", "criterion"),
    [(0, "squared_error"), (2, "gini"), (3, "gini"), (2, "entropy"), (3, "entropy")],
)
def test_grows_scikit_learns_tree_where_bins_lose_nothing(n_classes, criterion, limits, missing):
    if missing and sklearn.__version__.startswith(("1.6.", "1.7.")):
        pytest.skip("scikit-learn splits otherwise around NaN before 1.8")
    rng = np.random.default_rng(1)
    X, y = make_data(1500)
    X = np.where(rng.random(X.shape) < missing, np.nan, X.round(1))
    y += 2 * np.isnan(X[:, 3])
    weight = rng.lognormal(size=len(y)) * (rng.random(len(y)) > 0.1)
    if n_classes:
        y = np.digitize(y, [0, 1][: n_classes - 1])
    own = (ForestClassifier if n_classes else ForestRegressor)(**ONE_TREE)
    peer = (DecisionTreeClassifier if n_classes else DecisionTreeRegressor)(random_state=0)
    for model in own, peer:
        model.set_params(criterion=criterion, **limits).fit(X, y, weight)

    method = "predict_proba" if n_classes else "predict"
    found, expected = (getattr(model, method)(X[weight > 0]) for model in (own, peer))
    np.testing.assert_allclose(found, expected, atol=1e-6)
    np.testing.assert_allclose(own.feature_importances_, peer.feature_importances_, atol=1e-6)


def test_columns_threads_and_pickling_give_the_same_forest():
    X, y = make_data(20_000, 19)
    X[::5, 1] = np.nan
    X.flags.writeable = False
    weight = np.linspace(0, 1, len(y))
    asked = []

    def read(start, stop):
        asked.append(stop - start)
        return np.ascontiguousarray(X.T[start:stop])

    whole = ForestRegressor(5, random_state=3).fit(X, y, weight)
    for other in [
        ForestRegressor(5, random_state=3).fit_columns(read, 19, y, weight),
        ForestRegressor(5, random_state=3, n_jobs=2).fit(X, y, weight),
        pickle.loads(pickle.dumps(whole)),
    ]:
        np.testing.assert_array_equal(other.predict(X), whole.predict(X))
        np.testing.assert_array_equal(other.tree_importances_, whole.tree_importances_)
    assert asked == [8, 8, 3]
    reseeded = ForestRegressor(5, random_state=4).fit(X, y, weight)
    assert not np.allclose(reseeded.predict(X), whole.predict(X))


def test_a_node_draws_features_until_one_varies():
    X = np.zeros((200, 50))
    X[:, 10], X[:, 31] = np.nan, np.arange(200)
    forest = ForestRegressor(20, random_state=0).fit(X, X[:, 31])
    np.testing.assert_array_equal(forest.tree_importances_, np.tile(np.eye(50)[31], (20, 1)))


@pytest.mark.parametrize(
    ("max_features", "share"), [(1, 1 / 16), (0.5, 0.5), ("sqrt", 0.25), ("log2", 0.25), (None, 1)]
)
def test_max_features_is_the_chance_of_seeing_the_best(max_features, share):
    X, _ = make_data(100, 16)
    forest = ForestRegressor(1000, max_features=max_features, max_depth=1, random_state=0)
    assert forest.fit(X, X[:, 7]).feature_importances_[7] == pytest.approx(share, abs=0.04)


@pytest.mark.parametrize(("max_samples", "n_draws"), [(None, 200), (0.25, 50), (30, 30)])
def test_max_samples_sizes_the_bootstrap(max_samples, n_draws):
    """A full tree has a leaf for each distinct row that it drew."""
    X, y = np.arange(200.0)[:, None], np.arange(200.0)
    tree = ForestRegressor(1, min_samples_leaf=1, max_samples=max_samples)
    n_leaves = [len(set(tree.set_params(random_state=s).fit(X, y).predict(X))) for s in range(30)]
    assert np.mean(n_leaves) == pytest.approx(200 * (1 - (199 / 200) ** n_draws), rel=0.03)


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample", {"up": 9, "down": 1}])
def test_class_weights_even_out_a_rare_class(class_weight):
    X, _ = make_data()
    y = np.where(np.arange(len(X)) % 10 == 0, "up", "down")
    forest = ForestClassifier(30, min_samples_leaf=300, class_weight=class_weight, random_state=0)
    assert forest.fit(X, y).predict_proba(X)[:, 1].mean() == pytest.approx(0.5, abs=0.02)


def test_the_scales_of_target_and_weights_do_not_matter():
    X, y = make_data()
    weight = np.random.default_rng(0).choice([0.5, 1.0], len(y))
    plain = ForestRegressor(3, random_state=0).fit(X, y, weight).predict(X)
    moved = ForestRegressor(3, random_state=0).fit(X, 1e9 + y, weight * 1e-60).predict(X)
    tiny = ForestRegressor(3, random_state=0).fit(X, y * 1e-80, weight * 1e60).predict(X)
    np.testing.assert_allclose(moved - 1e9, plain, atol=1e-5)
    np.testing.assert_allclose(tiny * 1e80, plain, atol=1e-5)


def test_weights_that_decay_to_almost_nothing_give_sound_leaves():
    X, y = make_data()
    X[:, 0] = np.arange(len(y))
    predicted = ForestRegressor(20, random_state=0).fit(X, y, 0.9 ** X[:, 0]).predict(X)
    assert y.min() <= predicted.min() <= predicted.max() <= y.max()


def test_a_bootstrap_that_draws_no_weight_predicts_the_mean():
    X, y = make_data(100)
    forest = ForestRegressor(20, max_samples=5, random_state=0).fit(X, y, np.arange(100) < 2)
    np.testing.assert_allclose(forest.predict(X), y[:2].mean())


def test_a_model_that_never_split_predicts_the_mean_and_has_no_mdi():
    X, y = make_data(100)
    forest = ForestRegressor(min_samples_leaf=60).fit(X, y)
    np.testing.assert_allclose(forest.predict(X), y.mean())
    np.testing.assert_array_equal(forest.feature_importances_, np.zeros(6))


@pytest.mark.parametrize(
    "params",
    [
        {"n_estimators": 0},
        {"criterion": "poisson"},
        {"max_features": "auto"},
        {"max_features": 1.5},
        {"max_features": 0},
        {"max_samples": 0.0},
        {"max_samples": 0.5, "bootstrap": False},
        {"max_depth": 2.5},
        {"min_samples_split": 1},
        {"min_samples_leaf": -1},
        {"min_weight_fraction_leaf": 0.6},
        {"bootstrap": "no"},
        {"class_weight": "even"},
        {"n_jobs": 0},
        {"random_state": "seven"},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(params):
    X, y = make_data(50)
    with pytest.raises(InputError, match=next(iter(params))):
        ForestClassifier(**params).fit(X, y > 0)


def test_bad_weights_are_refused():
    X, y = make_data(50)
    for weight, message in [(-np.ones(50), "negative"), (np.zeros(50), "zero"), ([1], "50 rows")]:
        with pytest.raises(InputError, match=message):
            ForestRegressor().fit(X, y, weight)


def assert_same_within_seed_noise(own_kind, peer_kind, skill, n_trees, n_seeds):
    params = {"max_features": 1, "min_samples_leaf": 20}
    own, peer = (
        np.array([skill(kind(n_trees, random_state=seed, **params)) for seed in range(n_seeds)])
        for kind in (own_kind, peer_kind)
    )
    noise = np.sqrt((own.var(ddof=1) + peer.var(ddof=1)) / n_seeds)
    assert abs(own.mean() - peer.mean()) < 3 * noise < 0.2 * peer.mean()


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_skill_matches_scikit_learns_on_generated_data(n_classes):
    X, y = make_data(8000)
    X[::9, 0] = np.nan
    if n_classes:
        y = np.digitize(y, [0, 1][: n_classes - 1])

    def skill(model):
        model.fit(X[:4000], y[:4000])
        if n_classes:
            return np.log(n_classes) - log_loss(y[4000:], model.predict_proba(X[4000:]))
        return y.var() - mean_squared_error(y[4000:], model.predict(X[4000:]))

    kinds = (
        (ForestClassifier, RandomForestClassifier)
        if n_classes
        else (ForestRegressor, RandomForestRegressor)
    )
    assert_same_within_seed_noise(*kinds, skill, n_trees=25, n_seeds=8)


def test_skill_matches_scikit_learns_on_the_csi_300(shared_data):
    frame = pd.read_parquet(shared_data / "csi300_monthly_factors.parquet").dropna(subset="return")
    month = frame.pop("month")
    X = frame.select_dtypes("float").groupby(month).rank(pct=True)
    y, early = X.pop("return"), month < month.median()

    def rank_ic(model):
        predicted = pd.Series(model.fit(X[early], y[early]).predict(X[~early]), y[~early].index)
        return predicted.groupby(month).rank(pct=True).corr(y[~early])

    assert_same_within_seed_noise(ForestRegressor, RandomForestRegressor, rank_ic, 30, n_seeds=5)


def test_reference_1_mdi():
    rng = np.random.default_rng(0)
    informative = rng.normal(size=(4000, 3))
    y = informative @ [1.2, 0.9, -0.7] + rng.normal(size=4000) > 0
    copies = informative[:, [0, 0, 1]] + rng.normal(size=(4000, 3)) * [0.15, 0.25, 0.15]
    X = np.column_stack([informative, copies, rng.normal(size=(4000, 6))])
    params = {"max_features": 1, "min_samples_leaf": 20, "random_state": 0}
    mdi = ForestClassifier(400, **params).fit(X, y).feature_importances_
    peer = RandomForestClassifier(400, **params).fit(X, y).feature_importances_
    np.testing.assert_allclose(mdi[[0, 3, 4]], [0.179, 0.179, 0.167], atol=0.03)
    np.testing.assert_allclose(mdi[6:], 0.02, atol=0.005)
    np.testing.assert_allclose(mdi, peer, atol=0.025)
