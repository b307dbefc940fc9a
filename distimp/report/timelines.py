"""Figures through time: the heat map, paths and skill."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from distimp.report import style
from distimp.report.style import Spec
from distimp.report.view import View
from distimp.report.words import chance, count, is_mdi, method_title, share, with_error
from distimp.results.columns import take
from distimp.results.inference import by_position
from distimp.results.parts import Lines

_DOUBTFUL = "no skill, or nothing learned"
_MOST_POINTS = 2000
_BAND = "rgba(0, 114, 178, 0.16)"


def heatmap(view: View, method: str, top: int | None) -> go.Figure:
    """Names by windows, with a veil over the windows that are not to be trusted."""
    tracks, lines = view.tracks(method)
    values = view.means(lines.only(slice(top))).T.astype(np.float32)
    cells = {
        "type": "heatmap",
        "x": view.labels,
        "z": values,
        "hovertemplate": "<b>%{y}</b><br>%{x}<br>%{z:.3g}<extra></extra>",
        "hoverongaps": False,
        "colorbar": {"thickness": 12, "outlinewidth": 0, "exponentformat": "power"},
    }
    return style.figure(
        f"{method_title(method)} in each window: {share(len(values), len(tracks), method)}",
        f"Colour shows the {style.measure(view, method)}. Best first; hover for names and values.",
        np.clip(len(values) * 18, 120, 1200 if len(values) <= style.MOST_LABELS else 800),
        [cells | _colours(values, method), *_veil(view, len(values))],
        xaxis=style.windows_axis(view, 7),
        yaxis=style.rows_axis(tracks.iloc[:top]),
        plot_bgcolor=style.GRID,
    )


def paths(view: View, titles: pd.Series, lines: Lines) -> go.Figure:
    """A small panel for each line, all on one scale."""
    across = min(len(titles), 2)
    down = -(-len(titles) // across)
    grids = {name: lines.grid(name).T for name in ("se", "upper", "q_value")}
    grids |= {"mean": view.means(lines).T, "name": lines.grid("name", "").T}
    traces = []
    for panel in range(len(titles)):
        rows, axes = take(grids, panel), {"xaxis": f"x{panel + 1}", "yaxis": f"y{panel + 1}"}
        reach, hover = style.reach(rows, lines.method), style.hover(rows, rows["name"])
        traces += [trace | axes for trace in _path(view, rows["mean"], reach, hover)]
    return style.figure(
        f"{method_title(lines.method)} through time",
        f"Bands show {style.limits_title(lines.method)}. Each window stands at its last date.",
        down * 165,
        traces,
        margin={"t": 108},
        **_panels(view, style.ticks(titles), across, down),
    )


def skill(view: View) -> go.Figure:
    """The gain over a constant in each window."""
    gain, se = view.skill("gain"), view.skill("se")
    hover = [
        f"{with_error(mean, error, '.3g')}<br>p {style.text(chance(p_value))}"
        for mean, error, p_value in zip(gain, se, view.skill("p_value"), strict=True)
    ]
    return style.figure(
        f"Skill in {view.skill('has_skill').sum()} of {count(len(gain), 'window')}",
        "The band shows 2 standard errors. Each window stands at its last date.",
        240,
        _path(view, np.where(view.skill("learned"), gain, np.nan), 2 * se, np.array(hover, object)),
        xaxis=style.windows_axis(view),
        yaxis={"title": style.text(f"gain in {view.score}"), "rangemode": "tozero"},
    )


def running_skill(view: View, window: Any) -> go.Figure:
    """The gain over a constant, summed through one window's test dates."""
    scores, facts = view.parts.at(window).scores, view.window(window)
    dates, total = np.unique(scores["date"]), by_position(scores["position"], scores["gain"])[1]
    shown = np.linspace(0, len(dates) - 1, min(len(dates), _MOST_POINTS), dtype=int)
    line = {"color": style.MUTED if facts["doubt"] else style.BLUE}
    points = {"x": dates[shown], "y": total.cumsum()[shown]}
    return style.figure(
        "Where the skill was earned",
        style.window_subtitle(facts, "A steady climb is skill that held throughout"),
        240,
        [points | {"mode": "lines", "line": line, "hoverinfo": "x+y"}],
        xaxis={"showgrid": False, "zeroline": False, "exponentformat": "none"},
        yaxis={"title": style.text(f"summed gain in {view.score}"), "rangemode": "tozero"},
        showlegend=False,
        margin={"t": 76},
    )


def _colours(values: np.ndarray, method: str) -> Spec:
    """The scale ends short of the largest values, lest a few of them bleach the rest."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    limit = float(np.quantile(sizes, 0.99)) if len(sizes) else 1.0
    if is_mdi(method):
        return {"colorscale": style.SEQUENTIAL, "zmin": 0, "zmax": limit}
    return {"colorscale": style.DIVERGING, "zmin": -limit, "zmax": limit}


def _veil(view: View, n_rows: int) -> list[Spec]:
    if not len(windows := view.labels[view.doubts != ""]):
        return []
    hatching = {"shape": "/", "fgcolor": style.MUTED, "solidity": 0.1}
    marker = {"line": {"width": 0}, "pattern": hatching | {"bgcolor": "rgba(225, 228, 232, 0.75)"}}
    bars = {"type": "bar", "x": windows, "y": np.full(len(windows), n_rows), "base": -0.5}
    return [bars | {"width": 1, "marker": marker, "name": _DOUBTFUL, "hoverinfo": "skip"}]


def _panels(view: View, titles: list[str], across: int, down: int) -> Spec:
    """The axes and the headings of a grid of panels."""
    columns, rows = style.panels(across, 0.06), style.panels(down, 0.36 / down)[::-1]
    heading = {"xref": "paper", "yref": "paper", "xanchor": "left", "yanchor": "bottom"}
    layout: Spec = {"annotations": []}
    for n, title in enumerate(titles, 1):
        row, column = rows[(n - 1) // across], columns[(n - 1) % across]
        scale = {"nticks": 5, "rangemode": "tozero"} | ({"matches": "y"} if n > 1 else {})
        layout[f"xaxis{n}"] = style.windows_axis(view, 8 // across, domain=column, anchor=f"y{n}")
        layout[f"yaxis{n}"] = scale | {"domain": row, "anchor": f"x{n}"}
        place = {"text": f"<b>{title}</b>", "x": column[0], "y": row[1], "showarrow": False}
        layout["annotations"].append(heading | place)
    return layout


def _path(view: View, mean: np.ndarray, reach: np.ndarray, hover: np.ndarray) -> list[Spec]:
    """A line in its band, from a value for each window; doubtful windows are crossed out."""
    windows, doubtful, is_long = view.labels, view.doubts != "", len(mean) > 40
    # A bar for each window makes a band that has true gaps, and that shows for a lone window too.
    low, high = mean - reach, mean + reach
    band = {"type": "bar", "x": windows, "y": high - low, "base": low, "width": 1}
    band |= {"marker": {"color": _BAND, "line": {"width": 0}}, "hoverinfo": "skip"}
    line = {"x": windows, "y": mean, "hovertext": hover, "hoverinfo": "x+text"}
    line |= {"mode": "lines+markers", "line": {"color": style.BLUE, "width": 1.5}}
    line |= {"marker": {"size": 2 if is_long else 5}}
    crosses = {
        "x": windows[doubtful],
        "y": np.where(view.skill("learned"), mean, 0)[doubtful],
        "mode": "markers",
        "marker": {"symbol": "x", "size": 4 if is_long else 9, "color": style.MUTED},
        "cliponaxis": False,
        "legendgroup": _DOUBTFUL,
        "hoverinfo": "skip",
    }
    unnamed = [trace | {"showlegend": False} for trace in (band, line)]
    return [*unnamed, crosses] if doubtful.any() else unnamed
