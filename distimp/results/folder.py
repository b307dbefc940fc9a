"""A results folder: one study at a time, whose finished windows are never overwritten."""

import json
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from distimp.errors import InputError, RunError, listing, local_path
from distimp.results import storage
from distimp.results.record import Record
from distimp.results.window import WindowResult

_DERIVED = ("summary.parquet", "summary.csv", "report.html")


@dataclass(frozen=True)
class Folder:
    """Windows are stored under names that hash all that they depend on."""

    path: Path

    @classmethod
    @contextmanager
    def locked(cls, path: str | Path, settings: dict[str, Any]) -> Iterator["Folder"]:
        """Hold the folder for a study with these settings, or refuse it."""
        folder = cls(local_path(path))
        # The system releases this lock when its holder dies, however it dies.
        lock = FileLock(folder.path / ".lock", timeout=0)
        try:
            (folder.path / storage.WINDOWS).mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise InputError(
                f"Another run is writing to {path}. Wait, or use another folder."
            ) from None
        except OSError as error:
            raise InputError(f"Results can't be written to {path}: {error}") from error
        try:
            folder._require_same(json.loads(json.dumps(settings)))
            for leftover in [
                *folder.path.glob(".*.partial"),
                *folder._window("").glob(".*.partial"),
            ]:
                storage.discard(leftover)
            yield folder
        finally:
            lock.release()

    def begin(self, record: Record, names: list[str]) -> None:
        """Make these windows the folder's study, keeping any finished one that they replace."""
        manifest = self.path / storage.MANIFEST
        earlier, earlier_names = (
            storage.read_manifest(manifest) if manifest.exists() else (record, [])
        )
        replaced = [name for name in earlier_names if name not in names and self.has(name)]
        with self.writing():
            if replaced:
                archives = (self.path / f"result.{number}.json" for number in count(1))
                archive = next(path for path in archives if not path.exists())
                storage.write_manifest(archive, earlier, earlier_names)
                warnings.warn(
                    f"{len(replaced)} saved windows in {self.path} are no longer this study's: "
                    "their data, the windows or a library's version has changed. They are kept, "
                    f"and the earlier result opens from {archive}.",
                    stacklevel=2,
                )
            if names != earlier_names:
                for name in _DERIVED:
                    (self.path / name).unlink(missing_ok=True)
            storage.write_manifest(manifest, record, names)

    def has(self, name: str) -> bool:
        """Whether a window has been saved."""
        return self._window(name).is_dir()

    def read(self, name: str) -> WindowResult:
        """A saved window."""
        return storage.read_window(self._window(name))

    def write(self, name: str, part: WindowResult) -> None:
        """Save a window."""
        with self.writing():
            storage.write_window(part, self._window(name))

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Explain a failed write, such as to a full disk."""
        try:
            yield
        except OSError as error:
            raise RunError(
                f"Writing to {self.path} failed: {error}. The windows already saved are intact; "
                "run the study again to resume."
            ) from error

    def _window(self, name: str) -> Path:
        return self.path / storage.WINDOWS / name

    def _require_same(self, settings: dict[str, Any]) -> None:
        manifest = self.path / storage.MANIFEST
        if not manifest.exists():
            if foreign := [name for name in _DERIVED if (self.path / name).exists()]:
                raise InputError(
                    f"{self.path} holds {listing(foreign)} but no distimp study. "
                    "Use another folder."
                )
            return
        record, names = storage.read_manifest(manifest)
        changed = [key for key in settings if settings[key] != record.settings.get(key)]
        if changed and any(self.has(name) for name in names):
            raise InputError(
                f"{self.path} holds finished windows of a study with other settings "
                f"({listing(changed)}; see {storage.MANIFEST}). Use another folder, or delete this "
                "one to start again."
            )


def window_name(label: str, digest: str) -> str:
    """A folder name that every system accepts."""
    return f"{re.sub(r'[^0-9-]', '_', label)}_{digest[:16]}"


def read_saved(path: str | Path) -> tuple[list[WindowResult], Record, list[str]]:
    """The finished windows of a folder, or of one of its earlier manifests, and their names."""
    path = local_path(path)
    manifest = path if path.is_file() else path / storage.MANIFEST
    record, names = storage.read_manifest(manifest)
    folder = Folder(manifest.parent)
    finished = [name for name in names if folder.has(name)]
    if not finished:
        raise InputError(f"No window in {path} has finished. Run the study again to resume it.")
    if len(finished) < len(names):
        alert = f"Only {len(finished)} of {len(names)} windows have finished; run the study again."
        warnings.warn(alert, stacklevel=3)
        record = replace(record, alerts=[alert, *record.alerts])
    return [folder.read(name) for name in finished], record, finished
