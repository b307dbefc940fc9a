"""The answer in plain words, for the page, the terminal and the notebook alike."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from distimp.report.view import NOTHING_LEARNED, View
from distimp.report.words import (
    chance,
    count,
    is_clustered,
    method_title,
    number,
    number_format,
    sentence,
    series,
    with_error,
)

_PATHS = {
    "trees": "the fast path for trees",
    "linear": "the fast path for linear models",
    "plain": "the model's own predict",
    "constant": "a constant prediction",
}


@dataclass(frozen=True)
class Answer:
    """What holds as of the last window."""

    view: View

    @property
    def scope(self) -> str:
        """What was studied."""
        result, data = self.view.result, self.view.result.record.data
        return (
            f"{count(len(result.features), 'feature')}, {count(data['rows'], 'row')}, "
            f"{data['first_date']} to {data['last_date']}, {count(len(result.windows), 'window')}"
        )

    @property
    def doubt(self) -> str:
        """Why the last window's ranking is not to be trusted, or ""."""
        return self.view.window()["doubt"]

    @property
    def headline(self) -> str:
        """Whether the model has skill."""
        when = " in the last window" if self.view.is_rolling else ""
        if self.doubt == NOTHING_LEARNED:
            return f"The model learned nothing{when}."
        if not self.view.tested:
            return "Skill was not tested."
        if np.isnan(self.view.window()["p_value"]):
            return f"Skill could not be tested{when}."
        return f"The model {'shows no' if self.doubt else 'has'} skill{when}."

    @property
    def evidence(self) -> str:
        """The figures behind the headline."""
        last, skill = self.view.window(), self.view.skill("has_skill")
        told = [sentence(last["note"])] if last["note"] else []
        if last["learned"] and not np.isnan(last["score"]):
            told.insert(0, self._against_constant(last))
        if self.view.is_rolling and self.view.tested:
            told.append(f"Skill in {skill.sum()} of {len(skill)} windows.")
        if self.view.is_rolling and (idle := (~self.view.skill("learned")).sum()):
            told.append(f"Nothing was learned in {count(idle, 'window')}.")
        return " ".join(told)

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """Each feature's verdict, with its group's; none if only MDI was run."""
        return self.view.verdicts()

    @cached_property
    def leaders(self) -> pd.DataFrame:
        """The deciding method's rows as text; first those to keep, or fading."""
        method = self.view.method
        rows = self.view.ranking(method)
        if self.is_pooled:
            pooled = self.verdicts.groupby("group")[["mean", "se", "q_value"]].first()
            rows = rows.drop(columns=pooled.columns).join(pooled, on="name")
            rows = rows.sort_values(["testable", "mean"], ascending=False, kind="stable")
        spec = number_format(rows[["mean", "se"]])
        rows = (
            self.judged(method, rows)
            .assign(
                importance=[with_error(row.mean, row.se, spec) for row in rows.itertuples()],
                q=rows["q_value"].map(chance),
                order=lambda table: table["verdict"].map({"keep": 0, "fading": 1}),
            )
            .sort_values("order", kind="stable")
        )
        # With no skill, an order by importance would be an order by chance.
        return rows.dropna(subset="order") if self.doubt else rows

    @property
    def titles(self) -> list[str]:
        """Headings for the name, importance, q and verdict of `leaders`, as far as it has them."""
        method, several = self.view.method, self.view.is_rolling
        name = "Group" if is_clustered(method) else "Feature"
        if self.is_pooled:
            return [name, f"{method_title(method)}, all windows", "q", "Verdict"]
        titles = [name, method_title(method) + ", latest" * several]
        return titles + ["q", "Verdict" + ", all windows" * several] * bool(self.view.tested)

    @property
    def is_pooled(self) -> bool:
        """Whether `leaders` can show the figures behind the verdicts, which weigh all windows."""
        return self.view.is_rolling and self.view.method == "clustered_mda"

    @cached_property
    def kept(self) -> list[str]:
        """The features to keep, in the order of `leaders`; one group can have several."""
        rows = self.verdicts[self.verdicts["verdict"] == "keep"]
        key = "group" if is_clustered(self.view.method) else "feature"
        place = pd.Index(self.leaders["name"]).get_indexer(rows[key])
        return rows["feature"].iloc[np.argsort(place, kind="stable")].tolist()

    @property
    def keep(self) -> str:
        """What to keep."""
        if self.kept:
            groups = self.verdicts.drop_duplicates("group")["of_group"]
            return (
                f"Keep {(groups == 'keep').sum()} of {count(len(groups), 'group')}, "
                f"through {series(self.kept, 4)}."
            )
        if not self.view.tested:
            return "MDI pays noise too, and gives no verdicts: run clustered_mda to decide."
        if self.doubt:
            return "Nothing can be kept or ranked: with no skill shown, importance may be noise."
        return "No group can be kept on this evidence."

    @property
    def fading(self) -> list[tuple[str, str]]:
        """The groups, and the lone features of other groups, that have halved; with reasons."""
        rows = self.verdicts[self.verdicts["verdict"] == "fading"]
        names = rows["group"].where(rows["of_group"] == "fading", rows["feature"])
        lasting = self._of_groups.loc[self._of_groups["weakened"], "reason"]
        return [
            *dict.fromkeys(zip(names, rows["reason"], strict=True)),
            *((f"{name} (still kept)", why) for name, why in lasting.items()),
        ]

    @property
    def applied(self) -> list[str]:
        """What was done to the data."""
        return [sentence(note) for note in self.view.result.record.notes]

    @cached_property
    def path(self) -> str:
        """How the folds were computed."""
        folds = self.view.result.folds
        taken = [
            f"{count(number, 'fit')} by {_PATHS.get(path, path)}"
            for path, number in folds["path"].value_counts().items()
        ]
        notes = [note for note in folds["note"].unique() if note]
        return " ".join([sentence("; ".join(taken)), *notes[:3]])

    def judged(self, method: str, rows: pd.DataFrame) -> pd.DataFrame:
        """A method's rows, with the `verdict` on each and its `reason`, or ""."""
        known = self._of_groups if is_clustered(method) else self.verdicts.set_index("feature")
        known = known[["verdict", "reason"]].reindex(rows["name"], fill_value="")
        return rows.assign(**known.set_axis(rows.index))

    @cached_property
    def _of_groups(self) -> pd.DataFrame:
        """A group that is kept gives the reason for each feature that is."""
        rows = self.verdicts
        is_named = (rows["verdict"] == "keep") & rows.duplicated("group", keep=False)
        reason = rows["reason"].mask(is_named, rows["feature"] + ": " + rows["reason"])
        rows = rows.assign(reason=reason)[rows["verdict"] == rows["of_group"]]
        by_group = rows.drop_duplicates(["group", "reason"]).groupby("group")
        return by_group.agg({"verdict": "first", "reason": " ".join, "weakened": "any"})

    def _against_constant(self, last: dict[str, Any]) -> str:
        spec = number_format([last["gain"], last["se"]])
        gain, p_value = with_error(last["gain"], last["se"], spec), chance(last["p_value"])
        test = f" (p {'= ' + p_value if p_value[0] != '<' else '< 0.001'})" if p_value else ""
        if last["baseline"] == 0 and last["score"] == last["gain"]:
            return f"Out-of-sample {self.view.score} {gain}{test}."
        score, baseline = (number(last[name], ".4g") for name in ("score", "baseline"))
        return (
            f"Out-of-sample {self.view.score} {score} against {baseline} for a constant, "
            f"a gain of {gain}{test}."
        )
