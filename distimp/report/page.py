"""The report as one HTML file, and the notebook's short form of it."""

import base64
import hashlib
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2

from distimp.report import words
from distimp.report.answer import Answer
from distimp.report.changes import changes
from distimp.report.view import View
from distimp.results.dating import Regimes
from distimp.results.findings import Findings
from distimp.results.inference import DISCOVERY_LEVEL


def render_report(result: Findings, regimes: Regimes | None = None) -> str:
    """The whole page, which needs no other file and no network."""
    # Imported here, so that a notebook's display of a result loads no Plotly.
    from plotly.offline import get_plotlyjs

    from distimp.report.sections import sections

    answer, scripts = Answer(View(result)), [get_plotlyjs(), _asset("report.js")]
    members = _members(answer)
    return _render(
        "report.html",
        answer,
        sections=sections(answer.view, regimes),
        changes=changes(answer),
        members=members,
        rows=[row for method in answer.view.methods for row in _rows(answer, method, members)],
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
    groups, kept = answer.view.features(), set(answer.kept)
    return {
        group: sorted(features, key=lambda feature: feature not in kept)
        for group, features in groups.groupby("group")["feature"]
    }


def _rows(answer: Answer, method: str, members: dict[str, list[str]]) -> Iterable[Any]:
    """A method's rows in the last window, for the table."""
    view = answer.view
    rows = answer.judged(method, view.ranking(method))
    if words.is_clustered(method):
        related = rows["name"].map(members).map(", ".join)
    else:
        related = view.features()["group"]
    return rows.assign(
        method=method,
        related=related,
        spec=words.number_format(rows[["mean", "se"]]),
        clear=view.times_clear(method)[rows.index],
    ).itertuples()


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
