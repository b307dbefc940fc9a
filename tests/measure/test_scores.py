import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata
from sklearn import metrics

import distimp as di
from distimp.measure.scores import SCORES
from tests.makers import make_frame, means, run


def correlation(x, y, w):
    matrix = np.cov(x, y, aweights=w)
    return matrix[0, 1] / np.sqrt(matrix[0, 0] * matrix[1, 1])


def auc(y, p, w):
    classes = range(p.shape[1]) if p.shape[1] > 2 else [1]
    return np.mean([metrics.roc_auc_score(y == k, p[:, k], sample_weight=w) for k in classes])


ORACLES = {
    "rank_ic": lambda y, p, w: correlation(rankdata(p[:, 0]), rankdata(y), w),
    "ic": lambda y, p, w: correlation(p[:, 0], y, w),
    "mse": lambda y, p, w: metrics.mean_squared_error(y, p[:, 0], sample_weight=w),
    "log_loss": lambda y, p, w: metrics.log_loss(y, p, sample_weight=w),
    "accuracy": lambda y, p, w: metrics.accuracy_score(y, p.argmax(axis=1), sample_weight=w),
    "auc": auc,
}


@pytest.mark.parametrize(
    ("name", "n_outputs"),
    [(name, k) for name in ORACLES for k in ([2, 3] if SCORES[name].needs_classes else [1])],
)
def test_scores_equal_the_libraries_with_ties_and_weights(name, n_outputs):
    rng = np.random.default_rng(0)
    bounds, weight = np.array([0, 40, 65, 120]), rng.uniform(0.2, 2, 120)
    p = rng.integers(1, 9, (3, 120, n_outputs)).astype(float)
    y = rng.normal(size=120).round(1) if n_outputs == 1 else rng.integers(0, n_outputs, 120)
    p /= p.sum(axis=2, keepdims=True) if n_outputs > 1 else 8
    dates = [slice(*pair) for pair in zip(bounds, bounds[1:], strict=False)]  # noqa: RUF007
    expected = [[ORACLES[name](y[d], line[d], weight[d]) for d in dates] for line in p]
    np.testing.assert_allclose(SCORES[name].by_date(p, y, weight, bounds), expected, atol=1e-12)


@pytest.mark.parametrize("name", ["ic", "rank_ic"])
def test_a_constant_prediction_has_an_ic_of_zero(name):
    y = np.arange(7.0)
    assert SCORES[name].by_date(np.full((1, 7, 1), 0.1), y, np.ones(7), np.array([0, 7])) == 0


@pytest.mark.parametrize("series", [False, True])
@pytest.mark.parametrize("name", list(SCORES))
def test_positive_importance_means_that_a_factor_helps(name, series):
    frame = make_frame(40, 40, strength=1).drop(columns="a2").rename(columns={"ret": "y"})
    if series:
        frame = frame.drop(columns="asset").assign(date=range(len(frame)))
    if SCORES[name].needs_classes:
        frame["y"] = frame["y"] > 0
    result = di.importance(di.Panel(frame, "y", horizon=0), "linear", scoring=name)
    found = means(result)
    assert found["a"] > found["b"] > 5 * abs(found["z"])
    assert result.skill["has_skill"].item() and result.skill["gain"].item() > 0


def test_thin_and_flat_dates_are_unscored_and_counted():
    frame = make_frame(30, 10).drop(index=range(6))
    frame.loc[50:59, "ret"] = 0.01
    result = run(frame)
    assert result.skill[["n_dates", "unscored_dates"]].to_numpy().tolist() == [[28, 2]]
    assert np.isfinite(means(result)).all()


def test_a_panel_too_narrow_for_an_ic_is_scored_by_squared_error():
    assert run(make_frame(40, 3)).skill["scoring"].item() == "mse"
    with pytest.raises(di.InputError, match="needs 5 assets"):
        run(make_frame(40, 3), scoring="ic")


@pytest.mark.parametrize("flip", [1, -1])
def test_a_users_score_counts_in_its_own_direction(flip):
    frame = make_frame(20).assign(w=lambda f: 1 + f["z"] ** 2)

    def error(y_true, y_pred, sample_weight):
        return flip * np.average((y_true - y_pred) ** 2, weights=sample_weight)

    own, built_in = (run(frame, scoring=s, panel={"weight": "w"}) for s in (error, "mse"))
    pd.testing.assert_series_equal(means(own), means(built_in))


@pytest.mark.parametrize(
    ("scoring", "cause"),
    [
        ("sharpe", "Unknown scoring"),
        (["ic", "mse"], "Unknown scoring"),
        (lambda y, p: None, "the same score"),
        ("auc", "needs a target with classes"),
        (metrics.get_scorer("r2"), r"function of \(y_true, y_pred\)"),
    ],
)
def test_bad_scores_are_refused(scoring, cause):
    with pytest.raises(di.InputError, match=cause):
        run(make_frame(), scoring=scoring)


def test_a_loss_that_reads_only_signs_counts_as_a_loss():
    hits = run(make_frame(strength=1), scoring=lambda y, p: np.mean((y > 0) == (p > 0)))
    misses = run(make_frame(strength=1), scoring=lambda y, p: np.mean((y > 0) != (p > 0)))
    pd.testing.assert_series_equal(means(misses), means(hits))
    assert means(misses)["b"] > 0


def test_a_loss_that_takes_only_positive_labels():
    frame = make_frame(strength=1).assign(ret=lambda f: f["ret"] + 20)
    result = run(frame, scoring=metrics.mean_poisson_deviance, panel={"transform": "none"})
    assert means(result)["b"] > 0


def test_an_ic_never_takes_the_alphabet_for_the_order_of_classes():
    frame = make_frame().assign(ret=lambda f: pd.qcut(f["ret"], 3, ["low", "mid", "high"]))
    with pytest.raises(di.InputError, match="classes in an order"):
        run(frame, scoring="rank_ic")


@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_constant_prediction_is_not_perfect_under_a_loss_made_from_a_correlation():
    def loss(y_true, y_pred):
        return 1 - pd.Series(y_true).corr(pd.Series(y_pred).round(6))

    skill = run(make_frame(strength=1), scoring=loss, cv=di.PurgedKFold(2)).skill
    assert skill["baseline"].item() == pytest.approx(1) and skill["has_skill"].item()


@pytest.mark.filterwarnings("ignore:invalid value", "ignore:Mean of empty")
def test_a_constant_prediction_earns_the_mean_return_in_a_top_quintile():
    def top(y_true, y_pred):
        return y_true[y_pred > np.quantile(y_pred, 0.8)].mean()

    frame = make_frame(n_assets=20, strength=1).assign(ret=lambda f: np.exp(f["ret"]) / 100)
    panel = di.Panel(frame, "ret", horizon=0, transform="none")
    skill = di.importance(panel, "ridge", scoring=top, cv=di.PurgedKFold(2)).skill
    assert skill["baseline"].item() == pytest.approx(frame["ret"].mean())
    assert skill["has_skill"].item()
