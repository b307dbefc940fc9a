"""Per-date values of many windows on one timeline, on which each date counts once."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from distimp.results.columns import Columns, stack, take
from distimp.results.inference import (
    SKILL_LEVEL,
    Allowances,
    by_position,
    estimate,
    q_values,
    shared_luck,
)
from distimp.results.parts import Lines

_ESTIMATES = ("mean", "se", "lower", "upper", "p_value", "q_value", "n_dates", "note")


@dataclass(frozen=True)
class History:
    """Lines of values through time; a date's value is the mean of the windows that test it."""

    dates: np.ndarray
    values: np.ndarray  # lines, then the model's gain, x dates; NaN where no window has the line
    weight: np.ndarray
    overlap: int
    allowances: Allowances  # of the lines and the gain
    excuse: np.ndarray  # why no window could test a line, or ""

    @classmethod
    def of(cls, lines: Lines) -> "History":
        """A window that learned nothing has only zeros to add, unless it is all that there is."""
        if learned := [place for place, part in enumerate(lines.parts) if part.learned]:
            lines = Lines([lines.parts[n] for n in learned], lines.method, lines.rows[learned])
        usable = lines.grid("testable", False) & bool(learned)
        excuse = np.full(usable.shape[1], "", object)
        if (never := ~usable.any(axis=0)).any():
            excuse[never] = lines.only(never).grid("note", "").max(axis=0)
        overlap = max(part.skill["overlap"] for part in lines.parts)
        return cls(*_merge(lines, usable), overlap, _widest(lines, usable), excuse)

    def on(self, which: np.ndarray | slice) -> "History":
        """Some of the dates."""
        values, weight = self.values[:, which], self.weight[which]
        return replace(self, dates=self.dates[which], values=values, weight=weight)

    def estimates(self) -> Columns:
        """A row for each line, from the dates on which it has values, marked with `has_skill`."""
        alike = defaultdict(list)
        for line, missing in enumerate(np.isnan(self.values)):
            alike[missing.tobytes()].append(line)
        order = np.concatenate(list(alike.values())).argsort()
        found = stack(map(self._estimate, alike.values()))
        table, has_skill = take(found, order[:-1]), found["p_value"][order[-1]] <= SKILL_LEVEL
        table["q_value"] = q_values(table["p_value"])
        table["note"] = np.where(self.excuse == "", table["note"], self.excuse)
        marks = np.full(len(self.excuse), has_skill)
        return {name: table[name] for name in _ESTIMATES} | {"has_skill": marks}

    def _estimate(self, lines: list[int]) -> Columns:
        """Of lines that have values on the same dates."""
        rows, dates = np.array(lines), ~np.isnan(self.values[lines[0]])
        allowances = Allowances(*(np.take(allowance, rows) for allowance in self.allowances))
        found = estimate(self.values[rows][:, dates], self.weight[dates], self.overlap, allowances)
        return found | {"n_dates": np.full(len(rows), dates.sum())}


def _merge(lines: Lines, usable: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The dates that any window scored; the lines' and the gain's values on them; their weights."""
    scored = stack({key: p.scores[key] for key in ("position", "date")} for p in lines.parts)
    positions, first = np.unique(scored["position"], return_index=True)
    total = np.zeros((len(positions), usable.shape[1] + 2))
    count = np.zeros(total.shape, np.int32)
    for part, rows, used in zip(lines.parts, lines.rows, usable, strict=True):
        own = np.where(used[:, None], part.by_date[lines.method][rows], np.nan)
        gain = part.scores["gain"] + (0 if part.learned else np.nan)
        tested, values = by_position(part.scores["position"], own, gain, part.scores["weight"])
        places, present = positions.searchsorted(tested), ~np.isnan(values.T)
        total[places] += np.where(present, values.T, 0)
        count[places] += present
    mean = (total / np.where(count, count, np.nan)).T
    return scored["date"][first], mean[:-1], mean[-1]


def _widest(lines: Lines, usable: np.ndarray) -> Allowances:
    """The allowances that cover every window."""
    inflation, *others = (
        np.append((lines.grid(name, 0) * usable).max(0), max(p.skill[name] for p in lines.parts))
        for name in Allowances._fields
    )
    if len(lines.parts) > 1:  # each window has its own coefficients and its own shuffles
        inflation[inflation > 1] = shared_luck(np.inf)
    return Allowances(inflation, *others)
