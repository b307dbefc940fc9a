"""The filter that keeps tradable rows: parsed, never run as code."""

import operator
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from distimp.errors import InputError
from distimp.panel.columns.cells import as_numbers, as_text, holds_numbers
from distimp.panel.columns.dates import NO_DATE, as_dates
from distimp.panel.columns.names import Columns, require_column

_COMPARE = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_COMPARISON = re.compile(rf"(.+?)\s*({'|'.join(_COMPARE)})\s*('[^']*'|\"[^\"]*\"|[^\s'\"]+)")
_ANSWERS = {"y": "1", "yes": "1", "是": "1", "n": "0", "no": "0", "否": "0"}


@dataclass(frozen=True)
class Condition:
    """A column compared with a value; a missing cell never passes."""

    column: str
    sign: str
    value: str
    is_flag: bool = False

    def passes(self, column: pd.Series) -> np.ndarray:
        cells, value = self._comparable(column)
        return (_COMPARE[self.sign](cells, value) & cells.notna()).to_numpy(bool, na_value=False)

    def _comparable(self, column: pd.Series) -> tuple[pd.Series, Any]:
        value = pd.Series([self.value])
        if self.is_flag:
            return pd.Series(self._flags(column)), 1
        if column.dtype.kind == "M":
            dates = pd.Series(as_dates(column, self.column, None), dtype="Int64")
            return dates.mask(dates == NO_DATE), as_dates(value, "universe", None)[0]
        if not holds_numbers(value):
            return as_text(column).to_pandas(), self.value
        return pd.Series(as_numbers(column, self.column)), as_numbers(value, "universe")[0]

    def _flags(self, column: pd.Series) -> np.ndarray:
        if not holds_numbers(column):
            column = as_text(column).to_pandas().str.lower().replace(_ANSWERS)
        flags = as_numbers(column, self.column)
        if len(others := flags[(flags != 0) & (flags != 1) & ~np.isnan(flags)]):
            raise InputError(
                f"universe takes {self.column!r} as a flag, but it holds {others[0]:g}. "
                f"Give a column of 0 and 1, or a comparison such as '{self.column} > 0'."
            )
        return flags


def parse_universe(universe: str | None, names: Collection[str]) -> tuple[Condition, ...]:
    """Read `flag`, `not flag` and `column >= value`, joined by `and`."""
    if universe is None:
        return ()
    parts = [universe] if universe in names else re.split(r"\s+and\s+|\s*&\s*", universe.strip())
    return tuple(_condition(part, names) for part in parts)


def in_universe(conditions: tuple[Condition, ...], columns: Columns) -> np.ndarray:
    """Which rows meet every condition."""
    return np.logical_and.reduce([each.passes(columns[each.column]) for each in conditions])


def _condition(text: str, names: Collection[str]) -> Condition:
    if text not in names and re.search(r"\sor\s|\|", text):
        raise InputError(
            f"universe can't read {text!r}. Join conditions with 'and', as in "
            "'is_open and not is_st and close > 2', or make a flag column and name it."
        )
    if text not in names and (match := _COMPARISON.fullmatch(text)):
        column = require_column(match[1].strip("`"), "universe", names)
        return Condition(column, match[2], match[3].strip("'\""))
    flag = text if text in names else re.sub(r"^(not\s+|~)", "", text)
    column = require_column(flag.strip("`"), "universe", names)
    return Condition(column, "==" if flag == text else "!=", "1", is_flag=True)
