"""Tell how files fit together: by date, by stock, by factor, or as date x stock matrices."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from typing import Any

import pandas as pd
import pyarrow as pa

from distimp.panel.columns.names import UNNAMED, find_key, no_date, usual_keys
from distimp.panel.columns.stacking import stack
from distimp.panel.files.file import File
from distimp.panel.files.matrices import melt
from distimp.panel.files.merging import Side, outer_join
from distimp.panel.files.spelling import Spelling

_STOCK_CODE = re.compile(r"(?i)((sh|sz|bj)\.?)?\d{5,6}([._][a-z]{1,4})?")


@dataclass
class Family:
    """Tables that share columns, and so are stacked; different families are joined."""

    is_matrix: bool
    asset_is_name: bool = False
    names: set[str] = field(default_factory=set)
    files: dict[File, None] = field(default_factory=dict)
    parts: list[pa.Table] = field(default_factory=list)


@dataclass
class Layout:
    """Sorts tables into families, giving their keys the same names."""

    spelling: Spelling
    matrix_name: str = ""  # a file of this name shows that files are matrices
    assets: Collection[str] = ()  # so do columns of these names
    not_keys: Collection[str | None] = ()
    excluded: Collection[str] = ()
    lone_matrix: bool = False  # the only file is a matrix if it lacks the column matrix_name
    all_matrices: bool = False
    families: list[Family] = field(default_factory=list)
    keys: dict[str, str] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)

    @property
    def asset(self) -> str:
        """What the asset's column is called; a matrix gives it no name."""
        return self.keys.get("asset", self.spelling.asset or "asset")

    def add(self, file: File, table: pa.Table, stems: Collection[str]) -> None:
        """Put a table in its family, with its keys in place."""
        stored = table.schema.names
        for key, value in file.keys:
            table = table if key in stored else _with_constant(table, key, value)
        if self._is_matrix(table.schema.names, stems):
            self._add_matrix(file, table)
            return
        table, asset_is_name = self._with_keys(file, table)
        names = set(stored).intersection(table.schema.names) - {*self.keys.values()}
        family = self._family(file, set(filterfalse(UNNAMED.fullmatch, names)), False)
        family.asset_is_name = asset_is_name
        if asset_is_name and len(family.files) > 1:
            self.notes.setdefault("asset", file.note("asset", file.asset_in_name))
        family.parts.append(table)

    def with_name_keys(self, file: File, n_files: int) -> File:
        """A file like those added, with the keys that its name stands in for."""
        keys = dict(file.keys)
        if "date" in self.notes:
            keys[self.keys["date"]] = file.date_in_name
        if self.families[0].asset_is_name and n_files > 1:
            keys[self.keys["asset"]] = file.asset_in_name
            self.notes.setdefault("asset", file.note("asset", file.asset_in_name))
        return replace(file, keys=tuple(keys.items()))

    def drain(self, family: Family) -> pa.Table:
        """A family's tables as one long one; it lets go of them, to free their memory."""
        table, family.parts = stack(family.parts), []
        if not family.is_matrix:
            return table
        return melt(table, self.keys.setdefault("asset", self.asset), min(family.names))

    def frame(self, tables: Iterable[pa.Table], date_format: str | None) -> pd.DataFrame:
        """Join a table of each family, in the families' order, using the tables up."""
        sides = map(self._side, self.families, tables)
        if len(self.families) == 1:
            return next(sides).frame()
        return outer_join(sides, self.keys["date"], self.asset, date_format)

    def _side(self, family: Family, table: pa.Table) -> Side:
        if family.asset_is_name and len(family.files) == 1:
            table = table.drop_columns(self.asset)
        return Side(table, str(next(iter(family.files))))

    def _is_matrix(self, names: list[str], stems: Collection[str]) -> bool:
        if self.spelling.asset in names or usual_keys("asset", names):
            return False
        lacks_name = bool(self.matrix_name) and self.matrix_name not in names
        if self.all_matrices or (lacks_name and (self.lone_matrix or self.matrix_name in stems)):
            return True
        stocks = sum(name in self.assets or bool(_STOCK_CODE.fullmatch(name)) for name in names[1:])
        return 2 * stocks >= len(names)

    def _add_matrix(self, file: File, table: pa.Table) -> None:
        self.notes["matrix"] = "Files with a column for each stock were read as one factor each."
        names = table.schema.names
        if (date := self._find(table, "date")) is None:
            date = names[0]
            self.keys.setdefault("date", self.spelling.date or "date")
        keys = {date, *dict(file.keys), *filter(UNNAMED.fullmatch, names)}
        stocks = [n for n, name in enumerate(names) if name not in keys]
        table = self._rename(table.select([names.index(date), *stocks]), "date", date)
        factor = self.matrix_name if self.lone_matrix else file.stem
        self._family(file, {factor}, True).parts.append(table)

    def _with_keys(self, file: File, table: pa.Table) -> tuple[pa.Table, bool]:
        date, asset = (self._find(table, key) for key in ("date", "asset"))
        if date is None and asset and (day := file.date_in_name):
            self.notes.setdefault("date", file.note("date", day))
            table, date = _with_constant(table, "date", day), "date"
        if date is None:
            raise no_date(str(file), table.schema.names)
        table = self._rename(table, "date", date)
        if asset is None:
            name = self.keys.setdefault("asset", "asset")
            return _with_constant(table, name, file.asset_in_name), True
        return self._rename(table, "asset", asset), False

    def _find(self, table: pa.Table, key: str) -> str | None:
        heads, given = _heads(table), getattr(self.spelling, key)
        if given and given.casefold() in map(str.casefold, heads):
            return find_key(key, given, heads)
        taken = {*self.not_keys, self.spelling.date, self.spelling.asset}
        return find_key(
            key, None, {name: heads[name] for name in heads if name not in taken}, self.excluded
        )

    def _rename(self, table: pa.Table, key: str, name: str) -> pa.Table:
        unnamed = UNNAMED.fullmatch(name) and not getattr(self.spelling, key)
        common = self.keys.setdefault(key, key if unnamed else name)
        return table if name == common else _renamed(table, name, common)

    def _family(self, file: File, names: set[str], is_matrix: bool) -> Family:
        alike = (each for each in self.families if each.is_matrix == is_matrix)
        family = next((each for each in alike if each.names & names or each.names == names), None)
        if family is None:
            self.families.append(family := Family(is_matrix))
        family.names |= names
        family.files.setdefault(file)
        return family


def _renamed(table: pa.Table, old: str, new: str) -> pa.Table:
    """`rename_columns` would take time for every column of a matrix."""
    return table.set_column(table.schema.get_field_index(old), new, table[old])


def _with_constant(table: pa.Table, name: str, value: str | None) -> pa.Table:
    return table.append_column(name, pa.repeat(pa.scalar(value, pa.string()), len(table)))


def _heads(table: pa.Table) -> dict[str, Any]:
    """The columns' names, and the first cells of those that have none."""
    return {
        name: table[name][:64].to_pandas(date_as_object=False) if UNNAMED.fullmatch(name) else None
        for name in table.schema.names
    }
