import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import distimp as di

DATES = pd.bdate_range("2020-01-01", periods=240)
STORMY = pd.Series(np.arange(240) // 15 % 2 == 1, DATES).map({True: "stormy", False: "calm"})
FOREST = di.ForestRegressor(20, max_features=1, min_samples_leaf=100)


def planted(strength=0.13, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.MultiIndex.from_product([DATES, range(60)], names=["date", "asset"]).to_frame(False)
    for name in ("steady", "stops", "in_storms", "noise_1", "noise_2"):
        frame[name] = rng.normal(size=len(frame))
    frame["copy"] = frame["steady"] + 0.3 * rng.normal(size=len(frame))
    frame["market"] = rng.normal(size=240).repeat(60)
    signal = (
        frame["steady"]
        + frame["stops"] * (frame["date"] < DATES[120])
        + frame["in_storms"] * (frame["date"].map(STORMY) == "stormy")
    )
    return frame.assign(ret=strength * signal + rng.normal(size=len(frame)))


def study(frame=None, model=FOREST, **options):
    frame = planted() if frame is None else frame
    return di.importance(di.Panel(frame, target="ret", horizon=1), model, **options)


@pytest.fixture(scope="module")
def single():
    return study()


@pytest.fixture(scope="module")
def rolling():
    return study(windows=di.Windows(120, step=40))


def verdicts(result, *window):
    return result.verdicts(*window).set_index("feature")


@pytest.mark.parametrize("which", ["single", "rolling"])
def test_planted_factors_get_their_verdicts(which, request):
    result = request.getfixturevalue(which)
    table = verdicts(result)
    assert table["verdict"].to_dict() == {
        "steady": "keep",
        "stops": "fading",
        "in_storms": "keep",
        "noise_1": "no evidence",
        "noise_2": "no evidence",
        "copy": "redundant",
        "market": "not testable",
    }
    assert table.loc["copy", "representative"] == "steady"
    assert "steady" in table.loc["copy", "reason"] and "mse" in table.loc["market", "reason"]
    assert sorted(result.select()) == ["in_storms", "steady"]


@pytest.mark.parametrize("method", ["mda", "sfi", "clustered_sfi", "clustered_drop"])
def test_any_one_method_gives_verdicts(method):
    # Least squares can't tell two copies' coefficients apart, so shuffling one proves nothing.
    model = FOREST if method == "mda" else LinearRegression()
    table = verdicts(study(model=model, methods=[method]))["verdict"]
    assert table[["steady", "copy", "stops"]].tolist() == ["keep", "redundant", "fading"]


@pytest.mark.parametrize("windows", [None, di.Windows(120, step=40)], ids=["single", "rolling"])
def test_a_leader_that_halves_but_still_helps_is_kept_and_said_to_have_fallen(windows):
    frame = planted()
    frame["ret"] += frame["noise_1"] * np.where(frame["date"] < DATES[120], 0.9, 0.25)
    result = study(frame, windows=windows)
    table = verdicts(result)
    assert result.select()[0] == "noise_1"
    assert table.index[table["weakened"]].tolist() == ["noise_1"]
    assert "fell from" in table.loc["noise_1", "reason"]


def test_a_factor_that_stops_late_is_fading_though_the_last_half_shows_it():
    frame = planted()
    frame["ret"] += 0.5 * frame["noise_1"] * (frame["date"] < DATES[175])
    result = study(frame)
    last_half = result.by_regime(dict.fromkeys(DATES[120:], "late")).set_index("name")
    assert last_half.loc["noise_1", "p_value"] < 0.05
    assert verdicts(result).loc["noise_1", "verdict"] == "fading"


def test_verdicts_read_no_later_window(rolling):
    shorter = study(planted().query("date <= @DATES[119]"), windows=di.Windows(120, step=40))
    pd.testing.assert_frame_equal(rolling.verdicts(rolling.windows[0]), shorter.verdicts())
    assert "stops" in rolling.select(window=rolling.windows[0])


def test_no_skill_supports_no_keep():
    frame = planted()
    late = frame["date"] >= DATES[200]
    frame.loc[late, "ret"] = planted(strength=0).loc[late, "ret"]
    result = study(frame, windows=di.Windows(40))
    assert result.skill["has_skill"].tolist()[-2:] == [True, False]
    assert result.select() == [] and "steady" in result.select(window=result.windows[-2])
    assert not result.verdicts()["has_skill"].any()


def test_unlike_members_of_a_given_group_stand_on_their_own_evidence():
    result = study(groups={"mixed": ["steady", "copy", "in_storms", "noise_1"]})
    table = verdicts(result)["verdict"]
    assert table[["steady", "copy", "in_storms", "noise_1"]].tolist() == [
        *("keep", "redundant", "keep", "no evidence")
    ]
    assert len(result.select()) == 1


def test_select_takes_the_best_of_each_category(single):
    best = single.select()[0]
    assert single.select({"a": ["steady", "in_storms", "noise_1"], "b": ["noise_2"]}) == [best]


def test_a_factor_is_found_in_its_own_regime_alone(single):
    table = single.by_regime(STORMY).set_index(["name", "regime"])
    found = table["q_value"] <= 0.1
    assert found["in_storms"].to_dict() == {"calm": False, "stormy": True}
    assert found["steady"].all() and table["has_skill"].all()
    assert table.loc["steady", "n_dates"].tolist() == [120, 120]


def test_regimes_may_be_keyed_by_text_numbers_or_repeated_dates(single):
    expected = single.by_regime(STORMY)
    for regimes in (
        STORMY.set_axis(DATES.strftime("%Y-%m-%d")).to_dict(),
        STORMY.set_axis(DATES.strftime("%Y%m%d").astype(int)),
        STORMY.set_axis(DATES.date),
        STORMY.repeat(2)[::-1].astype("category"),
    ):
        pd.testing.assert_frame_equal(single.by_regime(regimes), expected)


def test_a_rare_regime_gets_a_note_and_unlabelled_dates_are_left_out(single):
    table = single.by_regime(dict.fromkeys(DATES[:3], "crash"), "mda").set_index("name")
    assert table["p_value"].isna().all() and table.loc["steady", "n_dates"] == 3
    assert "too few" in table.loc["steady", "note"]


def test_a_window_may_be_named_as_regimes_are(rolling):
    first = rolling.windows[0]
    for window in (str(first.date()), first.date(), int(f"{first:%Y%m%d}"), first.to_numpy()):
        assert rolling.correlation(window).equals(rolling.correlation(first))


def test_per_date_takes_one_name_as_text(single):
    assert set(single.per_date(names="noise_1")["name"]) == {"noise_1"}


def test_overall_counts_each_date_once(rolling):
    values = rolling.per_date("mda", ["steady"])
    row = rolling.overall("mda").set_index("name").loc["steady"]
    assert row["n_dates"] == values["date"].nunique() < len(values)
    assert row["mean"] == pytest.approx(values.groupby("date")["value"].mean().mean())


def test_more_windows_on_the_same_dates_do_not_shrink_the_standard_error():
    few, many = (
        study(model=LinearRegression(), methods=["mda"], windows=di.Windows(200, step=step))
        .overall()
        .set_index("name")
        .loc["stops", "se"]
        for step in (40, 5)
    )
    assert many == pytest.approx(few, rel=0.2)


@pytest.mark.parametrize("cv", [di.WalkForward(), di.CombinatorialPurgedKFold(4, 2)], ids=repr)
def test_overall_of_one_window_is_its_summary(cv):
    result, columns = study(methods=["mda"], cv=cv), ["name", "mean", "se", "p_value", "q_value"]
    tested = result.summary().query("testable")
    pd.testing.assert_frame_equal(result.overall().loc[tested.index, columns], tested[columns])


def test_a_group_that_appears_late_has_only_its_own_dates():
    frame = planted()
    frame.loc[frame["date"] < DATES[120], "noise_2"] = frame["noise_1"]
    table = study(frame, windows=di.Windows(120)).overall().set_index("name")
    assert sorted(table.loc[["noise_1", "noise_2"], "n_dates"]) == [119, 238]


def test_top_and_paths_follow_the_summary(rolling):
    means = rolling.summary().query("method == 'mda'").set_index(["window", "name"])["mean"]
    top = rolling.top(2, "mda")
    assert top["rank"].tolist() == [1, 2] * 4
    assert top["mean"].tolist() == means.groupby("window").nlargest(2).tolist()
    path = rolling.paths("mda", "stops")
    assert path["mean"].tolist() == means.xs("stops", level="name").tolist()
    assert path["lower"].iloc[0] > 0 > path["lower"].iloc[-1]


def test_a_model_that_never_split_is_not_ranked():
    result = study(model=di.ForestRegressor(2, min_samples_leaf=20_000))
    assert result.top().empty and result.top(method="mdi").empty and result.select() == []
    assert (result.verdicts()["verdict"] == "not testable").all()
    assert "no tree could split" in result.overall()["note"].iloc[0]


def test_a_short_window_is_not_testable_and_says_why():
    frame = di.datasets.make_factors(80, 30, n_noise=1, horizon=15)
    result = di.importance(di.Panel(frame, target="ret", horizon=15), FOREST)
    assert result.summary()["p_value"].isna().all() and "too few" in result.skill["note"].item()
    assert result.verdicts()["reason"].str.startswith("Too few independent dates").all()


def test_mdi_alone_ranks_but_decides_nothing():
    result = study(methods=["mdi"])
    assert len(result.top(3)) == 3 and len(result.paths()) == 7
    for ask in (result.overall, result.verdicts, result.select):
        with pytest.raises(di.InputError, match="out-of-sample"):
            ask()


def test_a_saved_result_gives_the_same_findings(rolling, tmp_path):
    rolling.save(tmp_path)
    pd.testing.assert_frame_equal(di.load(tmp_path).verdicts(), rolling.verdicts())


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda r: r.top(0), "at least 1"),
        (lambda r: r.top(method="sfi"), "was not run"),
        (lambda r: r.paths("mda", ["absent"]), "no rows for 'absent'"),
        (lambda r: r.per_date(names=["steady", "absent"]), "no rows for 'absent'"),
        (lambda r: r.verdicts("yesterday"), "No window ends"),
        (lambda r: r.overall("mdi"), "out-of-sample"),
        (lambda r: r.by_regime(["calm"]), "Series or dict"),
        (lambda r: r.by_regime({"1999-01-01": "calm"}), "none of the test dates"),
        (lambda r: r.by_regime({}), "none of the test dates"),
        (lambda r: r.by_regime(STORMY.reset_index(drop=True)), "must hold dates"),
        (lambda r: r.by_regime(pd.Series(["a", "b"], DATES[[0, 0]])), "several labels"),
        (lambda r: r.by_regime(pd.Series(range(240), DATES)), "qcut"),
        (lambda r: r.verdicts("1999-01-01"), "No window ends"),
        (lambda r: r.verdicts(level=10), "between 0 and 1"),
        (lambda r: r.select(["steady"]), "must be a dict"),
        (lambda r: r.select({"a": ["absent"]}), "not among"),
    ],
)
def test_bad_input(single, ask, message):
    with pytest.raises(di.InputError, match=message):
        ask(single)
