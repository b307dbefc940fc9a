"""Find data files behind paths, folders, globs and URLs, and read the keys in their names."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import IO, Any, TypeVar
from urllib.parse import unquote

from fsspec.core import url_to_fs

from distimp.errors import InputError, listing
from distimp.panel.names import usual_keys

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Item = TypeVar("Item")
Done = TypeVar("Done")

MOST_FILES = 200_000
_FORMATS = {
    **dict.fromkeys(("parquet", "parq", "pq"), "parquet"),
    **dict.fromkeys(("feather", "arrow", "ipc", "ftr"), "feather"),
    **dict.fromkeys(("csv", "tsv", "tab", "txt"), "text"),
    **dict.fromkeys(("xlsx", "xlsm", "xlsb", "xls"), "excel"),
}
_NAME = re.compile(r"(?is)(.*?)(?:\.([a-z]+))??(?:\.(gz|bz2|xz|zst|lz4|zip))?")
_DATE_IN_NAME = re.compile(
    r"(?<!\d)((?:19|20)\d\d)(?:[-_.年](\d\d?)(?:[-_.月](\d\d?))?|(\d\d)(\d\d)?)(?!\d)"
)
_CODE_IN_NAME = re.compile(r"(?i)(?:(?:sh|sz|bj)\.?)?(?<!\d)\d{6}(?!\d)(?:\.[a-z]{2,4}\b)?")
_AT_ONCE = 4


@dataclass(frozen=True)
class File:
    """A data file as it was when found."""

    url: str = field(repr=False)
    name: str
    title: str  # the part of the path that tells it from the other files
    stamp: str
    storage_options: dict[str, Any] = field(repr=False, hash=False)
    keys: tuple[tuple[str, str | None], ...] = ()  # columns that only its path holds

    @property
    def stem(self) -> str:
        return _split(self.name)[0]

    @property
    def format(self) -> str | None:
        return _FORMATS.get(_split(self.name)[1])

    @property
    def compression(self) -> str | None:
        return _split(self.name)[2]

    @property
    def date_in_name(self) -> str | None:
        """A date or an integer period."""
        if match := _DATE_IN_NAME.search(self.title):
            return f"{match[1]}-{match[2] or match[4]}-{match[3] or match[5] or 1}"
        return self.title if self.title.isdecimal() else None

    @property
    def asset_in_name(self) -> str:
        return match[0] if (match := _CODE_IN_NAME.search(self.title)) else self.title

    def note(self, key: str, value: str) -> str:
        return f"The {key} was taken from each file's name, such as {value} from {self.name}."

    def __str__(self) -> str:
        return shown(self.url)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The file's bytes, if it is still the file that was found."""
        try:
            system, path = url_to_fs(self.url, **self.storage_options)
            system.invalidate_cache(path)
            stamp, handle = _stamp(system.info(path)), system.open(path, "rb")
        except (OSError, ImportError) as error:
            raise InputError(
                f"Can't open {self} ({type(error).__name__}). "
                "The client and all workers must be able to read that path."
            ) from None
        with handle:
            if stamp != self.stamp:
                raise InputError(f"{self} has changed since it was scanned. Read the panel again.")
            yield handle


def shown(url: str) -> str:
    """A path or URL without the user, password and query, where credentials travel."""
    return re.sub(r"(?<=://)/?[^/]*@|\?[^/]*=.*", "", url) if "://" in url else url


def is_table(data: object) -> bool:
    """Whether this is data in memory, as against paths."""
    return hasattr(data, "columns") or hasattr(data, "__arrow_c_stream__")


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


def in_threads(function: Callable[[Item], Done], items: Sequence[Item]) -> Iterator[Done]:
    """Map in order, a few items at a time, which hides latency and bounds memory."""
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for first in range(0, len(items), _AT_ONCE):
            yield from pool.map(function, items[first : first + _AT_ONCE])


def _split(name: str) -> tuple[str, str, str | None]:
    match = _NAME.fullmatch(name)
    assert match
    compression = match[3].lower() if match[3] else None
    if compression and (match[2] or "").lower() not in {*_FORMATS, "pkl", "pickle", "tar"}:
        return name.rsplit(".", 1)[0], "csv", compression
    return match[1], (match[2] or "").lower(), compression


def _stamp(info: dict[str, Any]) -> str:
    marks = ("mtime", "ETag", "etag", "LastModified", "last_modified", "updated", "created")
    return f"{info.get('size')} {next((info[mark] for mark in marks if mark in info), '')}"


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
        _file(_url(path, root, name, system), name, info, storage_options)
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


def _file(url: str, path: str, info: dict[str, Any], storage_options: dict[str, Any]) -> File:
    *folders, name = shown(path).split("/")
    parts = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
    keys = tuple((key, None if "HIVE_DEFAULT" in value else value) for key, value in parts)
    return File(url, name, _split(name)[0], _stamp(info), storage_options, keys)


def _data_files(files: list[File], path: str, named: bool) -> list[File]:
    data = [file for file in files if file.format]
    # Beside other data, a .txt file is a note to the reader.
    if data := [file for file in data if _split(file.name)[1] != "txt"] or data:
        return data
    if not files:
        raise InputError(f"No file was found at {path}. Check the path.")
    pickled = any(_split(file.name)[1] in {"pkl", "pickle"} for file in files)
    raise InputError(
        f"{path} {'is' if named else 'holds'} no Parquet, Feather, CSV, TSV or Excel file, going "
        f"by the name of {listing(file.name for file in files)}. "
        + ("Pickles are never read, since they can run code. " if pickled else "")
        + "Save the data in one of those formats."
    )
