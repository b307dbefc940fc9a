"""Make one long table of files by date, by stock, by factor, or as date x stock matrices."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from typing import Any

import pandas as pd
import pyarrow as pa

from distimp.errors import InputError
from distimp.panel.files import File, in_threads
from distimp.panel.formats import read_tables
from distimp.panel.merging import Side, outer_join
from distimp.panel.names import UNNAMED, find_key, no_date, usual_keys
from distimp.panel.stacking import plain_types, stack
from distimp.panel.text import Spelling

_STOCK_CODE = re.compile(r"(?i)((sh|sz|bj)\.?)?\d{5,6}([._][a-z]{1,4})?")


@dataclass
class Family:
    """Tables that share columns, and so are stacked; different families are joined."""

    is_matrix: bool
    asset_is_name: bool = False
    names: set[str] = field(default_factory=set)
    files: dict[File, None] = field(default_factory=dict)
    parts: list[pa.Table] = field(default_factory=list)

    def drain(self) -> pa.Table:
        """Stack the tables and let go of them, so that their memory can be used again."""
        parts, self.parts = self.parts, []
        return stack(parts)


@dataclass
class Layout:
    """Sorts tables into families, giving their keys the same names."""

    spelling: Spelling
    matrix_names: Sequence[str] = ()  # a file of such a name shows that files are matrices
    assets: Collection[str] = ()  # so do columns of these names
    not_keys: Collection[str | None] = ()
    excluded: Collection[str] = ()
    lone_matrix: bool = False  # the only file is a matrix if it lacks the column matrix_names[0]
    all_matrices: bool = False
    families: list[Family] = field(default_factory=list)
    keys: dict[str, str] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)

    def add(self, file: File, table: pa.Table, stems: Collection[str]) -> None:
        """Put a table in its family, with its keys in place."""
        table = plain_types(table)
        stored = table.column_names
        for key, value in file.keys:
            table = table if key in stored else _with_constant(table, key, value)
        if self._is_matrix(table.column_names, stems):
            self._add_matrix(file, table)
            return
        table, asset_is_name = self._with_keys(file, table)
        names = set(stored).intersection(table.column_names) - {*self.keys.values()}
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

    def frame(self, tables: list[pa.Table], date_format: str | None) -> pd.DataFrame:
        """Join a table of each family, in the families' order."""
        sides = [self._side(*pair) for pair in zip(self.families, tables, strict=True)]
        if len(sides) == 1 and sides[0].factor is None:
            return sides[0].frame
        asset = self.keys.get("asset", "asset")
        return outer_join(sides, self.keys["date"], asset, date_format)

    def _is_matrix(self, names: list[str], stems: Collection[str]) -> bool:
        if self.spelling.asset in names or usual_keys("asset", names):
            return False
        wanted = [name for name in self.matrix_names if name not in names]
        if self.all_matrices or any(self.lone_matrix or name in stems for name in wanted):
            return True
        stocks = sum(name in self.assets or bool(_STOCK_CODE.fullmatch(name)) for name in names[1:])
        return 2 * stocks >= len(names)

    def _add_matrix(self, file: File, table: pa.Table) -> None:
        self.notes["matrix"] = "Files with a column for each stock were read as one factor each."
        date = self._find(table, "date") or table.column_names[0]
        factor = self.matrix_names[0] if self.lone_matrix else file.stem
        stocks = [name for name in table.column_names if not UNNAMED.fullmatch(name)]
        stocks = [name for name in stocks if name != date and name not in dict(file.keys)]
        table = self._rename(table.select([date, *stocks]), "date", date)
        self._family(file, {factor}, True).parts.append(table)

    def _with_keys(self, file: File, table: pa.Table) -> tuple[pa.Table, bool]:
        date, asset = (self._find(table, key) for key in ("date", "asset"))
        if date is None and asset and (day := file.date_in_name):
            self.notes.setdefault("date", file.note("date", day))
            table, date = _with_constant(table, "date", day), "date"
        if date is None:
            raise no_date(str(file), table.column_names)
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
        return table if name == common else table.rename_columns({name: common})

    def _family(self, file: File, names: set[str], is_matrix: bool) -> Family:
        alike = (each for each in self.families if each.is_matrix == is_matrix)
        family = next((each for each in alike if each.names & names or each.names == names), None)
        if family is None:
            self.families.append(family := Family(is_matrix))
        family.names |= names
        family.files.setdefault(file)
        return family

    def _side(self, family: Family, table: pa.Table) -> Side:
        if family.asset_is_name and len(family.files) == 1:
            table = table.drop_columns(self.keys["asset"])
        frame = table.to_pandas(
            split_blocks=not family.is_matrix, date_as_object=False, self_destruct=True
        )
        factor = min(family.names) if family.is_matrix else None
        return Side(frame, factor, str(next(iter(family.files))))


def load_frame(files: list[File], layout: Layout, only: str | None = None) -> pd.DataFrame:
    """Read files into one long frame."""
    _gather(files, layout, only)
    if not layout.families:
        raise InputError(f"{files[0]} has no rows.")
    return layout.frame([each.drain() for each in layout.families], layout.spelling.date_format)


def _gather(files: list[File], layout: Layout, only: str | None) -> None:
    stems = {file.stem for file in files}
    loaded = in_threads(lambda file: list(read_tables(file, layout.spelling, only)), files)
    for file, tables in zip(files, loaded, strict=True):
        for table in filter(len, tables):
            layout.add(file, table, stems)


def _heads(table: pa.Table) -> dict[str, Any]:
    """The columns' names, and the first cells of those that have none."""
    return {
        name: table[name][:64].to_pandas(date_as_object=False) if UNNAMED.fullmatch(name) else None
        for name in table.column_names
    }


def _with_constant(table: pa.Table, name: str, value: str | None) -> pa.Table:
    return table.append_column(name, pa.repeat(pa.scalar(value, pa.string()), len(table)))
