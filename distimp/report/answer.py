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

VERDICTS = ("keep", "fading", "redundant", "no evidence", "not testable")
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
        last, skill = self.view.window(), self.view.skill
        told = [sentence(last["note"])] if last["note"] else []
        if last["learned"] and not np.isnan(last["score"]):
            told.insert(0, self._against_constant(last))
        if self.view.is_rolling and self.view.tested:
            told.append(f"Skill in {skill['has_skill'].sum()} of {len(skill)} windows.")
        if self.view.is_rolling and (idle := (~skill["learned"]).sum()):
            told.append(f"Nothing was learned in {count(idle, 'window')}.")
        return " ".join(told)

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """Each feature's verdict, with its group's; none if only MDI was run."""
        return self._verdicts(None)

    @cached_property
    def leaders(self) -> pd.DataFrame:
        """The deciding method's rows as text; first those to keep, or fading."""
        method = self.view.method()
        rows = self.view.ranking(method)
        if self.is_pooled:
            pooled = self.verdicts.groupby("group")[["mean", "se", "q_value"]].first()
            rows = rows.drop(columns=pooled.columns).join(pooled, on="name")
            rows = rows.sort_values(["testable", "mean"], ascending=False, kind="stable")
        spec = number_format(rows[["mean", "se"]])
        rows = rows.assign(
            importance=[with_error(row.mean, row.se, spec) for row in rows.itertuples()],
            q=rows["q_value"].map(chance),
            verdict=self.verdicts_of(method, rows["name"]),
            reason=self.reasons_of(method, rows["name"]),
            order=lambda table: table["verdict"].map({"keep": 0, "fading": 1}),
        ).sort_values("order", kind="stable")
        # With no skill, an order by importance would be an order by chance.
        return rows.dropna(subset="order") if self.doubt else rows

    @property
    def titles(self) -> list[str]:
        """Headings for the name, importance, q and verdict of `leaders`, as far as it has them."""
        method, several = self.view.method(), self.view.is_rolling
        name = "Group" if is_clustered(method) else "Feature"
        if self.is_pooled:
            return [name, f"{method_title(method)}, all windows", "q", "Verdict"]
        titles = [name, method_title(method) + ", latest" * several]
        return titles + ["q", "Verdict" + ", all windows" * several] * bool(self.view.tested)

    @property
    def is_pooled(self) -> bool:
        """Whether `leaders` can show the figures behind the verdicts, which weigh all windows."""
        return self.view.is_rolling and self.view.method() == "clustered_mda"

    @cached_property
    def kept(self) -> list[str]:
        """The features to keep, in the order of `leaders`; one group can have several."""
        rows = self.verdicts[self.verdicts["verdict"] == "keep"]
        key = "group" if is_clustered(self.view.method()) else "feature"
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
        """The groups, and the lone features of other groups, that are fading; with reasons."""
        rows = self.verdicts[self.verdicts["verdict"] == "fading"]
        names = rows["group"].where(rows["of_group"] == "fading", rows["feature"])
        return list(dict.fromkeys(zip(names, rows["reason"], strict=True)))

    @cached_property
    def changes(self) -> list[str]:
        """What differs from the window before; nothing if there is one window."""
        if not self.view.is_rolling:
            return []
        before, last = self.view.skill.iloc[-2], self.view.skill.iloc[-1]
        told = [self._skill_change(before, last)] if self.view.tested else []
        told += self._verdict_changes(before["window"])
        if not (before["doubt"] or last["doubt"]):
            old, new = (
                self.view.ranking(self.view.method(), w["window"]).iloc[0] for w in (before, last)
            )
            same = old["track"] == new["track"]
            told.append(
                f"{new['name']} {'still leads' if same else 'takes the lead from ' + old['name']}."
            )
        groups = self.view.groups()
        if len(moved := groups.loc[groups["persistence"] < 1, "group"].unique()):
            told.append(f"Members changed in {count(len(moved), 'group')}: {series(moved, 4)}.")
        return told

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

    def verdicts_of(self, method: str, names: pd.Series) -> pd.Series:
        """The verdict on each of a method's groups or features, or ""."""
        key, column = ("group", "of_group") if is_clustered(method) else ("feature", "verdict")
        known = dict(zip(self.verdicts[key], self.verdicts[column], strict=True))
        return names.map(lambda name: known.get(name, ""))

    def reasons_of(self, method: str, names: pd.Series) -> pd.Series:
        """Why; a group that is kept gives the reason for each feature that is."""
        rows = self.verdicts
        known = dict(zip(rows["feature"], rows["reason"], strict=True))
        if is_clustered(method) and len(rows):
            is_named = (rows["verdict"] == "keep") & rows.duplicated("group", keep=False)
            rows = rows.assign(
                reason=rows["reason"].mask(is_named, rows["feature"] + ": " + rows["reason"])
            )
            rows = rows[rows["verdict"] == rows["of_group"]].drop_duplicates(["group", "reason"])
            known = rows.groupby("group")["reason"].agg(" ".join).to_dict()
        return names.map(lambda name: known.get(name, ""))

    def _verdicts(self, window: Any) -> pd.DataFrame:
        if not self.view.tested:
            return pd.DataFrame(columns=["feature", "group", "verdict", "reason", "of_group"])
        table = self.view.result.verdicts(window)
        best = table["verdict"].map(VERDICTS.index).groupby(table["group"]).transform("min")
        return table.assign(of_group=np.array(VERDICTS)[best])

    def _against_constant(self, last: pd.Series) -> str:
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

    def _skill_change(self, before: pd.Series, last: pd.Series) -> str:
        spec = number_format([before["gain"], last["gain"]])
        old, new = (number(row["gain"], spec) or "unknown" for row in (before, last))
        turn = {(True, False): "Skill was lost. ", (False, True): "Skill appeared. "}
        news = turn.get((before["has_skill"], last["has_skill"]), "")
        return f"{news}The gain in {self.view.score} went from {old} to {new}."

    def _verdict_changes(self, before: Any) -> list[str]:
        """A group is compared with the one that most of its features were in."""
        if not self.view.tested:
            return []
        table = self.verdicts.assign(was=self._verdicts(before)["of_group"].to_numpy())
        table = table.value_counts(["group", "of_group", "was"]).reset_index()
        table = table.drop_duplicates("group")
        now, was = table["of_group"], table["was"]
        moves = {
            "Newly kept": (now == "keep") & (was != "keep"),
            "Newly fading": (now == "fading") & (was != "fading"),
            "No longer kept": ~now.isin(["keep", "fading"]) & (was == "keep"),
        }
        told = [f"{move}: {series(table['group'][m])}." for move, m in moves.items() if m.any()]
        return told or ["The same groups are kept." if self.kept else "Still none is kept."]
