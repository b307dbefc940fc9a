"""What all figures share: colours, layout, and labels that Plotly takes as text."""

import html
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from distimp.report.view import NO_SKILL, NOTHING_LEARNED, View
from distimp.report.words import chance, is_mdi, shorten, visible, with_error
from distimp.results.columns import Columns

Spec = dict[str, Any]  # a trace or a part of a layout, in Plotly's own terms

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, RED = "#0072B2", "#E69F00", "#D55E00"
PALETTE = (BLUE, ORANGE, "#009E73", RED, "#56B4E9", "#CC79A7")
INK, MUTED, GREY, PALE, GRID = "#1f2933", "#5f6b76", "#b4bcc4", "#a9cbe3", "#e9ecef"
DIVERGING = [(0, "#b35806"), (0.25, "#f1b563"), (0.5, "#ffffff"), (0.75, "#6aaed6"), (1, "#08457e")]
SEQUENTIAL = [(0, "#ffffff"), (0.5, "#6aaed6"), (1, "#08457e")]
DOTTED = {"color": INK, "width": 1, "dash": "dot"}
MOST_LABELS = 100
_ROW = 22  # pixels for a labelled row
_DOUBTS = {
    NO_SKILL: "No skill was shown in this window, so these values may be noise",
    NOTHING_LEARNED: "The model learned nothing in this window, so nothing is ranked",
}
_AXIS = {
    "automargin": True,
    "ticks": "",
    "gridcolor": GRID,
    "zerolinecolor": MUTED,
    "zerolinewidth": 1,
    "exponentformat": "power",
    "title": {"standoff": 10, "font": {"size": 12, "color": MUTED}},
}
_LAYOUT = {
    "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
    "title": {
        "font": {"size": 15},
        "subtitle": {"font": {"size": 12, "color": MUTED}},
        "x": 0,
        "y": 1,
        "yanchor": "top",
        "pad": {"t": 22},
    },
    "paper_bgcolor": "white",
    "plot_bgcolor": "white",
    "xaxis": _AXIS,
    "yaxis": _AXIS,
    "margin": {"l": 10, "r": 20, "t": 98, "b": 50},
    "legend": {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"},
    "hoverlabel": {"bgcolor": "white", "align": "left", "font": {"color": INK}},
    "hovermode": "closest",
    "showlegend": True,
}


def figure(
    title: str, subtitle: str, height: float, traces: list[Spec], **layout: Any
) -> go.Figure:
    """A figure whose plot is `height` pixels tall; a `legendgroup` gets one entry in the legend.

    It is built in one call, since Plotly takes milliseconds over each later change.
    """
    first: dict[str, Spec] = {}
    for trace in traces:
        if group := trace.get("legendgroup"):
            trace.update(name=group, showlegend=first.setdefault(group, trace) is trace)
    heading = {"text": text(title), "subtitle": {"text": text(subtitle)}}
    shared = {"template": {"layout": _LAYOUT}, "title": heading, "height": height + 148}
    return go.Figure(traces, shared | layout)


def text(value: object) -> str:
    """Plotly reads tags, MathJax between dollars and %{templates}, but not as entities."""
    return html.escape(visible(value), quote=False).replace("$", "&#36;").replace("%", "&#37;")


def ticks(names: Iterable[object]) -> list[str]:
    """Names, short enough for an axis."""
    return [text(shorten(visible(name), 34)) for name in names]


def rows_height(n_rows: int) -> int:
    """Pixels for labelled rows."""
    return _ROW * min(max(n_rows, 3), MOST_LABELS)


def rows_axis(names: Iterable[object], **options: Any) -> Spec:
    """Names from the top down, at 0, 1, 2..., so that none is read as a number or a date."""
    labels = ticks(names)
    return {
        "tickvals": list(range(len(labels))),
        "ticktext": labels,
        "range": [max(len(labels), 1) - 0.5, -0.5],
        "showticklabels": len(labels) <= MOST_LABELS,
        "tickfont": {"size": 12 if len(labels) <= 50 else 10},
        "showgrid": False,
        "zeroline": False,
        "ticklabelstandoff": 6,
        **options,
    }


def name_on_right(figure: go.Figure, rows: dict[str, float], anchor: str) -> go.Figure:
    """A second set of labels, beside the panel `anchor`, from each name's row."""
    axis = rows_axis(rows, tickvals=list(rows.values()), range=figure.layout.yaxis.range)
    place = {"overlaying": "y", "matches": "y", "side": "right", "anchor": anchor}
    figure.update_layout(yaxis2=axis | place | {"tickmode": "array"})
    # Plotly draws no axis that holds no trace.
    return figure.add_scatter(x=[], y=[], xaxis=anchor, yaxis="y2", showlegend=False)


def windows_axis(view: View, most: int = 8, **options: Any) -> Spec:
    """The windows by their last dates, evenly spaced, with at most `most` labels."""
    labels = view.labels
    step = -(-len(labels) * max(len(labels[0]), 10) // (most * 10))
    return {
        "type": "category",
        "categoryarray": labels,
        "range": [-0.5, len(labels) - 0.5],
        "tickmode": "linear",
        "tick0": 0,
        "dtick": step,
        "tickangle": 0,
        "ticks": "outside",
        "tickcolor": GREY,
        "showgrid": False,
        **options,
    }


def panels(number: int, gap: float) -> list[list[float]]:
    """The domains of equal panels."""
    starts = np.arange(number) * (1 + gap) / number
    return [[start, min(start + (1 + gap) / number - gap, 1)] for start in starts]


def window_subtitle(window: dict[str, Any], otherwise: str) -> str:
    """The window's date, and a warning in place of the usual words if it has no skill."""
    return f"Window ending {window['label']}. {_DOUBTS.get(window['doubt'], otherwise)}."


def measure(view: View, method: str) -> str:
    """The unit of a method's importance."""
    if is_mdi(method):
        return "share of impurity removed"
    if method.endswith("sfi"):
        return f"gain in {view.score} when used alone"
    return f"harm to {view.score} when {'dropped' if method.endswith('drop') else 'shuffled'}"


def hover(rows: pd.DataFrame | Columns, names: Iterable[object]) -> np.ndarray:
    """Each row's whole name and its figures."""
    figures = (rows[column].tolist() for column in ("mean", "se", "q_value"))
    lines = [
        f"<b>{text(name)}</b><br>{with_error(mean, se, '.3g')}"
        + (f"<br>q {text(q)}" if (q := chance(q_value)) else "")
        for name, mean, se, q_value in zip(names, *figures, strict=True)
    ]
    return np.array(lines, object)


def reach(rows: pd.DataFrame | Columns, method: str) -> np.ndarray:
    """From each mean to either of its limits; too few dates give no limits, and so no bar."""
    return np.asarray(2 * rows["se"] if is_mdi(method) else rows["upper"] - rows["mean"])


def limits_title(method: str) -> str:
    """What `reach` gives."""
    return "2 standard errors over trees" if is_mdi(method) else "95% limits"
