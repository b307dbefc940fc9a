import numpy as np
import pytest
from scipy import stats

from distimp.results.inference import Allowances, by_position, estimate, q_values


def plain(values, overlap=1, weight=None, **allowances):
    weight = np.ones(values.shape[1]) if weight is None else weight
    return estimate(values, weight, overlap, Allowances(**allowances))


def overlapping_sums(rng, lines, dates, overlap):
    total = rng.normal(size=(lines, dates + overlap)).cumsum(axis=1)
    return total[:, overlap:] - total[:, :-overlap]


def test_five_independent_dates_give_students_test():
    values = np.random.default_rng(0).normal(1, 1, (3, 5))
    found, test = plain(values), stats.ttest_1samp(values, 0, axis=1, alternative="greater")
    assert found["p_value"] == pytest.approx(test.pvalue)
    assert found["se"] == pytest.approx(stats.sem(values, axis=1))


def test_the_standard_error_matches_dense_algebra():
    n, overlap, terms = 60, 6, 9
    values = np.random.default_rng(1).normal(size=(1, n))
    time = np.arange(n)
    covariance = np.maximum(overlap - np.abs(time[:, None] - time), 0)
    cosines = [np.cos(np.pi * j * (time + 0.5) / n) for j in range(1, terms + 1)]
    draws = [(c @ values[0]) ** 2 / (c @ covariance @ c) for c in cosines]
    assert plain(values, overlap)["se"] == pytest.approx(
        np.sqrt(np.mean(draws) * covariance.mean())
    )


@pytest.mark.parametrize(("dates", "overlap"), [(250, 1), (250, 20), (100, 20), (750, 5)])
def test_overlapping_labels_keep_the_size_and_the_far_tail(dates, overlap):
    found = plain(overlapping_sums(np.random.default_rng(2), 20_000, dates, overlap), overlap)
    assert 0.044 < (found["p_value"] <= 0.05).mean() < 0.056
    assert (found["p_value"] <= 0.001).mean() < 0.002


def test_limits_and_p_values_agree():
    values = overlapping_sums(np.random.default_rng(3), 2_000, 200, 5) + 1
    found = plain(values, 5, inflation=1.5, feedback=0.02, market_wide=np.arange(2_000) % 2 == 0)
    assert 0.1 < (found["lower"] > 0).mean() < 0.9
    assert ((found["lower"] > 0) == (found["p_value"] < 0.025)).all()


def test_a_bias_within_the_allowance_raises_no_more_alarms():
    values = np.random.default_rng(4).normal(3 / 20, 1, (10_000, 400))
    assert (plain(values)["p_value"] <= 0.05).mean() > 0.8
    assert (plain(values, feedback=3 / 20)["p_value"] <= 0.05).mean() < 0.06


@pytest.mark.parametrize(("dates", "overlap"), [(0, 1), (1, 1), (4, 0), (99, 20), (10, 50)])
def test_too_few_independent_dates_give_no_p_value_and_say_why(dates, overlap):
    found = plain(np.random.default_rng(5).normal(size=(2, dates)), overlap)
    assert np.isnan([found["p_value"], found["lower"], found["upper"]]).all()
    assert f"{dates} scored dates" in found["note"][0]
    assert np.isfinite(found["mean"]).all() == (dates > 0)


def test_a_few_heavy_dates_count_as_a_few():
    values, weight = np.random.default_rng(6).normal(size=(1, 100)), np.ones(100)
    weight[:2] = 1_000
    found = plain(values, weight=weight)
    assert found["mean"] == pytest.approx(np.average(values[0], weights=weight))
    assert np.isnan(found["p_value"]).all()


def test_constant_lines():
    assert plain(np.outer([0, 1, -1], np.ones(32)))["p_value"].tolist() == [1, 0, 1]


def test_a_date_tested_twice_counts_once():
    positions, lines = by_position(np.array([7, 2, 7]), np.array([[1.0, 5, 3]]), np.ones(3))
    assert positions.tolist() == [2, 7] and lines.tolist() == [[5, 2], [1, 1]]


def test_q_values_are_benjamini_and_hochbergs_among_the_tested():
    p_value = np.random.default_rng(7).random(50) ** 3
    found = q_values(np.r_[np.nan, p_value])
    assert np.isnan(found[0]) and found[1:] == pytest.approx(stats.false_discovery_control(p_value))
