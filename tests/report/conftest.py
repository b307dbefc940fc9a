"""Small real results, one for each shape that the report must handle."""

import warnings
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import distimp as di

AWKWARD = [
    "[bold]市盈率[/]",
    "</script><script>window.hacked = 1</script>",
    "bell\x07\x1b[31m",
    "=SUM(A1)",
    "-rank(close)",
    "<b>x</b>",
    "$a$",
    "%{x}",
    "2020",
    "过去十二个月经行业中性化处理之后的换手率波动的标准差",
    '{{ 7 * 7 }} &amp; "it\'s"',
]
FEW_TREES = {"n_estimators": 10}


def planted(n_dates=120, n_assets=60, strength=1.0):
    """`steady` and its copy always predict, `early` for the first half, and the rest never."""
    rng = np.random.default_rng(0)
    date, asset = np.divmod(np.arange(n_dates * n_assets), n_assets)
    steady, early, blur, *noise, error = rng.normal(size=(7, len(date)))
    return pd.DataFrame(
        {
            "date": pd.bdate_range("2020-01-01", periods=n_dates)[date],
            "asset": asset,
            "steady": steady,
            "copy": steady + 0.2 * blur,
            "early": early,
            **{f"noise_{i}": values for i, values in enumerate(noise)},
            "ret": strength * (0.4 * steady + 0.6 * early * (date < n_dates / 2)) + error,
        }
    )


def run(frame, target="ret", horizon=1, exclude=(), **options):
    panel = di.Panel(frame, target=target, horizon=horizon, exclude=exclude)
    options = {"model_params": FEW_TREES, "cv": di.PurgedKFold(3)} | options
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Too strong")
        return di.importance(panel, **options)


def awkward():
    frame = planted(80)
    noise = np.random.default_rng(1).normal(size=(len(frame), len(AWKWARD) - 6))
    frame = frame.join(pd.DataFrame(noise).add_prefix("more_"))
    features = frame.columns.drop(["date", "asset", "ret"])
    names = dict(zip(features, AWKWARD, strict=True)) | {"ret": "<i>收益</i>"}
    frame = frame.rename(columns=names).assign(**{"<u>out</u>": 1.0})
    return run(frame, "<i>收益</i>", exclude=["<u>out</u>"], windows=di.Windows(40, step=20))


def series(leaf, **options):
    frame = di.datasets.make_redundant(600)
    return run(frame, "y", 0, model_params=FEW_TREES | {"min_samples_leaf": leaf}, **options)


SHAPES = {
    "one window": lambda: run(planted(60, strength=0.5), exclude=["early"]),
    "rolling": lambda: run(planted(), windows=di.Windows(40, step=20)),
    "awkward names": awkward,
    "no skill": lambda: run(planted(80, strength=0), windows=di.Windows(40)),
    "mdi alone": lambda: run(planted(), methods=["mdi"], windows=di.Windows(60)),
    "mda alone": lambda: run(planted(60), methods=["mda"], cv=di.WalkForward(3)),
    "every method": lambda: run(
        planted(40, 30),
        methods=[
            prefix + method
            for method in ("mdi", "mda", "conditional_mda", "sfi", "drop")
            for prefix in ("", "clustered_")
        ],
        groups={"signal": ["steady", "copy", "noise_0"]},
    ),
    "one feature": lambda: run(planted(60)[["date", "asset", "steady", "ret"]]),
    "market-wide": lambda: run(planted(60).assign(market=lambda f: np.sin(f.index // 60))),
    "too few dates": lambda: run(
        planted(60), horizon=12, windows=di.Windows(50, step=10), cv=di.PurgedKFold(10)
    ),
    "late learner": lambda: series(120, windows=di.Windows(200, expanding=True)),
    "never split": lambda: series(500),
}


@cache
def _result(shape):
    return SHAPES[shape]()


@pytest.fixture
def result_of():
    return _result


@pytest.fixture(params=SHAPES)
def any_result(request):
    return _result(request.param)


@pytest.fixture
def awkward_names():
    return AWKWARD


@pytest.fixture
def study():
    """For a test that needs a shape of its own."""
    return SimpleNamespace(planted=planted, run=run)
