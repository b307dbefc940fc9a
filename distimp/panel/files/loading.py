"""Take files as one long table: read into memory, or as row groups left on disk."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import pandas as pd
import pyarrow as pa

from distimp.errors import InputError
from distimp.panel.columns.stacking import common_schema
from distimp.panel.files.file import File
from distimp.panel.files.formats import read_tables
from distimp.panel.files.layouts import Layout
from distimp.panel.files.pieces import Piece, list_pieces
from distimp.panel.files.threads import in_threads


def load_frame(files: list[File], layout: Layout, only: str | None = None) -> pd.DataFrame:
    """Read files into one long frame."""
    for _ in gather(files, layout, only):
        pass
    return layout.frame(map(layout.drain, layout.families), layout.spelling.date_format)


def gather(
    files: list[File], layout: Layout, only: str | None = None, ahead: int | None = None
) -> Iterator[int]:
    """Add each table of the files to the layout, and yield how many cells it has.

    Of the next few files, `ahead` tables are read meanwhile; by default all.
    """

    def begun(file: File) -> Iterator[pa.Table]:
        tables = filter(len, read_tables(file, layout.spelling, only))
        return chain(iter([*islice(tables, ahead)]), tables)

    stems = {file.stem for file in files}
    for file, tables in zip(files, in_threads(begun, files), strict=True):
        for table in tables:
            layout.add(file, table, stems)
            yield table.num_rows * table.num_columns
    if not layout.families:
        raise InputError(f"{files[0]} has no rows.")


def long_pieces(files: list[File], layout: Layout) -> tuple[list[Piece], pa.Schema] | None:
    """The row groups and columns of Parquet files that stack, with the keys in their paths."""
    pieces, schemas, stems = [], list[pa.Schema](), {file.stem for file in files}
    for schema, own in in_threads(list_pieces, files):
        pieces += own
        if own and not (schemas and schema.equals(schemas[-1])):
            schemas.append(schema)
            layout.add(own[0].file, own[0].head(), stems)
    if not pieces:
        raise InputError(f"{files[0]} has no rows.")
    if len(layout.families) > 1 or layout.families[0].is_matrix:
        return None
    named = {file: layout.with_name_keys(file, len(files)) for file in files}
    paths = {key: pa.string() for file in named.values() for key, _ in file.keys}
    schema = common_schema([*schemas, pa.schema(paths)]).with_metadata(schemas[0].metadata or {})
    return [replace(piece, file=named[piece.file]) for piece in pieces], schema
