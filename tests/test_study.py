import dask
import numpy as np
import pandas as pd
import pytest
from dask.utils import key_split
from sklearn.ensemble import RandomForestClassifier

import distimp as di
from tests.makers import make_frame, means, run, watcher


@pytest.mark.parametrize("kind", [di.ForestClassifier, RandomForestClassifier])
def test_reference_one(kind):
    panel = di.Panel(di.datasets.make_redundant(), "y", horizon=0)
    result = di.importance(panel, kind(300, max_features=1, min_samples_leaf=20, max_samples=None))
    groups = result.groups.groupby("group")["feature"].agg(list)
    assert groups["I_1"] == ["I_1", "R_1", "R_2"] and groups["I_2"] == ["I_2", "R_3"]
    assert len(groups) == 9
    mdi, mda, clustered = (means(result, method) for method in result.methods)
    np.testing.assert_allclose(mdi[["I_1", "R_1", "R_2"]], [0.179, 0.179, 0.167], atol=0.015)
    assert mdi.filter(like="N_").between(0.015, 0.045).all()
    assert mda["I_1"] == pytest.approx(0.048, abs=0.006)
    assert mda.filter(like="N_").abs().max() < 0.0015
    np.testing.assert_allclose(clustered[["I_1", "I_2", "I_3"]], [0.247, 0.109, 0.041], rtol=0.15)


def test_csi_300_has_skill_and_planted_noise_stays_out_of_the_top(shared_data):
    frame = pd.read_parquet(shared_data / "csi300_monthly_factors.parquet")
    noise = [f"planted_{number}" for number in range(10)]
    frame[noise] = np.random.default_rng(0).normal(size=(len(frame), 10))
    result = di.importance(di.Panel(frame, "return", horizon=1, exclude=["month"]))
    assert result.skill["score"].item() >= 0.07 and result.skill["has_skill"].item()
    assert not set(means(result, "clustered_mda").nlargest(8).index) & set(noise)


def test_the_contracts_tables():
    result = run(make_frame(), None)
    wanted = {
        "window method name mean se fold_se p_value q_value": result.summary(),
        "window group feature": result.groups,
        "window score baseline se p_value": result.skill,
    }
    for columns, table in wanted.items():
        assert set(columns.split()) <= set(table) and isinstance(table.index, pd.RangeIndex)
        assert set(table["window"]) == {make_frame()["date"].max()}
    assert result.methods == ("mdi", "mda", "clustered_mda")


def test_all_methods_share_one_fit_a_fold():
    model, seen = watcher()
    run(make_frame(), model, methods=["mda", "clustered_mda", "conditional_mda"], n_repeats=2)
    assert len(seen["fit"]) == 5


def test_the_graph_can_be_inspected_unrun_and_then_run():
    model, seen = watcher()
    study = di.Study(di.Panel(make_frame(60), "ret", horizon=1), model, windows=di.Windows(40, 10))
    graph = study.graph()
    names = pd.Series([key_split(key) for key in graph.dask]).value_counts()
    assert names["fit"] == 15 and names["load"] == 4 and not seen["fit"]
    pd.testing.assert_frame_equal(graph.compute(scheduler="sync").summary(), study.run().summary())


def test_numbers_depend_on_the_seed_and_not_on_threads_or_other_methods():
    frame, forest = di.datasets.make_factors(40, 50, n_noise=30), di.ForestRegressor(5)
    both = means(run(frame, forest))
    with dask.config.set(num_workers=1):
        pd.testing.assert_series_equal(
            both, means(run(frame, forest, methods=["mda"])), check_exact=True
        )
    assert (both != means(run(frame, forest, random_state=1))).all()
    assert not hasattr(forest, "ensemble_") and forest.random_state is None


@pytest.mark.filterwarnings("error:X does not have valid feature names")
def test_the_library_prints_nothing(capfd):
    run(make_frame(), "lightgbm", model_params={"n_estimators": 2})
    assert capfd.readouterr() == ("", "")
