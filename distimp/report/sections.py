"""Which figures the page shows, each with how to read it and how it misleads."""

from collections.abc import Iterator
from dataclasses import dataclass

import plotly.graph_objects as go

from distimp.report.plots import Plots
from distimp.report.view import View
from distimp.report.words import is_clustered, method_title
from distimp.results.dating import Regimes

_MOST_CELLS = 1_000_000  # of a heat map of every feature, which then takes about 5 MB
_METHODS = {
    "mdi": (
        "The share of the trees' splitting that went to each, against an equal share for all.",
        "It is in-sample: noise earns a share too, and copies divide one signal among them.",
    ),
    "mda": (
        "How much worse the out-of-sample score gets when each is shuffled.",
        "Whatever is correlated and left unshuffled covers for it, so a real signal can look weak.",
    ),
    "conditional_mda": (
        "What each adds to its near copies: it is shuffled only among rows that are alike.",
        "A strong signal scores 0 here if its copies hold all that it knows.",
    ),
    "sfi": (
        "The out-of-sample gain of a model fitted on each alone.",
        "It misses interactions, and pays every copy of a signal in full.",
    ),
    "drop": (
        "The out-of-sample score that is lost on refitting without each.",
        "Anything with a substitute scores 0, and refitting adds noise of its own.",
    ),
}
_GUIDES = {
    "Skill": (
        "The out-of-sample gain over a constant prediction. Importance means something only "
        "where this is clearly above 0.",
        "It is no backtest: costs, turnover and capacity are not in it.",
    ),
    "Methods compared": (
        "MDI spreads a signal over its copies and pays noise; MDA lets copies cover for one "
        "another; a clustered method takes the group as one. Decide by the clustered bars.",
        "Each panel has its own scale, and a group's bar doesn't say which member earns it.",
    ),
    "Heat map": (
        "A row that pales towards the right is fading; a block of colour is a regime. A flat grey "
        "cell has no value: the group did not exist then, or could not be tested.",
        "Overlapping windows share dates, so one lucky month can colour a long streak.",
    ),
    "Paths": (
        "The leaders on one scale. A group is followed by its members, under its latest name.",
        "These were picked for being high, so expect them to do less well from here on.",
    ),
    "Regimes": (
        "Importance on the test dates of each regime, with no refit. Look for lines that do not "
        "overlap.",
        "Regimes drawn with hindsight flatter, and one model was fitted across all of them.",
    ),
    "Groups": (
        "Features that join close to the matrix move together. Blue is a positive rank "
        "correlation and orange a negative one; both count as alike.",
        "Each fold groups on its own training dates, so a box can differ from this mean tree.",
    ),
    "Stability": (
        "How far each group keeps its members on other dates: 1 is the very same group.",
        "A stable group need not predict anything, and an unstable one's path mixes features.",
    ),
    "Folds": (
        "Purged dates have labels that overlap the test dates, and embargoed dates follow them; "
        "neither is trained on.",
        "Purging trusts the stated horizon, and can't see a feature that looks ahead.",
    ),
}


@dataclass(frozen=True)
class Tab:
    """A figure and its guide."""

    title: str
    figure: go.Figure
    reading: str
    caution: str


def sections(view: View, regimes: Regimes | None) -> dict[str, list[Tab]]:
    """Each heading's figures, leaving out those that this result has nothing for."""
    plot, methods, learned = Plots(view), view.methods, view.skill("learned")
    found = {}

    def add(heading: str, figures: dict[str, go.Figure]) -> None:
        found[heading] = [Tab(title, one, *_GUIDES[heading]) for title, one in figures.items()]

    if view.tested and learned.any():
        add("Skill", {"": plot.skill()})
    if learned[-1]:
        found["Importance"] = [_importance(plot, method) for method in methods]
        if len(methods) > 1:
            add("Methods compared", {"": plot.compare(_compared(methods))})
    if view.is_rolling and learned.any():
        add("Heat map", dict(_heatmaps(view)))
        add("Paths", {"": plot.paths()})
    if regimes is not None:
        add("Regimes", {"": plot.regimes(regimes)})
    if len(view.result.features) > 1:
        add("Groups", {"": plot.dendrogram()})
        if view.groups()["stability"].notna().any():
            add("Stability", {"": plot.stability()})
    if view.tested:
        add("Folds", {"": plot.folds()})
    return found


def _importance(plot: Plots, method: str) -> Tab:
    reading, caution = _METHODS[method.removeprefix("clustered_")]
    if is_clustered(method):
        reading += " A group is taken as one; its size is in brackets."
    return Tab(method_title(method), plot.importance(method), reading, caution)


def _compared(methods: list[str]) -> list[str] | None:
    """More than four panels would be too narrow to read."""
    usual = [method for method in ("mdi", "mda", "clustered_mda") if method in methods]
    return None if len(methods) <= 4 else list(dict.fromkeys(usual + methods))[: max(len(usual), 3)]


def _heatmaps(view: View) -> Iterator[tuple[str, go.Figure]]:
    for method in view.methods:
        yield method_title(method), Plots(view).heatmap(method)
    single = [method for method in view.methods if not is_clustered(method)]
    if single and 30 < len(view.result.features) <= _MOST_CELLS / len(view.parts):
        best = next((method for method in single if method in view.tested), single[0])
        yield "All features", Plots(view).heatmap(best, top=None)
