"""A result's tables, read once and cut as the pictures and the summaries need them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from distimp.errors import InputError, listing
from distimp.plan.schedule import date_text
from distimp.report.words import is_clustered, is_mdi, score_title, sized
from distimp.results.findings import Findings
from distimp.results.tables import Tables

NO_SKILL, NOTHING_LEARNED = "no skill", "nothing learned"


@dataclass(frozen=True)
class View:
    """`window=None` is the last window, and `method=None` the one that decides."""

    result: Findings

    @cached_property
    def tested(self) -> list[str]:
        """The out-of-sample methods."""
        return [method for method in self.result.methods if not is_mdi(method)]

    @cached_property
    def skill(self) -> pd.DataFrame:
        """With each window's `label`, and its `doubt`: why not to trust its ranking, or ""."""
        skill = self.result.skill
        doubt = np.select(
            [~skill["learned"], ~skill["has_skill"] & bool(self.tested)],
            [NOTHING_LEARNED, NO_SKILL],
            "",
        )
        return skill.assign(label=[date_text(date) for date in skill["window"]], doubt=doubt)

    @property
    def score(self) -> str:
        """The score's name."""
        return score_title(self.skill["scoring"].iloc[0])

    @property
    def is_rolling(self) -> bool:
        """Whether there are several windows."""
        return len(self.skill) > 1

    def method(self, method: str | None = None) -> str:
        """Check that a method was run."""
        if method is None:
            return self.result.out_of_sample(None) if self.tested else self.result.methods[0]
        if method not in self.result.methods:
            raise InputError(
                f"{method!r} was not run; the result has {listing(self.result.methods)}."
            )
        return method

    def window(self, window: Any = None) -> pd.Series:
        """A window's row of `skill`."""
        return self.skill.iloc[self.result.windows.get_loc(self.result.part(window).last_date)]

    def alone(self, window: Any = None) -> Tables:
        """One window's tables, which spares building the long ones for all windows."""
        return Tables([self.result.part(window)], self.result.record)

    def groups(self, window: Any = None) -> pd.DataFrame:
        """A window's rows of `groups`."""
        return self._groups[self._groups["window"] == self.window(window)["window"]]

    def ranking(self, method: str, window: Any = None) -> pd.DataFrame:
        """A window's rows of the summary, best first, each with a `label` that gives its size."""
        rows = self.history(method)
        rows = rows[rows["place"] == self.window(window).name]
        rows = rows.assign(label=_labels(rows))
        return rows.sort_values(["testable", "mean"], ascending=False, kind="stable")

    def history(self, method: str) -> pd.DataFrame:
        """A method's rows of the summary, each with its window's `place` and `doubt`."""
        return self._histories[method]

    def tracks(self, method: str) -> pd.Series:
        """Each track's latest label, best first by its total over the windows to be trusted."""
        rows = self.history(method)
        counted = (rows["doubt"] == "") | (rows["doubt"] != "").all()
        total = rows["mean"].where(counted & rows["testable"]).groupby(rows["track"]).sum()
        latest = rows.drop_duplicates("track", keep="last").set_index("track")
        labels = pd.Series(_labels(latest), latest.index)
        if is_clustered(method):
            ended = latest["place"] < len(self.skill) - 1
            labels = labels.mask(ended, labels + ", ended")
        return labels[total.sort_values(ascending=False, kind="stable").index]

    @cached_property
    def _histories(self) -> dict[str, pd.DataFrame]:
        rows = self.result.summary()
        place = self.result.windows.get_indexer(rows["window"])
        rows = rows.assign(place=place, doubt=self.skill["doubt"].array.take(place))
        return dict(iter(rows.groupby("method")))

    @cached_property
    def _groups(self) -> pd.DataFrame:
        return self.result.groups


def _labels(rows: pd.DataFrame) -> list[str]:
    return list(map(sized, rows["name"], rows["size"]))
