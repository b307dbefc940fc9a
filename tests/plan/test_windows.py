import numpy as np
import pandas as pd
import pytest

import distimp as di
from tests.makers import make_frame, run


def ends(windows, dates):
    return [str(dates[window.stop - 1].date()) for window in windows.lay(dates)]


def test_rolling_and_expanding():
    dates = pd.RangeIndex(12)
    assert [(w.start, w.stop) for w in di.Windows(5, step=3).lay(dates)] == [
        (0, 5),
        (3, 8),
        (6, 11),
    ]
    expanding = di.Windows(5, expanding=True, latest=True).lay(dates)
    assert [(w.start, w.stop) for w in expanding] == [(0, 5), (0, 10), (0, 12)]


def test_calendar_steps_end_on_each_periods_last_trading_date():
    dates = pd.bdate_range("2021-11-01", "2022-12-30")
    assert ends(di.Windows(20, "year"), dates) == ["2021-12-31", "2022-12-30"]
    assert ends(di.Windows(20, "year"), dates[:-1]) == ["2021-12-31"]
    assert ends(di.Windows(60, "quarter"), dates)[:2] == ["2022-03-31", "2022-06-30"]
    assert ends(di.Windows(110, "month"), dates)[:2] == ["2022-04-29", "2022-05-31"]


@pytest.mark.parametrize("step", [7, "month", "quarter"])
@pytest.mark.parametrize("frequency", ["B", "D"])
def test_new_dates_never_move_a_window(step, frequency):
    dates = pd.date_range("2022-01-03", periods=200, freq=frequency)
    every = di.Windows(20, step).lay(dates)
    for size in range(100, 200):
        earlier = di.Windows(20, step).lay(dates[:size])
        assert earlier == every[: len(earlier)]


def test_a_window_knows_nothing_of_later_dates_or_labels():
    frame = make_frame(60)
    position = pd.factorize(frame["date"])[0]
    span = np.random.default_rng(0).integers(1, 6, len(frame))
    frame["end"] = pd.bdate_range("2021-01-04", periods=70)[position + span]
    frame["flag"] = np.where(position < 40, frame["z"] > 0, frame["z"])
    # As the data stood on the 40th date: later labels unknown, and the flag still a flag.
    then = frame[position < 40].copy()
    then.loc[then["end"] > then["date"].max(), "ret"] = np.nan
    options = {"windows": di.Windows(40, step=20), "panel": {"horizon": None, "label_end": "end"}}
    first, later = run(then, **options).summary(), run(frame, **options).summary()
    assert later["window"].nunique() == 2
    pd.testing.assert_frame_equal(first, later[: len(first)], check_exact=True)


def test_without_windows_every_label_is_used():
    frame = make_frame(30, 10)
    assert run(frame, panel={"horizon": 3}).folds["test_rows"].sum() == 300
    assert run(frame, panel={"horizon": 3}, windows=di.Windows(30)).folds["test_rows"].sum() == 270


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: di.Windows(50).lay(pd.RangeIndex(40)), "50 dates fits the panel's 40"),
        (lambda: di.Windows(5, "month").lay(pd.RangeIndex(40)), "calendar dates"),
        (lambda: di.Windows(5, "fortnight"), "'month'"),
        (lambda: di.Windows(5, 0), "step"),
        (lambda: di.Windows(5, 1).lay(pd.RangeIndex(20_000)), "limit of 10,000"),
        (lambda: run(make_frame(), windows=di.Windows(10), panel={"horizon": 10}), "no label"),
    ],
)
def test_bad_windows_are_refused(make, cause):
    with pytest.raises(di.InputError, match=cause):
        make()


def test_a_month_of_bars_ends_only_with_its_last_bar():
    days = pd.bdate_range("2021-03-25", "2021-03-31")
    bars = pd.DatetimeIndex([day + pd.Timedelta(hours=hour) for day in days for hour in (10, 15)])
    assert [window.stop for window in di.Windows(4, "month").lay(bars)] == [10]
    with pytest.raises(di.InputError, match="No window"):
        di.Windows(4, "month").lay(bars[:-1])
