"""What to do with each feature, from the evidence of a window and those before it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from distimp.results.history import History
from distimp.results.window import WindowResult

_BY_PREFERENCE = ("mda", "sfi", "drop", "conditional_mda")
_BEYOND_THE_REST = ("drop", "conditional_mda")
_SIMILAR = 0.5  # the rank correlation from which one feature can stand for another
_COPY = 0.9  # and from which it does so whatever else was measured
_RECENT = (2, 4)  # fading is looked for in the last half and the last quarter of the dates
Verdict = tuple[str, str, str | None]  # with its reason and the representative


@dataclass(frozen=True)
class Evidence:
    """All that is known of the last window's features and groups."""

    parts: Sequence[WindowResult]
    level: float  # the false-discovery rate to accept

    def verdicts(self) -> pd.DataFrame:
        """A row for each feature, in the panel's order."""
        found = {}
        for members in self._members:
            lead = self._leading[members[0]]
            for feature, verdict in self._judge_group(members).items():
                found[feature] = (*verdict, lead.mean, lead.se, lead.q_value)
        columns = ["verdict", "reason", "representative", "mean", "se", "q_value"]
        table = pd.DataFrame.from_dict(found, orient="index", columns=columns)
        return self._last.groups[["feature", "group"]].join(table)

    @cached_property
    def merit(self) -> np.ndarray:
        """What ranks features: their own importance, else MDI, else how central they are."""
        if self._own is not None:
            return self._own["mean"].fillna(-np.inf).to_numpy()
        summary = self._last.summary
        if len(mdi := summary.loc[summary["method"] == "mdi", "mean"]):
            return mdi.fillna(0).to_numpy()
        group = self._last.groups["group"].to_numpy(object)
        return (self._closeness * (group[:, None] == group)).sum(axis=1)

    @property
    def _last(self) -> WindowResult:
        return self.parts[-1]

    @cached_property
    def _features(self) -> np.ndarray:
        return self._last.groups["feature"].to_numpy(object)

    @cached_property
    def _closeness(self) -> np.ndarray:
        return np.abs(self._last.correlation) / 100

    @cached_property
    def _members(self) -> list[np.ndarray]:
        """Each group's features, the best first."""
        groups = self._last.groups.groupby("group", sort=False).indices.values()
        return [self._best_first(members) for members in groups]

    @cached_property
    def _own(self) -> pd.DataFrame | None:
        method = self._first_run(_BY_PREFERENCE)
        return _with_fading(self._of_features(method), self.level) if method else None

    @cached_property
    def _adds(self) -> np.ndarray:
        """Which features were shown to add to the others."""
        if not (method := self._first_run(_BEYOND_THE_REST)):
            return np.zeros(len(self._features), bool)
        return self._of_features(method).estimates()["q_value"].to_numpy() <= self.level

    @cached_property
    def _leading(self) -> dict[int, Any]:
        """By each group's best feature, the group's own evidence, else its strongest member's."""
        best = [members[0] for members in self._members]
        if method := self._first_run([f"clustered_{name}" for name in _BY_PREFERENCE]):
            # A group's past is that of whichever groups held its best feature.
            lines = [
                pd.Index(part.names(method)).get_indexer(part.groups["group"].iloc[best])
                for part in self.parts
            ]
            table = _with_fading(History.of(self.parts, method, lines), self.level)
        else:
            assert self._own is not None
            q_value = self._own["q_value"].fillna(2).to_numpy()
            table = self._own.iloc[[group[q_value[group].argmin()] for group in self._members]]
        return dict(zip(best, table.itertuples(), strict=True))

    def _best_first(self, members: np.ndarray) -> np.ndarray:
        """Of copies that the evidence can't tell apart, the panel's first leads, run after run."""
        ranked = members[np.argsort(-self.merit[members], kind="stable")]
        if self._own is None:
            return ranked
        as_good = self.merit[members] >= self._own["lower"].iloc[ranked[0]]
        tied = members[as_good & (self._closeness[ranked[0], members] >= _COPY)]
        return np.r_[tied[0], ranked[ranked != tied[0]]] if len(tied) else ranked

    def _first_run(self, methods: Sequence[str]) -> str | None:
        return next((method for method in methods if method in self._last.by_date), None)

    def _of_features(self, method: str) -> History:
        return History.of(self.parts, method, [np.arange(len(self._features))] * len(self.parts))

    def _judge_group(self, members: np.ndarray) -> dict[int, Verdict]:
        subject = "Its group's importance" if len(members) > 1 else "Its importance"
        verdict, reason = self._judge(self._leading[members[0]], subject)
        if verdict != "keep":
            return dict.fromkeys(members, (verdict, reason, None))
        kept = [members[0]]
        lead = " It stands for the group." if len(members) > 1 else ""
        found: dict[int, Verdict] = {kept[0]: (verdict, reason + lead, self._features[kept[0]])}
        for feature in members[1:]:
            found[feature] = self._judge_member(feature, kept)
            if found[feature][0] == "keep":
                kept.append(feature)
        return found

    def _judge_member(self, feature: int, kept: list[int]) -> Verdict:
        """A lesser feature of a group that matters."""
        nearest = kept[self._closeness[feature, kept].argmax()]
        closeness, name = self._closeness[feature, nearest], self._features[nearest]
        if closeness >= _COPY or (closeness >= _SIMILAR and not self._adds[feature]):
            reason = f"Redundant with {name}, which is kept (correlation {closeness:.2f})."
            return "redundant", reason, name
        if closeness >= _SIMILAR:
            return "keep", f"It resembles {name}, but adds to it.", self._features[feature]
        if self._own is None:
            reason = f"Its group matters, but it is unlike {name} and was not measured alone."
            return "no evidence", reason, None
        verdict, reason = self._judge(next(self._own[feature:].itertuples()), "Its own importance")
        return verdict, reason, self._features[feature] if verdict == "keep" else None

    def _judge(self, row: Any, subject: str) -> tuple[str, str]:
        if np.isnan(row.p_value):
            return "not testable", f"{row.note[:1].upper()}{row.note[1:]}."
        if row.fading and any(part.has_skill for part in self.parts):
            return "fading", f"{subject} fell {row.fading}."
        if row.q_value > self.level:
            return "no evidence", f"{subject} is not clearly above 0 (q = {row.q_value:.2g})."
        if not self._last.has_skill:
            return "no evidence", "The model does not beat a constant prediction in this window."
        return "keep", f"{subject} is {row.mean:.3g} ± {row.se:.2g} (q = {row.q_value:.2g})."


def _with_fading(history: History, level: float) -> pd.DataFrame:
    """The estimates, and words for the fall of each line that mattered and has since halved."""
    table = history.estimates()
    fading = np.full(len(table), "", object)
    # Luck that folds share raises both sides alike, so it adds nothing to their difference.
    apart = replace(history, allowances=history.allowances.assign(inflation=1.0))
    for share in _RECENT[::-1]:
        cut = len(history.dates) - len(history.dates) // share
        # Each cut is one more chance for noise to look as if it once mattered.
        q_early = history.on(slice(cut)).estimates()["q_value"] * (1 + len(_RECENT))
        q_value = np.fmin(table["q_value"], q_early)
        early, late = (apart.on(side).estimates() for side in (slice(cut), slice(cut, None)))
        margin = np.hypot(early["mean"] - early["lower"], late["upper"] - late["mean"])
        fell = early["mean"] - late["mean"] > np.maximum(margin, early["mean"] / 2)
        for line in np.flatnonzero(fell & (q_value <= level)):
            fading[line] = (
                f"from {early['mean'][line]:.3g} to {late['mean'][line]:.3g} "
                f"in the last {len(history.dates) - cut} dates"
            )
    return table.assign(fading=fading)
