"""Figures of how a study was laid out: its groups, their stability, and its folds."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from scipy.cluster.hierarchy import leaves_list

from distimp.plan.groups import average_linkage
from distimp.plan.schedule import date_text
from distimp.report import style
from distimp.report.view import View
from distimp.report.words import count, is_clustered, sized
from distimp.results.stability import STABLE

_ROLES = {
    "train": style.PALE,
    "test": style.BLUE,
    "purged": style.RED,
    "embargoed": style.ORANGE,
    "unused": style.GRID,
}
_HALVES, _BEFORE = "between the window's halves", "with the window before"


def dendrogram(view: View, window: Any, top: int | None) -> go.Figure:
    """The tree of the features, beside their correlations in its order."""
    groups = _leading_features(view, window, top)
    correlation = view.result.correlation(window).loc[groups.index, groups.index].to_numpy()
    tree = average_linkage(1 - np.abs(correlation)) if len(groups) > 1 else np.empty((0, 4))
    order = leaves_list(tree) if len(tree) else np.arange(1)
    groups, total = groups.iloc[order], len(view.result.features)
    is_labelled, names = len(groups) <= style.MOST_LABELS, style.rows_axis(groups.index)
    figure = style.figure(
        f"{len(groups):,} of " * (len(groups) < total)
        + f"{count(total, 'feature')} in {count(groups.nunique(), 'group')}",
        f"Window ending {view.window(window)['label']}. Boxes mark the groups; columns are in the "
        "order of the rows.",
        max(len(groups) * 11.5, 420 if len(groups) < 30 else 680) if is_labelled else 680,
        xaxis={"domain": [0, 0.2], "range": [1.02, 0], "title": "1 − |ρ|", "zeroline": False},
        xaxis2=names | {"domain": [0.2, 1], "range": names["range"][::-1], "showticklabels": False},
        yaxis=names | {"side": "right", "anchor": "x2"},
        showlegend=False,
        margin={"t": 76},
    )
    figure.add_heatmap(
        z=np.rint(correlation[np.ix_(order, order)] * 100).astype(np.int8),
        xaxis="x2",
        colorscale=style.DIVERGING,
        zmin=-100,
        zmax=100,
        hovertemplate="%{y}<br>%{x}<br>rank correlation %{z}%<extra></extra>",
        colorbar={"orientation": "h", "thickness": 10, "len": 0.4, "x": 0.6, "y": 0}
        | {"yanchor": "top", "outlinewidth": 0, "ticksuffix": "%", "dtick": 50},
    )
    _add_lines(figure, _branches(tree, order), style.MUTED, "x")
    _add_lines(figure, _boxes(groups), style.INK, "x2")
    if not is_labelled:
        style.name_on_right(figure, _largest_groups(groups), "x2")
    return figure


def stability(view: View, window: Any, top: int | None) -> go.Figure:
    """The least stable groups of a window; and beside them, all groups' agreement through time."""
    facts, measures = view.window(window), ["stability", "persistence"]
    groups = (
        view.groups(window)
        .groupby("group")
        .agg(**{name: (name, "first") for name in measures}, size=("feature", "size"))
    )
    groups = groups.assign(worst=groups[measures].min(axis=1))
    shown = groups.sort_values(["worst", "size"], ascending=[True, False]).head(top or len(groups))
    labels = map(sized, shown.index, shown["size"])
    figure = style.figure(
        f"Unstable: {(groups['worst'] < STABLE).sum()} of {count(len(groups), 'group')}",
        f"Window ending {facts['label']}. Left of the dotted line, a group is unstable.",
        max(style.ROW * min(len(shown), style.MOST_LABELS), 160),
        xaxis={"title": "overlap of members (Jaccard)", "range": [0, 1.04]},
        yaxis=style.rows_axis(labels, showgrid=True),
    )
    figure.add_vline(STABLE, line={"color": style.INK, "width": 1, "dash": "dot"})
    looks = [
        {"name": _HALVES, "marker": {"color": style.BLUE, "size": 8}},
        {"name": _BEFORE, "marker": {"color": style.ORANGE, "size": 10, "symbol": "diamond-open"}},
    ]
    for measure, look in zip(measures, looks, strict=True):
        if shown[measure].notna().any():
            hover = "%{y}: %{x:.2f}<extra></extra>"
            figure.add_scatter(x=shown[measure], mode="markers", hovertemplate=hover, **look)
    if view.is_rolling:
        _add_agreement(figure, view)
    return figure


def folds(view: View, window: Any) -> go.Figure:
    """A strip for each fold, coloured by each date's role."""
    table = view.alone(window).fold_dates
    dates = table.loc[table["fold"] == 0, "date"].reset_index(drop=True)
    runs, n_folds = _runs(table, len(dates)), len(table) // len(dates)
    marks = np.unique(np.linspace(0, len(dates) - 1, 6, dtype=int))
    figure = style.figure(
        f"{count(n_folds, 'fold')} over {count(len(dates), 'date')}",
        f"Window ending {view.window(window)['label']}. Hover for the dates.",
        min(30 * n_folds + 10, 900),
        xaxis={"tickvals": marks + 0.5, "ticktext": [date_text(date) for date in dates[marks]]}
        | {"showgrid": False, "zeroline": False, "ticks": "outside", "tickcolor": style.GREY},
        yaxis=style.rows_axis(f"fold {fold}" for fold in range(n_folds)),
        barmode="overlay",
        margin={"r": 50},
    )
    for role, colour in _ROLES.items():
        if len(own := runs[runs["role"] == role]):
            figure.add_bar(
                x=own["size"],
                base=own["start"].to_numpy(),
                y=own["fold"],
                orientation="h",
                width=0.7,
                name=role,
                # The outline keeps a few purged dates visible among thousands.
                marker={"color": colour, "line": {"color": colour, "width": 1}},
                hovertext=[
                    f"{role}: {count(size, 'date')}<br>{date_text(dates[start])} to "
                    + date_text(dates[start + size - 1])
                    for start, size in zip(own["start"], own["size"], strict=True)
                ],
                hoverinfo="text",
            )
    return figure


def _leading_features(view: View, window: Any, top: int | None) -> pd.Series:
    """Each feature's group, for the `top` features that the deciding method likes best."""
    groups, method = view.groups(window), view.method()
    mean = view.ranking(method, window).set_index("name")["mean"]
    merit = groups["group" if is_clustered(method) else "feature"].map(mean)
    best = merit.sort_values(ascending=False, kind="stable").index[:top]
    return groups.loc[best.sort_values()].set_index("feature")["group"]


def _branches(tree: np.ndarray, order: np.ndarray) -> list[list[tuple[float, float]]]:
    """A bracket for each merge. SciPy's own drawing recurses, and overflows on a long chain."""
    nodes = [(0.0, float(row)) for row in np.argsort(order)]
    brackets = []
    for left, right, distance, _ in tree:
        first, second = nodes[int(left)], nodes[int(right)]
        brackets.append([first, (distance, first[1]), (distance, second[1]), second])
        nodes.append((distance, (first[1] + second[1]) / 2))
    return brackets


def _boxes(groups: pd.Series) -> list[list[tuple[float, float]]]:
    """A square on the diagonal for each run of a group's features."""
    edges = np.flatnonzero(np.diff(pd.factorize(groups)[0], prepend=-1, append=-1)) - 0.5
    return [
        [(low, low), (low, high), (high, high), (high, low), (low, low)]
        for low, high in pairwise(edges)
    ]


def _largest_groups(groups: pd.Series) -> pd.Series:
    """The middle rows of the largest groups, as many as can be labelled without overlap."""
    rows = pd.Series(np.arange(len(groups))).groupby(groups.to_numpy()).agg(["median", "size"])
    named: dict[str, float] = {}
    for name, row, size in rows.sort_values("size", ascending=False, kind="stable").itertuples():
        if all(abs(row - other) > len(groups) / 48 for other in named.values()):
            named[sized(name, size)] = row
    return pd.Series(named)


def _add_lines(
    figure: go.Figure, lines: list[list[tuple[float, float]]], colour: str, axis: str
) -> None:
    points = np.array([point for line in lines for point in (*line, (np.nan, np.nan))], np.float32)
    x, y = points.reshape(-1, 2).T
    figure.add_scatter(
        x=x, y=y, xaxis=axis, mode="lines", line={"color": colour, "width": 1}, hoverinfo="skip"
    )


def _add_agreement(figure: go.Figure, view: View) -> None:
    table = view.result.stability
    figure.update_layout(
        xaxis_domain=[0, 0.4],
        xaxis2=style.windows_axis(view, 3, domain=[0.52, 1], anchor="y2", title="window"),
        yaxis2={"anchor": "x2", "title": "all groups: adjusted Rand", "rangemode": "tozero"},
    )
    for column, name, line in (
        ("halves_rand", _HALVES, {"color": style.BLUE}),
        ("previous_rand", _BEFORE, {"color": style.ORANGE}),
    ):
        figure.add_scatter(
            x=view.skill["label"],
            y=table[column],
            xaxis="x2",
            yaxis="y2",
            name=name,
            mode="lines+markers" if len(table) <= 40 else "lines",
            line=line | {"width": 1.5},
            hovertemplate="%{x}: %{y:.2f}<extra></extra>",
            showlegend=False,
        )


def _runs(table: pd.DataFrame, n_dates: int) -> pd.DataFrame:
    """Stretches of dates with one role, from `fold_dates`, which lists fold after fold."""
    starts = np.flatnonzero(np.diff(pd.factorize(table["role"])[0], prepend=-1))
    starts = np.union1d(starts, np.arange(0, len(table), n_dates))
    runs = table.iloc[starts][["fold", "role"]]
    return runs.assign(start=starts % n_dates, size=np.diff(starts, append=len(table)))
