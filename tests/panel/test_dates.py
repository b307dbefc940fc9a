import pandas as pd
import pytest

import distimp as di

DAYS = pd.to_datetime(["2023-03-01", "2023-03-17", "2023-11-02"])


def dates_of(cells, **options):
    return di.Panel(
        pd.DataFrame({"date": cells, "x": 0.5, "y": 0.5}), "y", horizon=0, **options
    ).dates


@pytest.mark.parametrize(
    "cells",
    [
        [20230301, 20230317, 20231102],
        [20230301.0, 20230317.0, 20231102.0],
        ["20230301", " 20230317", "20231102"],
        ["2023/3/1", "2023/3/17", "2023/11/2"],
        ["2023年3月1日", "2023年03月17日", "2023.11.02"],
        ["1/3/2023", "17/3/2023", "2/11/2023"],
        ["3/1/23", "3/17/23", "11/2/23"],
        ["1-Mar-23", "17 March 2023", "Nov 2, 2023"],
        ["2023-03-01T00:00:00+08:00", "2023-03-17 00:00:00", "2023/11/2 0:00"],
        [44986, 45002, 45232],
        [1677628800, 1679011200, 1698883200],
        DAYS.tz_localize("Asia/Shanghai"),
        DAYS.to_period("D"),
        DAYS.date,
        pd.Categorical(DAYS),
    ],
)
def test_ways_to_write_a_date(cells):
    assert list(dates_of(cells)) == list(DAYS)


def test_integer_periods_stay_integers():
    assert dates_of([202, 7, 10]).tolist() == [7, 10, 202]
    assert dates_of([44986, 45002], date_format="integer").tolist() == [44986, 45002]


def test_ambiguous_day_and_month():
    with pytest.raises(di.InputError, match=r"'01/02/2023'.*day and the month"):
        dates_of(["01/02/2023", "01/03/2023"])
    assert list(dates_of(["01/02/2023", "01/03/2023"], date_format="%d/%m/%Y").month) == [2, 3]


@pytest.mark.parametrize(
    "cells", [["2023-02-28", "2023-02-30"], [20230228, 20230230], [20230228, 2023031], [1, 1.5]]
)
def test_a_bad_date_is_shown(cells):
    with pytest.raises(di.InputError, match=str(cells[1])):
        dates_of(cells)
