"""Scan files, with labels kept apart or made from prices, on disk or else in memory."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa

from distimp.errors import InputError, listing
from distimp.panel.apart import files_source, index_labels
from distimp.panel.columns.dates import settle_format
from distimp.panel.columns.names import Columns, label_group, require_column
from distimp.panel.columns.tables import frame_columns
from distimp.panel.files.file import File
from distimp.panel.files.layouts import Layout
from distimp.panel.files.loading import load_frame, long_pieces
from distimp.panel.files.metadata import saved_partitions
from distimp.panel.files.pieces import Piece
from distimp.panel.files.spelling import Spelling
from distimp.panel.joining import LabelSource
from distimp.panel.labels import Recipe
from distimp.panel.options import Options
from distimp.panel.parquet import sample_pieces, scan_pieces
from distimp.panel.roles import assign_roles, find_keys
from distimp.panel.scan import Scan, scan_columns


@dataclass(frozen=True)
class Sources:
    """The files of a panel, and where its labels come from if not from their own column."""

    files: list[File]
    spelling: Spelling
    options: Options
    labels: LabelSource | None
    recipe: Recipe | None

    def scan(self) -> tuple[Scan, list[str]]:
        """What the files hold, and notes on how they were read."""
        notes = []
        if all(file.format == "parquet" and not file.compression for file in self.files):
            if found := long_pieces(self.files, layout := self._layout()):
                return self._scan_on_disk(*found), [*layout.notes.values()]
            notes.append("These files had to be joined in memory; `distimp convert` does it once.")
        frame = load_frame(self.files, layout := self._layout())
        return self._scan_in_memory(frame), [*notes, *layout.notes.values()]

    def _layout(self) -> Layout:
        options, assets = self.options, self.labels.load().assets if self.labels else None
        return Layout(
            self.spelling,
            matrix_name=self.recipe.price if self.recipe else options.target,
            assets=set(() if assets is None else assets),
            not_keys=options.not_keys,
            excluded=options.exclude,
        )

    def _scan_in_memory(self, frame: pd.DataFrame) -> Scan:
        labels = self.labels
        if self.recipe and not labels:
            labels = index_labels(frame, self.spelling, self.recipe)
        columns, apart = _with_labels(frame_columns(frame), self.options, labels)
        return scan_columns(columns, self.options, apart | self._known(list(frame)))

    def _scan_on_disk(self, pieces: list[Piece], schema: pa.Schema) -> Scan:
        labels, options, recipe = self.labels, self.options, self.recipe
        if recipe and not labels:
            labels = files_source(self.files, recipe.price, self.spelling, recipe)
        sample, apart = _with_labels(sample_pieces(pieces, schema, options), options, labels)
        known = self._known(schema.names, saved_partitions(schema))
        roles, unused = assign_roles(sample, options, apart | known)
        return Scan(sample, roles, unused, *scan_pieces(pieces, roles, labels), in_memory=False)

    def _known(self, names: list[str], partitions: Iterable[str] = ()) -> dict[str, str]:
        """Columns that are no factors for the way in which they were saved."""
        in_paths = (key for file in self.files for key, _ in file.keys)
        return dict.fromkeys([*in_paths, *partitions], "a partition key") | label_group(names)


def _with_labels(
    columns: Columns, options: Options, source: LabelSource | None
) -> tuple[Columns, dict[str, str]]:
    """The columns with the labels beside them, and those that are no factors for that reason."""
    if source is None:
        return columns, {}
    target = require_column(options.target, "target, with labels,", source.names)
    if clash := {target, options.label_end} & set(columns) & set(source.names):
        raise InputError(
            f"{listing(clash)} would come from the labels, but the factors have such a column too. "
            "Rename one, or give the target another name."
        )
    date, asset = find_keys(columns, options)
    date_format = settle_format(columns[date], options.date_format)
    joined = source.load().join(columns, date, asset, date_format)
    return joined, {name: "in the labels" for name in source.names if name not in columns}
