"""Hold tables on disk in date order, and hand them back some dates at a time."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from distimp.errors import InputError
from distimp.panel.columns.cells import as_text
from distimp.panel.columns.dates import NO_DATE, PERIODS, as_dates, date_index, settle_format
from distimp.panel.columns.stacking import common_schema, stack
from distimp.panel.files.file import File
from distimp.panel.files.layouts import Layout
from distimp.panel.files.loading import gather
from distimp.panel.slab import dates_per_slab

CELLS_IN_MEMORY = 1 << 23
_LEAST_GROUP_CELLS = 1 << 19


@dataclass
class Spill:
    """A file of rows, in which those of a date lie together."""

    path: Path
    schema: pa.Schema
    texts: list[str | None]  # each date as written: 01/02 may be settled only by another file
    counts: np.ndarray
    dates: np.ndarray = field(init=False)


class Spiller:
    """An external sort by date."""

    def __init__(self, folder: Path, layout: Layout) -> None:
        self.layout, self._folder = layout, folder
        self.date_format: str | None = None  # of the frames handed back
        self._spills: dict[int, list[Spill]] = {}
        self._edges = self._groups = np.zeros(0, np.int64)

    def absorb(self, files: list[File]) -> None:
        """Read every file once."""
        held = 0
        for cells in gather(files, self.layout, ahead=1):
            if (held := held + cells) >= CELLS_IN_MEMORY:
                self._flush()
                held = 0
        self._flush()
        self._settle_dates()
        self._plan()

    def frames(self) -> Iterator[pd.DataFrame]:
        """The long table, in parts of consecutive dates."""
        schemas = [self._schema(place) for place in self._spills]
        for first, stop in pairwise(self._edges.tolist()):
            tables = [
                stack([self._rows(spill, first, stop) for spill in spills], schema)
                for spills, schema in zip(self._spills.values(), schemas, strict=True)
            ]
            yield self.layout.frame(tables, self.date_format)

    def types(self) -> dict[str, pa.DataType]:
        """The type of each column of the long table, whichever dates a part holds."""
        types = {each.name: each.type for place in self._spills for each in self._schema(place)}
        asset = self.layout.asset
        keeps_type = len(self._spills) == 1 and pa.types.is_integer(types.get(asset, pa.null()))
        return types if keeps_type else types | {asset: pa.string()}

    def group_bounds(self, dates: np.ndarray) -> np.ndarray:
        """Where row groups begin among some sorted dates, and where the last one ends."""
        return np.unique([0, *np.searchsorted(dates, self._groups), len(dates)])

    def _flush(self) -> None:
        for place, family in enumerate(self.layout.families):
            if family.parts:
                spills = self._spills.setdefault(place, [])
                name = f"{place}-{len(spills)}.arrow"
                spills.append(self._spill(self.layout.drain(family), self._folder / name))

    def _spill(self, table: pa.Table, path: Path) -> Spill:
        date = self.layout.keys["date"]
        codes, distinct = pd.factorize(table[date].to_pandas(date_as_object=False))
        if (codes < 0).any():
            raise InputError(f"Column {date!r} has an empty cell. Fill it in, or delete the row.")
        table = table.drop_columns(date)
        if (np.diff(codes) < 0).any():
            table = table.take(np.argsort(codes, kind="stable"))
        with path.open("wb") as sink, pa.ipc.new_file(sink, table.schema) as writer:
            writer.write_table(table.combine_chunks())
        texts = as_text(distinct).to_pylist()
        return Spill(path, table.schema, texts, np.bincount(codes))

    def _settle_dates(self) -> None:
        date, periods = self.layout.keys["date"], set()
        for spills in self._spills.values():
            texts = pd.Series([text for spill in spills for text in spill.texts], dtype=object)
            date_format = settle_format(texts, self.layout.spelling.date_format)
            dates = as_dates(texts, date, date_format)
            periods.add(date_format == PERIODS)
            if (dates == NO_DATE).any() or len(periods) > 1:
                raise InputError(
                    f"Column {date!r} must hold a date in every row, or an integer period in "
                    "every row. Correct the files."
                )
            ends = np.cumsum([len(spill.texts) for spill in spills])
            for spill, own in zip(spills, np.split(dates, ends[:-1]), strict=True):
                spill.dates = own
        self.date_format = PERIODS if True in periods else None

    def _plan(self) -> None:
        """Cut the dates into row groups as readers will, and those into parts that fit."""
        spills = [spill for own in self._spills.values() for spill in own]
        dates, places = np.unique(
            np.concatenate([each.dates for each in spills]), return_inverse=True
        )
        cells = np.bincount(places, np.concatenate([e.counts * len(e.schema) for e in spills]))
        step = dates_per_slab(is_series=False)
        step *= max(1, int(_LEAST_GROUP_CELLS // (step * cells.max(initial=1))))
        self._groups = dates[::step]
        parts = (np.cumsum(cells) - cells)[::step] // CELLS_IN_MEMORY
        self._edges = np.append(self._groups[np.unique(parts, return_index=True)[1]], dates[-1] + 1)

    def _schema(self, place: int) -> pa.Schema:
        """One for all parts of a family."""
        schema = common_schema(spill.schema for spill in self._spills[place])
        kind = pa.int64() if self.date_format == PERIODS else pa.timestamp("us")
        return schema.insert(0, pa.field(self.layout.keys["date"], kind))

    def _rows(self, spill: Spill, first: int, stop: int) -> pa.Table:
        wanted = (spill.dates >= first) & (spill.dates < stop)
        if not wanted.any():
            return spill.schema.empty_table()
        with pa.memory_map(os.fsencode(spill.path)) as mapped:
            table = pa.ipc.open_file(mapped).read_all()
            table = table.take(np.flatnonzero(np.repeat(wanted, spill.counts)))
        dates = date_index(np.repeat(spill.dates[wanted], spill.counts[wanted]), self.date_format)
        return table.append_column(self.layout.keys["date"], pa.array(dates))
