"""The result of a study, and loading a saved one."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from distimp.errors import InputError, local_path
from distimp.results import storage
from distimp.results.dating import Regimes
from distimp.results.findings import Findings
from distimp.results.folder import Folder, read_saved
from distimp.results.record import Record
from distimp.results.window import WindowResult

if TYPE_CHECKING:
    from distimp.report.plots import Plots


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

    # The report's modules are imported on use, so that computing never loads Plotly.

    @property
    def plot(self) -> "Plots":
        """The report's figures, one by one: `result.plot.importance()`, `.heatmap()` and more."""
        from distimp.report.plots import Plots
        from distimp.report.view import View

        return Plots(View(self))

    def report(self, path: str | Path = "report.html", regimes: Regimes | None = None) -> Path:
        """Write the report as one HTML file that needs no network, and return its path.

        Parameters
        ----------
        path : str or Path
            An .html file, or a folder for `report.html`.
        regimes : Series or dict, optional
            A label for each date, to add importance by regime; see `by_regime`.

        Examples
        --------
        >>> import tempfile, distimp as di
        >>> result = di.importance(di.Panel(di.datasets.make_factors(), target="ret", horizon=1))
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     result.report(folder).name
        'report.html'
        """
        from distimp.report.page import render_report

        path = local_path(path)
        if path.is_dir() or path.suffix.lower() not in (".html", ".htm"):
            if path.is_file():
                raise InputError(f"{path} is another kind of file. Give an .html file or a folder.")
            path /= "report.html"
        page = render_report(self, regimes)
        path.parent.mkdir(parents=True, exist_ok=True)
        with storage.atomically(path) as scratch:
            scratch.write_bytes(page.encode())
        return path

    def __repr__(self) -> str:
        from distimp.report.answer import Answer
        from distimp.report.view import View

        answer = Answer(View(self))
        return f"<Result of {', '.join(self.methods)}: {answer.scope}. {answer.headline}>"

    def _repr_html_(self) -> str:
        from distimp.report.page import render_notebook

        return render_notebook(self)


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
