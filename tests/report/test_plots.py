import html

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import dendrogram, linkage
from scipy.spatial.distance import squareform

import distimp as di


def labels(axis):
    return [html.unescape(label) for label in axis.ticktext]


def bars(figure, axis="x"):
    """Each bar's value and limits, by row."""
    return {
        y: (x, x - reach, x + reach)
        for trace in figure.select_traces({"type": "bar", "xaxis": axis})
        for x, y, reach in zip(trace.x, trace.y, trace.error_x.array, strict=True)
    }


def rows_of(result, method, window=-1):
    rows = result.summary()
    rows = rows[(rows["method"] == method) & (rows["window"] == result.windows[window])]
    return rows.set_index("name")


def test_every_plot_takes_every_shape(any_result):
    plot = any_result.plot
    figures = [plot.compare(), plot.dendrogram(), plot.stability(), plot.folds()]
    for method in any_result.methods[:3]:
        figures += [plot.importance(method, top=None), plot.heatmap(method), plot.paths(method)]
    assert all(figure.layout.title.text and figure.to_json() for figure in figures)


def test_importance_draws_the_chosen_windows_means_and_limits(result_of):
    result = result_of("rolling")
    figure = result.plot.importance("mda", window="2020-02-25", top=4)
    best = rows_of(result, "mda", 0).nlargest(4, "mean")
    assert labels(figure.layout.yaxis) == best.index.tolist()
    drawn = [bars(figure)[row] for row in range(4)]
    np.testing.assert_allclose(drawn, best[["mean", "lower", "upper"]])


def test_mdi_stands_against_one_over_n_for_each_feature(result_of):
    figure = result_of("every method").plot.importance("clustered_mdi")
    line = next(figure.select_traces({"name": "1/N"}))
    assert labels(figure.layout.yaxis)[0] == "signal (3)"
    np.testing.assert_allclose(line.x[::2], [3 / 6, 1 / 6, 1 / 6, 1 / 6])


def test_compare_puts_a_groups_bar_beside_its_features(result_of):
    result = result_of("one window")
    figure = result.plot.compare()
    names = labels(figure.layout.yaxis)
    assert set(names[:2]) == {"steady", "copy"}
    for axis, method in (("x", "mdi"), ("x2", "mda")):
        drawn = [bars(figure, axis)[row][0] for row in range(len(names))]
        np.testing.assert_allclose(drawn, rows_of(result, method).loc[names, "mean"])
    assert bars(figure, "x3")[0.5][0] == rows_of(result, "clustered_mda").loc["steady", "mean"]


def test_the_heat_map_and_the_paths_hold_each_windows_mean(result_of):
    result = result_of("rolling")
    early = result.paths(names=["early"])
    heatmap = result.plot.heatmap()
    row = labels(heatmap.layout.yaxis).index("early")
    np.testing.assert_allclose(heatmap.data[0].z[row], early["mean"], rtol=1e-6)
    band, line = result.plot.paths(names="early").data
    np.testing.assert_allclose(line.y, early["mean"])
    low = band.base.astype(float)
    np.testing.assert_allclose([low, low + band.y], early[["lower", "upper"]].T)


def test_windows_that_learned_nothing_are_marked_and_not_ranked(result_of):
    plot = result_of("late learner").plot
    values, veil = plot.heatmap().data
    assert np.isnan(values.z).all(axis=0).tolist() == [True, True, False]
    assert list(veil.x) == list(plot.skill().data[-1].x) == ["199", "399"]
    for figure in (plot.importance(window=199), plot.compare(window=199)):
        assert not list(figure.select_traces({"type": "bar"}))
        assert "learned nothing" in figure.layout.title.subtitle.text


def test_what_could_not_be_tested_comes_after_what_does_harm(result_of):
    figure = result_of("market-wide").plot.heatmap()
    assert labels(figure.layout.yaxis)[-1] == "market" and figure.data[0].z[-2] < 0


def test_bars_without_skill_are_grey_and_say_so(result_of):
    figure = result_of("no skill").plot.importance("mda")
    assert [trace.name for trace in figure.data] == ["no skill or no test"]
    assert "No skill" in figure.layout.title.subtitle.text


def test_one_windows_skill_sums_to_its_gain(result_of):
    result = result_of("one window")
    total = result.skill["gain"].item() * result.skill["n_dates"].item()
    assert result.plot.skill().data[0].y[-1] == pytest.approx(total)


def test_the_dendrogram_is_scipys_and_orders_the_matrix(result_of):
    result = result_of("late learner")
    figure, correlation = result.plot.dendrogram(), result.correlation()
    tree = linkage(squareform(1 - correlation.abs(), checks=False), "average")
    expected = dendrogram(tree, no_plot=True, labels=list(correlation.index))
    names, (matrix, branches, _) = labels(figure.layout.yaxis), figure.data
    assert names == expected["ivl"]
    np.testing.assert_allclose(matrix.z, 100 * correlation.loc[names, names], atol=1e-6)
    drawn = np.hstack([branches.x.reshape(-1, 5)[:, :4], branches.y.reshape(-1, 5)[:, :4]])
    wanted = np.hstack([expected["dcoord"], (np.array(expected["icoord"]) - 5) / 10])
    np.testing.assert_allclose(np.sort(drawn, axis=0), np.sort(wanted, axis=0), atol=1e-5)


def test_hundreds_of_features_are_labelled_by_their_largest_groups(study):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 150))
    values[:, :20] += 3 * values[:, :1]
    frame = pd.DataFrame(values).add_prefix("f").assign(date=range(300), ret=rng.normal(size=300))
    layout = study.run(frame, methods=["mdi"]).plot.dendrogram().layout
    assert not layout.yaxis.showticklabels
    assert labels(layout.yaxis2)[0] == "f0 (20)"
    assert np.diff(sorted(layout.yaxis2.tickvals)).min() > 3


def test_stability_shows_the_tables_values(result_of):
    result = result_of("late learner")
    *_, halves, previous = result.plot.stability().data
    np.testing.assert_array_equal(halves.y, result.stability["halves_rand"])
    np.testing.assert_array_equal(previous.y, result.stability["previous_rand"])


def test_folds_give_each_date_its_role(result_of):
    result = result_of("one window")
    drawn = np.full((3, 60), "", object)
    for trace in result.plot.folds().data:
        for fold, start, size in zip(trace.y, trace.base, trace.x, strict=True):
            drawn[fold, start : start + size] = trace.name
    assert drawn.ravel().tolist() == result.fold_dates["role"].tolist()
    assert {"purged", "embargoed"} < set(drawn.ravel())


def test_regimes_show_a_feature_that_works_in_one(result_of):
    result = result_of("rolling")
    dates = pd.bdate_range("2020-01-01", periods=120)
    figure = result.plot.regimes(pd.Series(["first"] * 60 + ["second"] * 60, dates))
    row, (first, second) = labels(figure.layout.yaxis).index("early"), figure.data
    assert first.name == "first (60 dates)"
    assert first.x[row] > 5 * abs(second.x[row])
    assert first.marker.color[row] != "white"


def test_no_bar_passes_for_limits_where_there_are_too_few_dates(result_of):
    result = result_of("rolling")
    crash = result.plot.regimes(dict.fromkeys(pd.bdate_range("2020-01-01", periods=3), "crash"))
    assert np.isfinite(crash.data[0].x).all() and np.isnan(crash.data[0].error_x.array).all()
    band, line, _ = result_of("too few dates").plot.paths(top=1).data
    assert np.isfinite(line.y).all() and np.isnan(band.y).all()


@pytest.mark.parametrize(
    ("shape", "draw", "message"),
    [
        ("rolling", lambda plot: plot.importance("sfi"), "'sfi' was not run"),
        ("rolling", lambda plot: plot.compare(["mda", "shap"]), "'shap' was not run"),
        ("rolling", lambda plot: plot.heatmap(top=0), "top must be a whole number"),
        ("rolling", lambda plot: plot.folds(window="1999-01-01"), "No window ends on"),
        ("rolling", lambda plot: plot.paths(names=["size"]), "no rows for 'size'"),
        ("mdi alone", lambda plot: plot.skill(), "out-of-sample method"),
    ],
)
def test_bad_options_are_explained(result_of, shape, draw, message):
    with pytest.raises(di.InputError, match=message):
        draw(result_of(shape).plot)
