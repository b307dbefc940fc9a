"""What to do with each feature, from the evidence of a window and those before it."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from distimp.results.fading import Standing, standings
from distimp.results.history import History
from distimp.results.parts import Lines
from distimp.results.window import WindowResult

_BY_PREFERENCE = ("mda", "sfi", "drop", "conditional_mda")
_BEYOND_THE_REST = ("drop", "conditional_mda")
_SIMILAR = 0.5  # the rank correlation from which one feature can stand for another
_COPY = 0.9  # and from which it does so whatever else was measured


class _Verdict(NamedTuple):
    verdict: str
    reason: str
    representative: str | None = None


class Evidence:
    """All that is known of the last window's features and groups."""

    def __init__(self, parts: Sequence[WindowResult], level: float) -> None:
        self.parts, self.level = parts, level  # the false-discovery rate to accept
        self._last = parts[-1]
        self._features = self._last.groups["feature"]
        self._labels = pd.factorize(self._last.groups["group"])[0]
        self._closeness = np.abs(self._last.correlation) / 100
        method = self._first_run(_BY_PREFERENCE)
        # Each feature's own evidence; none if only groups were tested.
        self._own = standings(self._of_features(method), level) if method else []

    def verdicts(self) -> pd.DataFrame:
        """A row for each feature, in the panel's order."""
        found = {}
        for members, group in zip(self._members, self._of_groups, strict=True):
            judged = self._judge_group(members, group)
            weakened = bool(group.fall) and judged[members[0]].verdict == "keep"
            for feature, verdict in judged.items():
                found[feature] = (*verdict, group.mean, group.se, group.q_value, weakened)
        names = [*_Verdict._fields, "mean", "se", "q_value", "weakened"]
        columns = zip(*(found[feature] for feature in sorted(found)), strict=True)
        table = {"feature": self._features, "group": self._last.groups["group"]}
        judgements = dict(zip(names, columns, strict=True))
        return pd.DataFrame({**table, **judgements, "has_skill": self._last.has_skill})

    @cached_property
    def merit(self) -> np.ndarray:
        """What ranks features: their own importance, else MDI, else how central they are."""
        if self._own:
            return np.nan_to_num([own.mean for own in self._own], nan=-np.inf)
        if "mdi" in self._last.summary:
            return np.nan_to_num(self._last.summary["mdi"]["mean"])
        return (self._closeness * (self._labels[:, None] == self._labels)).sum(axis=1)

    @cached_property
    def _members(self) -> list[np.ndarray]:
        """Each group's features, the best first."""
        groups = range(self._labels.max() + 1)
        return [self._best_first(np.flatnonzero(self._labels == group)) for group in groups]

    @cached_property
    def _adds(self) -> np.ndarray:
        """Which features were shown to add to the others."""
        if not (method := self._first_run(_BEYOND_THE_REST)):
            return np.zeros(len(self._features), bool)
        return self._of_features(method).estimates()["q_value"] <= self.level

    @cached_property
    def _of_groups(self) -> list[Standing]:
        """Each group's own evidence, else its strongest member's."""
        if not (method := self._first_run([f"clustered_{name}" for name in _BY_PREFERENCE])):
            q_value = np.nan_to_num([own.q_value for own in self._own], nan=2)
            return [self._own[group[q_value[group].argmin()]] for group in self._members]
        # A group's past is that of whichever groups held its best feature.
        best = [members[0] for members in self._members]
        rows = np.array([_rows_holding(part, method, best) for part in self.parts])
        return standings(History.of(Lines(self.parts, method, rows)), self.level)

    def _best_first(self, members: np.ndarray) -> np.ndarray:
        """Of copies that the evidence can't tell apart, the panel's first leads, run after run."""
        ranked = members[np.argsort(-self.merit[members], kind="stable")]
        if not self._own:
            return ranked
        as_good = self.merit[members] >= self._own[ranked[0]].lower
        tied = members[as_good & (self._closeness[ranked[0], members] >= _COPY)]
        return np.append(tied[0], ranked[ranked != tied[0]]) if len(tied) else ranked

    def _first_run(self, methods: Sequence[str]) -> str | None:
        return next((method for method in methods if method in self._last.by_date), None)

    def _of_features(self, method: str) -> History:
        rows = np.tile(np.arange(len(self._features)), (len(self.parts), 1))
        return History.of(Lines(self.parts, method, rows))

    def _judge_group(self, members: np.ndarray, group: Standing) -> dict[int, _Verdict]:
        subject = "Its group's importance" if len(members) > 1 else "Its importance"
        verdict, reason = self._judge(group, subject)
        if verdict != "keep":
            return dict.fromkeys(members, _Verdict(verdict, reason))
        reason += " It stands for the group." if len(members) > 1 else ""
        found = {members[0]: _Verdict(verdict, reason, self._features[members[0]])}
        for feature in members[1:]:
            kept = [other for other in found if found[other].verdict == "keep"]
            found[feature] = self._judge_member(feature, kept)
        return found

    def _judge_member(self, feature: int, kept: list[int]) -> _Verdict:
        """A lesser feature of a group that matters."""
        nearest = kept[self._closeness[feature, kept].argmax()]
        closeness, name = self._closeness[feature, nearest], self._features[nearest]
        if closeness >= _COPY or (closeness >= _SIMILAR and not self._adds[feature]):
            reason = f"Redundant with {name}, which is kept (correlation {closeness:.2f})."
            return _Verdict("redundant", reason, name)
        if closeness >= _SIMILAR:
            verdict, reason = "keep", f"It resembles {name}, but adds to it."
        elif self._own:
            verdict, reason = self._judge(self._own[feature], "Its own importance")
        else:
            verdict = "no evidence"
            reason = f"Its group matters, but it is unlike {name} and was not measured alone."
        return _Verdict(verdict, reason, self._features[feature] if verdict == "keep" else None)

    def _judge(self, line: Standing, subject: str) -> tuple[str, str]:
        if np.isnan(line.q_value):
            return "not testable", f"{line.note[:1].upper()}{line.note[1:]}."
        if line.fall and not line.lasts and any(part.has_skill for part in self.parts):
            return "fading", f"{subject} fell {line.fall}, and no longer clearly helps."
        if line.q_value > self.level:
            return "no evidence", f"{subject} is not clearly above 0 (q = {line.q_value:.2g})."
        if not self._last.has_skill:
            return "no evidence", "The model does not beat a constant prediction in this window."
        reason = f"{subject} is {line.mean:.3g} ± {line.se:.2g} (q = {line.q_value:.2g})."
        return "keep", reason + (f" It fell {line.fall}, but still helps." if line.fall else "")


def _rows_holding(part: WindowResult, method: str, features: list[int]) -> list[int]:
    """The rows of a clustered method for the groups of these features."""
    row_of = {name: row for row, name in enumerate(part.summary[method]["name"])}
    return [row_of[name] for name in part.groups["group"][features]]
