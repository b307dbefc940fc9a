"""`Result.plot`: the report's figures, one by one."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import plotly.graph_objects as go

from distimp.errors import InputError, require_count
from distimp.report import dendrogram, rankings, structure, timelines
from distimp.report.view import View
from distimp.report.words import by_trust
from distimp.results.dating import Regimes

_MOST_PATHS = 40


@dataclass(frozen=True)
class Plots:
    """Each method returns a Plotly figure, to show, change or save.

    `method` is by default the one that decides: out of sample and clustered, if such was run.
    `window` is a window's last date, by default the last window's. `top=None` shows all.

    Examples
    --------
    >>> import distimp as di
    >>> result = di.importance(di.Panel(di.datasets.make_factors(), target="ret", horizon=1))
    >>> result.plot.importance("mda", top=5).layout.title.text
    'MDA: top 5 of 18 features'
    """

    _view: View

    def importance(
        self, method: str | None = None, *, window: Any = None, top: int | None = 20
    ) -> go.Figure:
        """Importance with error bars, against its reference: 0, or 1/N for MDI."""
        method = self._view.parts.method(method)
        return rankings.importance(self._view, method, window, _checked(top))

    def compare(
        self, methods: Iterable[str] | None = None, *, window: Any = None, top: int | None = 12
    ) -> go.Figure:
        """Methods side by side for the `top` groups, which shows where each misleads."""
        every = sorted(self._view.result.methods, key=by_trust)
        chosen = [self._view.parts.method(method) for method in _listed(methods) or every]
        return rankings.compare(self._view, chosen, window, _checked(top))

    def heatmap(self, method: str | None = None, *, top: int | None = 30) -> go.Figure:
        """Features or groups by windows."""
        return timelines.heatmap(self._view, self._view.parts.method(method), _checked(top))

    def paths(
        self, method: str | None = None, names: Iterable[str] | None = None, *, top: int | None = 6
    ) -> go.Figure:
        """Importance through the windows with its band, for `names` or else for the `top` few."""
        method = self._view.parts.method(method)
        titles, lines = self._view.tracks(method)
        shown = np.arange(len(titles))[: _checked(top)]
        if wanted := _listed(names):
            tracks = self._view.result.paths(method, wanted)["track"].unique()
            shown = np.flatnonzero(titles.index.isin(tracks))
        if len(shown) > _MOST_PATHS:
            raise InputError(
                f"{len(shown)} paths are more than the {_MOST_PATHS} that one figure holds. "
                "Ask for fewer, or use heatmap(top=None)."
            )
        return timelines.paths(self._view, titles.iloc[shown], lines.only(shown))

    def dendrogram(self, *, window: Any = None, top: int | None = 1000) -> go.Figure:
        """The tree of the `top` features, beside their correlation matrix in its order."""
        return dendrogram.dendrogram(self._view, window, _checked(top))

    def stability(self, *, window: Any = None, top: int | None = 15) -> go.Figure:
        """The `top` least stable groups of a window, and all groups' agreement through time."""
        return structure.stability(self._view, window, _checked(top))

    def skill(self, *, window: Any = None) -> go.Figure:
        """The gain over a constant in each window; for one window, summed through its dates."""
        self._view.parts.out_of_sample()
        if window is None and self._view.is_rolling:
            return timelines.skill(self._view)
        return timelines.running_skill(self._view, window)

    def regimes(
        self, regimes: Regimes, method: str | None = None, *, top: int | None = 10
    ) -> go.Figure:
        """Importance in each regime, given a label for each date; see `Result.by_regime`."""
        method = self._view.parts.out_of_sample(method)
        return rankings.regimes(self._view, regimes, method, _checked(top))

    def folds(self, *, window: Any = None) -> go.Figure:
        """Each fold's training, test, purged and embargoed dates."""
        return structure.folds(self._view, window)

    def __repr__(self) -> str:
        return f"Plots({', '.join(name for name in vars(Plots) if name[0] != '_')})"


def _checked(top: int | None) -> int | None:
    if top is not None:
        require_count("top", top, 1)
    return top


def _listed(names: Iterable[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else [] if names is None else list(names)
