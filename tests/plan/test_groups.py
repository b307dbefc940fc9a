import numpy as np
import pandas as pd
import pytest

import distimp as di
from tests import oracle
from tests.makers import make_frame, means, run


def members(result):
    return sorted(
        sorted(group) for _, group in result.groups.groupby(["window", "group"])["feature"]
    )


@pytest.mark.parametrize("transform", ["rank", "none"])
@pytest.mark.parametrize("n_assets", [20, 300])  # the wide panel uses the shared sums
def test_correlation_is_of_ranks_within_the_training_dates(n_assets, transform):
    frame = make_frame(45, n_assets)
    frame["b"] += frame["a"] * np.linspace(-1, 3, len(frame))
    frame.loc[frame.sample(frac=0.4, random_state=0).index, "a2"] = np.nan
    result = run(frame, cv=di.WalkForward(1), panel={"transform": transform})
    trained = result.fold_dates.query("role == 'train'")["date"]
    ranks = oracle.centred_rank(frame, ["a", "a2", "b", "z"])[frame["date"].isin(trained)]
    np.testing.assert_allclose(result.correlation(), ranks.corr(), atol=0.011)


def test_signed_correlation():
    frame = make_frame().assign(minus_b=lambda f: -f["b"])
    assert members(run(frame)) == [["a", "a2"], ["b", "minus_b"], ["z"]]


@pytest.mark.parametrize("value", [np.nan, 3.0])
@pytest.mark.parametrize("model", ["ridge", di.ForestRegressor(10)])
def test_undefined_correlation(value, model):
    frame = make_frame(60)
    frame.loc[:899, "b"] = value
    result = run(frame, model, windows=di.Windows(30))
    rows = result.summary().query("name == 'b'")
    first = rows["window"] == result.windows[0]
    assert (rows.loc[first, "mean"] == 0).all() and (rows.loc[~first, "mean"] != 0).all()


def test_groups_from_the_test_period():
    frame = make_frame(50)
    changed = frame.copy()
    changed.loc[750:, "z"] = changed["b"]
    cv, groups = di.PurgedKFold(2), di.CorrelationClusters(0.3)
    before, after = (run(f, cv=cv, groups=groups).fold_groups for f in (frame, changed))
    assert before.query("fold == 1")["group"].tolist() == after.query("fold == 1")["group"].tolist()
    assert after.query("fold == 0")["group"].tolist() == [0, 0, 1, 1]
    assert after.query("fold == 1")["group"].tolist() == [0, 0, 1, 2]


def test_a_groups_row_follows_its_central_feature_through_each_folds_own_groups():
    frame = make_frame(50)
    frame.loc[750:, "z"] = frame["b"]
    options = {"cv": di.PurgedKFold(2), "methods": ["clustered_mda"]}
    found = run(frame, **options).per_fold().query("name == 'b'")["value"].tolist()
    joined = run(frame, groups={"g": ["b", "z"]}, **options).per_fold().query("name == 'g'")
    apart = run(frame, groups={}, **options).per_fold().query("name == 'b'")
    assert found == [joined["value"].iloc[0], apart["value"].iloc[1]]


@pytest.mark.parametrize(
    ("groups", "count"),
    [
        (di.CorrelationClusters(), 11),
        (di.CorrelationClusters(0.995), 18),
        (di.CorrelationClusters(n_groups=4), 4),
        (di.CorrelationClusters(n_groups=50), 18),
    ],
)
def test_the_cut_sets_the_number_of_groups(groups, count):
    result = run(di.datasets.make_factors(40, 100), groups=groups)
    assert set(result.fold_groups.groupby("fold")["group"].nunique()) == {count}


@pytest.mark.parametrize("n_families", [3, 70])
def test_the_best_silhouette_finds_planted_families(n_families):
    family = np.repeat(np.arange(n_families), 3)
    correlation = np.where(family[:, None] == family, 0.4, 0.02) + 0.6 * np.eye(len(family))
    found = di.CorrelationClusters(n_groups="silhouette").assign(correlation, family < 0)
    assert found.tolist() == family.tolist()


def test_a_group_is_named_after_its_most_central_feature():
    frame = make_frame().assign(a3=lambda f: f["a"] + 0.3 * f["z"])[
        ["date", "asset", "a2", "a3", "a", "ret"]
    ]
    assert set(run(frame).groups["group"]) == {"a"}


def test_market_wide_features_group_only_with_their_kind():
    frame = make_frame()
    frame["rate"] = frame.groupby("date")["a"].transform("mean")
    frame["rate2"] = np.exp(frame["rate"])
    assert ["rate", "rate2"] in members(run(frame))
    one = run(frame, groups=di.CorrelationClusters(n_groups=1))
    assert members(one) == [["a", "a2", "b", "z"], ["rate", "rate2"]]


def test_users_groups_leave_other_features_alone():
    result = run(make_frame(), groups={"价值": ["a", "b"]})
    assert means(result, "clustered_mda").index.tolist() == ["价值", "a2", "z"]
    assert means(result, "clustered_mda")["z"] == means(result)["z"]


@pytest.mark.parametrize(
    ("groups", "cause"),
    [
        ({"z": ["a", "b"]}, "'z' name both"),
        ({"g": ["a", "typo"]}, "'typo' are not"),
        ({"g": ["a"], "h": ["a"]}, "more than once"),
        ({"g": []}, "no features"),
        (["a"], "a dict"),
    ],
)
def test_bad_groups_are_refused(groups, cause):
    with pytest.raises(di.InputError, match=cause):
        run(make_frame(), groups=groups)


def test_stability_names_a_group_that_breaks_up():
    frame = make_frame(80)
    frame.loc[:1799, "z"] = frame["b"]
    result = run(frame, windows=di.Windows(40))
    assert result.stability["unstable"].iloc[0] == []
    assert result.stability["halves_rand"].iloc[0] == 1
    assert result.stability["halves_rand"].iloc[1] < 1
    assert "a" not in result.stability["unstable"].iloc[1]
    assert "b" in result.stability["unstable"].iloc[1]


def test_a_group_keeps_its_track_when_its_centre_moves():
    frame = make_frame(60).assign(a3=lambda f: f["a"] + 0.3 * f["z"])
    frame.loc[900:, ["a", "a3"]] = frame.loc[900:, ["a3", "a"]].to_numpy()
    rows = run(frame, windows=di.Windows(30)).groups.query("feature == 'a2'")
    pd.testing.assert_frame_equal(
        rows[["group", "track"]].reset_index(drop=True),
        pd.DataFrame({"group": ["a", "a3"], "track": ["a", "a"]}),
    )


def test_a_threshold_in_words_is_refused():
    with pytest.raises(di.InputError, match="use n_groups"):
        di.CorrelationClusters("silhouette")


def test_whole_numbers_name_features_and_groups():
    frame = make_frame(strength=0).set_axis(["date", "asset", *range(5)], axis=1)
    result = di.importance(di.Panel(frame, 4, horizon=1), "ridge", groups={"x": [0, 1], 7: 2})
    assert result.groups["group"].tolist() == ["x", "x", "7", "3"]
