"""The summary that a run prints: one screen."""

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from distimp.report.answer import Answer
from distimp.report.view import View
from distimp.report.words import count, series, shorten, visible
from distimp.results.findings import Findings

_LINES = 22  # of 24, which leaves room for the report's path and the prompt
_FEWEST_LEADERS, _MOST_LEADERS, _MOST_REASONS = 3, 10, 5
_NAME_WIDTH = 26
_STYLES = {"keep": "bold blue", "fading": "bold yellow", "Alert": "bold red"}


def print_summary(result: Findings, console: Console) -> None:
    """Print alerts, skill, the top groups, and what was done to the data."""
    answer = Answer(View(result))
    above, below = _facts(_opening(answer), console), _facts(_closing(answer), console)
    used = sum(len(console.render_lines(table)) for table in (above, below))
    room = min(max(_LINES - used - 3, _FEWEST_LEADERS), _MOST_LEADERS)
    console.print(above)
    if len(answer.leaders):
        console.print(_leaders(answer, room, console))
    console.print(below)


def _opening(answer: Answer) -> list[tuple[str, str]]:
    record = answer.view.result.record
    return [
        *(("Alert", alert) for alert in record.alerts),
        ("Skill", f"{answer.headline} {answer.evidence}"),
        ("Verdict", answer.keep),
    ]


def _closing(answer: Answer) -> list[tuple[str, str]]:
    fading = series((name for name, _ in answer.fading), 4) or "Nothing"
    return [
        ("Fading", f"{fading}." if answer.view.skill("has_skill").any() else ""),
        ("Data", f"{answer.scope}."),
        ("Applied", " ".join(answer.applied)),
        ("Path", answer.path),
        ("Left out", _left_out(answer.view.result)),
    ]


def _left_out(result: Findings) -> str:
    told = []
    for (what, reason), rows in result.left_out.groupby(["what", "reason"], sort=False):
        subject = count(rows["rows"].sum(), "row") if what == "rows" else series(rows["name"], 4)
        told.append(f"{subject} ({reason})")
    rest = ["more in the report"] if len(told) > _MOST_REASONS else []
    return ("; ".join(told[:_MOST_REASONS] + rest) or "Nothing") + "."


def _facts(facts: list[tuple[str, str]], console: Console) -> Table:
    table = Table.grid(padding=(0, 1))
    table.add_column(width=8, overflow="fold")
    table.add_column(overflow="fold")
    for title, fact in facts:
        if fact:
            table.add_row(Text(title, _STYLES.get(title, "bold")), Text(_shown(fact, console)))
    return table


def _leaders(answer: Answer, room: int, console: Console) -> Padding:
    table = Table(*answer.titles, box=None, pad_edge=False)
    for place, column in enumerate(table.columns):
        column.overflow, column.justify = "fold", "right" if place in (1, 2) else "left"
    for row in answer.leaders.head(room).itertuples():
        name = shorten(_shown(row.label, console), _NAME_WIDTH)
        cells = [name, _shown(row.importance, console), row.q, row.verdict]
        table.add_row(*map(Text, cells[: len(table.columns)]), style=_STYLES.get(row.verdict))
    return Padding(table, (1, 0), expand=False)


def _shown(text: str, console: Console) -> str:
    """Escaped before it is laid out, so that columns line up under any encoding."""
    if not "±".encode(console.encoding, "ignore"):
        text = text.replace("±", "+/-")
    return visible(text).encode(console.encoding, "backslashreplace").decode(console.encoding)
