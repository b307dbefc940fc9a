"""Which features to keep and when they work, from the stored values and with no refit."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from distimp.errors import InputError, require_count
from distimp.plan.groups import GivenGroups
from distimp.results.columns import Columns, labelled, take
from distimp.results.dating import Regimes, split_by_regime
from distimp.results.history import History
from distimp.results.inference import DISCOVERY_LEVEL
from distimp.results.tables import Tables, require_names
from distimp.results.verdicts import Evidence
from distimp.results.window import WindowResult


class Findings(Tables):
    """What the measurements mean.

    `method=None` is the first out-of-sample method, clustered if any is; in `top` and `paths`,
    MDI if nothing else was run.
    """

    def top(self, n: int = 5, method: str | None = None) -> pd.DataFrame:
        """Each window's `n` most important names; a window that learned nothing has none.

        Examples
        --------
        >>> import distimp as di
        >>> result = di.importance(di.Panel(di.datasets.make_factors(), target="ret", horizon=1))
        >>> result.top(2)["rank"].tolist()
        [1, 2]
        """
        require_count("n", n, 1)
        method = self.parts.method(method)
        return self._frame(_best(part, method, n) for part in self.parts)

    def paths(self, method: str | None = None, names: Iterable[str] | None = None) -> pd.DataFrame:
        """Importance through the windows; a group keeps its `track` when its name changes.

        Examples
        --------
        >>> import distimp as di
        >>> panel = di.Panel(di.datasets.make_factors(), target="ret", horizon=1)
        >>> len(di.importance(panel, windows=di.Windows(60)).paths("mda", ["quality"]))
        2
        """
        method = self.parts.method(method)
        rows = self._frame(self.parts.tracked(method, place) for place in range(len(self.parts)))
        rows = rows[["window", "track", "name", "mean", "se", "lower", "upper", "has_skill"]]
        if names is None:
            return rows
        wanted = require_names(names, rows[["track", "name"]].to_numpy().ravel())
        named = rows.loc[rows["name"].isin(wanted), "track"]
        return rows[rows["track"].isin(wanted.union(named))].reset_index(drop=True)

    def overall(self, method: str | None = None) -> pd.DataFrame:
        """Each feature's or track's mean over all windows, with each date counted once.

        Examples
        --------
        >>> import distimp as di
        >>> panel = di.Panel(di.datasets.make_factors(), target="ret", horizon=1)
        >>> result = di.importance(panel, windows=di.Windows(80, step=20))
        >>> int(result.overall("mda")["n_dates"].max())
        119
        """
        tracks, lines = self.parts.lines(self.parts.out_of_sample(method))
        return pd.DataFrame({"name": tracks} | History.of(lines).estimates(), copy=False)

    def by_regime(self, regimes: Regimes, method: str | None = None) -> pd.DataFrame:
        """`overall`, for the dates of each regime.

        Parameters
        ----------
        regimes : Series or dict
            A label for each date, known on that date. Dates without one are left out.
        method : str, optional
            An out-of-sample method that was run.

        Examples
        --------
        >>> import distimp as di
        >>> frame = di.datasets.make_factors()
        >>> result = di.importance(di.Panel(frame, target="ret", horizon=1))
        >>> quarters = {date: f"Q{date.quarter}" for date in frame["date"].unique()}
        >>> result.by_regime(quarters)["regime"].unique().tolist()
        ['Q1', 'Q2']
        """
        tracks, lines = self.parts.lines(self.parts.out_of_sample(method))
        history = History.of(lines)
        tables = {
            regime: {"name": tracks} | history.on(dates).estimates()
            for regime, dates in split_by_regime(pd.Index(history.dates), regimes).items()
        }
        return pd.DataFrame(labelled("regime", tables), copy=False)

    def verdicts(self, window: Any = None, *, level: float = DISCOVERY_LEVEL) -> pd.DataFrame:
        """Keep, redundant, fading, no evidence or not testable: for each feature, with the reason.

        Parameters
        ----------
        window : date, optional
            Only this window, by default the last, and those before it are read.
        level : float
            The share of false discoveries to accept among the groups that are kept.

        Examples
        --------
        >>> import distimp as di
        >>> result = di.importance(di.Panel(di.datasets.make_factors(), target="ret", horizon=1))
        >>> result.verdicts().set_index("feature").loc["quality", "verdict"]
        'keep'
        """
        return self._evidence(window, level).verdicts()

    def select(
        self,
        categories: Mapping[str, Iterable[str]] | None = None,
        window: Any = None,
        *,
        level: float = DISCOVERY_LEVEL,
    ) -> list[str]:
        """The best feature to keep from each group, or from each of your categories; best first.

        Parameters
        ----------
        categories : dict, optional
            Each category's features; a feature in none is a category of its own.
        window, level
            As for `verdicts`.

        Examples
        --------
        >>> import distimp as di
        >>> result = di.importance(di.Panel(di.datasets.make_factors(), target="ret", horizon=1))
        >>> sorted(name.split("_")[0] for name in result.select())
        ['momentum', 'quality', 'value']
        """
        evidence = self._evidence(window, level)
        table = evidence.verdicts().assign(merit=evidence.merit)
        if categories is not None:
            if not isinstance(categories, Mapping):
                raise InputError(
                    "categories must be a dict from each category's name to its features, "
                    f"not {type(categories).__name__}."
                )
            table["group"] = GivenGroups.of(categories, self.features).labels
        kept = table[table["verdict"] == "keep"]
        kept = kept.sort_values("merit", ascending=False, kind="stable")
        return kept.drop_duplicates("group")["feature"].tolist()

    def _evidence(self, window: Any, level: float) -> Evidence:
        if not isinstance(level, float) or not 0 < level < 1:
            raise InputError(f"level must be a share between 0 and 1, such as 0.1, not {level!r}.")
        self.parts.out_of_sample()
        return Evidence(self.parts[: self.parts.place(window) + 1], level)


def _best(part: WindowResult, method: str, n: int) -> Columns:
    rows = {name: part.summary[method][name] for name in ("name", "mean", "se", "q_value")}
    n_ranked = np.count_nonzero(~np.isnan(rows["mean"])) if part.learned else 0
    best = np.argsort(-rows["mean"], kind="stable")[: min(n, n_ranked)]
    return {"rank": np.arange(len(best)) + 1} | take(rows, best)
