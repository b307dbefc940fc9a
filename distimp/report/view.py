"""A result, cut as the pictures and the summaries need it, and no further than they do."""

from typing import Any

import numpy as np
import pandas as pd

from distimp.plan.schedule import date_text
from distimp.report.words import is_clustered, score_title, sized
from distimp.results.findings import Findings
from distimp.results.inference import DISCOVERY_LEVEL
from distimp.results.parts import Lines

NO_SKILL, NOTHING_LEARNED = "no skill", "nothing learned"
_VERDICTS = ("keep", "fading", "redundant", "no evidence", "not testable")


class View:
    """`window=None` is the last window."""

    def __init__(self, result: Findings) -> None:
        self.result, self.parts = result, result.parts
        self.tested = self.parts.tested
        self.method = self.parts.method()  # the one that decides, which `methods` puts first
        self.methods = list(dict.fromkeys([self.method, *result.methods]))
        self.score = score_title(self.parts[0].skill["scoring"])
        self.is_rolling = len(self.parts) > 1
        self.labels = np.array([date_text(date) for date in result.windows], object)
        # Why not to trust each window's ranking, or "".
        failings = [~self.skill("learned"), ~self.skill("has_skill") & bool(self.tested)]
        self.doubts = np.select(failings, [NOTHING_LEARNED, NO_SKILL], "")

    def skill(self, column: str) -> np.ndarray:
        """A column of the result's `skill`."""
        return np.array([part.skill[column] for part in self.parts])

    def window(self, window: Any = None) -> dict[str, Any]:
        """A window's row of `skill`, with its `label` and `doubt`."""
        place = self.parts.place(window)
        return self.parts[place].skill | {"label": self.labels[place], "doubt": self.doubts[place]}

    def features(self, window: Any = None) -> pd.DataFrame:
        """Each `feature` and its `group` in a window."""
        groups = self.parts.at(window).groups
        return pd.DataFrame({name: groups[name] for name in ("feature", "group")})

    def groups(self, window: Any = None) -> pd.DataFrame:
        """A window's groups by name, with their `size`, `stability` and `persistence`."""
        labels, track_of, persistence = self.parts.followed[self.parts.place(window)]
        _, first, size = np.unique(labels, return_index=True, return_counts=True)
        stability = self.parts.at(window).groups["stability"][first]
        columns = {"size": size, "stability": stability, "persistence": persistence}
        return pd.DataFrame(columns, list(track_of))

    def ranking(self, method: str, window: Any = None) -> pd.DataFrame:
        """A window's rows of the summary, best first, each with a `label` that gives its size."""
        rows = self.parts.at(window).summary[method]
        labels = list(map(sized, rows["name"], rows["size"]))
        order = np.lexsort([-rows["mean"], ~rows["testable"]])
        return pd.DataFrame(rows | {"label": labels}).take(order)

    def tracks(self, method: str) -> tuple[pd.Series, Lines]:
        """Each track's latest label and its line, best first over the windows to be trusted."""
        tracks, lines = self.parts.lines(method)
        means, trusted = self.means(lines), (self.doubts == "") | (self.doubts != "").all()
        order = np.lexsort([tracks, -np.nansum(means[trusted], 0), np.isnan(means).all(axis=0)])
        lines = lines.only(order)
        return pd.Series([_latest(lines, rows) for rows in lines.rows.T], tracks[order]), lines

    def means(self, lines: Lines) -> np.ndarray:
        """Where nothing was learned, or the score can't test a name, there is a gap, not a 0."""
        known = lines.grid("testable", False) & self.skill("learned")[:, None]
        return np.where(known, lines.grid("mean"), np.nan)

    def times_clear(self, method: str) -> np.ndarray:
        """For each of the last window's rows, the windows with skill that found its track."""
        lines = self.parts.lines(method)[1]
        lines = lines.only(lines.rows[-1].argsort()[(lines.rows[-1] < 0).sum() :])
        return (lines.grid("q_value")[self.skill("has_skill")] <= DISCOVERY_LEVEL).sum(axis=0)

    def verdicts(self, window: Any = None) -> pd.DataFrame:
        """Each feature's verdict, and as `of_group` its group's best; none for MDI alone."""
        if not self.tested:
            columns = ["feature", "group", "verdict", "reason", "weakened", "of_group"]
            return pd.DataFrame(columns=columns)
        table = self.result.verdicts(window)
        best = table["verdict"].map(_VERDICTS.index).groupby(table["group"]).transform("min")
        return table.assign(of_group=np.array(_VERDICTS)[best])


def _latest(lines: Lines, rows: np.ndarray) -> str:
    """A track's label in the last window that has it."""
    place = np.flatnonzero(rows >= 0)[-1]
    own = lines.parts[place].summary[lines.method]
    ended = is_clustered(lines.method) and place < len(rows) - 1
    return sized(own["name"][rows[place]], own["size"][rows[place]]) + (", ended" if ended else "")
