"""The tree of the features, beside their correlation matrix."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from scipy.cluster.hierarchy import leaves_list

from distimp.plan.groups import average_linkage
from distimp.report import style
from distimp.report.style import Spec
from distimp.report.view import View
from distimp.report.words import count, is_clustered, sized

_Outlines = list[list[tuple[float, float]]]


def dendrogram(view: View, window: Any, top: int | None) -> go.Figure:
    """The matrix is in the order of the tree's leaves."""
    features = _leading_features(view, window, top)
    hundredths = view.parts.at(window).correlation[np.ix_(features.index, features.index)]
    tree = average_linkage(1 - np.abs(hundredths / 100)) if len(features) > 1 else np.empty((0, 4))
    order = leaves_list(tree) if len(tree) else np.arange(1)
    groups, total = features["group"].to_numpy()[order], len(view.result.features)
    names = style.rows_axis(features["feature"].iloc[order])
    is_labelled = len(order) <= style.MOST_LABELS
    figure = style.figure(
        (f"{len(order):,} of " if len(order) < total else "")
        + f"{count(total, 'feature')} in {count(len(set(groups)), 'group')}",
        f"Window ending {view.window(window)['label']}. Boxes mark the groups; columns are in the "
        "order of the rows.",
        max(len(order) * 11.5, 420 if len(order) < 30 else 680) if is_labelled else 680,
        [
            _matrix(hundredths[np.ix_(order, order)]),
            _drawn(_branches(tree, order), style.MUTED, "x"),
            _drawn(_boxes(groups), style.INK, "x2"),
        ],
        xaxis={"domain": [0, 0.2], "range": [1.02, 0], "title": "1 − |ρ|", "zeroline": False},
        xaxis2=names | {"domain": [0.2, 1], "range": names["range"][::-1], "showticklabels": False},
        yaxis=names | {"side": "right", "anchor": "x2"},
        showlegend=False,
        margin={"t": 76},
    )
    return figure if is_labelled else style.name_on_right(figure, _largest_groups(groups), "x2")


def _leading_features(view: View, window: Any, top: int | None) -> pd.DataFrame:
    """The `top` features that the deciding method likes best, in the panel's order."""
    features, mean = view.features(window), view.ranking(view.method, window).set_index("name")
    merit = features["group" if is_clustered(view.method) else "feature"].map(mean["mean"])
    return features.loc[merit.sort_values(ascending=False, kind="stable").index[:top]].sort_index()


def _matrix(hundredths: np.ndarray) -> Spec:
    place = {"orientation": "h", "len": 0.4, "x": 0.6, "y": 0, "yanchor": "top"}
    return {
        "type": "heatmap",
        "z": hundredths,
        "xaxis": "x2",
        "colorscale": style.DIVERGING,
        "zmin": -100,
        "zmax": 100,
        "hovertemplate": "%{y}<br>%{x}<br>rank correlation %{z}%<extra></extra>",
        "colorbar": place | {"thickness": 10, "outlinewidth": 0, "ticksuffix": "%", "dtick": 50},
    }


def _branches(tree: np.ndarray, order: np.ndarray) -> _Outlines:
    """A bracket for each merge. SciPy's own drawing recurses, and overflows on a long chain."""
    nodes = [(0.0, float(row)) for row in np.argsort(order)]
    brackets = []
    for left, right, distance, _ in tree:
        first, second = nodes[int(left)], nodes[int(right)]
        brackets.append([first, (distance, first[1]), (distance, second[1]), second])
        nodes.append((distance, (first[1] + second[1]) / 2))
    return brackets


def _boxes(groups: np.ndarray) -> _Outlines:
    """A square on the diagonal for each run of a group's features."""
    edges = np.flatnonzero(np.diff(pd.factorize(groups)[0], prepend=-1, append=-1)) - 0.5
    return [
        [(low, low), (low, high), (high, high), (high, low), (low, low)]
        for low, high in pairwise(edges)
    ]


def _drawn(outlines: _Outlines, colour: str, axis: str) -> Spec:
    points = [point for outline in outlines for point in (*outline, (np.nan, np.nan))]
    x, y = np.array(points, np.float32).reshape(-1, 2).T
    line = {"color": colour, "width": 1}
    return {"x": x, "y": y, "xaxis": axis, "mode": "lines", "line": line, "hoverinfo": "skip"}


def _largest_groups(groups: np.ndarray) -> dict[str, float]:
    """The middle rows of the largest groups, as many as can be labelled without overlap."""
    rows = pd.Series(np.arange(len(groups))).groupby(groups).agg(["median", "size"])
    named: dict[str, float] = {}
    for name, row, size in rows.sort_values("size", ascending=False, kind="stable").itertuples():
        if all(abs(row - other) > len(groups) / 48 for other in named.values()):
            named[sized(name, size)] = row
    return named
