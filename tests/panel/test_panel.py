import json
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest

import distimp as di

FACTORS = ["市盈率", "G/PE", "size"]


def reasons(panel):
    return dict(zip(panel.left_out.name, panel.left_out.reason, strict=True))


def counts(panel):
    rows = panel.left_out[panel.left_out.what == "rows"]
    return dict(zip(rows.name, rows.rows, strict=True))


def test_slabs_hold_the_frame(long, contents):
    panel = di.Panel(long, "ret", horizon=3)
    found, position = contents(panel), long.date.rank(method="dense").to_numpy() - 1
    assert [(each.start, each.stop) for each in panel.readers] == [(0, 16), (16, 32), (32, 40)]
    np.testing.assert_array_equal(found["values"], long[FACTORS].to_numpy(np.float32).T)
    np.testing.assert_array_equal(found["target"], long.ret)
    np.testing.assert_array_equal(found["date"], position)
    np.testing.assert_array_equal(found["end"], position + 3)
    np.testing.assert_array_equal(pd.factorize(found["asset"])[0], pd.factorize(long.asset)[0])
    np.testing.assert_array_equal(panel.spans.rows, long.groupby("date").size())
    assert json.loads(json.dumps(panel.options)) == panel.options


def test_purging_off_by_default(long):
    with pytest.raises(di.InputError, match="Neither horizon nor label_end"):
        di.Panel(long, "ret")


def test_calendar_days_for_trading_dates():
    dates = pd.to_datetime(["2023-01-19", "2023-01-20", "2023-01-30", "2023-03-31"])
    panel = di.Panel(pd.DataFrame({"x": [0.1, 0.4, 0.2, 0.3], "y": 0.5}, dates), "y", horizon=2)
    assert panel.is_series
    assert panel.preparation.scale == "none"
    assert panel.spans.end.tolist() == [2, 3, 4, 5]


def test_label_ends_taken_as_ordered(long, contents):
    rng = np.random.default_rng(1)
    long["end"] = long.date + pd.to_timedelta(rng.integers(0, 30, len(long)), "D")
    long.loc[5, "end"] = pd.NaT
    panel = di.Panel(long, "ret", label_end="end")
    dates = sorted(set(long.date))
    known = long.dropna(subset="end")
    pairs = [(dates.index(d), sum(e > x for x in dates)) for d, e in known[["date", "end"]].values]
    expected = pd.Series(pairs).value_counts().sort_index()
    assert list(zip(panel.spans.date, panel.spans.end, strict=True)) == list(expected.index)
    assert panel.spans.rows.tolist() == expected.tolist()
    assert np.delete(contents(panel)["end"], 5).tolist() == [end for _, end in pairs]
    assert counts(panel) == {"no label end": 1}


def test_missing_label_becomes_a_class(long, contents):
    long["side"] = np.where(long.ret > 0, "up", "down")
    late = long.date > "2023-02-20"
    long["side"] = long.side.mask(late)
    panel = di.Panel(long, "side", horizon=1, exclude="ret")
    assert (panel.target_levels, panel.has_classes) == (("down", "up"), True)
    assert counts(panel) == {"no label": late.sum()}
    assert len(panel.dates) == 40
    np.testing.assert_array_equal(
        contents(panel)["target"], (long.ret > 0).mask(late).astype(float)
    )


@pytest.mark.parametrize(
    ("make", "levels", "numeric", "classes"),
    [
        (lambda ret: ret > 0, (False, True), True, True),
        (lambda ret: np.where(ret > 0, 1.0, -1.0), (-1, 1), True, True),
        (lambda ret: np.where(ret > 0, 0.5, 0.25), (0.25, 0.5), True, False),
        (lambda ret: pd.Categorical(np.where(ret > 0, "+", "-")), ("+", "-"), False, True),
        (lambda ret: np.where(ret > 0, "+", "-"), ("+", "-"), False, True),
        (lambda ret: ret, None, True, False),
    ],
)
def test_kinds_of_target(long, make, levels, numeric, classes):
    panel = di.Panel(long.assign(ret=make(long.ret)), "ret", horizon=1)
    assert (panel.target_levels, panel.target_is_numeric) == (levels, numeric)
    assert panel.has_classes == classes


def test_weights_out_of_line(long, contents):
    long["w"], long["ok"] = np.arange(len(long)) / 7, long.index % 5 > 0
    panel = di.Panel(
        long.sample(frac=1, random_state=0), "ret", horizon=1, weight="w", universe="ok"
    )
    np.testing.assert_array_equal(contents(panel)["weight"], long.w[long.ok])
    np.testing.assert_array_equal(contents(panel)["target"], long.ret[long.ok])


@pytest.mark.parametrize("index", [None, 7, "row"])
def test_index_labels_as_positions(long, assert_same, index):
    shuffled = long.sample(frac=1, random_state=0)
    if index is not None:
        shuffled.index = [index] * len(long)
    assert_same(di.Panel(shuffled, "ret", horizon=1), di.Panel(long, "ret", horizon=1))


def test_stricter_than_the_model(long, contents):
    long["sector"] = pd.Categorical(np.where(long.asset < "3", "bank", "tech"))
    long.loc[3, "sector"] = np.nan
    long["board"] = long.asset.str[0].map({"0": "SZ", "3": "GEM", "6": "SH"})
    assert list(di.Panel(long, "ret", horizon=1).categories) == ["sector"]
    panel = di.Panel(long, "ret", horizon=1, features=["board", "G/PE", "sector"])
    values = contents(panel)["values"]
    for line, name in ((0, "board"), (2, "sector")):
        codes = np.nan_to_num(values[line], nan=-1).astype(int)
        restored = pd.Categorical.from_codes(codes, dtype=panel.categories[name])
        assert restored.tolist() == long[name].tolist()


def test_polars_categories(long, tmp_path, assert_same):
    long["sector"] = pd.Categorical(np.where(long.asset < "3", "bank", "tech"))
    table, expected = pl.from_pandas(long), di.Panel(long, "ret", horizon=1)
    table.write_parquet(tmp_path / "a.parquet")
    assert_same(di.Panel(table, "ret", horizon=1), expected)
    assert_same(di.read_panel(tmp_path, "ret", horizon=1), expected)
    assert_same(di.read_panel(di.convert(tmp_path, tmp_path / "b"), "ret", horizon=1), expected)


def test_a_later_category_changes_no_earlier_code(long, contents):
    long["sector"] = pd.Categorical(np.where(long.date > "2023-02-20", "AI", long.asset.str[0]))
    early = contents(di.Panel(long[long.sector != "AI"], "ret", horizon=1))["values"]
    whole = contents(di.Panel(long, "ret", horizon=1))["values"]
    np.testing.assert_array_equal(whole[:, : early.shape[1]], early)


def test_model_cant_take_the_data(long):
    long.loc[[0, 1], "size"] = [np.inf, -1e300]
    long.loc[2, "ret"] = np.inf
    panel = di.Panel(long, "ret", horizon=1)
    slab = panel.readers[0].read()
    assert slab.infinite.tolist() == [0, 0, 2]
    assert np.isnan([*slab.values[2, :2], slab.target[2]]).all()
    assert counts(panel) == {"infinite label": 1}


def test_names_lost(long):
    long["Ref($close, 5)"] = long[7] = long["<b>"] = 0.5
    panel = di.Panel(long, "ret", horizon=1, exclude="<b>")
    assert panel.features == (*FACTORS, "Ref($close, 5)", "7")
    assert "<b>" not in panel._repr_html_()
    assert "&lt;b&gt;" in panel._repr_html_()
    assert "40 dates from 2023-01-02" in repr(panel)


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("layout", ["C", "F"])
def test_writing_to_the_input(layout, shuffled, contents):
    rng = np.random.default_rng(0)
    values = np.asarray(rng.normal(size=(40_000, 60)), order=layout)
    values[5, 5] = np.inf
    values.flags.writeable = False
    order = rng.permutation(len(values)) if shuffled else np.arange(len(values))
    index = pd.MultiIndex.from_arrays(np.divmod(order, 100), names=["date", "asset"])
    frame = pd.DataFrame(values, index, copy=False)
    tracemalloc.start()
    panel = di.Panel(frame, 30, horizon=0, exclude=[3])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 3
    with ThreadPoolExecutor(4) as pool:
        found = np.hstack([slab.values for slab in pool.map(lambda r: r.read(), panel.readers)])
    expected = np.delete(values[np.argsort(order)], [3, 30], axis=1).astype(np.float32).T
    np.testing.assert_array_equal(found, np.where(np.isinf(expected), np.nan, expected))
    assert np.isinf(frame.iloc[5, 5])
    assert frame.index is index or frame.index.equals(index)


def test_bookkeeping_as_factors(long):
    rng = np.random.default_rng(0)
    extra = {
        "No": long.groupby("date").cumcount() + 1,
        "Unnamed: 0": rng.permutation(len(long)),
        "line": np.arange(len(long)) + 5,
        "k": long.groupby("date").cumcount(),
        "wind": long.asset.astype(int),
        "t": long.date.rank(method="dense").astype(int),
        "name": "平安银行",
        "listed": pd.Timestamp("1991-04-03"),
        "ann_date": 20221231 + rng.integers(0, 2, len(long)) * 9100,
        "analysts": rng.integers(0, 30, len(long)),
        "weekday": long.date.dt.day_of_week,
    }
    panel = di.Panel(long.assign(**extra), "ret", horizon=1)
    assert panel.features == (*FACTORS, "analysts", "weekday")
    assert reasons(panel) == {
        "No": "a row counter",
        "Unnamed: 0": "a saved index",
        "line": "a row counter",
        "k": "a row counter",
        "wind": "an identifier",
        "t": "a counter of dates",
        "name": "text",
        "listed": "a date",
        "ann_date": "a date",
    }
    assert "t" in di.Panel(long.assign(**extra), "ret", horizon=1, allow="t").features


def test_one_key_twice(long):
    with pytest.raises(di.InputError, match=r"\(2023-01-02, '000002'\).*repeated"):
        di.Panel(pd.concat([long, long[1:2]]), "ret", horizon=1)


def test_padding_rows_and_their_dates_are_gone(long, assert_same):
    padding = long[:5].assign(date=pd.Timestamp("2020-01-01"), **dict.fromkeys(FACTORS, np.nan))
    panel = di.Panel(pd.concat([padding, long]), "ret", horizon=1)
    assert_same(panel, di.Panel(long, "ret", horizon=1))
    assert counts(panel) == {"padding": 5}


@pytest.mark.parametrize(
    ("universe", "query"),
    [
        ("not st", "st == '否'"),
        ("size >= 1e5 and `G/PE` < 1", "size >= 1e5 and `G/PE` < 1"),
        ("st == '是' & date > 2023-01-31", "st == '是' and date > '2023-01-31'"),
    ],
)
def test_universe(long, assert_same, universe, query):
    long["st"] = np.where(long.index % 4, "否", "是")
    panel = di.Panel(long, "ret", horizon=1, universe=universe)
    assert_same(panel, di.Panel(long.query(query), "ret", horizon=1))
    assert counts(panel) == {"outside the universe": len(long) - len(long.query(query))}


def test_numbers_as_text_and_nullable_types(long, assert_same):
    expected = di.Panel(long, "ret", horizon=1)
    text = long.assign(size=long["size"].map("{:,} ".format), ret=long.ret.map("{:.3%}".format))
    assert_same(di.Panel(text, "ret", horizon=1), expected)
    for backend in ("numpy_nullable", "pyarrow"):
        assert_same(
            di.Panel(long.convert_dtypes(dtype_backend=backend), "ret", horizon=1), expected
        )


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"target": "rte"}, "Did you mean 'ret'"),
        ({}, {"exclude": ["nothing"]}, "exclude names the column 'nothing'"),
        ({}, {"horizon": -1}, "horizon must be a whole number"),
        ({}, {"label_end": "date"}, "Both horizon and label_end"),
        ({}, {"features": ["ret"]}, "can't be factors"),
        ({}, {"exclude": FACTORS}, "No column is left"),
        ({}, {"transform": "log"}, "transform must be one of"),
        ({}, {"universe": "size"}, "as a flag"),
        ({}, {"universe": "size < 0"}, "No rows are left"),
        ({}, {"universe": "size < 0 or size > 1"}, "Join conditions with 'and'"),
        ({}, {"weight": np.ones(3)}, "name of a column"),
        ({"w": -1.0}, {"weight": "w"}, "not negative"),
        ({"w": np.nan}, {"weight": "w"}, "not negative"),
        ({"w": 0.0}, {"weight": "w"}, "Every weight"),
        ({"ret": np.nan}, {}, "No row has a label"),
        ({"Trade_Date": 1}, {}, "'date', 'Trade_Date' could be the date"),
        ({"股票代码": 1}, {}, "'asset', '股票代码' could be the asset"),
        ({"date": lambda f: f.date.mask(f.index == 3)}, {}, "'date' is empty in 1 rows"),
        ({"asset": lambda f: f.asset.mask(f.index == 3)}, {}, "'asset' is empty in 1 rows"),
        ({"size": lambda f: f["size"].astype(object).mask(f.index == 9, "1O.5")}, {}, "'1O.5'"),
        ({"end": pd.Timestamp("2023-01-20")}, {"horizon": None, "label_end": "end"}, "before its"),
        ({"end": 5}, {"horizon": None, "label_end": "end"}, "integer periods"),
    ],
)
def test_bad_input_is_refused_with_its_cause(long, change, options, message):
    with pytest.raises(di.InputError, match=message):
        di.Panel(long.assign(**change), **{"target": "ret", "horizon": 1} | options)


def test_excluding_settles_two_candidates_but_loses_no_key(long, assert_same):
    panel = di.Panel(long.assign(datetime=1), "ret", horizon=1, exclude=["datetime", "asset"])
    assert_same(panel, di.Panel(long, "ret", horizon=1))


def test_row_order_is_never_a_date(long):
    with pytest.raises(di.InputError, match="has no date"):
        di.Panel(long.drop(columns="date"), "ret", horizon=1)
    with pytest.raises(di.InputError, match="no asset column"):
        di.Panel(long.rename(columns={"asset": "firm"}), "ret", horizon=1)


def test_too_many_factors_are_refused():
    frame = pd.DataFrame(np.ones((2, 10_002)), pd.date_range("2023", periods=2))
    with pytest.raises(di.InputError, match="10,001 factors, and the limit is 10,000"):
        di.Panel(frame, 0, horizon=0)
