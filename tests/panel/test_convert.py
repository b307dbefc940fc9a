import pandas as pd
import pyarrow.parquet as pq
import pytest

import distimp as di
from distimp.panel.files import spills


@pytest.fixture
def by_stock(long, tmp_path):
    (tmp_path / "in").mkdir()
    for asset, rows in long.groupby("asset"):
        rows[::-1].to_csv(tmp_path / "in" / f"{asset}.csv", index=False, date_format="%d/%m/%Y")
    return tmp_path / "in"


@pytest.mark.parametrize("name", ["out", "out.parquet"])
def test_sorting_on_disk_keeps_every_row(long, by_stock, tmp_path, monkeypatch, name):
    monkeypatch.setattr(spills, "CELLS_IN_MEMORY", 300)
    monkeypatch.setattr(spills, "_LEAST_GROUP_CELLS", 1)
    out = di.convert(by_stock, tmp_path / name)
    pd.testing.assert_frame_equal(pd.read_parquet(out), long, check_dtype=False)
    files = sorted(out.iterdir()) if out.is_dir() else [out]
    assert sum(pq.ParquetFile(file).num_row_groups for file in files) == 3
    assert sorted(each.name for each in tmp_path.iterdir()) == ["in", name]


def test_parts_share_a_schema_where_a_join_leaves_gaps(long, tmp_path, monkeypatch):
    monkeypatch.setattr(spills, "CELLS_IN_MEMORY", 300)
    monkeypatch.setattr(spills, "_LEAST_GROUP_CELLS", 1)
    extra = long[["date", "asset"]].assign(n=3, ok=True, word="a")
    long.to_csv(tmp_path / "a.csv", index=False)
    for number, rows in enumerate([extra[:140], extra[140:]]):
        rows.to_csv(tmp_path / "b.csv", index=False)
        out = di.convert([tmp_path / "a.csv", tmp_path / "b.csv"], tmp_path / f"{number}.parquet")
        found = pd.read_parquet(out)
        assert len(found) == len(long)
        assert found.dropna(subset="n")[["n", "ok", "word"]].values.tolist() == [[3, 1, "a"]] * len(
            rows
        )


def test_matrices_of_tickers(tmp_path):
    for name in ("bp", "ep"):
        (tmp_path / f"{name}.csv").write_text("date,MSFT,AAPL\n1,0.5,\n2,0.25,0.75")
    found = pd.read_parquet(di.convert(tmp_path, tmp_path / "out", matrices=True))
    assert list(found) == ["date", "asset", "bp", "ep"]
    assert found.values.tolist() == [
        [1, "MSFT", 0.5, 0.5],
        [2, "AAPL", 0.75, 0.75],
        [2, "MSFT", 0.25, 0.25],
    ]


def test_a_column_in_two_joined_files_is_refused(tmp_path):
    (tmp_path / "ep.csv").write_text("date,000001,000002\n1,0.5,0.25")
    (tmp_path / "long.csv").write_text("date,code,ep\n1,000001,7.5")
    with pytest.raises(di.InputError, match="more than one column named 'ep'"):
        di.convert(tmp_path, tmp_path / "out")


def test_categories_and_partition_keys_stay_what_they_were(long, tmp_path, assert_same):
    long["industry"] = pd.Categorical(long.index % 3 * 10)
    for month, rows in long.groupby(long.date.dt.month):
        (folder := tmp_path / "in" / f"m={month}").mkdir(parents=True)
        rows.to_parquet(folder / "a.parquet")
    panel = di.read_panel(di.convert(tmp_path / "in", tmp_path / "out"), "ret", horizon=1)
    assert list(panel.categories) == ["industry"]
    assert_same(panel, di.Panel(long, "ret", horizon=1))


def test_nothing_is_overwritten(by_stock):
    before = {file: file.read_bytes() for file in by_stock.iterdir()}
    for out in (by_stock, by_stock / "000001.csv"):
        with pytest.raises(di.InputError, match="never overwritten"):
            di.convert(by_stock, out)
    assert {file: file.read_bytes() for file in by_stock.iterdir()} == before


def test_a_failure_leaves_nothing_behind(by_stock, tmp_path):
    (by_stock / "copy.csv").write_bytes((by_stock / "000001.csv").read_bytes())
    with pytest.raises(di.InputError, match="repeated"):
        di.convert(by_stock, tmp_path / "out")
    assert list(tmp_path.iterdir()) == [by_stock]
