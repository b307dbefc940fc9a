"""Per-date values of many windows on one timeline, on which each date counts once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from distimp.results.allowances import Allowances, shared_luck
from distimp.results.inference import by_position, estimate, q_values
from distimp.results.window import WindowResult

ESTIMATES = ["mean", "se", "lower", "upper", "p_value", "q_value", "n_dates", "note"]
_ALLOWANCES = list(Allowances._fields)


@dataclass(frozen=True)
class History:
    """Lines of values through time; a date's value is the mean of the windows that test it."""

    dates: pd.Index
    values: np.ndarray  # lines x dates, NaN where no window has the line
    weight: np.ndarray
    overlap: int
    allowances: pd.DataFrame  # a row of Allowances for each line
    excuse: np.ndarray  # why no window could test a line, or ""

    @classmethod
    def of(
        cls, parts: Sequence[WindowResult], method: str, lines: Sequence[np.ndarray]
    ) -> "History":
        """`lines` gives, for each window, each line's place among the method's names, or -1."""
        parts, lines = zip(*_learned(parts, lines), strict=True)
        values, allowances, testable, note = [], [], [], []
        for part, line in zip(parts, lines, strict=True):
            rows = part.summary[part.summary["method"] == method]
            usable = (line >= 0) & rows["testable"].to_numpy()[line] & part.learned
            values.append(np.where(usable[:, None], part.by_date[method][line], np.nan))
            allowances.append(usable[:, None] * rows[_ALLOWANCES].to_numpy(float)[line])
            testable.append(usable)
            note.append(np.where(line >= 0, rows["note"].to_numpy(object)[line], ""))
        excuse = np.where(np.any(testable, axis=0), "", np.max(note, axis=0))
        return cls(*_merge(parts, values), *_widest(parts, allowances), excuse)

    @classmethod
    def of_skill(cls, parts: Sequence[WindowResult]) -> "History":
        """One line: the model's gain over a constant prediction."""
        parts = [part for part, _ in _learned(parts, parts)]
        gains = [np.where(part.learned, part.scores["gain"], np.nan)[None] for part in parts]
        allowances = [part.skill[_ALLOWANCES].to_numpy(float) for part in parts]
        return cls(*_merge(parts, gains), *_widest(parts, allowances), np.array([""], object))

    def on(self, which: np.ndarray | slice) -> "History":
        """Some of the dates."""
        values, weight = self.values[:, which], self.weight[which]
        return replace(self, dates=self.dates[which], values=values, weight=weight)

    def estimates(self) -> pd.DataFrame:
        """A row of ESTIMATES for each line, from the dates on which it has values."""
        present = ~np.isnan(self.values)
        patterns = pd.Series([line.tobytes() for line in present])
        pieces = []
        for lines in patterns.groupby(patterns).indices.values():
            dates = present[lines[0]]
            values = self.values[lines][:, dates]
            allowances = Allowances(*self.allowances.to_numpy()[lines].T)
            found = estimate(values, self.weight[dates], self.overlap, allowances)
            pieces.append(pd.DataFrame(found, lines).assign(n_dates=dates.sum()))
        table = pd.concat(pieces).sort_index()
        note = np.where(self.excuse == "", table["note"], self.excuse)
        return table.assign(q_value=q_values(table["p_value"].to_numpy()), note=note)[ESTIMATES]


def _learned(parts: Sequence[WindowResult], others: Sequence) -> list[tuple]:
    """A window that learned nothing has only zeros to add, unless it is all that there is."""
    pairs = list(zip(parts, others, strict=True))
    return [pair for pair in pairs if pair[0].learned] or pairs


def _merge(
    parts: Sequence[WindowResult], values: Sequence[np.ndarray]
) -> tuple[pd.Index, np.ndarray, np.ndarray]:
    scores = pd.concat([part.scores for part in parts])
    positions, first = np.unique(scores["position"], return_index=True)
    total = np.zeros((len(values[0]) + 1, len(positions)))
    count = np.zeros(total.shape, np.int32)
    for part, lines in zip(parts, values, strict=True):
        if len(position := part.scores["position"].to_numpy()):
            both = np.vstack(by_position(lines, position, part.scores["weight"].to_numpy()))
            place = np.searchsorted(positions, np.unique(position))
            total[:, place] += np.nan_to_num(both)
            count[:, place] += ~np.isnan(both)
    mean = total / np.where(count, count, np.nan)
    return pd.Index(scores["date"].iloc[first]), mean[:-1], mean[-1]


def _widest(
    parts: Sequence[WindowResult], allowances: Sequence[np.ndarray]
) -> tuple[int, pd.DataFrame]:
    """The overlap and the allowances that cover every window."""
    widest = pd.DataFrame(np.max(allowances, axis=0), columns=_ALLOWANCES)
    if len(parts) > 1:  # each window has its own coefficients and its own shuffles
        widest.loc[widest["inflation"] > 1, "inflation"] = shared_luck(np.inf)
    return max(part.skill["overlap"].item() for part in parts), widest
