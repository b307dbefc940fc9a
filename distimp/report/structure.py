"""Figures of how a study was laid out: its groups' stability, and its folds."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from distimp.plan.schedule import date_text
from distimp.report import style
from distimp.report.style import Spec
from distimp.report.view import View
from distimp.report.words import count, sized
from distimp.results.stability import STABLE

_ROLES = {
    "train": style.PALE,
    "test": style.BLUE,
    "purged": style.RED,
    "embargoed": style.ORANGE,
    "unused": style.GRID,
}
_HALVES, _BEFORE = "between the window's halves", "with the window before"
_MARKS = {
    "stability": (_HALVES, {"color": style.BLUE, "size": 8}),
    "persistence": (_BEFORE, {"color": style.ORANGE, "size": 10, "symbol": "diamond-open"}),
}
_LINES = {"halves_rand": (_HALVES, style.BLUE), "previous_rand": (_BEFORE, style.ORANGE)}


def stability(view: View, window: Any, top: int | None) -> go.Figure:
    """The least stable groups of a window; and beside them, all groups' agreement through time."""
    groups = view.groups(window).assign(worst=lambda table: table[list(_MARKS)].min(axis=1))
    shown = groups.sort_index().sort_values(["worst", "size"], ascending=[True, False]).iloc[:top]
    dots = {"mode": "markers", "hovertemplate": "%{y}: %{x:.2f}<extra></extra>"}
    traces = [
        dots | {"x": shown[column].to_numpy(), "name": name, "marker": marker}
        for column, (name, marker) in _MARKS.items()
        if shown[column].notna().any()
    ]
    lines, axes = _agreement(view) if view.is_rolling else ([], {})
    limit = {"type": "line", "x0": STABLE, "x1": STABLE, "yref": "y domain", "y0": 0, "y1": 1}
    return style.figure(
        f"Unstable: {(groups['worst'] < STABLE).sum()} of {count(len(groups), 'group')}",
        f"Window ending {view.window(window)['label']}. "
        "Left of the dotted line, a group is unstable.",
        max(style.rows_height(len(shown)), 160),
        traces + lines,
        xaxis={"title": "overlap of members (Jaccard)", "range": [0, 1.04]},
        yaxis=style.rows_axis(map(sized, shown.index, shown["size"]), showgrid=True),
        shapes=[limit | {"xref": "x", "line": style.DOTTED}],
        **axes,
    )


def folds(view: View, window: Any) -> go.Figure:
    """A strip for each fold, coloured by each date's role."""
    part = view.parts.at(window)
    dates, roles = pd.Index(part.dates["date"]), part.each_fold(part.dates)
    marks = np.unique(np.linspace(0, len(dates) - 1, 6, dtype=int))
    return style.figure(
        f"{count(len(roles), 'fold')} over {count(len(dates), 'date')}",
        f"Window ending {view.window(window)['label']}. Hover for the dates.",
        min(30 * len(roles) + 10, 900),
        [_strips(role, has, dates) for role in _ROLES if (has := roles == role).any()],
        xaxis={"tickvals": marks + 0.5, "ticktext": [date_text(date) for date in dates[marks]]}
        | {"showgrid": False, "zeroline": False, "ticks": "outside", "tickcolor": style.GREY},
        yaxis=style.rows_axis(f"fold {fold}" for fold in range(len(roles))),
        barmode="overlay",
        margin={"r": 50},
    )


def _agreement(view: View) -> tuple[list[Spec], Spec]:
    """The traces and the axes of a second panel."""
    table = view.result.stability
    shared = {"x": view.labels, "xaxis": "x2", "yaxis": "y2", "showlegend": False}
    shared |= {"mode": "lines+markers" if len(table) <= 40 else "lines"}
    shared |= {"hovertemplate": "%{x}: %{y:.2f}<extra></extra>"}
    traces = [
        shared | {"y": table[column], "name": name, "line": {"color": colour, "width": 1.5}}
        for column, (name, colour) in _LINES.items()
    ]
    return traces, {
        "xaxis_domain": [0, 0.4],
        "xaxis2": style.windows_axis(view, 3, domain=[0.52, 1], anchor="y2", title="window"),
        "yaxis2": {"anchor": "x2", "title": "all groups: adjusted Rand", "rangemode": "tozero"},
    }


def _strips(role: str, has_role: np.ndarray, dates: pd.Index) -> Spec:
    """A bar for each stretch of dates that has this role, from folds x dates."""
    fold, edges = np.nonzero(np.diff(has_role, prepend=False, append=False))
    start, stop = edges[::2], edges[1::2]
    return {
        "type": "bar",
        "x": stop - start,
        "base": start,
        "y": fold[::2],
        "orientation": "h",
        "width": 0.7,
        "name": role,
        # The outline keeps a few purged dates visible among thousands.
        "marker": {"color": _ROLES[role], "line": {"color": _ROLES[role], "width": 1}},
        "hovertext": [
            f"{role}: {count(size, 'date')}<br>{date_text(first)} to {date_text(last)}"
            for size, first, last in zip(stop - start, dates[start], dates[stop - 1], strict=True)
        ],
        "hoverinfo": "text",
    }
