import pickle
import tracemalloc

import dask
import pytest

import distimp as di
from distimp.execute import budget, footprint
from distimp.execute.budget import Budget
from distimp.panel.frames import FrameReader
from tests.execute import trials

GIB = 2**30
BUDGET = Budget(2 * GIB, GIB // 2, GIB, results=0, n_folds=5, n_windows=50, refits=False)


def panel(n_assets=30, n_noise=2):
    return di.Panel(di.datasets.make_factors(100, n_assets, n_noise=n_noise), "ret", horizon=1)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"methods": ["mdi"], "windows": di.Windows(20, step=45)},
        {"methods": ["sfi", "mda"], "windows": di.Windows(60, step=15, expanding=True)},
        {"groups": {"v": ["value_1", "value_2"]}, "cv": di.CombinatorialPurgedKFold(4, 2)},
    ],
)
def test_describe_counts_what_the_graph_holds_without_reading(options, monkeypatch):
    study = di.Study(panel(), **options)
    names = [key.partition("-")[0] for key in study.graph().dask]
    monkeypatch.delattr(FrameReader, "read")
    found = study.describe()
    # The graph lacks the first pass, and ends in the Result, its record and its names.
    assert found.tasks == len(names) - 3 + len(study.panel.readers)
    assert (found.windows, found.fits) == (names.count("reduce"), names.count("fit"))
    assert found.purged_rows == study.folds["purged_rows"].sum()
    assert f"Tasks    {found.tasks:,}" in str(found)


def test_data_inside_the_graph(tmp_path):
    sizes = []
    for name, n_assets in {"a": 20, "b": 600}.items():
        frame = di.datasets.make_factors(100, n_assets)
        frame.to_parquet(tmp_path / f"{name}.parquet")
        on_disk = di.read_panel(tmp_path / f"{name}.parquet", "ret", horizon=1)
        graph = dict(di.Study(on_disk, windows=di.Windows(50, step=10)).graph().dask)
        sizes.append((len(graph), len(pickle.dumps(graph))))
    assert sizes[0][0] == sizes[1][0]
    assert sizes[1][1] == pytest.approx(sizes[0][1], rel=0.01)


@pytest.mark.parametrize("model", ["forest", "ridge"])
def test_the_estimate_covers_what_a_run_allocates(model, monkeypatch):
    monkeypatch.setattr(footprint, "_TASK", 10 * 2**20)
    parameters = {"n_estimators": 3} if model == "forest" else {}
    di.importance(panel(), model, model_params=parameters)
    study = di.Study(panel(1000, 70), model, model_params=parameters)
    with dask.config.set(num_workers=1):
        tracemalloc.start()
        study.run()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < study.describe().worker_bytes - footprint.PROCESS < 2 * peak


@pytest.mark.parametrize(
    ("gib", "expected"), [(64, (8, 3)), (11, (8, 2)), (8, (8, 1)), (5, (2, 2)), (3.5, (1, 1))]
)
def test_short_memory_means_fewer_windows_and_then_fewer_threads(gib, expected, monkeypatch):
    monkeypatch.setattr(budget, "_machine_memory", lambda: (gib * GIB, gib * GIB))
    assert BUDGET.on_this_machine(8) == expected


def test_windows_in_flight_grow_with_the_cluster_and_shrink_with_its_memory():
    assert BUDGET.on_workers(100, 8, 64 * GIB) >= 2 * 100 * 8 / 5
    assert BUDGET.on_workers(10, 1, 5 * GIB) == 6
    assert BUDGET.on_workers(10, 8, 10 * GIB) == 1  # eight fits at once would not fit


def test_a_run_too_large_for_this_machine_is_refused_before_any_work(monkeypatch):
    study = di.Study(panel(), model_params={"n_estimators": 10**9})
    monkeypatch.delattr(FrameReader, "read")
    with pytest.raises(di.InputError, match=r"needs about .*iB.*this machine has.*fewer trees"):
        study.run()


def test_a_run_too_large_for_the_workers_is_refused_before_any_work(monkeypatch):
    study = di.Study(panel(), model_params={"n_estimators": 10**7})
    monkeypatch.delattr(FrameReader, "read")
    with (
        trials.cluster_in_process(1, 2, memory_limit="8 GiB") as client,
        pytest.raises(di.InputError, match=r"80% of its .*fewer threads a worker.*more memory"),
    ):
        study.run(client)
