"""Which features to keep and when they work, from the stored values and with no refit."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from distimp.errors import InputError, listing, require_count
from distimp.plan.groups import GivenGroups
from distimp.plan.schedule import date_text
from distimp.results.history import History
from distimp.results.inference import DISCOVERY_LEVEL, SKILL_LEVEL
from distimp.results.tables import Tables
from distimp.results.verdicts import Evidence

MOST_REGIMES = 100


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
        rows = self._rows(method)
        learned = self.windows[[part.learned for part in self.parts]]
        rows = rows[rows["window"].isin(learned)].dropna(subset="mean")
        rows = rows.sort_values(["window", "mean"], ascending=[True, False], kind="stable")
        rows = rows.assign(rank=rows.groupby("window").cumcount() + 1)
        columns = ["window", "rank", "name", "mean", "se", "q_value", "has_skill"]
        return rows.loc[rows["rank"] <= n, columns].reset_index(drop=True)

    def paths(self, method: str | None = None, names: Iterable[str] | None = None) -> pd.DataFrame:
        """Importance through the windows; a group keeps its `track` when its name changes.

        Examples
        --------
        >>> import distimp as di
        >>> panel = di.Panel(di.datasets.make_factors(), target="ret", horizon=1)
        >>> len(di.importance(panel, windows=di.Windows(60)).paths("mda", ["quality"]))
        2
        """
        rows = self._rows(method)
        if names is not None:
            names = [names] if isinstance(names, str) else list(names)
            if unknown := set(names) - {*rows["track"], *rows["name"]}:
                raise InputError(
                    f"{rows['method'].iloc[0]} has no rows for {listing(sorted(unknown))}; "
                    f"it has {listing(rows['track'].unique())}."
                )
            named = rows.loc[rows["name"].isin(names), "track"]
            rows = rows[rows["track"].isin([*names, *named])]
        columns = ["window", "track", "name", "mean", "se", "lower", "upper", "has_skill"]
        return rows[columns].reset_index(drop=True)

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
        return _table(*self._histories(method))

    def by_regime(
        self, regimes: pd.Series | Mapping[Any, Hashable], method: str | None = None
    ) -> pd.DataFrame:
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
        names, history, skill = self._histories(method)
        codes, labels = pd.factorize(_regime_of(history.dates, regimes), sort=True)
        if len(labels) > MOST_REGIMES:
            raise InputError(
                f"regimes has {len(labels):,} labels, above the limit of {MOST_REGIMES}. "
                "Cut a continuous series into a few classes, for instance with pandas.qcut."
            )
        tables = [
            _table(names, history.on(codes == code), skill.on(codes == code))
            for code in range(len(labels))
        ]
        table = pd.concat(tables, ignore_index=True)
        table.insert(0, "regime", np.repeat(np.asarray(labels), len(names)))
        return table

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
        evidence = self._evidence(window, level)
        return evidence.verdicts().assign(has_skill=evidence.parts[-1].has_skill)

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

    def _rows(self, method: str | None) -> pd.DataFrame:
        if method is None:
            method = self.out_of_sample(None) if self.parts[0].by_date else self.methods[0]
        if method not in self.methods:
            raise InputError(f"{method!r} was not run; the result has {listing(self.methods)}.")
        return self._summary[self._summary["method"] == method]

    def _histories(self, method: str | None) -> tuple[pd.Index, History, History]:
        """The method's tracks, their history and that of the model's skill."""
        method = self.out_of_sample(method)
        rows = self._rows(method)
        names = pd.Index(rows["track"].unique())
        lines = [pd.Index(own).get_indexer(names) for _, own in rows.groupby("window")["track"]]
        return names, History.of(self.parts, method, lines), History.of_skill(self.parts)

    def _evidence(self, window: Any, level: float) -> Evidence:
        if not isinstance(level, float) or not 0 < level < 1:
            raise InputError(f"level must be a share between 0 and 1, such as 0.1, not {level!r}.")
        self.out_of_sample(None)
        last = self.part(window).last_date
        return Evidence([part for part in self.parts if part.last_date <= last], level)


def _table(names: pd.Index, history: History, skill: History) -> pd.DataFrame:
    table = history.estimates()
    table.insert(0, "name", names)
    return table.assign(has_skill=skill.estimates()["p_value"].item() <= SKILL_LEVEL)


def _regime_of(dates: pd.Index, regimes: pd.Series | Mapping[Any, Hashable]) -> pd.Series:
    """Each date's label, or NaN."""
    if not isinstance(regimes, pd.Series | Mapping):
        raise InputError(
            f"regimes must be a Series or dict from date to label, not {type(regimes).__name__}."
        )
    given = pd.Series(regimes).dropna()
    keys = _as_dates(given.index, dates)
    pairs = pd.DataFrame({"date": keys, "label": given.array}).drop_duplicates()
    if len(twice := pairs.loc[pairs["date"].duplicated(), "date"]):
        raise InputError(f"regimes has several labels for {listing(map(date_text, twice))}.")
    labels = pairs.set_index("date")["label"]
    if len(dates) and not dates.isin(labels.index).any():
        raise InputError(
            f"regimes labels none of the test dates, which run from {date_text(dates[0])} to "
            f"{date_text(dates[-1])}. Its index must hold dates, and has {listing(given.index, 3)}."
        )
    return labels.astype(labels.dtype if labels.dtype == "category" else object).reindex(dates)


def _as_dates(keys: pd.Index, dates: pd.Index) -> pd.Index:
    """Text, `date` objects and numbers like 20230317 mean the same as timestamps."""
    if not isinstance(dates, pd.DatetimeIndex):
        return keys
    try:
        stamps = pd.to_datetime(
            keys.astype(str) if keys.dtype.kind == "i" else keys, format="ISO8601"
        )
    except (ValueError, TypeError) as error:
        raise InputError(
            f"The index of regimes must hold dates, year first, but has {listing(keys, 3)}."
        ) from error
    both_zoned = stamps.tz is not None and dates.tz is not None
    return stamps.tz_convert(dates.tz) if both_zoned else stamps.tz_localize(dates.tz)
