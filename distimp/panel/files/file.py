"""A data file: what its name says, and its bytes."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import IO, Any, Self
from urllib.parse import unquote

import pyarrow as pa
from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem

from distimp.errors import InputError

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


@dataclass(frozen=True)
class File:
    """A data file as it was when found."""

    url: str = field(repr=False)
    name: str
    title: str  # the part of the path that tells it from the other files
    stamp: str
    storage_options: dict[str, Any] = field(repr=False, hash=False)
    keys: tuple[tuple[str, str | None], ...] = ()  # columns that only its path holds

    @classmethod
    def found(
        cls, url: str, path: str, info: dict[str, Any], storage_options: dict[str, Any]
    ) -> Self:
        """A file with the keys that Hive partitions among its folders give it."""
        *folders, name = shown(path).split("/")
        parts = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
        keys = tuple((key, None if "HIVE_DEFAULT" in value else value) for key, value in parts)
        return cls(url, name, _split(name)[0], _stamp(info), storage_options, keys)

    @property
    def stem(self) -> str:
        return _split(self.name)[0]

    @property
    def suffix(self) -> str:
        return _split(self.name)[1]

    @property
    def format(self) -> str | None:
        return _FORMATS.get(self.suffix)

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
            stamp = _stamp(system.info(path))
            # Arrow reads its own files without the GIL, and into memory that it uses again.
            is_local = isinstance(system, LocalFileSystem)
            handle = pa.OSFile(os.fsencode(path)) if is_local else system.open(path, "rb")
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
    # Python holds bytes that the locale can't decode as characters that no file can hold.
    url = url.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return re.sub(r"(?<=://)/?[^/]*@|\?[^/]*=.*", "", url) if "://" in url else url


@lru_cache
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
