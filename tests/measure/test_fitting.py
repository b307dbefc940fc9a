import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
)
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_info
from xgboost import XGBClassifier, XGBRegressor

import distimp as di
from distimp.measure.catalogue import MODEL_NAMES
from tests import oracle
from tests.makers import make_frame, means, run, watcher

THREE = di.PurgedKFold(3)


def gappy_frame(n_classes=0):
    frame = make_frame(24, 40)
    frame["b"] = frame["b"].round(1).mask(frame["z"] > 1)
    if n_classes:
        frame["ret"] = pd.qcut(frame["ret"], n_classes, labels=False) * 2 - 1
    return frame


class SameValues(FunctionTransformer):
    """A step that distimp can't see through."""

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@pytest.mark.parametrize(
    ("model", "n_classes", "path"),
    [
        (di.ForestRegressor(8), 0, "trees"),
        (di.ForestClassifier(8), 3, "trees"),
        (DecisionTreeRegressor(max_depth=4), 0, "trees"),
        (ensemble.RandomForestRegressor(8, max_features=1, min_samples_leaf=9), 0, "trees"),
        (ensemble.ExtraTreesClassifier(8, min_samples_leaf=9), 2, "trees"),
        (ensemble.GradientBoostingRegressor(n_estimators=8), 0, "trees"),
        (ensemble.HistGradientBoostingClassifier(max_iter=5), 3, "trees"),
        (LGBMRegressor(n_estimators=8), 0, "trees"),
        (XGBClassifier(n_estimators=5), 3, "trees"),
        (linear_model.Ridge(), 0, "linear"),
        (linear_model.LogisticRegression(), 2, "linear"),
        (linear_model.LogisticRegression(), 3, "linear"),
        (make_pipeline(StandardScaler(), linear_model.Ridge()), 0, "linear"),
        (make_pipeline("passthrough", RobustScaler(), linear_model.Lasso(0.001)), 0, "linear"),
        (
            make_pipeline(MinMaxScaler(), SelectKBest(k=3), linear_model.LogisticRegression()),
            3,
            "linear",
        ),
    ],
    ids=lambda value: type(value).__name__ if hasattr(value, "fit") else str(value),
)
def test_each_fast_path_gives_the_plain_paths_numbers(model, n_classes, path):
    frame = gappy_frame(n_classes)
    options = {"cv": THREE, "methods": ["mda", "clustered_mda", "conditional_mda"], "n_repeats": 2}
    hidden = make_pipeline(SameValues(), model)
    fast, plain = run(frame, model, **options), run(frame, hidden, **options)
    assert set(fast.folds["path"]) == {path} and set(plain.folds["path"]) == {"plain"}
    assert fast.per_date()["value"].abs().max() > 0.01
    rounding = 1e-6 if isinstance(model, XGBClassifier) else 1e-10  # XGBoost adds in float32
    np.testing.assert_allclose(fast.per_date()["value"], plain.per_date()["value"], atol=rounding)


@pytest.mark.filterwarnings("ignore:Skipping features")
def test_a_linear_pipeline_keeps_its_own_imputer_on_values_of_any_size():
    frame = gappy_frame().assign(a=lambda f: 1e10 * (f["a"] + 9), z=lambda f: 1e-9 * f["z"])
    frame.insert(2, "late", frame["a2"].where(frame.index > 700))
    for strategy in "mean", "constant":
        imputer = SimpleImputer(strategy=strategy, fill_value=2)
        model = make_pipeline(imputer, StandardScaler(), linear_model.Ridge())
        options = {"cv": THREE, "scoring": "mse", "panel": {"transform": "none"}}
        fast, plain = (
            run(frame, m, **options) for m in (model, make_pipeline(SameValues(), model))
        )
        assert set(fast.folds["path"]) == {"linear"} and set(plain.folds["path"]) == {"plain"}
        np.testing.assert_allclose(fast.per_date()["value"], plain.per_date()["value"], atol=1e-7)


@pytest.mark.parametrize(
    "step",
    [
        MinMaxScaler(clip=True),
        SimpleImputer(add_indicator=True),
        QuantileTransformer(n_quantiles=9),
    ],
)
def test_a_step_that_bends_a_linear_model_keeps_it_on_the_plain_path(step):
    folds = run(gappy_frame(), make_pipeline(step, linear_model.Ridge()), cv=THREE).folds
    assert set(folds["path"]) == {"plain"} and set(folds["note"]) == {""}


def test_a_conversion_that_disagrees_gives_way_to_the_plain_path():
    huber = linear_model.SGDClassifier(loss="modified_huber")  # its probabilities are not logistic
    folds = run(gappy_frame(2), huber, cv=THREE).folds
    assert set(folds["path"]) == {"plain"} and folds["note"].str.contains("differed").all()


def test_the_forest_in_the_graph_is_the_forest_on_its_own():
    frame, forest = gappy_frame(), di.ForestRegressor(10, random_state=3)
    ranks = oracle.centred_rank(frame, ["a", "a2", "b", "z", "ret"])
    alone = di.ForestRegressor(10, random_state=3).fit(ranks.drop(columns="ret"), ranks["ret"])
    np.testing.assert_allclose(
        means(run(frame, forest, methods=["mdi"]), "mdi"), alone.feature_importances_
    )


def test_mdi_alone_fits_once_and_equals_scikit_learns():
    frame, forest = make_frame(), ensemble.RandomForestRegressor(9, max_depth=4, random_state=0)
    result = run(frame, forest, methods=["mdi", "clustered_mdi"], panel={"transform": "none"})
    forest.fit(frame[["a", "a2", "b", "z"]], frame["ret"])
    trees = np.array([tree.feature_importances_ for tree in forest])
    trees = np.c_[trees, trees[:, :2].sum(axis=1), trees[:, 2:]]
    summary = result.summary()
    np.testing.assert_allclose(summary["mean"], trees.mean(axis=0))
    np.testing.assert_allclose(summary["se"], trees.std(axis=0, ddof=1) / 3)
    assert summary["reference"].tolist() == [0.25] * 4 + [0.5, 0.25, 0.25]
    assert summary["p_value"].isna().all() and result.folds["train_rows"].tolist() == [len(frame)]


def test_mdi_is_traced_through_a_pipeline_that_drops_columns():
    frame = make_frame().assign(a2=1.0)
    found = means(run(frame, make_pipeline(VarianceThreshold(), di.ForestRegressor(5))), "mdi")
    assert found["a2"] == 0 and found.drop("a2").min() > 0.1


@pytest.mark.parametrize(
    "model", ["ridge", make_pipeline(PCA(), DecisionTreeRegressor(max_depth=2))]
)
def test_a_model_with_no_mdi(model):
    assert run(make_frame(), model).methods == ("mda", "clustered_mda")
    with pytest.raises(di.InputError, match="has no MDI"):
        run(make_frame(), model, methods=["mdi", "mda"])


@pytest.mark.parametrize("n_classes", [0, 2])
@pytest.mark.parametrize("name", MODEL_NAMES)
def test_names_lost(name, n_classes):
    names = ["市盈率", "G/PE", "Ref($close, 5)", 'x["a"] < {1}']
    frame = gappy_frame(n_classes)[::3].rename(
        columns=dict(zip(["a", "a2", "b", "z"], names, strict=True))
    )
    size = {"max_iter": 3} if name.startswith("hist") else {"n_estimators": 3}
    size = {} if name in ("tree", "ridge", "linear") else size
    result = run(frame, name, model_params=size, cv=di.PurgedKFold(2))
    assert means(result).index.tolist() == result.groups["feature"].tolist() == names
    assert set(result.folds["path"]) <= {"trees", "linear"}


@pytest.mark.parametrize(
    "model",
    [
        LGBMRegressor(n_estimators=10),
        XGBRegressor(n_estimators=10, max_depth=2),
        ensemble.HistGradientBoostingRegressor(max_iter=10),
        di.ForestRegressor(10),
        make_pipeline(LGBMRegressor(n_estimators=10)),
        make_pipeline(
            make_column_transformer((OneHotEncoder(), ["行业, 一级"]), (StandardScaler(), ["b"])),
            linear_model.Ridge(),
        ),
    ],
    ids=lambda model: type(model).__name__,
)
def test_stricter_than_the_model(model):
    frame = gappy_frame().rename(columns={"ret": "y"})
    industry = np.random.default_rng(1).choice(["银行", "地产", "医药", None], len(frame))
    frame["行业, 一级"] = pd.Categorical(industry)
    frame["y"] += 2 * (industry == "地产")
    result = di.importance(di.Panel(frame, "y", horizon=1), model, cv=THREE)
    assert means(result).idxmax() == "行业, 一级" and means(result).max() > 0.3
    assert set(result.folds["path"]) == {"plain" if hasattr(model, "steps") else "trees"}


def test_category_types_reach_the_model():
    frame = make_frame().assign(kind=lambda f: pd.Categorical(np.where(f["z"] > 0, "up", "down")))
    model, seen = watcher()
    run(frame, model)
    assert seen["fit"][0]["X"]["kind"].dtype == frame["kind"].dtype
    with pytest.raises(di.InputError, match="categories in 'kind'"):
        run(frame, "ridge")


def test_model_cant_take_the_data():
    frame = make_frame(30)
    frame.loc[::5, "b"] = np.nan
    frame.loc[1::50, "b"] = np.inf
    frame.loc[450:, "b"] += 100
    model, seen = watcher()
    result = run(frame, model, cv=di.WalkForward(1), panel={"transform": "none"})
    trained, tested = seen["fit"][0]["X"][:, 2], seen["predict"][0][:, 2]
    median = frame["b"][: len(trained)].replace(np.inf, np.nan).median()
    assert trained[0] == tested[0] == pytest.approx(median, abs=0.02)
    notes = " ".join(result.record.notes)
    assert "median" in notes and "Infinite values count as missing in: 'b'" in notes


@pytest.mark.parametrize(
    "model",
    [
        di.ForestClassifier(5),
        "linear",
        XGBClassifier(n_estimators=3),
        LGBMClassifier(n_estimators=3),
    ],
)
def test_a_fold_lacks_a_class(model):
    frame = make_frame(30)
    frame["ret"] = np.where(frame["ret"] > 0, "up", "down")
    frame.loc[:2, "ret"] = "halted"
    result = run(frame, model, cv=THREE)
    assert np.isfinite(result.summary()["mean"]).all()
    assert 0.6 < result.date_scores["score"][1:].mean() < 0.9 < result.date_scores["score"][0] < 5


def test_missing_label_becomes_a_class():
    frame = gappy_frame(2).astype({"ret": float})
    frame.loc[len(frame) - 80 :, "ret"] = np.nan
    result = run(frame, linear_model.LogisticRegression(class_weight={-1: 1, 1: 1}))
    assert result.folds["test_rows"].sum() == len(frame) - 80
    assert result.left_out["rows"].tolist() == [80]
    assert result.skill["baseline"].item() == pytest.approx(np.log(2), abs=0.01)


def test_a_model_that_never_split():
    result = run(make_frame(), di.ForestRegressor(5, min_samples_leaf=700))
    summary = result.summary()
    assert summary["note"].str.contains("no tree could split").all()
    assert summary["p_value"].isna().all() and means(result, "mdi").isna().all()
    assert not result.skill["learned"].item() and not summary["has_skill"].any()


def test_too_many_threads():
    model, seen = watcher()
    fit, before = type(model).fit, threadpool_info()

    def fit_and_look(self, X, y):
        seen["threads"] = {pool["num_threads"] for pool in threadpool_info()}
        return fit(self, X, y)

    type(model).fit = fit_and_look
    run(make_frame(), make_pipeline(model.set_params(n_jobs=-1)))
    assert {fit["model"].n_jobs for fit in seen["fit"]} == seen["threads"] == {1}
    assert model.n_jobs == -1 and threadpool_info() == before


def test_a_models_own_seed_is_kept_and_otherwise_follows_the_fold():
    model, seen = watcher()
    run(make_frame(), model)
    assert len({fit["model"].random_state for fit in seen["fit"]}) == 5
    run(make_frame(), model.set_params(random_state=7))
    assert {fit["model"].random_state for fit in seen["fit"][5:]} == {7}


def test_a_step_that_works_in_place_spoils_nothing():
    results = [
        run(
            make_frame(),
            make_pipeline(SameValues(), StandardScaler(copy=copy), linear_model.Ridge()),
        )
        for copy in (True, False)
    ]
    pd.testing.assert_series_equal(*map(means, results))


class Untagged(BaseEstimator, ClassifierMixin):
    def __init__(self, kind=linear_model.LogisticRegression):
        self.kind = kind

    def fit(self, X, y):
        self.model_ = self.kind().fit(X, y)
        return self

    def predict(self, X):
        return self.model_.predict(X)

    def predict_proba(self, X):
        return self.model_.predict_proba(X)


class Forgetful(linear_model.Ridge):
    def __init__(self, strength=1):
        super().__init__(strength)


def test_a_classifier_with_its_mixin_last_and_a_class_for_a_parameter():
    frame = make_frame().assign(ret=lambda f: f["ret"] > 0)
    pd.testing.assert_series_equal(means(run(frame, Untagged())), means(run(frame, "linear")))


def test_a_stack_with_the_default_final_estimator():
    frame = make_frame(strength=1).drop(columns="a2")
    regressor = ensemble.StackingRegressor([("ridge", linear_model.Ridge())], cv=2)
    classifier = ensemble.StackingClassifier([("logit", linear_model.LogisticRegression())], cv=2)
    for model, label in ((regressor, frame["ret"]), (classifier, frame["ret"] > 0)):
        assert means(run(frame.assign(ret=label), model, cv=THREE)).idxmax() == "a"


def test_the_intervals_of_qcut_are_classes():
    frame = make_frame()
    found = [
        means(run(frame.assign(ret=pd.qcut(frame["ret"], 3, labels=labels)), scoring="rank_ic"))
        for labels in (None, False)
    ]
    pd.testing.assert_series_equal(*found)


def test_a_fold_lacks_a_class_that_has_a_weight():
    frame = make_frame().assign(ret=lambda f: np.where(f.index < 3, 0, np.sign(f["ret"])))
    model = LGBMClassifier(n_estimators=2, class_weight={-1: 1, 0: 5, 1: 2})
    assert np.isfinite(run(frame, model, cv=THREE).skill["score"]).all()
    assert len(model.class_weight) == 3


def test_a_factor_that_begins_after_the_training_rows():
    frame = make_frame().assign(b=lambda f: f["b"].where(f.index > 1100))
    result = run(frame, ensemble.HistGradientBoostingRegressor(max_iter=3), cv=THREE)
    assert means(result)["b"] == 0 and set(result.folds["path"]) == {"trees"}


def scaling(*columns):
    scaler = make_column_transformer((StandardScaler(), list(columns)))
    return make_pipeline(scaler, LGBMRegressor(n_estimators=5))


@pytest.mark.parametrize(
    "model",
    [
        LGBMRegressor(n_estimators=5, monotone_constraints=[0, -1, 0]),
        XGBRegressor(n_estimators=5, max_depth=2, monotone_constraints={"mom 20": -1}),
        ensemble.HistGradientBoostingRegressor(max_iter=5, monotonic_cst={"mom 20": -1}),
        scaling("a", "z"),
        scaling(0, 2),
    ],
)
def test_refits_keep_parameters_on_the_columns_that_they_mean(model):
    """Each model is kept from using `b`, which would help."""
    frame = make_frame(strength=1).drop(columns="a2").rename(columns={"b": "mom 20"})
    result = run(frame, model, methods=["sfi", "drop"], cv=THREE)
    for method in ("sfi", "drop"):
        assert means(result, method)["a"] > 0.3 and abs(means(result, method)["mom 20"]) < 0.05


def test_a_pipeline_selects_by_a_name_that_its_booster_would_refuse():
    frame = make_frame(strength=1).rename(columns={"a": "Ref($close, 5)"})
    assert means(run(frame, scaling("Ref($close, 5)", "z"), cv=THREE)).idxmax() == "Ref($close, 5)"


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        ("catboost", {}, "Unknown model"),
        (linear_model.Ridge, {}, "an instance"),
        (linear_model.LogisticRegression(), {}, "continuous"),
        (linear_model.Ridge(alpha=-1), {}, "alpha"),
        ("forest", {"model_params": {"trees": 5}}, "trees"),
        ("forest", {"model_params": {"n_estimators": 0}}, "n_estimators"),
        (KNeighborsRegressor(), {"weighting": di.Weighting(half_life=9)}, "no sample weights"),
        ("ridge", {"methods": ["shap"]}, "Unknown methods 'shap'"),
        ("ridge", {"methods": 5}, "Unknown methods '5'"),
        ("forest", {"model_params": "n_estimators=5"}, "must be a dict"),
        (Forgetful(), {}, "store each parameter"),
        ("ridge", {"cv": 5}, "PurgedKFold"),
        ("ridge", {"n_repeats": 0}, "n_repeats"),
    ],
)
def test_bad_options_are_refused(model, options, cause):
    with pytest.raises(di.InputError, match=cause):
        run(make_frame(), model, **options)


def test_a_linear_pipeline_reads_a_rare_categorys_value_and_not_its_code():
    frame = make_frame().assign(k=lambda f: pd.Categorical(f.index % 3, [0, 1, 2, 9]))
    frame.loc[frame.index[-2], "k"] = 9
    model = make_pipeline(StandardScaler(), linear_model.Ridge())
    assert set(run(frame, model).folds["path"]) == {"plain"}
