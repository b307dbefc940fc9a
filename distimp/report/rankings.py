"""Figures that rank: one method, the methods side by side, and regimes."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from distimp.report import style
from distimp.report.view import NOTHING_LEARNED, View
from distimp.report.words import by_trust, count, is_clustered, is_mdi, method_title, sized
from distimp.results.inference import DISCOVERY_LEVEL

_CLEAR, _UNCLEAR = f"q ≤ {DISCOVERY_LEVEL:g}", f"q > {DISCOVERY_LEVEL:g}"
_IN_SAMPLE, _DOUBTFUL = "in-sample", "no skill or no test"
_COLOURS = {
    _CLEAR: style.BLUE,
    _UNCLEAR: style.PALE,
    _IN_SAMPLE: "#7cc4ae",
    _DOUBTFUL: style.GREY,
}
_COMPARED_ROWS = 40
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross")


def importance(view: View, method: str, window: Any, top: int | None) -> go.Figure:
    """Bars with error bars, against the method's reference."""
    rows, facts = view.ranking(method, window), view.window(window)
    shown = rows.head(0 if facts["doubt"] == NOTHING_LEARNED else top or len(rows))
    shown = shown.assign(y=np.arange(len(shown)), width=0.7)
    bars = "2 standard errors over trees" if is_mdi(method) else "95% limits"
    figure = style.figure(
        f"{method_title(method)}: {_share(len(shown), len(rows), method)}",
        style.window_subtitle(facts, f"Lines show {bars}"),
        style.ROW * np.clip(len(shown), 3, style.MOST_LABELS),
        xaxis={"title": style.text(style.measure(view, method))},
        yaxis=style.rows_axis(shown["label"]),
        barmode="overlay",
    )
    _add_bars(figure, shown, method, facts["doubt"], "x")
    return figure


def compare(view: View, methods: list[str], window: Any, top: int | None) -> go.Figure:
    """A panel for each method and a band for each group, whose features share its rows."""
    facts = view.window(window)
    lines = _compared_features(view, methods, window, top)
    lines = lines.head(0 if facts["doubt"] == NOTHING_LEARNED else len(lines))
    bands = lines.groupby("group", sort=False)["y"].agg(y="mean", rows="size")
    figure = style.figure(
        f"{count(len(bands), 'group')} under each method",
        style.window_subtitle(facts, "Each band is a group, with its leading features"),
        style.ROW * np.clip(len(lines), 3, style.MOST_LABELS),
        yaxis=style.rows_axis(lines["feature"]),
        barmode="overlay",
        shapes=[_band(band.y, band.rows) for band in bands[::2].itertuples()],
    )
    by_feature = lines.set_index("feature")[["y"]].assign(width=0.7)
    by_group = bands.assign(width=bands["rows"] - 0.3)
    domains = style.panels(len(methods), 0.04)
    for panel, (method, domain) in enumerate(zip(methods, domains, strict=True), 1):
        places = by_group if is_clustered(method) else by_feature
        rows = view.ranking(method, window).join(places, on="name", how="inner")
        title = {"text": f"<b>{method_title(method)}</b>", "font": {"color": style.INK}}
        figure.update_layout({f"xaxis{panel}": {"domain": domain, "title": title, "nticks": 5}})
        _add_bars(figure, rows, method, facts["doubt"], f"x{panel}")
    sizes = view.groups(window)["group"].value_counts()
    named = bands.loc[sizes[bands.index] > 1, "y"]
    style.name_on_right(figure, named.rename(lambda g: sized(g, sizes[g])), f"x{len(methods)}")
    return figure


def regimes(view: View, labels: Any, method: str, top: int | None) -> go.Figure:
    """A dot and its limits for each name in each regime."""
    table = view.result.by_regime(labels, method)
    # A group that lived through few of a regime's dates would top the list by luck.
    seen = table["n_dates"] / table.groupby("regime")["n_dates"].transform("max")
    best = (table["mean"] * seen).groupby(table["name"]).max().sort_values(ascending=False)
    names, by_regime = best.index[:top], table.groupby("regime", sort=False)
    titles = view.tracks(method)
    figure = style.figure(
        f"{method_title(method)} by regime: {_share(len(names), len(best), method)}",
        f"All windows. Lines show 95% limits; a filled mark has {_CLEAR} in a regime with skill.",
        min(len(names) * (14 + 9 * len(by_regime)), 1200) + 20,
        xaxis={"title": style.text(style.measure(view, method)), "rangemode": "tozero"},
        yaxis=style.rows_axis(titles[names]),
        shapes=[_band(y, 1) for y in range(0, len(names), 2)],
        legend={"orientation": "v", "x": 1.01, "xanchor": "left", "yanchor": "top"},
    )
    shifts = (np.arange(len(by_regime)) + 0.5) / len(by_regime) * 0.8 - 0.4
    looks = zip(shifts, cycle(style.PALETTE), cycle(_SYMBOLS))
    for (regime, rows), (shift, colour, symbol) in zip(by_regime, looks, strict=True):
        rows = rows.set_index("name").loc[names]
        clear = (rows["q_value"] <= DISCOVERY_LEVEL) & rows["has_skill"]
        fill, edge = np.where(clear, colour, "white"), {"color": colour, "width": 1.5}
        dates = count(rows["n_dates"].max(), "date") + (
            ", no skill" * (not rows["has_skill"].any())
        )
        figure.add_scatter(
            x=rows["mean"],
            y=np.arange(len(names)) + shift,
            name=f"{style.ticks([regime])[0]} ({dates})",
            mode="markers",
            marker={"symbol": symbol, "size": 8, "color": fill, "line": edge},
            error_x=style.interval(rows, colour),
            hovertext=style.hover(rows, (f"{title}, {regime}" for title in titles[names])),
            hoverinfo="text",
        )
    return figure


def _share(shown: int, total: int, method: str) -> str:
    whole = count(total, "group" if is_clustered(method) else "feature")
    return f"top {shown} of {whole}" if 0 < shown < total else whole


def _add_bars(figure: go.Figure, rows: pd.DataFrame, method: str, doubt: str, axis: str) -> None:
    """A trace for each kind of evidence, so that the legend explains the colours."""
    q_value = rows["q_value"]
    kinds = np.select(
        [
            ~rows["testable"] | bool(doubt),
            is_mdi(method),
            q_value.isna(),
            q_value <= DISCOVERY_LEVEL,
        ],
        [_DOUBTFUL, _IN_SAMPLE, _DOUBTFUL, _CLEAR],
        _UNCLEAR,
    )
    for kind, colour in _COLOURS.items():
        if len(own := rows[kinds == kind]):
            figure.add_bar(
                x=own["mean"],
                y=own["y"],
                width=own["width"],
                orientation="h",
                marker_color=colour,
                error_x=style.interval(own),
                hovertext=style.hover(own, own["label"]),
                hoverinfo="text",
                **_in_legend(figure, kind, axis),
            )
    if is_mdi(method):
        rows = rows.sort_values("y")
        reach = (rows["width"] + 0.3) / 2
        figure.add_scatter(
            x=rows["reference"].repeat(2),
            y=np.column_stack([rows["y"] - reach, rows["y"] + reach]).ravel(),
            mode="lines",
            line={"color": style.INK, "width": 1, "dash": "dot"},
            hoverinfo="skip",
            **_in_legend(figure, "1/N", axis),
        )


def _in_legend(figure: go.Figure, name: str, axis: str) -> dict[str, Any]:
    is_new = all(trace.name != name for trace in figure.data)
    return {"name": name, "legendgroup": name, "showlegend": is_new, "xaxis": axis}


def _compared_features(
    view: View, methods: list[str], window: Any, top: int | None
) -> pd.DataFrame:
    """The best groups' best features, as judged by the most trustworthy of these methods."""
    lines = view.groups(window)[["group", "feature"]].assign(own=0.0)
    for method in sorted(methods, key=by_trust):
        mean = view.ranking(method, window).set_index("name")["mean"]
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


def _band(centre: float, rows: int) -> dict[str, Any]:
    return {
        "type": "rect",
        "xref": "paper",
        "x0": 0,
        "x1": 1,
        "y0": centre - rows / 2,
        "y1": centre + rows / 2,
        "fillcolor": "#f3f5f7",
        "line_width": 0,
        "layer": "below",
    }
