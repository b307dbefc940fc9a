import pickle
import shutil

import fsspec
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import distimp as di
from distimp.panel import parquet


def grid(n_dates, n_assets):
    date, asset = np.divmod(np.arange(n_dates * n_assets), n_assets)
    values = np.random.default_rng(0).normal(size=(len(date), 21))
    return pd.DataFrame(values, columns=[*"abcdefghijklmnopqrst", "ret"]).assign(
        date=date, asset=asset
    )


@pytest.mark.parametrize("order", ["date", "asset", "size"])
def test_every_option_reads_as_from_a_frame(long, tmp_path, assert_same, monkeypatch, order):
    rng = np.random.default_rng(0)
    long["end"] = (long.date + pd.to_timedelta(rng.integers(0, 30, len(long)), "D")).mask(
        long.index == 4
    )
    long["side"] = pd.Series(np.where(long.ret > 0, "up", "down")).mask(long.index % 11 == 0)
    long["sector"] = pd.Categorical(rng.integers(5, 9, len(long)))
    long["board"] = long.asset.str[0] + "x"
    long["w"], long["ok"] = rng.random(len(long)), rng.random(len(long)) < 0.9
    long.loc[20:29, ["市盈率", "G/PE", "size", "sector"]] = np.nan
    long.loc[40, "size"] = np.inf
    for number in range(5):
        rows = long.sort_values(order)[number * 64 : number * 64 + 64]
        rows.to_parquet(tmp_path / f"part-{number}.parquet")
    (tmp_path / "_SUCCESS").touch()
    transform = di.Preparation(neutralise=["board"])
    options = {"label_end": "end", "weight": "w", "universe": "ok", "exclude": "ret"}
    monkeypatch.setattr(parquet, "SLAB_CELLS", 1)
    panel = di.read_panel(tmp_path / "*", "side", transform=transform, **options)
    expected = di.Panel(long, "side", transform=transform, **options)
    assert not panel.in_memory
    assert_same(panel, expected)
    assert panel.options == expected.options
    rows = [each.left_out.query("what == 'rows'").values.tolist() for each in (panel, expected)]
    assert rows[0] == rows[1]
    for ours, theirs in zip(panel.readers, expected.readers, strict=True):
        np.testing.assert_equal(ours.read().exposures, theirs.read().exposures)
        np.testing.assert_equal(ours.read().infinite, theirs.read().infinite)


def test_data_inside_the_graph(tmp_path, monkeypatch):
    sizes = []
    for n_assets in (300, 3000):
        frame = grid(48, n_assets)
        frame.drop(columns="ret").to_parquet(tmp_path / "a.parquet", row_group_size=16 * n_assets)
        frame[["date", "asset", "ret"]].to_parquet(tmp_path / "b.parquet")
        monkeypatch.chdir(tmp_path)
        panel = di.read_panel("a.parquet", "ret", horizon=1, labels="b.parquet")
        sent = pickle.dumps(panel.readers[1])
        monkeypatch.chdir(tmp_path.parent)
        np.testing.assert_array_equal(
            pickle.loads(sent).read().target, frame.ret[frame.date // 16 == 1]
        )
        sizes.append(len(sent))
    assert sizes[1] <= sizes[0] + 16 < 3000


def test_the_client_reads_keys_and_a_reader_its_own_dates(tmp_path, monkeypatch):
    grid(64, 300).to_parquet(tmp_path / "a.parquet", row_group_size=4800)
    read, groups, columns = pq.ParquetFile.read_row_groups, set(), set()

    def spy(self, wanted, names, **options):
        groups.update(wanted)
        columns.update(names)
        return read(self, wanted, names, **options)

    monkeypatch.setattr(pq.ParquetFile, "read_row_groups", spy)
    panel = di.read_panel(tmp_path, "ret", horizon=1)
    assert columns == {"date", "asset", "ret", "a"}  # one factor shows that no row is padding
    groups.clear()
    panel.readers[2].read()
    assert groups == {2}


def test_badly_ordered_files_get_longer_readers_or_a_remedy(tmp_path, monkeypatch):
    grid(512, 10).sort_values("asset").to_parquet(tmp_path / "a.parquet")
    assert len(di.read_panel(tmp_path, "ret", horizon=1).readers) == 2
    monkeypatch.setattr(parquet, "SLAB_CELLS", 1000)
    with pytest.raises(di.InputError, match="distimp convert"):
        di.read_panel(tmp_path, "ret", horizon=1)


def test_a_changed_or_unreachable_file_is_noticed(long, tmp_path):
    long.to_parquet(tmp_path / "a.parquet")
    reader = di.read_panel(tmp_path, "ret", horizon=1).readers[0]
    long[1:].to_parquet(tmp_path / "a.parquet")
    with pytest.raises(di.InputError, match="has changed"):
        reader.read()
    shutil.rmtree(tmp_path)
    with pytest.raises(di.InputError, match="workers must be able to read"):
        reader.read()


def test_one_key_twice_in_different_files(long, tmp_path, contents):
    long.to_parquet(tmp_path / "a.parquet")
    long[:1].to_parquet(tmp_path / "b.parquet")
    with pytest.raises(di.InputError, match=r"\(2023-01-02, '000001'\).*repeated"):
        contents(di.read_panel(tmp_path, "ret", horizon=1))


def test_a_factor_that_begins_later_and_partitions_that_are_none(long, tmp_path, assert_same):
    for month, rows in long.groupby(long.date.dt.month):
        (tmp_path / f"m={month}").mkdir()
        rows.drop(columns=["size"] * (month == 1)).to_parquet(tmp_path / f"m={month}" / "a.parquet")
    long["size"] = long["size"].mask(long.date.dt.month == 1)
    assert_same(di.read_panel(tmp_path, "ret", horizon=1), di.Panel(long, "ret", horizon=1))


def test_files_that_give_a_column_different_types(long, tmp_path, assert_same):
    early = long[:99].assign(date=long.date.dt.to_period("D"), tags=[["a"]] * 99)
    early.to_parquet(tmp_path / "a.parquet")
    long[99:].assign(tags=np.nan).to_parquet(tmp_path / "b.parquet")
    assert_same(di.read_panel(tmp_path, "ret", horizon=1), di.Panel(long, "ret", horizon=1))
    long[99:].assign(tags=0.5).to_parquet(tmp_path / "b.parquet")
    with pytest.raises(di.InputError, match="'tags' is of type double in one file"):
        di.read_panel(tmp_path, "ret", horizon=1)


def test_linked_folders_are_followed_and_hidden_files_are_not(long, tmp_path):
    for name in ("a/1", "b/2", "a/.3", "a/_temporary/4"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (long[:99] if name == "b/2" else long[99:]).to_parquet(tmp_path / f"{name}.parquet")
    try:
        (tmp_path / "a" / "link").symlink_to(tmp_path / "b", target_is_directory=True)
    except OSError:
        pytest.skip("links can't be made here")
    assert di.read_panel(tmp_path / "a", "ret", horizon=1).n_rows == len(long)


def test_urls_are_read_and_shown_without_credentials(long, tmp_path, assert_same):
    system, folder = fsspec.filesystem("memory"), "memory://me:secret@host/factors"
    system.pipe(f"{folder}/a.parquet", long.to_parquet())
    try:
        panel = di.read_panel(folder, "ret", horizon=1)
        assert_same(panel, di.Panel(long, "ret", horizon=1))
    finally:
        system.rm(folder, recursive=True)
    assert panel.sources == ("memory://host/factors",)
    with pytest.raises(di.InputError) as refusal:
        panel.readers[0].read()
    assert "secret" not in f"{refusal.value} {panel.readers} {panel.options}"
