"""Put into words what a study was asked to do, and what it did to the data."""

import re
from typing import Any

import numpy as np
import sklearn

from distimp.errors import listing
from distimp.execute import identity
from distimp.measure.recipe import Recipe
from distimp.measure.scores import EachDate
from distimp.panel.guards import judge
from distimp.panel.panel import Panel
from distimp.panel.survey import Kind, Survey
from distimp.plan.groups import GivenGroups, Grouper
from distimp.plan.schedule import date_text
from distimp.plan.splitters import Splitter
from distimp.plan.windows import Windows
from distimp.results.record import Record


def make_settings(
    panel: Panel, recipe: Recipe, cv: Splitter | None, grouper: Grouper
) -> dict[str, Any]:
    """Everything but the data and the windows that the numbers depend on."""
    by_date = recipe.score.by_date
    users_code = (
        f" [{identity.fingerprint(by_date.function)}]" if isinstance(by_date, EachDate) else ""
    )
    return {
        **panel.options,
        "features": list(recipe.features),
        "model": f"{_model_text(recipe)} [{identity.fingerprint(recipe.model)}]",
        "methods": [method.name for method in recipe.methods],
        "cv": repr(cv),
        "groups": _members(grouper, recipe) if isinstance(grouper, GivenGroups) else repr(grouper),
        "scoring": recipe.score.name + users_code,
        "weighting": repr(recipe.weighting),
        "n_repeats": recipe.n_repeats,
        "random_state": recipe.seed,
    }


def make_record(
    panel: Panel, recipe: Recipe, settings: dict[str, Any], windows: Windows | None, survey: Survey
) -> Record:
    """The record of a run; the guards stop it here if a column comes from the future."""
    return Record(
        alerts=list(judge(panel, survey.evidence)),
        settings=settings,
        windows=repr(windows),
        data={
            "sources": list(panel.sources),
            "rows": int(panel.n_rows),
            "dates": len(panel.dates),
            "first_date": date_text(panel.dates[0]),
            "last_date": date_text(panel.dates[-1]),
        },
        versions=identity.versions(recipe.model) | identity.environment(),
        left_out=panel.left_out.to_dict("records"),
        notes=[*_treatment(panel, recipe, survey), *panel.notes],
    )


def _treatment(panel: Panel, recipe: Recipe, survey: Survey) -> list[str]:
    names, kinds = np.array(panel.features), survey.kinds(panel, 0, len(panel.dates))
    notes = [panel.preparation.describe()]
    if recipe.ranks_target:
        notes.append("The target is ranked within each date, among the rows that a window keeps.")
    treatments = {
        "Flags and categories keep their values": np.isin(kinds, [Kind.FLAG, Kind.CATEGORY]),
        "Market-wide features keep their values, and swap whole dates when shuffled": (
            (kinds == Kind.MARKET) & (not panel.is_series)
        ),
        "Infinite values count as missing in": survey.infinite > 0,
    }
    notes += [f"{text}: {listing(names[mask])}." for text, mask in treatments.items() if mask.any()]
    if not recipe.takes_nan:
        notes.append("The model takes no missing values, so any get the training rows' median.")
    return notes


def _model_text(recipe: Recipe) -> str:
    with sklearn.config_context(print_changed_only=True):
        text = re.sub(r" at 0x[0-9a-fA-F]+", "", " ".join(repr(recipe.model).split()))
    return f"{text}, {' and '.join(recipe.sized)} sized to each fold" if recipe.sized else text


def _members(groups: GivenGroups, recipe: Recipe) -> dict[str, list[str]]:
    members: dict[str, list[str]] = {name: [] for name in groups.names}
    for feature, label in zip(recipe.features, groups.labels, strict=True):
        members[groups.names[label]].append(feature)
    return members
