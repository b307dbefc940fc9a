"""Figures that rank: one method, the methods side by side, and regimes."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from distimp.report import style
from distimp.report.style import Spec
from distimp.report.view import NOTHING_LEARNED, View
from distimp.report.words import by_trust, count, is_clustered, is_mdi, method_title, share, sized
from distimp.results.dating import Regimes
from distimp.results.inference import DISCOVERY_LEVEL

_CLEAR, _UNCLEAR = f"q ≤ {DISCOVERY_LEVEL:g}", f"q > {DISCOVERY_LEVEL:g}"
_IN_SAMPLE, _DOUBTFUL = "in-sample", "no skill or no test"
_COLOURS = {_CLEAR: style.BLUE, _UNCLEAR: style.PALE, _IN_SAMPLE: "#7cc4ae", _DOUBTFUL: style.GREY}
_COMPARED_ROWS = 40
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross")


def importance(view: View, method: str, window: Any, top: int | None) -> go.Figure:
    """Bars with error bars, against the method's reference."""
    rows, facts = view.ranking(method, window), view.window(window)
    shown = rows.iloc[: 0 if facts["doubt"] == NOTHING_LEARNED else top]
    shown = shown.assign(y=np.arange(len(shown)), width=0.7)
    return style.figure(
        f"{method_title(method)}: {share(len(shown), len(rows), method)}",
        style.window_subtitle(facts, f"Lines show {style.limits_title(method)}"),
        style.rows_height(len(shown)),
        _bars(shown, method, facts["doubt"], "x"),
        xaxis={"title": style.text(style.measure(view, method))},
        yaxis=style.rows_axis(shown["label"]),
        barmode="overlay",
    )


def compare(view: View, methods: list[str], window: Any, top: int | None) -> go.Figure:
    """A panel for each method and a band for each group, whose features share its rows."""
    facts, rankings = view.window(window), {m: view.ranking(m, window) for m in methods}
    top = 0 if facts["doubt"] == NOTHING_LEARNED else top
    lines = _compared_features(view.features(window), rankings, top)
    bands = lines.groupby("group", sort=False).agg(
        y=("y", "mean"), rows=("y", "size"), members=("members", "first")
    )
    by_feature = lines.set_index("feature")[["y"]].assign(width=0.7)
    by_group = bands.assign(width=bands["rows"] - 0.3)
    traces, axes = [], {}
    for panel, domain in enumerate(style.panels(len(methods), 0.04), 1):
        method = methods[panel - 1]
        places = by_group if is_clustered(method) else by_feature
        rows = rankings[method].join(places, on="name", how="inner")
        traces += _bars(rows, method, facts["doubt"], f"x{panel}")
        title = {"text": f"<b>{method_title(method)}</b>", "font": {"color": style.INK}}
        axes[f"xaxis{panel}"] = {"domain": domain, "title": title, "nticks": 5}
    figure = style.figure(
        f"{count(len(bands), 'group')} under each method",
        style.window_subtitle(facts, "Each band is a group, with its leading features"),
        style.rows_height(len(lines)),
        traces,
        yaxis=style.rows_axis(lines["feature"]),
        barmode="overlay",
        shapes=[_band(band.y, band.rows) for band in bands[::2].itertuples()],
        **axes,
    )
    named = {sized(b.Index, b.members): b.y for b in bands.itertuples() if b.members > 1}
    return style.name_on_right(figure, named, f"x{len(methods)}")


def regimes(view: View, labels: Regimes, method: str, top: int | None) -> go.Figure:
    """A dot and its limits for each name in each regime."""
    table = view.result.by_regime(labels, method)
    # A group that lived through few of a regime's dates would top the list by luck.
    seen = table["n_dates"] / table.groupby("regime")["n_dates"].transform("max")
    best = (table["mean"] * seen).groupby(table["name"]).max().sort_values(ascending=False)
    titles = view.tracks(method)[0][best.index[:top]]
    by_regime = table.set_index("name").groupby("regime", sort=False)
    shifts = (np.arange(len(by_regime)) + 0.5) / len(by_regime) * 0.8 - 0.4
    looks = zip(by_regime, shifts, cycle(style.PALETTE), cycle(_SYMBOLS))
    traces = [
        _dots(rows.loc[titles.index], titles, method, shift, colour, symbol)
        for (_, rows), shift, colour, symbol in looks
    ]
    return style.figure(
        f"{method_title(method)} by regime: {share(len(titles), len(best), method)}",
        f"All windows. Lines show 95% limits; a filled mark has {_CLEAR} in a regime with skill.",
        min(len(titles) * (14 + 9 * len(by_regime)), 1200) + 20,
        traces,
        xaxis={"title": style.text(style.measure(view, method)), "rangemode": "tozero"},
        yaxis=style.rows_axis(titles),
        shapes=[_band(y, 1) for y in range(0, len(titles), 2)],
        legend={"orientation": "v", "x": 1.01, "xanchor": "left", "yanchor": "top"},
    )


def _dots(
    rows: pd.DataFrame, titles: pd.Series, method: str, shift: float, colour: str, symbol: str
) -> Spec:
    """One regime's rows."""
    regime, has_skill = rows["regime"].iloc[0], rows["has_skill"].iloc[0]
    fill = np.where(has_skill & (rows["q_value"] <= DISCOVERY_LEVEL), colour, "white")
    dates = count(rows["n_dates"].max(), "date") + ("" if has_skill else ", no skill")
    edge = {"color": colour, "width": 1.5}
    return {
        "x": rows["mean"].to_numpy(),
        "y": np.arange(len(rows)) + shift,
        "name": f"{style.ticks([regime])[0]} ({dates})",
        "mode": "markers",
        "marker": {"symbol": symbol, "size": 8, "color": fill, "line": edge},
        "error_x": _error_bars(rows, method, colour),
        "hovertext": style.hover(rows, (f"{title}, {regime}" for title in titles)),
        "hoverinfo": "text",
    }


def _bars(rows: pd.DataFrame, method: str, doubt: str, axis: str) -> list[Spec]:
    """A trace for each kind of evidence, so that the legend explains the colours."""
    q_value, doubtful = rows["q_value"].to_numpy(), ~rows["testable"].to_numpy() | bool(doubt)
    kinds = np.select(
        [doubtful, is_mdi(method), np.isnan(q_value), q_value <= DISCOVERY_LEVEL],
        [_DOUBTFUL, _IN_SAMPLE, _DOUBTFUL, _CLEAR],
        _UNCLEAR,
    )
    traces = [_bar(rows[kinds == kind], method, kind) for kind in _COLOURS if kind in kinds]
    if is_mdi(method):
        traces.append(_equal_shares(rows.sort_values("y")))
    return [trace | {"xaxis": axis} for trace in traces]


def _bar(rows: pd.DataFrame, method: str, kind: str) -> Spec:
    return {
        "type": "bar",
        "x": rows["mean"].to_numpy(),
        "y": rows["y"].to_numpy(),
        "width": rows["width"].to_numpy(),
        "orientation": "h",
        "marker": {"color": _COLOURS[kind]},
        "error_x": _error_bars(rows, method, style.INK),
        "hovertext": style.hover(rows, rows["label"]),
        "hoverinfo": "text",
        "legendgroup": kind,
    }


def _equal_shares(rows: pd.DataFrame) -> Spec:
    reach = (rows["width"] + 0.3) / 2
    return {
        "x": rows["reference"].to_numpy().repeat(2),
        "y": np.column_stack([rows["y"] - reach, rows["y"] + reach]).ravel(),
        "mode": "lines",
        "line": style.DOTTED,
        "hoverinfo": "skip",
        "legendgroup": "1/N",
    }


def _error_bars(rows: pd.DataFrame, method: str, colour: str) -> Spec:
    reach = style.reach(rows, method)
    return {"array": reach, "color": colour, "thickness": 1, "width": 0}


def _compared_features(
    lines: pd.DataFrame, rankings: dict[str, pd.DataFrame], top: int | None
) -> pd.DataFrame:
    """The best groups' best features, as judged by the most trustworthy of these methods."""
    lines = lines.assign(own=0.0, members=lines.groupby("group").transform("size"))
    for method in sorted(rankings, key=by_trust):
        mean = rankings[method].set_index("name")["mean"]
        if is_clustered(method):
            lines["merit"] = lines["group"].map(mean)
        else:
            lines["own"] = lines["feature"].map(mean)
            lines["merit"] = lines.groupby("group")["own"].transform("max")
    lines = lines.sort_values(["merit", "group", "own"], ascending=[False, True, False])
    lines = lines[lines["group"].isin(lines["group"].unique()[:top])]
    rank = lines.groupby("group").cumcount()
    each = max((rank.value_counts().sort_index().cumsum() <= _COMPARED_ROWS).sum(), 1)
    return lines[rank < each].assign(y=lambda table: np.arange(len(table)))


def _band(centre: float, rows: int) -> Spec:
    place = {"xref": "paper", "x0": 0, "x1": 1, "y0": centre - rows / 2, "y1": centre + rows / 2}
    return place | {"type": "rect", "fillcolor": "#f3f5f7", "line": {"width": 0}, "layer": "below"}
