"""A quick, seeded run of benchmarks/calibration.py."""

import importlib
from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture
def simulate(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2] / "benchmarks")
    calibration = importlib.import_module("calibration")

    def run(runs, **case):
        smooth = case.get("model") in calibration.SMOOTH_MODELS
        case = (calibration.Smooth if smooth else calibration.Case)(**case)
        return pd.DataFrame(calibration.trial(case, seed) for seed in range(runs))

    return run


@pytest.mark.parametrize(
    "case",
    [
        {"factors": "prices", "horizon": 20, "model": "forest"},
        {"factors": "heavy tails", "horizon": 5, "model": "linear"},
    ],
    ids=lambda case: case["model"],
)
def test_false_alarms_stay_within_six_percent_where_the_usual_rule_does_not(simulate, case):
    found = simulate(25, **case).mean()
    assert found["untested"] == 0
    assert found["false_distimp"] <= 0.06 < found["false_usual"]
    assert found["false_skill"] <= 3 / 25  # a true 5% exceeds this once in 30 sets of runs


def test_power_is_no_lower_than_nadeau_and_bengios(simulate):
    found = simulate(20, model="linear", n_real=3).mean()
    assert found["power_distimp"] >= found["power_nadeau"] > 0.2


def test_few_discoveries_among_300_factors_are_false(simulate):
    wide = {"n_factors": 300, "n_real": 15, "strength": 15, "dates": 150}
    found = simulate(4, factors="independent", horizon=1, model="linear", **wide).mean()
    assert found["false_discoveries"] <= 0.1 and found["discovered"] > 0.5


@pytest.mark.parametrize(
    ("model", "method"), [("linear", "mda"), ("linear", "conditional_mda"), ("pipeline", "mda")]
)
def test_useless_look_alikes_do_not_vouch_for_one_another(simulate, model, method):
    found = simulate(12, factors="prices", model=model, method=method, scoring="mse").mean()
    assert found["false_priced"] <= 0.06 < found["false_usual"]


def test_one_series_does_not_find_skill_in_its_own_price(simulate):
    series = {"assets": 1, "dates": 1000, "n_factors": 7, "horizon": 1, "cv": "walk-forward"}
    found = simulate(20, factors="prices", model="linear", scoring="ic", **series).mean()
    assert found["false_skill"] <= 0.15 and found["false_log_price"] <= 0.15
