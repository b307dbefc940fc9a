"""Find the data files behind paths, folders, globs and URLs."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from fsspec.core import url_to_fs

from distimp.errors import InputError, listing
from distimp.panel.columns.names import usual_keys
from distimp.panel.columns.tables import is_table
from distimp.panel.files.file import File, shown

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

MOST_FILES = 200_000


def path_list(paths: Paths) -> list[str]:
    """One path or several, as text."""
    listed = paths if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]
    if is_table(paths) or not isinstance(paths, str | os.PathLike | Iterable):
        raise InputError(f"Expected paths, not a {type(paths).__name__}. For a table, use Panel.")
    if not (texts := [os.fspath(path) for path in listed]):
        raise InputError("No path was given. Name a file, a folder, a glob or a URL.")
    return texts


def find_files(paths: Paths, storage_options: dict[str, Any] | None = None) -> list[File]:
    """Every data file, once, with the partition keys that tell files apart."""
    found = {
        file.url: file for path in path_list(paths) for file in _find(path, storage_options or {})
    }
    if len(found) > MOST_FILES:
        raise InputError(
            f"The paths hold {len(found):,} files, and the limit is {MOST_FILES:,}. "
            "Convert them in parts with `distimp convert`."
        )
    files = list(found.values())
    if len({file.title for file in files}) == 1 < len(files):
        files = [replace(file, title=f"/{file}".split("/")[-2]) for file in files]
    shared = set.intersection(*(set(file.keys) for file in files))
    shared -= {key for key in shared if usual_keys("date", key[:1]) + usual_keys("asset", key[:1])}
    return [replace(file, keys=tuple(k for k in file.keys if k not in shared)) for file in files]


def _find(path: str, storage_options: dict[str, Any]) -> list[File]:
    try:
        system, root = url_to_fs(path, **storage_options)
        named = system.isfile(root)
        # Listings describe a file differently from `info`, which `open` compares with.
        infos = {name: system.info(name) for name in ([root] if named else _walk(system, root))}
    except (OSError, ImportError, ValueError) as error:
        cause = str(error).replace(path, shown(path))
        raise InputError(f"Can't reach {shown(path)}: {cause}") from None
    files = [
        File.found(_url(path, root, name, system), name, info, storage_options)
        for name, info in sorted(infos.items())
    ]
    return _data_files(files, shown(path), named)


def _walk(system: Any, root: str) -> Iterator[str]:
    """The files in a folder or behind a glob, but no hidden, temporary or lock files."""
    for match in [root] if system.isdir(root) else system.glob(root):
        if not system.isdir(match):
            yield from [] if re.search(r"(^|/)(\.|~\$)[^/]*$", match) else [match]
            continue
        for name, info in system.find(match, detail=True).items():
            if not re.search(r"/(\.|~\$|_[^/=]*/)", name[len(match) :]):
                # `find` doesn't follow a link to a folder.
                yield from (
                    _walk(system, name) if info.get("islink") and system.isdir(name) else [name]
                )


def _url(path: str, root: str, name: str, system: Any) -> str:
    """The address of `name`, with the host and user of the `path` that led to it."""
    if "://" not in path or path.startswith("file://") or "://" in name:
        return name
    head, chained, rest = path.partition("::")
    host = head.rstrip("/").removesuffix(root.rstrip("/"))
    return (host + name if "://" in host else system.unstrip_protocol(name)) + chained + rest


def _data_files(files: list[File], path: str, named: bool) -> list[File]:
    data = [file for file in files if file.format]
    # Beside other data, a .txt file is a note to the reader.
    if data := [file for file in data if file.suffix != "txt"] or data:
        return data
    if not files:
        raise InputError(f"No file was found at {path}. Check the path.")
    pickled = any(file.suffix in {"pkl", "pickle"} for file in files)
    raise InputError(
        f"{path} {'is' if named else 'holds'} no Parquet, Feather, CSV, TSV or Excel file, going "
        f"by the name of {listing(file.name for file in files)}. "
        + ("Pickles are never read, since they can run code. " if pickled else "")
        + "Save the data in one of those formats."
    )
