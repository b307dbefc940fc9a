import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

import distimp as di
from tests.makers import make_frame, means, run


def importance(model, **parameters):
    parameters = {"n_estimators": 3} | parameters
    return means(run(make_frame(20), model, model_params=parameters, cv=di.PurgedKFold(2)))


@pytest.mark.parametrize(
    ("model", "parameters", "message"),
    [
        ("lightgbm", {"nmu_leaves": 3}, "ignore 'nmu_leaves'. Did you mean 'num_leaves'"),
        ("lightgbm", {"lamda_l2": 3}, "Did you mean 'lambda_l2'"),
        ("lightgbm", {"n_estimator": 3}, "Did you mean 'n_estimators'"),
        (make_pipeline(LGBMRegressor(max_dept=2)), {}, "Did you mean 'max_depth'"),
        ("lightgbm", {"eta": 0.5, "learning_rate": 0.2}, "eta and learning_rate are the same"),
        ("xgboost", {"max_dept": 3, "verbosity": 0}, "Did you mean 'max_depth'"),
        ("xgboost", {"n_estimator": 3}, "Did you mean 'n_estimators'"),
        ("xgboost", {"eta": -1}, "should be greater equal to 0"),
    ],
)
def test_a_name_that_a_booster_would_ignore_is_refused(model, parameters, message):
    with pytest.raises(di.InputError, match=message):
        di.Study(di.Panel(make_frame(), "ret", horizon=1), model, model_params=parameters)


@pytest.mark.parametrize(
    ("model", "alias", "name", "value"),
    [
        ("lightgbm", "eta", "learning_rate", 0.9),
        ("lightgbm", "max_leaves", "num_leaves", 3),
        ("lightgbm", "min_data_per_leaf", "min_child_samples", 60),
        ("lightgbm", "max_bins", "max_bin", 5),
        ("xgboost", "eta", "learning_rate", 0.9),
        ("xgboost", "lambda", "reg_lambda", 90),
    ],
)
def test_an_alias_does_what_its_parameter_does(model, alias, name, value):
    found = importance(model, **{alias: value})
    pd.testing.assert_series_equal(found, importance(model, **{name: value}))
    assert not found.equals(importance(model))


@pytest.mark.parametrize(
    "parameters",
    [
        {"booster": "dart", "rate_drop": 0.1},
        {
            "booster": "gblinear",
            "updater": "coord_descent",
            "feature_selector": "greedy",
            "top_k": 2,
        },
        {"tree_method": "exact", "default_direction": "left", "use_rmm": False},
        {"eval_metric": "mphe", "huber_slope": 2},
        {"objective": "reg:quantileerror", "quantile_alpha": 0.3},
        {"objective": "reg:pseudohubererror", "huber_slope": 2, "nthread": 8, "seed": 1},
    ],
)
def test_xgboost_takes_the_parameters_of_its_booster_and_objective(parameters):
    assert importance("xgboost", **parameters).abs().max() > 0


def test_lightgbms_thread_counts_may_differ_as_neither_is_used():
    assert importance("lightgbm", n_jobs=-1, num_threads=2).equals(importance("lightgbm"))


def test_xgboost_takes_a_number_of_classes():
    frame = make_frame().assign(ret=lambda f: pd.qcut(f["ret"], 3, labels=False))
    for objective in "multi:softprob", "binary:logistic":
        model = XGBClassifier(n_estimators=2, objective=objective, num_class=3)
        assert run(frame, model, methods=["mdi"]).summary()["mean"].sum() == pytest.approx(1)


class Tuned(LGBMRegressor):
    pass


def test_a_boosters_subclass_is_checked_quietened_and_versioned_as_the_booster(capfd):
    result = run(make_frame(), Tuned(n_estimators=2), methods=["mdi"])
    assert capfd.readouterr().out == "" and "lightgbm" in result.record.versions
    with pytest.raises(di.InputError, match="Did you mean 'num_leaves'"):
        run(make_frame(), Tuned(nmu_leaves=2))


def test_an_alias_does_not_make_lightgbm_a_forest_in_the_memory_estimate():
    panel = di.Panel(make_frame(), "ret", horizon=1)
    one, other = (
        di.Study(panel, "lightgbm", model_params={name: 2}).describe()
        for name in ("min_samples_leaf", "min_child_samples")
    )
    assert one == other
