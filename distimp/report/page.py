"""The report as one HTML file, and the notebook's short form of it."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
import pandas as pd

from distimp.report import words
from distimp.report.answer import Answer
from distimp.report.view import View
from distimp.results.findings import Findings
from distimp.results.inference import DISCOVERY_LEVEL


def render_report(result: Findings, regimes: Any = None) -> str:
    """The whole page, which needs no other file and no network."""
    # Imported here, so that a notebook's display of a result loads no Plotly.
    from plotly.offline import get_plotlyjs

    from distimp.report.sections import sections

    answer, scripts = Answer(View(result)), [get_plotlyjs(), _asset("report.js")]
    return _render(
        "report.html",
        answer,
        sections=sections(answer, regimes),
        members=_members(answer),
        rows=_table(answer),
        scripts=scripts,
        hashes=" ".join(map(_allowed, scripts)),
        stylesheet=_asset("report.css"),
        level=DISCOVERY_LEVEL,
    )


def render_notebook(result: Findings) -> str:
    """The answer alone, with no script and no style sheet."""
    return _render("notebook.html", Answer(View(result)))


def _members(answer: Answer) -> dict[str, list[str]]:
    """Each group's features, those to keep first."""
    groups, kept = answer.view.groups(), set(answer.kept)
    return {
        group: sorted(features, key=lambda feature: feature not in kept)
        for group, features in groups.groupby("group")["feature"]
    }


def _table(answer: Answer) -> list[Any]:
    """The last window's rows for every method, the deciding one first."""
    view = answer.view
    methods = dict.fromkeys([view.method(), *view.result.methods])
    return list(pd.concat(_method_rows(answer, method) for method in methods).itertuples())


def _method_rows(answer: Answer, method: str) -> pd.DataFrame:
    rows, history = answer.view.ranking(method), answer.view.history(method)
    clear = (history["q_value"] <= DISCOVERY_LEVEL) & history["has_skill"]
    if words.is_clustered(method):
        related = rows["name"].map(_members(answer)).map(", ".join)
    else:
        related = rows["name"].map(answer.view.groups().set_index("feature")["group"])
    return rows.assign(
        related=related,
        verdict=answer.verdicts_of(method, rows["name"]),
        reason=answer.reasons_of(method, rows["name"]),
        spec=words.number_format(rows[["mean", "se"]]),
        clear=rows["track"].map(clear.groupby(history["track"]).sum()),
    )


def _render(template: str, answer: Answer, **values: Any) -> str:
    result = answer.view.result
    shared = {"answer": answer, "view": answer.view, "result": result, "record": result.record}
    return _environment().get_template(template).render(shared | values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    names = ("chance", "is_clustered", "is_mdi", "method_title", "number", "series", "visible")
    environment.filters |= {name: getattr(words, name) for name in names}
    return environment


def _asset(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text(encoding="utf-8")


def _allowed(script: str) -> str:
    """The hash by which the page's security policy lets this script, and no other, run."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
