import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import distimp as di
from distimp.results import reduction
from distimp.results.folder import Folder
from tests.makers import make_frame, run

WINDOWS = di.Windows(30, step=10)


@pytest.fixture
def computed(monkeypatch):
    """The last dates of the windows that were really computed."""
    labels, original = [], reduction.WindowResult

    def noting(**tables):
        labels.append(tables["dates"]["date"][-1])
        return original(**tables)

    monkeypatch.setattr(reduction, "WindowResult", noting)
    return labels


def same(first, second):
    pd.testing.assert_frame_equal(first.summary(), second.summary(), check_exact=True)


def test_a_rerun_computes_only_what_is_missing(tmp_path, computed):
    first = run(make_frame(60), windows=WINDOWS, out=tmp_path)
    lost = sorted((tmp_path / "windows").iterdir())[1]
    lost.rename(lost.with_name(f".{lost.name}.1.partial"))
    with pytest.warns(UserWarning, match="Only 3 of 4"):
        assert len(di.load(tmp_path).windows) == 3
    same(first, run(make_frame(60), windows=WINDOWS, out=tmp_path))
    assert computed[4:] == [first.windows[1]]
    assert len(list((tmp_path / "windows").iterdir())) == 4


@pytest.mark.parametrize("from_files", [False, True])
def test_appended_dates_cost_only_the_new_windows(tmp_path, computed, from_files):
    frame = make_frame(60).assign(kind=lambda f: pd.Categorical(np.where(f["z"] > 0, "x", "y")))
    earlier = frame[:1500].copy()
    earlier.loc[1410:, "ret"] = np.nan  # these labels were not known yet

    def study(data, out):
        data.to_parquet(tmp_path / "data.parquet")
        make, source = (
            (di.read_panel, tmp_path / "data.parquet") if from_files else (di.Panel, data)
        )
        return di.importance(
            make(source, "ret", horizon=3), di.ForestRegressor(3), windows=WINDOWS, out=out
        )

    study(earlier, tmp_path / "out")
    resumed = study(frame, tmp_path / "out")
    assert computed[3:] == [resumed.windows[-1]]
    same(resumed, study(frame, None))


@pytest.mark.parametrize("column", ["a", "ret", "w"])
def test_changed_data_is_recomputed_and_the_old_result_kept(tmp_path, computed, column):
    frame = make_frame(60).assign(w=1.0)
    options = {"windows": WINDOWS, "panel": {"weight": "w"}}
    old = run(frame, out=tmp_path, **options)
    frame.loc[5, column] = 9
    with pytest.warns(UserWarning, match=r"1 saved windows .*result\.1\.json"):
        new = run(frame, out=tmp_path, **options)
    assert computed[4:] == [old.windows[0]]
    same(new, run(frame, **options))
    same(new, di.load(tmp_path))
    same(old, di.load(tmp_path / "result.1.json"))


def test_later_labels_that_make_the_target_ranked_recompute_earlier_windows(tmp_path):
    frame = make_frame(60).assign(ret=lambda f: f["ret"].round().where(f.index < 1500, f["ret"]))
    options = {"model": Ridge(), "windows": WINDOWS}
    run(frame[:1500], out=tmp_path, **options)
    with pytest.warns(UserWarning, match="3 saved windows"):
        same(run(frame, out=tmp_path, **options), run(frame, **options))


def scaled(factor):
    return make_pipeline(FunctionTransformer(lambda X: X * factor), Ridge())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model": scaled(2)}, "model"),
        ({"model": scaled(1).set_params(ridge__alpha=2)}, "model"),
        ({"random_state": 1}, "random_state"),
        ({"cv": di.PurgedKFold(5, embargo=3)}, "cv"),
        ({"scoring": lambda y, p: float(np.mean(y * p**3))}, "scoring"),
        ({"groups": {"g": ["a", "b"]}}, "groups"),
        ({"panel": {"horizon": 2}}, "horizon"),
        ({"panel": {"transform": "none"}}, "transform"),
    ],
)
def test_other_settings_are_refused_and_nothing_is_lost(tmp_path, computed, change, cause):
    options = {"model": scaled(1), "scoring": lambda y, p: float(np.mean(y * p)), "out": tmp_path}
    first = run(make_frame(10), **options)
    with pytest.raises(di.InputError, match=f"other settings .*'{cause}'"):
        run(make_frame(10), **options | change)
    same(first, run(make_frame(10), **options | {"model": scaled(1)}))
    assert len(computed) == 1


def test_a_second_run_on_a_busy_folder_is_refused(tmp_path):
    with Folder.locked(tmp_path, {}), pytest.raises(di.InputError, match="Another run"):
        run(make_frame(), out=tmp_path)
    assert len(run(make_frame(), out=tmp_path).windows) == 1


def test_someone_elses_files_are_not_overwritten(tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(di.InputError, match=r"summary\.csv"):
        run(make_frame(), out=tmp_path)
    assert (tmp_path / "summary.csv").read_text() == "mine"


def test_unreadable_results_name_the_cause(tmp_path):
    with pytest.raises(di.InputError, match="no readable distimp result"):
        di.load(tmp_path)
    run(make_frame(), out=tmp_path)
    next(tmp_path.glob("windows/*/skill.parquet")).write_bytes(b"cut")
    with pytest.raises(di.InputError, match="damaged"):
        di.load(tmp_path)
    (tmp_path / "result.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(di.InputError, match="format 99"):
        di.load(tmp_path)


def test_a_tilde_is_the_home_folder_and_a_url_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    same(run(make_frame(), out="~/study"), di.load("~/study"))
    for out in ("memory://bucket/study", Path("memory://bucket/study"), 5):
        with pytest.raises(di.InputError, match="local or mounted"):
            run(make_frame(), out=out)
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
