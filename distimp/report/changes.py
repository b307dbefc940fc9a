"""What differs between the last window and the one before, in plain words."""

from typing import Any

import pandas as pd

from distimp.report.answer import Answer
from distimp.report.view import View
from distimp.report.words import count, number, number_format, series


def changes(answer: Answer) -> list[str]:
    """Of skill, verdicts, the leader and the groups' members; nothing if there is one window."""
    view = answer.view
    if not view.is_rolling:
        return []
    before, told = view.result.windows[-2], []
    if view.tested:
        told += [_of_skill(view, before), *_of_verdicts(answer.verdicts, view.verdicts(before))]
    if (view.doubts[-2:] == "").all():
        told.append(_of_leader(view, before))
    if len(moved := view.groups().query("persistence < 1").index):
        told.append(f"Members changed in {count(len(moved), 'group')}: {series(moved, 4)}.")
    return told


def _of_skill(view: View, before: Any) -> str:
    old, new = view.window(before), view.window()
    spec = number_format([old["gain"], new["gain"]])
    was, now = (number(row["gain"], spec) or "unknown" for row in (old, new))
    turn = {(True, False): "Skill was lost. ", (False, True): "Skill appeared. "}
    news = turn.get((old["has_skill"], new["has_skill"]), "")
    return f"{news}The gain in {view.score} went from {was} to {now}."


def _of_verdicts(last: pd.DataFrame, before: pd.DataFrame) -> list[str]:
    """A group is compared with the one that most of its features were in."""
    table = last.assign(was=before["of_group"]).value_counts(["group", "of_group", "was"])
    table = table.reset_index().drop_duplicates("group")
    now, was = table["of_group"], table["was"]
    moves = {
        "Newly kept": (now == "keep") & (was != "keep"),
        "Newly fading": (now == "fading") & (was != "fading"),
        "No longer kept": ~now.isin(["keep", "fading"]) & (was == "keep"),
    }
    told = [f"{move}: {series(table['group'][m])}." for move, m in moves.items() if m.any()]
    return told or ["The same groups are kept." if (now == "keep").any() else "Still none is kept."]


def _of_leader(view: View, before: Any) -> str:
    old, new = (view.ranking(view.method, window).iloc[0] for window in (before, None))
    was, now = (view.parts.tracked(view.method, place)["track"] for place in (-2, -1))
    if was[old.name] == now[new.name]:
        return f"{new['name']} still leads."
    return f"{new['name']} takes the lead from {old['name']}."
