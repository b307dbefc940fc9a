"""The result of a study, and loading a saved one."""

from collections.abc import Sequence
from pathlib import Path

from distimp.results import storage
from distimp.results.findings import Findings
from distimp.results.folder import Folder, read_saved
from distimp.results.record import Record
from distimp.results.window import WindowResult


class Result(Findings):
    """Importances, groups and skill for every window of a study.

    Examples
    --------
    >>> import distimp as di
    >>> result = di.importance(di.Panel(di.datasets.make_factors(), target="ret", horizon=1))
    >>> result.summary()["method"].unique().tolist()
    ['mdi', 'mda', 'clustered_mda']
    """

    def __init__(self, parts: Sequence[WindowResult], record: Record, names: Sequence[str]) -> None:
        super().__init__(parts, record)
        self._names = list(names)

    def save(self, folder: str | Path) -> None:
        """Write the result to a folder, from which `distimp.load` reads it."""
        with Folder.locked(folder, self.record.settings) as opened:
            opened.begin(self.record, self._names)
            for name, part in zip(self._names, self.parts, strict=True):
                if not opened.has(name):
                    opened.write(name, part)
            with opened.writing():
                storage.write_summary(self.summary(), opened.path)


def load(path: str | Path) -> Result:
    """Read the result that `out=`, `--out` or `Result.save` wrote.

    Parameters
    ----------
    path : str or Path
        The folder, or one of its `result.N.json` files for an earlier state of the data.

    Examples
    --------
    >>> import tempfile, distimp as di
    >>> panel = di.Panel(di.datasets.make_factors(), target="ret", horizon=1)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     di.importance(panel, out=folder).summary().equals(di.load(folder).summary())
    True
    """
    return Result(*read_saved(path))
