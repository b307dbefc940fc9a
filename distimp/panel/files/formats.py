"""Read a file of any format as Arrow tables of bounded size."""

import csv
import io
import lzma
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from distimp.errors import InputError, listing
from distimp.panel.columns.names import UNNAMED
from distimp.panel.columns.stacking import plain_types
from distimp.panel.files.file import File
from distimp.panel.files.metadata import saved_categories, with_categories
from distimp.panel.files.spelling import Spelling
from distimp.panel.files.text import text_tables

_BATCH_CELLS = 1 << 23
_ARROW_CODECS = {"gz": "gzip", "bz2": "bz2", "zst": "zstd", "lz4": "lz4"}
_DAMAGE = (pa.ArrowException, OSError, EOFError, zipfile.BadZipFile, lzma.LZMAError, CalamineError)


def read_tables(file: File, spelling: Spelling, only: str | None = None) -> Iterator[pa.Table]:
    """The file's rows in order; if it has the column `only`, just that and the keys."""
    with file.open() as handle:
        try:
            for table in _tables(file, _unpacked(handle, file), spelling, only):
                yield table.select(_wanted(table.schema.names, spelling, only)) if only else table
        except _DAMAGE as error:
            raise InputError(f"{file} can't be read as {file.format}: {error}") from None


def _tables(file: File, stream: Any, spelling: Spelling, only: str | None) -> Iterator[pa.Table]:
    if file.format == "text":
        yield from text_tables(stream, str(file), spelling)
        return
    stream = io.BytesIO(stream.read()) if file.compression else stream
    if file.format == "excel":
        # A sheet has titles, remarks and numbers typed as text, just as a CSV file has.
        text = io.BytesIO(_as_csv(_sheet(stream, file, spelling.sheet)).encode())
        yield from text_tables(text, str(file), replace(spelling, encoding="utf_8"))
    elif file.format == "feather":
        feather = pa.ipc.open_file(stream)
        yield from map(plain_types, map(feather.get_batch, range(feather.num_record_batches)))
    else:
        parquet = pq.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
        names = _wanted(parquet.schema_arrow.names, spelling, only)
        categories = saved_categories(parquet.schema_arrow)
        for batch in parquet.iter_batches(_BATCH_CELLS // len(names), columns=names):
            yield plain_types(with_categories(pa.table(batch), categories))


def _wanted(names: list[str], spelling: Spelling, only: str | None) -> list[str]:
    if only not in names:
        return names
    keys = {only, *spelling.keys_among(names), *filter(UNNAMED.fullmatch, names)}
    return [name for name in names if name in keys]


def _unpacked(handle: IO[bytes], file: File) -> Any:
    if file.compression in _ARROW_CODECS:
        return pa.CompressedInputStream(handle, _ARROW_CODECS[file.compression])
    if file.compression == "xz":
        return lzma.LZMAFile(handle)
    if file.compression != "zip":
        return handle
    archive = zipfile.ZipFile(handle)
    members = [name for name in archive.namelist() if name[-1] != "/" and "__MACOSX" not in name]
    if len(members) != 1:
        raise InputError(f"{file} holds {len(members)} files. Unpack it, and name the folder.")
    return archive.open(members[0])


def _sheet(stream: IO[bytes], file: File, name: str | None) -> CalamineSheet:
    book = CalamineWorkbook.from_filelike(stream)
    names = [each for each in book.sheet_names if name in (None, each)]
    sheets = (book.get_sheet_by_name(each, load_merged_cells=True) for each in names)
    tables = [sheet for sheet in sheets if min(sheet.height, sheet.width) > 1]
    if len(tables) != 1:
        raise InputError(
            f"{file} has {len(tables)} sheets {f'named {name!r} ' if name else ''}with a table, "
            f"and one is needed. Set sheet to one of {listing(book.sheet_names)}."
        )
    return tables[0]


def _as_csv(sheet: CalamineSheet) -> str:
    rows = sheet.to_python(skip_empty_area=False)
    # pandas merges the cells of a repeated date when it saves a (date, asset) index.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[column] = rows[top][column]
    text = io.StringIO()
    csv.writer(text).writerows(map(_written, row) for row in rows)
    return text.getvalue()


def _written(cell: object) -> object:
    """Among text with decimal commas, 1.234 would pass for thousands; 1.23400e+00 can't."""
    if not isinstance(cell, float):
        return cell
    return int(cell) if cell.is_integer() else f"{cell:.16e}"
