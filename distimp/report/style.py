"""What all figures share: colours, layout, and labels that Plotly takes as text."""

import html
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from distimp.report.view import NO_SKILL, NOTHING_LEARNED, View
from distimp.report.words import chance, is_mdi, number, shorten, visible, with_error

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, RED, SKY, PINK = PALETTE = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#56B4E9",
    "#CC79A7",
)
INK, MUTED, GREY, PALE, GRID = "#1f2933", "#5f6b76", "#b4bcc4", "#a9cbe3", "#e9ecef"
DIVERGING = [(0, "#b35806"), (0.25, "#f1b563"), (0.5, "#ffffff"), (0.75, "#6aaed6"), (1, "#08457e")]
SEQUENTIAL = [(0, "#ffffff"), (0.5, "#6aaed6"), (1, "#08457e")]
ROW = 22  # pixels for a labelled row
MOST_LABELS = 100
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


def figure(title: str, subtitle: str, height: float, **layout: Any) -> go.Figure:
    """An empty figure whose plot is `height` pixels tall."""
    heading = {"text": text(title), "subtitle": {"text": text(subtitle)}}
    return go.Figure(
        layout={"template": {"layout": _LAYOUT}, "title": heading, "height": height + 148, **layout}
    )


def text(value: object) -> str:
    """Plotly reads tags, MathJax between dollars and %{templates}, but not as entities."""
    return html.escape(visible(value), quote=False).replace("$", "&#36;").replace("%", "&#37;")


def ticks(names: Iterable[object]) -> list[str]:
    """Names, short enough for an axis."""
    return [text(shorten(visible(name), 34)) for name in names]


def rows_axis(names: Iterable[object], **options: Any) -> dict[str, Any]:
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


def name_on_right(figure: go.Figure, rows: pd.Series, anchor: str) -> None:
    """A second set of labels, beside the panel `anchor`, from each name's row."""
    axis = rows_axis(rows.index, tickvals=rows.tolist(), range=figure.layout.yaxis.range)
    place = {"overlaying": "y", "matches": "y", "side": "right", "anchor": anchor}
    figure.update_layout(yaxis2=axis | place | {"tickmode": "array"})
    # Plotly draws no axis that holds no trace.
    figure.add_scatter(x=[], y=[], xaxis=anchor, yaxis="y2", showlegend=False)


def windows_axis(view: View, most: int = 8, **options: Any) -> dict[str, Any]:
    """The windows by their last dates, evenly spaced, with at most `most` labels."""
    labels = view.skill["label"].tolist()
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


def window_subtitle(window: pd.Series, otherwise: str) -> str:
    """The window's date, and a warning in place of the usual words if it has no skill."""
    return f"Window ending {window['label']}. {_DOUBTS.get(window['doubt'], otherwise)}."


def measure(view: View, method: str) -> str:
    """The unit of a method's importance."""
    if is_mdi(method):
        return "share of impurity removed"
    if method.endswith("sfi"):
        return f"gain in {view.score} when used alone"
    return f"harm to {view.score} when {'dropped' if method.endswith('drop') else 'shuffled'}"


def hover(rows: pd.DataFrame, names: Iterable[object]) -> list[str]:
    """Each row's whole name and its figures."""
    return [
        f"<b>{text(name)}</b><br>{with_error(row.mean, row.se, '.3g')}"
        + (f"<br>q {text(chance(row.q_value))}" if number(row.q_value) else "")
        for name, row in zip(names, rows.itertuples(), strict=True)
    ]


def interval(rows: pd.DataFrame, colour: str = INK) -> dict[str, Any]:
    """95% limits as error bars; MDI has none, and gets two standard errors over its trees."""
    above, below = rows["upper"] - rows["mean"], rows["mean"] - rows["lower"]
    return {
        "array": above.fillna(2 * rows["se"]).to_numpy(float),
        "arrayminus": below.fillna(2 * rows["se"]).to_numpy(float),
        "color": colour,
        "thickness": 1,
        "width": 0,
    }
