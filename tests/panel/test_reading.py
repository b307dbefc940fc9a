import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import distimp as di
from distimp.panel.files import text

FACTORS = ["市盈率", "G/PE", "size"]


def whole(name, save, **options):
    def form(frame, folder):
        save(frame, folder / name)
        return di.read_panel(folder / name, "ret", horizon=1, **options)

    return form


def csv(name="a.csv", change=lambda frame: frame, **saving):
    return whole(name, lambda frame, path: change(frame).to_csv(path, **{"index": False} | saving))


def save(frame, path, **options):
    path.parent.mkdir(exist_ok=True)
    getattr(frame, f"to_{path.suffix[1:]}".replace("xlsx", "excel"))(path, **options)


def by_key(key, pattern):
    def form(frame, folder):
        for value, rows in frame.groupby(key):
            save(rows.drop(columns=key)[::-1], folder / pattern.format(value), index=False)
        return di.read_panel(folder, "ret", horizon=1)

    return form


def by_factor(suffix, wide):
    def form(frame, folder):
        frame, paths = frame.rename(columns={"G/PE": "G_PE"}), []
        for name in frame.columns[2:]:
            table = frame.set_index(["date", "asset"])[[name]].dropna()
            table = table[name].unstack().rename_axis(None) if wide else table
            paths.append(folder / f"{name}.{suffix}")
            save(table, paths[-1])
        return di.read_panel(paths, "ret", horizon=1)

    return form


def labels_apart(factors, labels):
    def form(frame, folder):
        save(frame.drop(columns="ret"), folder / factors, index=False)
        table = frame[["date", "asset", "ret"]][::-1].set_index(["date", "asset"])
        table = table.ret.unstack() if "wide" in labels else table.rename_axis(["日期", "代码"])
        if "." in labels:
            save(table, table := folder / labels)
        return di.read_panel(folder / factors, "ret", horizon=1, labels=table)

    return form


def qlib(frame):
    frame = frame.set_index(["date", "asset"]).rename_axis(["datetime", "instrument"])
    groups = {"feature": frame[FACTORS], "label": frame[["ret"]].assign(LABEL1=frame.ret * 2)}
    return pd.concat(groups, axis=1)


def alphalens(frame):
    frame = frame.rename(columns={"ret": "1D"}).set_index(["date", "asset"])
    return frame.assign(**{"5D": frame["1D"] * 2, "factor_quantile": 1})


def vendor_export(frame):
    return pd.DataFrame(
        {
            "交易日期": [f"{day.year}年{day.month}月{day.day}日" for day in frame.date],
            "股票代码": frame.asset,
            "简称": "平安银行",
            "市盈率": frame["市盈率"].map("{:.2%}".format),
            "G/PE": frame["G/PE"].map(" {} ".format).replace(" nan ", "--"),
            "size": [
                f"{v / 1e8:.10f}亿" if v > 1e6 else f"{v / 1e4:,.6f}万" for v in frame["size"]
            ],
            "ret": frame.ret,
        }
    )


def titled(padding):
    def write(frame, path):
        lines = frame.to_csv(index=False, lineterminator="\n").splitlines()
        above = [f"Factor export{padding}", f"Made:,2024-01-01{padding[1:]}", padding]
        below = ["合计,,1,1,1,1", padding, f"数据来源：Wind{padding}"]
        text = "\r\n".join([*above, *lines[:9], padding, *lines[9:], *below])
        path.write_bytes(text.encode("gbk"))

    return write


def workbook(frame, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame(["Read me"]).to_excel(book, sheet_name="notes", index=False, header=False)
        frame.assign(asset=frame.asset.astype(int)).to_excel(book, startrow=2, index=False)
        book.sheets["Sheet1"]["A1"] = "因子数据"
        book.sheets["Sheet1"].cell(len(frame) + 6, 1, "Source: Wind")


def converted(form):
    def again(frame, folder):
        (folder / "in").mkdir()
        sources = form(frame, folder / "in").sources
        return di.read_panel(di.convert(sources, folder / "out"), "ret", horizon=1)

    return again


FORMS = {
    "feather": whole("a.feather", pd.DataFrame.to_feather),
    "polars feather": whole("a.arrow", lambda frame, path: pl.from_pandas(frame).write_ipc(path)),
    "polars parquet": whole("a.parquet", lambda f, path: pl.from_pandas(f).write_parquet(path)),
    "csv with index": csv(index=True),
    "tsv": csv("a.tsv", sep="\t", na_rep="#N/A", date_format="%Y%m%d"),
    **{kind: csv(f"a.csv.{kind}") for kind in ("gz", "bz2", "xz", "zip")},
    **{code: csv(encoding=code, na_rep="NaN") for code in ("utf-8-sig", "utf-16", "gbk")},
    "decimal comma": csv(sep=";", decimal=",", date_format="%d.%m.%Y"),
    "quoted": csv(quoting=1, change=lambda f: f.assign(size=f["size"].map("{:,}".format))),
    "vendor export": csv(change=vendor_export, encoding="gbk"),
    "title and source": whole("a.csv", titled("")),
    "padded title and source": whole("a.csv", titled(",,,,,")),
    "xlsx": whole("a.xlsx", workbook),
    "csv by date": by_key("date", "factors_{:%Y%m%d}.csv"),
    "parquet by date": by_key("date", "{:%Y-%m-%d}.parquet"),
    "hive": by_key("date", "trade_date={:%Y%m%d}/part-0.parquet"),
    "csv by stock": by_key("asset", "{}.csv"),
    "parquet by stock": by_key("asset", "{}/daily.parquet"),
    **{f"{kind} matrices": by_factor(kind, True) for kind in ("csv", "parquet", "xlsx")},
    **{f"{kind} by factor": by_factor(kind, False) for kind in ("csv", "parquet")},
    "labels in csv": labels_apart("a.parquet", "b.csv"),
    "labels in parquet": labels_apart("a.csv", "b.parquet"),
    "labels in a matrix": labels_apart("a.parquet", "wide.csv"),
    "labels in a frame": labels_apart("a.parquet", "frame"),
    "labels in a wide frame": labels_apart("a.csv", "wide"),
    "polars": lambda frame, _: di.Panel(pl.from_pandas(frame), "ret", horizon=1),
    "arrow": lambda frame, _: di.Panel(pa.table(frame), "ret", horizon=1),
    "qlib": lambda frame, _: di.Panel(qlib(frame), ("label", "ret"), horizon=1),
    **{
        f"qlib {kind}": whole(f"a.{kind}", lambda frame, path: save(qlib(frame), path))
        for kind in ("parquet", "csv", "xlsx")
    },
    "unnamed index": whole(
        "a.parquet",
        lambda f, path: f.set_index(["date", "asset"]).rename_axis([None, None]).to_parquet(path),
    ),
    "alphalens": lambda frame, _: di.Panel(alphalens(frame), "1D", horizon=1),
}
for name in ("vendor export", "xlsx", "hive", "csv by stock", "csv matrices", "labels in csv"):
    FORMS[f"{name}, converted"] = converted(FORMS[name])
FORMS["qlib, converted"] = converted(FORMS["qlib parquet"])


def importances(panel):
    model = di.ForestRegressor(n_estimators=5, min_samples_leaf=5)
    summary = di.importance(panel, model, cv=di.PurgedKFold(3), progress=False).summary()
    return summary[["method", "name", "mean", "se"]]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_importances_of_clean_parquet(long, tmp_path, assert_same, form):
    panel = FORMS[form](long, tmp_path)
    clean = tmp_path / "clean.parquet"
    # A factor that names a file has no slash.
    long.rename(columns={"G/PE": "G_PE"} if "G_PE" in panel.features else {}).to_parquet(clean)
    expected = di.read_panel(clean, "ret", horizon=1)
    assert_same(panel, expected)
    found = importances(panel)
    assert found["mean"].nunique() > 3
    pd.testing.assert_frame_equal(found, importances(expected), check_exact=True)


def test_blocks_of_a_large_file_agree(long, tmp_path, assert_same, monkeypatch):
    monkeypatch.setattr(text, "_HEAD_BYTES", 2000)
    monkeypatch.setattr(text, "_WIDEST_BLOCK_BYTES", 999)
    long.loc[:150, "size"] = long["size"].round()
    saved = long.assign(size=[f"{v:.0f}" if v % 1 == 0 else f"{v:,}" for v in long["size"]])
    for encoding, suffix in [("utf-8", ""), ("gbk", ".gz"), ("utf-16", ".zip")]:
        path = tmp_path / f"a.csv{suffix}"
        saved.assign(remark="两\n行").to_csv(path, index=False, encoding=encoding)
        assert_same(di.read_panel(path, "ret", horizon=1), di.Panel(long, "ret", horizon=1))


def test_a_series_split_over_files_is_a_series(tmp_path, assert_same):
    frame = pd.DataFrame({"date": pd.date_range("2022-12-20", periods=30), "y": 0.5})
    frame["x"] = np.sin(frame.index)
    for suffix in ("csv", "parquet"):
        for year, rows in frame.groupby(frame.date.dt.year):
            save(rows, tmp_path / suffix / f"{year}.{suffix}", index=False)
        assert_same(
            di.read_panel(tmp_path / suffix, "y", horizon=1), di.Panel(frame, "y", horizon=1)
        )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "代码,ep,ret\n000001,--,0.1 \n000002,1,0.2", "a.csv has no date"),
        ("a.csv", "date;ep;ret\n1;1,234;1\n2;2,500;0", "'1,234'.*decimal"),
        ("a.csv", "date;ep;ret\n1;0,5;1\n2;0,7;0\n3;O,2;1", "'ep' holds numbers.*'O,2'"),
        ("a.csv", "date,code,ep,ret\n1,A,1,1\n1,B\n2,A,1,1", "error: Expected 4 .* got 2: 1,B"),
        ("a.csv", "date,ep,ep,ret\n1,1,1,1", "more than one column named 'ep'"),
        ("a.csv", "date,ep,ret\n", "has no rows"),
        ("a.csv", "date,ep,ret", "has no rows"),
        ("a.csv", "", "holds no table"),
        ("a.csv.gz", "date,ep,ret\n1,1,1", "can't be read"),
        ("a.xlsx", "date,ep,ret\n1,1,1", "can't be read as excel"),
        ("a.parquet", "date,ep,ret\n1,1,1", "can't be read as Parquet"),
        ("a.pkl", "", "Pickles are never read"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_text(content, "utf-8")
    with pytest.raises(di.InputError, match=message):
        di.read_panel(tmp_path / name, "ret", horizon=1)


def test_options_settle_what_is_ambiguous(tmp_path, contents):
    (tmp_path / "a.csv").write_text("date;é;ret\n01/02/2023;1,234;1\n01/03/2023;2,500;0", "cp1252")
    options = {"decimal": ",", "date_format": "%d/%m/%Y", "encoding": "cp1252"}
    panel = di.read_panel(tmp_path, "ret", horizon=1, **options)
    assert (panel.features, list(panel.dates.month)) == (("é",), [2, 3])
    np.testing.assert_allclose(contents(panel)["values"], [[1.234, 2.5]])


def test_decimal_points_are_not_taken_for_thousands(tmp_path, contents):
    frame = pd.DataFrame({"date": [1, 2, 3, 4], "ep": [1.234, 0.5, 2.125, 7.0], "ret": 0.1})
    frame.to_csv(tmp_path / "a.csv", index=False)
    typed = frame.assign(ep=[1.234, "0,5", "2,125", "7,0"], ret="0,1")
    typed.to_excel(tmp_path / "a.xlsx", index=False)
    for name, decimal in [("a.csv", ","), ("a.xlsx", ","), ("a.xlsx", None)]:
        panel = di.read_panel(tmp_path / name, "ret", horizon=1, decimal=decimal)
        np.testing.assert_allclose(contents(panel)["values"], [frame.ep], rtol=1e-7)


def test_matrices_that_begin_at_different_dates_and_stocks(long, tmp_path, assert_same):
    long = long.rename(columns={"G/PE": "G_PE"})
    long.loc[(long.index < 100) | (long.asset == "000002"), "G_PE"] = np.nan
    for number, name in enumerate(long.columns[2:]):
        matrix = long.pivot(index="date", columns="asset", values=name)
        matrix = matrix.dropna(how="all").dropna(how="all", axis=1)
        matrix.iloc[:: 1 - number % 2 * 2, ::-1].to_csv(tmp_path / f"{name}.csv")
    paths = [tmp_path / f"{name}.csv" for name in long.columns[2:]]
    assert_same(di.read_panel(paths, "ret", horizon=1), di.Panel(long, "ret", horizon=1))


def test_matrices_name_their_keys_and_write_their_codes_as_they_like(tmp_path, contents):
    (tmp_path / "ep.csv").write_text("截面,０００００１,０００００２\n20230317,0.5,0.25", "utf-8")
    (tmp_path / "ret.csv").write_text(",2,1\n2023-03-17,0.2,0.1")
    found = contents(di.read_panel(tmp_path, "ret", horizon=1))
    assert (found["values"].tolist(), found["target"].tolist()) == ([[0.5, 0.25]], [0.1, 0.2])
    (tmp_path / "ep.csv").rename(tmp_path / "asset.csv")
    with pytest.raises(di.InputError, match="more than one column named 'asset'"):
        di.read_panel(tmp_path, "ret", horizon=1)
    assert di.read_panel(tmp_path, "ret", horizon=1, asset="code").features == ("asset",)


@pytest.mark.parametrize("saving", [{}, {"sep": ";", "decimal": ","}])
def test_a_matrix_that_is_empty_in_its_first_hundred_rows(tmp_path, contents, saving):
    dates = pd.date_range("2023-01-02", periods=150, tz="Asia/Shanghai")
    ret = pd.DataFrame(np.arange(300).reshape(150, 2) / 16, dates, ["000001", "000002"])
    ret.to_csv(tmp_path / "ret.csv", **saving)
    ret[120:].reindex(dates).to_csv(tmp_path / "ep.csv", **saving)
    panel = di.read_panel(tmp_path, "ret", horizon=1)
    assert panel.dates.tolist() == dates[120:].tz_localize(None).tolist()
    found = contents(panel)
    assert found["values"][0].tolist() == found["target"].tolist() == ret[120:].stack().tolist()


def test_a_matrix_with_whole_numbers_too_large_for_a_float(tmp_path, contents):
    (tmp_path / "cap.csv").write_text(f"date,000001,000002\n1,{2**53 + 1},0.5")
    (tmp_path / "ret.csv").write_text("date,000001,000002\n1,0.1,0.2")
    assert contents(di.read_panel(tmp_path, "ret", horizon=1))["values"].tolist() == [[2**53, 0.5]]


def test_the_head_of_a_file_may_end_within_a_character(tmp_path, monkeypatch):
    rows = "".join(f"{day},平安银行,0.5,0.1\r" for day in range(50))
    (tmp_path / "a.csv").write_bytes(f"日期,简称,市盈率,ret\r{rows}".encode())
    for size in range(500, 530):
        monkeypatch.setattr(text, "_HEAD_BYTES", size)
        assert di.read_panel(tmp_path, "ret", horizon=1).features == ("市盈率",)


def test_a_header_with_line_breaks_and_separators_in_its_names(tmp_path):
    text = 'date,"close\n[unit; yuan]","a;b;c",ret\n1,0.5,1.5,0.1\n2,0.25,2.5,0.2'
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert di.read_panel(tmp_path, "ret", horizon=1).features == ("close\n[unit; yuan]", "a;b;c")


def test_one_of_several_sheets_must_be_chosen(long, tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        long[:9].to_excel(book, sheet_name="old")
        long[:20].to_excel(book, sheet_name="new")
    with pytest.raises(di.InputError, match="Set sheet to one of 'old', 'new'"):
        di.read_panel(tmp_path, "ret", horizon=1)
    assert di.read_panel(tmp_path, "ret", horizon=1, sheet="new").n_rows == 20


def test_monthly_files_with_padding_and_a_counter(tmp_path):
    for month in (9, 10):
        rows = f"1,{month},NA,1,TRUE,0.1,0.5\n2,{month},B,0,FALSE,0.2,NaN\n3,{month},C,1,TRUE,0,1"
        (tmp_path / f"{month}.csv").write_text(f"No,month,stock,status,open,return,EP\n{rows}")
    panel = di.read_panel(tmp_path, "return", horizon=1, exclude="open")
    assert (panel.features, panel.dates.tolist(), panel.n_rows) == (("EP",), [9, 10], 4)


def test_real_files_as_saved(shared_data, contents):
    folder = shared_data / "as_saved"
    numbered = di.read_panel(folder / "monthly_numbered", "return", horizon=1)
    raw = pd.concat(map(pd.read_csv, sorted((folder / "monthly_numbered").iterdir())))
    raw = raw[raw.status == 1].sort_values(["month", "stock"])
    assert (numbered.dates.tolist(), numbered.features) == ([200, 201, 202], tuple(raw)[4:])
    np.testing.assert_allclose(contents(numbered)["values"], raw.iloc[:, 4:].T, rtol=1e-6)

    gbk = di.read_panel(folder / "monthly_gbk", "PCT_CHG_NM", horizon=1)
    assert list(gbk.dates.astype(str)) == ["2012-01-31", "2012-02-29", "2012-03-30"]
    unused = set(gbk.left_out.name[gbk.left_out.what == "column"])
    assert unused == {"No", "name", "ipo_date", "industry_zx", "industry_sw"}

    stocks = di.read_panel(folder / "per_stock", "ret", price="close", horizon=1, lag=0)
    raw = pd.read_csv(folder / "per_stock" / "600519.SH.csv")
    assert (stocks.n_rows, stocks.dates[-1]) == (1200, pd.Timestamp("2023-03-17"))
    assert contents(stocks)["target"][-2] == pytest.approx(raw.close[0] / raw.close[1] - 1)

    raw = pd.read_csv(folder / "wide" / "VOL5.csv", index_col=0)
    wide = di.read_panel(folder / "wide", "ret", horizon=1, labels=raw.shift(-1))
    assert wide.features == ("VOL5",)
    np.testing.assert_allclose(contents(wide)["values"][0], raw.stack().dropna(), rtol=1e-6)

    with pytest.raises(di.InputError, match="has no date"):
        di.read_panel(folder / "chinese_headers.csv", "换手率_30D", horizon=1)
