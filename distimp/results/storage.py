"""The saved format: Parquet and JSON, each piece appearing whole or not at all."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from distimp.errors import InputError
from distimp.measure.methods import METHODS
from distimp.results.columns import Columns, labelled, take
from distimp.results.record import Record
from distimp.results.window import WindowResult

FORMAT = 1
MANIFEST = "result.json"
WINDOWS = "windows"
_PLAIN_TABLES = ("groups", "folds", "dates", "scores")


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """A scratch path for a file or a flat folder, which takes `path`'s place once on disk."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield scratch
        for file in scratch.iterdir() if scratch.is_dir() else [scratch]:
            with file.open("r+b") as handle:
                os.fsync(handle.fileno())
        scratch.replace(path)
    finally:
        discard(scratch)


def discard(path: Path) -> None:
    """Remove a scratch file or folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_window(part: WindowResult, folder: Path) -> None:
    """Save a window as a folder of Parquet files."""
    tables = {
        "summary": labelled("method", part.summary),
        "skill": {name: [value] for name, value in part.skill.items()},
        **{name: getattr(part, name) for name in _PLAIN_TABLES},
    }
    matrices = {"by_fold": np.vstack(list(part.by_fold.values())), "correlation": part.correlation}
    matrices |= {f"by_date.{method}": values for method, values in part.by_date.items()}
    with atomically(folder) as scratch:
        scratch.mkdir()
        for name, table in tables.items():
            _write(pa.table(table), scratch / f"{name}.parquet")
        for name, values in matrices.items():
            offsets = pa.array(np.arange(len(values) + 1) * values.shape[1])
            lines = pa.table({"values": pa.LargeListArray.from_arrays(offsets, values.ravel())})
            _write(lines, scratch / f"{name}.parquet", use_dictionary=False)


def read_window(folder: Path) -> WindowResult:
    """The window that `write_window` saved."""
    try:
        summary, by_fold = _read_table(folder, "summary"), _read_matrix(folder, "by_fold")
        method = summary.pop("method")
        rows = {name: method == name for name in dict.fromkeys(method)}
        tested = [name for name in rows if METHODS[name].action != "impurity"]
        return WindowResult(
            summary={name: take(summary, own) for name, own in rows.items()},
            skill={name: column.item() for name, column in _read_table(folder, "skill").items()},
            by_fold={name: by_fold[own] for name, own in rows.items()},
            by_date={name: _read_matrix(folder, f"by_date.{name}") for name in tested},
            correlation=_read_matrix(folder, "correlation"),
            **{name: _read_table(folder, name) for name in _PLAIN_TABLES},
        )
    except (OSError, pa.ArrowException) as error:
        raise InputError(
            f"The saved window {folder} is damaged ({error}). Delete that folder and run the "
            "study again to compute it anew."
        ) from error


def _write(table: pa.Table, path: Path, use_dictionary: bool = True) -> None:
    with path.open("wb") as file:  # Arrow would take the path for UTF-8, whatever the locale
        pq.write_table(table, file, use_dictionary=use_dictionary)


def _read(folder: Path, name: str) -> pa.Table:
    with (folder / f"{name}.parquet").open("rb") as file:
        return pq.ParquetFile(file).read(use_threads=False)


def _read_table(folder: Path, name: str) -> Columns:
    table = _read(folder, name)
    return {key: table[key].to_numpy() for key in table.column_names}


def _read_matrix(folder: Path, name: str) -> np.ndarray:
    lines = _read(folder, name)["values"].combine_chunks()
    return lines.flatten().to_numpy(zero_copy_only=False).reshape(len(lines), -1)


def write_manifest(path: Path, record: Record, names: list[str]) -> None:
    """Save the record, with the folder names of the study's windows, finished or not."""
    content = {"format": FORMAT, "record": asdict(record), "windows": names}
    with atomically(path) as scratch:
        scratch.write_text(json.dumps(content, indent=1, ensure_ascii=False), encoding="utf-8")


def read_manifest(path: Path) -> tuple[Record, list[str]]:
    """What `write_manifest` saved."""
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
        if content["format"] == FORMAT:
            return Record(**content["record"]), content["windows"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path.parent} holds no readable distimp result: {error}") from error
    raise InputError(
        f"{path} has format {content['format']}, and this distimp reads format {FORMAT}. "
        "Upgrade distimp."
    )


def write_summary(summary: pd.DataFrame, folder: Path) -> None:
    """Write the summary exactly as Parquet, and as a CSV file that is safe to open in Excel."""
    with atomically(folder / "summary.parquet") as scratch:
        _write(pa.Table.from_pandas(summary, preserve_index=False), scratch)
    # An apostrophe keeps a spreadsheet from running a name as a formula.
    as_text = {
        column: summary[column].str.replace(r"^(\s*[=+\-@]|[\t\r])", r"'\1", regex=True)
        for column in ("name", "track")
    }
    with atomically(folder / "summary.csv") as scratch:
        summary.assign(**as_text).to_csv(scratch, index=False, encoding="utf-8-sig")
