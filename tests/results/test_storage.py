from pathlib import Path

import pandas as pd
import pytest

import distimp as di
from tests.makers import make_frame, run

NAMES = {"a": "=SUM(A1)", "a2": "-rank(close)", "b": "市盈率", "z": "</script>"}


def tables(result):
    properties = (
        "skill",
        "groups",
        "folds",
        "fold_groups",
        "fold_dates",
        "date_scores",
        "left_out",
    )
    return [
        result.summary(),
        result.per_fold(),
        result.correlation(),
        *(getattr(result, p) for p in properties),
    ]


@pytest.mark.parametrize("methods", [None, ["mdi"], ["sfi"]])
@pytest.mark.parametrize("dates", ["calendar", "whole numbers"])
def test_a_saved_result_loads_whole(tmp_path, methods, dates):
    frame = make_frame().rename(columns=NAMES).assign(comment="text")
    if dates == "whole numbers":
        frame["date"] = pd.factorize(frame["date"])[0]
    result = run(frame, di.ForestRegressor(3), methods=methods, windows=di.Windows(30, 10))
    result.save(tmp_path)
    loaded = di.load(tmp_path)
    for before, after in zip(tables(result), tables(loaded), strict=True):
        pd.testing.assert_frame_equal(before, after, check_exact=True)
    if methods != ["mdi"]:
        pd.testing.assert_frame_equal(result.per_date(), loaded.per_date(), check_exact=True)
    assert loaded.record == result.record
    assert {path.suffix for path in tmp_path.rglob("[!.]*") if path.is_file()} == {
        ".parquet",
        ".json",
        ".csv",
    }


def test_changing_a_table_leaves_the_result_as_it_was():
    result = run(make_frame())
    before = [table.copy() for table in tables(result)]
    for table in filter(len, tables(result)):
        table.iloc[0] = table.iloc[-1]
    for now, was in zip(tables(result), before, strict=True):
        pd.testing.assert_frame_equal(now, was)


def test_names_are_exact_in_parquet_and_stay_text_in_a_spreadsheet(tmp_path):
    run(make_frame().rename(columns=NAMES), methods=["mda"], out=tmp_path)
    assert pd.read_parquet(tmp_path / "summary.parquet")["name"].tolist() == list(NAMES.values())
    assert (tmp_path / "summary.csv").read_bytes().startswith(b"\xef\xbb\xbfwindow,")
    sheet = pd.read_csv(tmp_path / "summary.csv")
    assert (
        sheet["name"].tolist()
        == sheet["track"].tolist()
        == ["'=SUM(A1)", "'-rank(close)", "市盈率", "</script>"]
    )
    assert sheet["mean"].dtype == float


@pytest.mark.parametrize(
    "folder", sorted(Path(__file__).parent.glob("saved/*")), ids=lambda f: f.name
)
def test_results_in_every_format_keep_opening(folder, tmp_path):
    result, saved = di.load(folder), pd.read_parquet(folder / "summary.parquet")
    pd.testing.assert_frame_equal(result.summary()[saved.columns], saved, check_dtype=False)
    assert all(len(table) for table in tables(result))
    by_date = result.per_date("mda").groupby(["window", "name"], sort=False)["value"].mean()
    assert by_date.tolist() == pytest.approx(saved.query("method == 'mda'")["mean"].tolist())
    assert result.verdicts()["feature"].tolist() == ["a", "a2", "市盈率", "z"]
    assert result.report(tmp_path).stat().st_size
