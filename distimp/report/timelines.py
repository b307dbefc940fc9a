"""Figures through time: the heat map, paths and skill."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from distimp.report import style
from distimp.report.view import NOTHING_LEARNED, View
from distimp.report.words import chance, count, is_clustered, is_mdi, method_title, with_error

_DOUBTFUL = "no skill, or nothing learned"
_MOST_POINTS = 2000
_BAND = "rgba(0, 114, 178, 0.16)"


def heatmap(view: View, method: str, top: int | None) -> go.Figure:
    """Names by windows, with a veil over the windows that are not to be trusted."""
    tracks = view.tracks(method)
    shown, windows = tracks.head(top or len(tracks)), view.skill["label"].tolist()
    values = _history(view, method).pivot(index="track", columns="place", values="mean")
    values = values.reindex(index=shown.index, columns=range(len(windows))).to_numpy(np.float32)
    unit = "group" if is_clustered(method) else "feature"
    height = np.clip(len(shown) * 18, 120, 1200 if len(shown) <= style.MOST_LABELS else 800)
    figure = style.figure(
        f"{method_title(method)} in each window: "
        + (f"top {len(shown)} of " * (len(shown) < len(tracks)) + count(len(tracks), unit)),
        f"Colour shows the {style.measure(view, method)}. Best first; hover for names and values.",
        height,
        xaxis=style.windows_axis(view, 7),
        yaxis=style.rows_axis(shown),
        plot_bgcolor=style.GRID,
    )
    figure.add_heatmap(
        x=windows,
        z=values,
        hovertemplate="<b>%{y}</b><br>%{x}<br>%{z:.3g}<extra></extra>",
        hoverongaps=False,
        colorbar={"thickness": 12, "outlinewidth": 0, "exponentformat": "power"},
        **_colours(values, method),
    )
    if (doubtful := view.skill["doubt"] != "").any():
        _add_veil(figure, windows, doubtful.to_numpy(), len(shown))
    return figure


def paths(view: View, method: str, tracks: pd.Series) -> go.Figure:
    """A small panel for each track, all on one scale."""
    across = min(len(tracks), 2)
    down = -(-len(tracks) // across)
    figure = style.figure(
        f"{method_title(method)} through time",
        f"Bands show {'2 standard errors over trees' if is_mdi(method) else '95% limits'}. "
        "Each window stands at its last date.",
        down * 165,
        margin={"t": 108},
    )
    columns, lines = style.panels(across, 0.06), style.panels(down, 0.36 / down)[::-1]
    by_track = _history(view, method).groupby("track")
    for place, (track, title) in enumerate(zip(tracks.index, style.ticks(tracks), strict=True)):
        x, y = f"x{place + 1}", f"y{place + 1}"
        across_axis = style.windows_axis(
            view, 8 // across, domain=columns[place % across], anchor=y
        )
        up_axis = {
            "domain": lines[place // across],
            "anchor": x,
            "nticks": 5,
            "rangemode": "tozero",
        }
        up_axis |= {"matches": "y"} if place else {}
        figure.update_layout({f"xaxis{place + 1}": across_axis, f"yaxis{place + 1}": up_axis})
        figure.add_annotation(
            text=f"<b>{title}</b>",
            x=columns[place % across][0],
            y=lines[place // across][1],
            xref="paper",
            yref="paper",
            xanchor="left",
            yanchor="bottom",
            showarrow=False,
        )
        rows = by_track.get_group(track).set_index("place").reindex(range(len(view.skill)))
        _add_path(figure, view, rows, style.hover(rows, rows["name"]), xaxis=x, yaxis=y)
    return figure


def skill(view: View) -> go.Figure:
    """The gain over a constant in each window."""
    table = view.skill
    rows = table.assign(mean=table["gain"].where(table["learned"]), lower=np.nan, upper=np.nan)
    figure = style.figure(
        f"Skill in {table['has_skill'].sum()} of {count(len(table), 'window')}",
        "The band shows 2 standard errors. Each window stands at its last date.",
        240,
        xaxis=style.windows_axis(view),
        yaxis={"title": style.text(f"gain in {view.score}"), "rangemode": "tozero"},
    )
    hover = [
        f"{with_error(row.gain, row.se, '.3g')}<br>p {style.text(chance(row.p_value))}"
        for row in table.itertuples()
    ]
    _add_path(figure, view, rows, hover)
    return figure


def running_skill(view: View, window: Any) -> go.Figure:
    """The gain over a constant, summed through one window's test dates."""
    total = view.alone(window).date_scores.groupby("date")["gain"].mean().cumsum()
    total = total.iloc[np.linspace(0, len(total) - 1, min(len(total), _MOST_POINTS), dtype=int)]
    facts = view.window(window)
    figure = style.figure(
        "Where the skill was earned",
        style.window_subtitle(facts, "A steady climb is skill that held throughout"),
        240,
        xaxis={"showgrid": False, "zeroline": False, "exponentformat": "none"},
        yaxis={"title": style.text(f"summed gain in {view.score}"), "rangemode": "tozero"},
        showlegend=False,
        margin={"t": 76},
    )
    colour = style.MUTED if facts["doubt"] else style.BLUE
    return figure.add_scatter(
        x=total.index, y=total.to_numpy(), mode="lines", line_color=colour, hoverinfo="x+y"
    )


def _history(view: View, method: str) -> pd.DataFrame:
    """A model that learned nothing, or a score that can't test a name, leaves a gap, not a 0."""
    rows = view.history(method)
    return rows.assign(
        mean=rows["mean"].where(rows["testable"] & (rows["doubt"] != NOTHING_LEARNED))
    )


def _colours(values: np.ndarray, method: str) -> dict[str, Any]:
    """The scale ends short of the largest values, lest a few of them bleach the rest."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    limit = float(np.quantile(sizes, 0.99)) if len(sizes) else 1.0
    if is_mdi(method):
        return {"colorscale": style.SEQUENTIAL, "zmin": 0, "zmax": limit}
    return {"colorscale": style.DIVERGING, "zmin": -limit, "zmax": limit}


def _add_veil(figure: go.Figure, windows: list[str], doubtful: np.ndarray, n_rows: int) -> None:
    figure.add_bar(
        x=np.array(windows, object)[doubtful],
        y=np.full(doubtful.sum(), n_rows),
        base=-0.5,
        width=1,
        name=_DOUBTFUL,
        marker={
            "line_width": 0,
            "pattern": {
                "shape": "/",
                "fgcolor": style.MUTED,
                "solidity": 0.1,
                "bgcolor": "rgba(225, 228, 232, 0.75)",
            },
        },
        hoverinfo="skip",
    )


def _add_path(
    figure: go.Figure, view: View, rows: pd.DataFrame, hover: list[str], **axes: str
) -> None:
    """A line in its band, from a row for each window; doubtful windows are crossed out."""
    windows, mean = view.skill["label"].to_numpy(object), rows["mean"].to_numpy(float)
    reach = style.interval(rows)
    low, high = mean - reach["arrayminus"], mean + reach["array"]
    # A bar for each window makes a band that has true gaps, and that shows for a lone window too.
    figure.add_bar(
        x=windows,
        y=high - low,
        base=low,
        width=1,
        marker={"color": _BAND, "line_width": 0},
        hoverinfo="skip",
        showlegend=False,
        **axes,
    )
    figure.add_scatter(
        x=windows,
        y=mean,
        mode="lines+markers",
        line={"color": style.BLUE, "width": 1.5},
        marker={"size": 5 if len(windows) <= 40 else 2},
        hovertext=hover,
        hoverinfo="x+text",
        showlegend=False,
        **axes,
    )
    if (doubtful := (view.skill["doubt"] != "").to_numpy()).any():
        figure.add_scatter(
            x=windows[doubtful],
            y=np.where(view.skill["learned"], mean, 0)[doubtful],
            mode="markers",
            marker={"symbol": "x", "size": 9 if len(windows) <= 40 else 4, "color": style.MUTED},
            cliponaxis=False,
            name=_DOUBTFUL,
            legendgroup=_DOUBTFUL,
            showlegend=all(trace.name != _DOUBTFUL for trace in figure.data),
            hoverinfo="skip",
            **axes,
        )
