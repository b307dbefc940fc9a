import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge

import distimp as di
from tests import oracle
from tests.makers import make_frame, means, run, watcher

RAW = {"transform": "none"}


def strong(n_dates=40, n_assets=60):
    return make_frame(n_dates, n_assets, strength=1).rename(columns={"ret": "y"})


def study(frame, model="linear", **options):
    return di.importance(di.Panel(frame, "y", horizon=0, **RAW), model, scoring="mse", **options)


@pytest.mark.parametrize("model", [Ridge(), RandomForestRegressor(4, max_depth=5, random_state=0)])
def test_per_date_values_equal_the_obvious_loop(model):
    frame = make_frame(21, 25).sample(frac=0.85, random_state=0)
    frame.loc[frame.index[::11], "ret"] = np.nan
    groups = {"pair": ["a", "a2"], "b": ["b"], "z": ["z"]}
    expected = oracle.mda_by_date(frame, ["a", "a2", "b", "z"], groups, model, 2, 3, 1, seed=5)
    result = run(
        frame, model, groups=groups, cv=di.PurgedKFold(3), random_state=5, panel={"horizon": 2}
    )
    both = result.per_date("clustered_mda").merge(expected, on=["name", "fold", "date"])
    assert len(both) == len(expected) == 63
    np.testing.assert_allclose(both["value_x"], both["value_y"], atol=1e-12)
    summary = result.summary().query("method == 'clustered_mda'").set_index("name").sort_index()
    np.testing.assert_allclose(summary["mean"], expected.groupby("name")["value"].mean())
    by_fold = expected.groupby(["name", "fold"])["value"].mean()
    np.testing.assert_allclose(summary["fold_se"], by_fold.groupby("name").sem())
    assert result.skill["score"].item() == pytest.approx(expected["score"].mean())


def test_mda_of_a_linear_model_is_twice_the_squared_coefficient():
    found = means(study(strong(60, 200).drop(columns="a2")))
    np.testing.assert_allclose(found, [2, 0.5, 0], atol=0.08)


def test_group_shuffled_column_by_column():
    frame = make_frame().assign(a2=lambda f: f["a"])
    model, seen = watcher()
    assert means(run(frame, model, methods=["clustered_mda"]), "clustered_mda")["a"] != 0
    assert all((X[:, 0] == X[:, 1]).all() for X in seen["predict"])


def test_a_shift_in_place_of_a_shuffle():
    rng = np.random.default_rng(0)
    x = np.zeros(20_000)
    for date in range(1, len(x)):
        x[date] = 0.99 * x[date - 1] + np.sqrt(1 - 0.99**2) * rng.normal()
    frame = pd.DataFrame({"date": range(len(x)), "x": x, "y": x + rng.normal(size=len(x))})
    assert means(study(frame))["x"] == pytest.approx(2 * x.var(), rel=0.1)


@pytest.mark.parametrize("scoring", ["rank_ic", "mse"])
def test_baseline_on_other_rows(scoring):
    values = run(make_frame(), watcher()[0], scoring=scoring).per_date("mda")
    assert values.groupby("name")["value"].any().to_dict() == {
        "a": True,
        "a2": False,
        "b": False,
        "z": False,
    }


def test_se_over_repeats():
    once, often = (
        study(strong(200, 20), n_repeats=n).summary().query("name == 'b'").iloc[0] for n in (1, 20)
    )
    assert once["mean"] != often["mean"]
    assert often["se"] > 0.4 * once["se"]


def test_weights_out_of_line():
    frame = make_frame(30, 20).assign(w=lambda f: np.exp(f["z"]))
    frame.loc[::9, "ret"] = np.nan
    model, seen = watcher()
    result = run(
        frame.sample(frac=1, random_state=0), model, scoring="mse", panel={"weight": "w"} | RAW
    )
    for fit in seen["fit"]:
        given = np.exp(fit["X"][:, 3])
        np.testing.assert_allclose(fit["weight"], given / given.mean(), rtol=1e-6)
    kept = frame.dropna()
    expected = kept.groupby("date")[["ret", "a", "w"]].apply(
        lambda day: np.average((day["ret"] - day["a"]) ** 2, weights=day["w"])
    )
    np.testing.assert_allclose(result.date_scores["score"], expected, rtol=1e-6)
    overall = np.average(expected, weights=kept.groupby("date")["w"].mean())
    assert result.skill["score"].item() == pytest.approx(overall)


def test_index_labels_as_positions():
    frame = make_frame()
    mixed = frame.sample(frac=1, random_state=0).set_axis(["row"] * len(frame))
    forest = di.ForestRegressor(5)
    pd.testing.assert_frame_equal(
        run(frame, forest).summary(), run(mixed, forest).summary(), check_exact=True
    )


@pytest.mark.parametrize("model", ["ridge", di.ForestRegressor(3), watcher()[0]])
def test_writing_to_the_input(model):
    frame = make_frame()
    values = frame.iloc[:, 2:].to_numpy("float32").copy()
    values[::7, 2] = np.nan
    before = values.copy()
    values.flags.writeable = False
    frozen = pd.DataFrame(values, columns=frame.columns[2:], copy=False)
    frozen["date"], frozen["asset"] = frame["date"], frame["asset"]
    assert np.isfinite(means(run(frozen, model, panel=RAW))).all()
    np.testing.assert_array_equal(values, before)


def test_a_market_wide_factor_swaps_whole_dates():
    frame = strong(300, 10)
    frame["rate"], frame["idle"] = np.random.default_rng(1).normal(size=(2, 300)).repeat(10, axis=1)
    frame["y"] += frame["rate"]
    tested = study(frame).summary().query("method == 'mda'").set_index("name")
    assert (
        tested.loc["rate", "mean"] == pytest.approx(2, rel=0.3)
        and tested.loc["rate", "p_value"] < 0.01
    )
    assert abs(tested.loc["idle", "mean"]) < 0.02 and tested["testable"].all()
    ranked = di.importance(di.Panel(frame, "y", horizon=0), "linear").summary().set_index("name")
    assert not ranked.loc["rate", "testable"].any() and ranked.loc["rate", "p_value"].isna().all()
    assert ranked.loc["rate", "note"].str.contains('transform="none" with scoring="mse"').all()
    assert ranked.loc["b", "testable"].all()


@pytest.mark.parametrize("series", [False, True])
def test_conditional_mda_shows_what_a_factor_adds_to_its_copies(series):
    frame = strong(30, 300)
    frame["b2"] = frame["b"] + frame["z"]  # with `b`, it tells `z`, which drives the label
    frame["y"] += frame.pop("z")
    if series:
        frame = frame.drop(columns="asset").assign(date=range(len(frame)))
    result = study(frame, methods=["mda", "conditional_mda"])
    plain, conditional = means(result), means(result, "conditional_mda")
    # Twice the squared coefficient, times the variance that the rest of the group leaves.
    assert plain["a"] == pytest.approx(2, rel=0.2) and conditional["a"] == pytest.approx(
        0.08, abs=0.04
    )
    assert plain["b2"] == pytest.approx(4, rel=0.15) and conditional["b2"] == pytest.approx(
        2, rel=0.15
    )


def test_conditional_mda_of_a_group_is_given_the_other_groups():
    result = study(
        strong(30, 300), methods=["clustered_mda", "clustered_conditional_mda"], groups={}
    )
    plain, conditional = (means(result, method) for method in result.methods)
    assert conditional["a"] < 0.1 * plain["a"]
    assert conditional["b"] == pytest.approx(plain["b"], rel=0.15)


def test_sfi_and_drop_equal_separate_studies():
    frame = strong()
    result = study(frame, methods=["sfi", "clustered_sfi", "drop", "clustered_drop"])

    def gain(*features):
        return study(frame[["date", "asset", *features, "y"]]).skill["gain"].item()

    full = gain("a", "a2", "b", "z")
    assert means(result, "sfi")["a2"] == pytest.approx(gain("a2"))
    assert means(result, "clustered_sfi")["a"] == pytest.approx(gain("a", "a2"))
    assert means(result, "drop")["a"] == pytest.approx(full - gain("a2", "b", "z"))
    assert means(result, "clustered_drop")["a"] == pytest.approx(full - gain("b", "z"))


def test_dropping_the_only_factor_loses_all_skill():
    result = study(
        strong()[["date", "asset", "a", "y"]], di.ForestRegressor(5), methods=["drop", "sfi"]
    )
    assert result.summary()["mean"].tolist() == pytest.approx([result.skill["gain"].item()] * 2)


def test_combinatorial_folds_count_each_date_once():
    result = study(strong(42), cv=di.CombinatorialPurgedKFold(4, 2))
    values = result.per_date("mda", ["b"])
    assert set(values.groupby("date").size()) == {3} and result.skill["n_dates"].item() == 42
    assert means(result)["b"] == pytest.approx(values["value"].mean())
