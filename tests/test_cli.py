import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import distimp as di
from distimp.cli import app
from distimp.measure.catalogue import MODEL_NAMES
from tests.makers import make_frame

ROOT = Path(__file__).resolve().parents[1]
BASIC = ["data.parquet", "--target", "ret", "--horizon", "2"]


@pytest.fixture
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = make_frame(50).rename(columns={"b": "Ref($close, 5)", "z": "市盈率"})
    frame.to_parquet("data.parquet")
    return frame


def cli(*words):
    return CliRunner().invoke(app, list(words), catch_exceptions=False)


def process(*words, **environment):
    command = [sys.executable, "-m", "distimp", *map(str, words)]
    return subprocess.run(command, capture_output=True, env=os.environ | environment, check=False)


def test_a_run_gives_the_apis_numbers_and_writes_every_file(frame):
    ran = cli("run", *BASIC, "--out", "out")
    assert ran.exit_code == 0 and "市盈率" in ran.stdout and "Folds" not in ran.stdout
    expected = di.importance(di.Panel(frame, "ret", horizon=2)).summary()
    pd.testing.assert_frame_equal(pd.read_parquet("out/summary.parquet"), expected)
    assert {"summary.csv", "report.html"} <= {path.name for path in Path("out").iterdir()}


def test_every_study_option_reaches_the_study_from_the_line_and_from_a_file(frame):
    line = [
        *("--model", "random_forest", "--param", "n_estimators=3", "--param", "max_features=sqrt"),
        *("--methods", "mdi,clustered_mda", "--scoring", "ic", "--exclude", "a2"),
        *("--window", "30", "--step", "15", "--expanding", "--latest", "--transform", "zscore"),
        *("--cv", "combinatorial", "--folds", "3", "--test-blocks", "1", "--embargo", "0"),
        *("--group", 'no=a,"Ref($close, 5)"', "--half-life", "9", "--n-repeats", "2"),
    ]
    assert cli("run", *BASIC, *line, "--random-state", "4", "--out", "line").exit_code == 0
    Path("study.yaml").write_text(
        """
        data: data.parquet
        target: ret
        horizon: 2
        model: random_forest
        param: {n_estimators: 3, max_features: sqrt}
        methods: [mdi, clustered_mda]
        scoring: ic
        exclude: a2
        window: 30
        step: 15
        expanding: true
        latest: yes
        transform: zscore
        cv: combinatorial
        folds: 3
        test-blocks: 1
        embargo: 0
        group:
          no: [a, "Ref($close, 5)"]
        half_life: 9
        n_repeats: 2
        random_state: 1
        out: file
        """
    )
    assert cli("run", "--config", "study.yaml", "--random-state", "4").exit_code == 0
    expected = di.importance(
        di.Panel(frame, "ret", horizon=2, exclude=["a2"], transform="zscore"),
        "random_forest",
        model_params={"n_estimators": 3, "max_features": "sqrt"},
        methods=["mdi", "clustered_mda"],
        scoring="ic",
        windows=di.Windows(30, 15, expanding=True, latest=True),
        cv=di.CombinatorialPurgedKFold(3, 1, embargo=0),
        groups={"no": ["a", "Ref($close, 5)"]},
        weighting=di.Weighting(half_life=9),
        n_repeats=2,
        random_state=4,
    )
    for folder in ("line", "file"):
        pd.testing.assert_frame_equal(di.load(folder).summary(), expected.summary())


def test_a_study_files_parameters_may_be_lists_and_mappings(frame):
    frame.assign(ret=1 * (frame["ret"] > 0)).to_parquet("data.parquet")
    Path("study.yaml").write_text(
        """
        model: hist_gradient_boosting
        param:
          max_iter: 2
          class_weight: {0: 1, 1: 2.5}
          interaction_cst: [[0, 1], [2]]
        """
    )
    assert cli("run", *BASIC, "--config", "study.yaml", "--out", "out").exit_code == 0
    model = di.load("out").record.settings["model"]
    assert "{0: 1, 1: 2.5}" in model and "([0, 1], [2])" in model


def test_plan_fits_and_writes_nothing(frame):
    planned = cli("plan", *BASIC, "--window", "30", "--step", "10", "--out", "out")
    assert planned.exit_code == 0 and not Path("out").exists()
    assert "purged_rows" in planned.stdout and len(re.findall(r"(?m)^2021-", planned.stdout)) == 15


def test_convert_makes_labels_that_a_run_can_use(frame):
    prices = frame.drop(columns="ret").assign(close=lambda f: 10 + f["a"].cumsum() / 100)
    prices[::-1].to_csv("prices.csv", index=False, encoding="gbk")
    labelling = ["--price", "close", "--horizon", "3", "--kind", "excess"]
    assert cli("convert", "prices.csv", "--out", "long.parquet", *labelling).exit_code == 0
    study = ["--target", "label", "--model", "ridge", "--exclude", "close"]
    assert (
        cli("run", "long.parquet", *study, "--label-end", "label_end", "--out", "a").exit_code == 0
    )
    assert cli("run", "prices.csv", *study, *labelling, "--out", "b").exit_code == 0
    pd.testing.assert_frame_equal(di.load("a").summary(), di.load("b").summary())


def test_report_is_written_again_with_regimes(frame):
    di.importance(di.Panel(frame, "ret", horizon=2), "ridge", out="out")
    dates = frame["date"].drop_duplicates()
    regimes = pd.DataFrame(
        {"日期": dates.dt.strftime("%Y%m%d"), "state": ["calm_market", "wild_market"] * 25}
    )
    regimes.to_csv("regimes.csv", index=False)
    assert cli("report", "out", "--regimes", "regimes.csv").exit_code == 0
    assert "wild_market" in Path("out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run", "data.parquet", "--target", "ret", "--out", "o"], "horizon"),
        (["run", "data.parquet", "--target", "rett", "--horizon", "1", "--out", "o"], "'rett'"),
        (["run", "absent.csv", *BASIC[1:], "--out", "o"], "absent.csv"),
        (["run", *BASIC], "--out"),
        (["run", *BASIC, "--out", "data.parquet"], "data.parquet"),
        (["run", *BASIC, "--out", "o", "--model", "ridge", "--methods", "mdi"], "no MDI"),
        (["run", *BASIC, "--out", "o", "--step", "5"], "needs --window"),
        (["run", *BASIC, "--out", "o", "--cv", "walk_forward", "--embargo", "1"], "does not apply"),
        (["run", *BASIC, "--out", "o", "--param", "trees"], "NAME=VALUE"),
        (["run", *BASIC, "--out", "o", "--cluster", "absent.yaml"], "absent.yaml"),
        (["run", *BASIC[:-1], "45", "--out", "o"], "training rows"),
        (["run", "--config", "typo.yaml"], "Did you mean 'horizon'"),
        (["run", "--config", "twice.yaml"], "gives exclude twice"),
        (["plan", *BASIC, "--model", "ridge", "--param", "alfa=1"], "'alpha'"),
        (["run", *BASIC, "--out", "memory://bucket/o"], "local or mounted"),
        (["convert", "data.parquet", "--out", "memory://bucket/o"], "local or mounted"),
        (["run", *BASIC, "--out", "o", "--lag", "1"], "horizon includes the execution lag"),
        (["convert", "data.parquet", "--out", "o", "--kind", "excess"], "Set price too"),
        (["plan", *BASIC, "--param", "max_depth=deep"], "max_depth must be"),
        (["plan", *BASIC, "--model", "bagging", "--param", "estimator__max_depth=3"], "parameters"),
        (["report", "."], "no readable"),
    ],
)
def test_bad_input_exits_2_with_one_message(frame, words, cause):
    Path("typo.yaml").write_text("horizn: 2")
    Path("twice.yaml").write_text("exclude: a\nexclude: b")
    refused = cli(*words)
    assert refused.exit_code == 2 and not refused.stdout
    assert refused.stderr.count("Error:") == 1 and cause in refused.stderr


def test_a_failed_run_exits_1_and_names_its_window_and_fold(frame):
    failed = cli("run", *BASIC, "--out", "o", "--model", "lightgbm", "--param", "objective=poisson")
    assert failed.exit_code == 1 and re.search(r"window 2021-03-12, fold \d", failed.stderr)


def test_help_names_every_model_and_loads_no_heavy_library():
    shown = process("run", "--help", PYTHONPROFILEIMPORTTIME="1", COLUMNS="200")
    loaded = set(re.findall(r"\| +(\w+)", shown.stderr.decode()))
    assert "typer" in loaded
    assert not loaded & {"numpy", "pandas", "dask", "sklearn", "numba", "pyarrow", "plotly"}
    assert set(MODEL_NAMES) <= set(re.findall(r"\w+", shown.stdout.decode(errors="replace")))


def test_a_locale_that_cant_show_the_names_or_the_paths(frame):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    Path("data.parquet").rename("因子.parquet")
    for words in (
        ["convert", "因子.parquet", "--out", "按日"],
        ["run", "按日", *BASIC[1:], "--out", "结果", "--model", "ridge"],
        ["report", "结果"],
    ):
        assert process(*words, **ascii_only).returncode == 0
    assert "市盈率" in di.load("结果").features


def test_the_demo_tells_the_truth(tmp_path):
    shown = " ".join(cli("demo", "--out", str(tmp_path)).stdout.split())
    assert "cover for one another: quality > momentum > value" in shown
    assert "together: value > momentum > quality > noise" in shown
    assert int(re.search(r"noise columns take (\d+)%", shown)[1]) > 15
    assert (tmp_path / "report.html").exists()


def test_the_main_job_on_a_local_cluster(shared_data, tmp_path):
    data, cluster = (
        shared_data / "csi300_monthly_factors.parquet",
        ROOT / "cluster_configs/local.yaml",
    )
    words = ["--target", "return", "--horizon", 1, "--exclude", "month", "--out", tmp_path]
    ran = process("run", data, *words, "--cluster", cluster)
    assert ran.returncode == 0, ran.stderr.decode()
    result = di.load(tmp_path)
    assert result.skill["score"].item() >= 0.07 and set(result.folds["path"]) == {"trees"}
