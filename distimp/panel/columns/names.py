"""What columns are usually called, and finding the date and the asset by those names."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

import pandas as pd

from distimp.errors import InputError, listing, suggestion
from distimp.panel.columns.cells import as_text, holds_numbers, plain_name

Columns = Mapping[str, pd.Series]

# A name of the second rank is a key only where none of the first is there.
USUAL_NAMES = {
    "date": (
        "date tradedate tradingdate tradeday tradingday tradedt trddt datetime timestamp dt "
        "日期 交易日期 交易日 交易时间",
        "time period month week day yyyymm yearmonth eom era dateid timeid datadate asofdate "
        "时间 月份 交易月份 截止日期",
    ),
    "asset": (
        "asset code tscode instrument symbol ticker stock stockcode stockid assetid seccode "
        "secucode secid securitycode securityid stkcd windcode sinfowindcode orderbookid permno "
        "代码 股票代码 证券代码",
        "security sid id gvkey cusip isin sedol ric figi investmentid 股票 证券",
    ),
}
ANOTHER_LABEL = "another label"
UNNAMED = re.compile(r"Unnamed: \d+.*|__index_level_\d+__|level_\d+|index")
_QLIB = re.compile(r"""\('(feature|label)', (['"])(.*)\2\)""")


def flat_name(name: object) -> str:
    """A column's name as text; of qlib's ("feature", name) and ("label", name), the name."""
    if str(name).startswith("(") and (match := _QLIB.fullmatch(str(name))):
        return match[3]
    if isinstance(name, tuple) and not any(name[1:]):
        return str(name[0])
    return str(name)


def label_group(names: Iterable[object]) -> dict[str, str]:
    """The columns that qlib files under "label", as columns to leave out."""
    return {flat_name(name): ANOTHER_LABEL for name in names if str(name).startswith("('label', ")}


def require_distinct(names: list[str], where: str) -> None:
    """Refuse two columns of one name."""
    if len(set(names)) < len(names):
        twice = pd.Index(names)[pd.Index(names).duplicated()].unique()
        raise InputError(f"{where} has more than one column named {listing(twice)}. Rename them.")


def require_column(name: str, option: str, names: Collection[str]) -> str:
    """The column that an option names, in any case if that leaves no doubt."""
    if name in names:
        return name
    alike = [other for other in names if other.strip().casefold() == name.strip().casefold()]
    if len(alike) == 1:
        return alike[0]
    hint = suggestion(name, names) or f" The columns are {listing(names)}."
    raise InputError(f"{option} names the column {name!r}, which the data doesn't have.{hint}")


def usual_keys(key: str, names: Iterable[str]) -> list[str]:
    """The columns with the most usual names for the "date" or the "asset"."""
    return list(_usual_keys(key, tuple(names)))


@lru_cache(maxsize=16)  # many files have the same columns
def _usual_keys(key: str, names: tuple[str, ...]) -> tuple[str, ...]:
    for usual in (set(rank.split()) for rank in USUAL_NAMES[key]):
        if found := tuple(name for name in names if plain_name(name) in usual):
            return found
    return ()


def find_key(
    key: str, given: str | None, sample: Columns, excluded: Collection[str] = ()
) -> str | None:
    """The "date" or "asset" column: the one given, one of a usual name, or a saved index.

    An excluded column is the key only if no other can be, as people exclude keys to be safe.
    """
    if given is not None:
        return require_column(given, key, sample)
    found = (
        usual_keys(key, (name for name in sample if name not in excluded))
        or [name for name in filter(UNNAMED.fullmatch, sample) if _index_kind(sample[name]) == key]
        or usual_keys(key, sample)
    )
    if len(found) > 1:
        raise InputError(
            f"Each of the columns {listing(found)} could be the {key}. "
            f"Choose one, as in {key}={found[0]!r}."
        )
    return found[0] if found else None


def require_date(given: str | None, sample: Columns, excluded: Collection[str] = ()) -> str:
    """The date column; the order of the rows never stands in for it."""
    if date := find_key("date", given, sample, excluded):
        return date
    raise no_date("The data", sample)


def no_date(where: str, names: Iterable[str]) -> InputError:
    """The refusal of a table that has no date."""
    return InputError(
        f"{where} has no date among the columns {listing(names)}. Name the date column with "
        "date=, or keep one file for each date, with the date in its name."
    )


def _index_kind(column: pd.Series) -> str | None:
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return "date"
    cells = as_text(column.iloc[:64]).drop_null().to_pylist()
    date = r"(19|20)\d\d[01]\d[0-3]\d$|\d{1,4}[-/.年]\d\d?[-/.月]\d"
    if cells and all(re.match(date, cell) for cell in cells):
        return "date"
    zero_led = any(re.fullmatch(r"0\d+", cell) for cell in cells)
    return "asset" if zero_led or not holds_numbers(column.iloc[:64]) else None
