"""Work out from a table's first lines how it is written, and where its header is."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, islice
from statistics import median_high, mode

import pyarrow as pa

from distimp.errors import InputError
from distimp.panel.columns.cells import parse_numbers
from distimp.panel.columns.names import require_distinct

MOST_COLUMNS = 50_000
_FEWEST_LINES, _MOST_LINES, _ENOUGH_TEXT = 20, 100, 1 << 14
_QLIB_GROUPS = {"feature", "label"}
_QUOTED = re.compile(r'"(?<![^\t;|,\n]")[^"]*(?:""[^"]*)*"')
_POINTED = re.compile(r"\s*-?\d*\.\d+([eE][-+]?\d+)?\D?\s*")

Grid = list[list[str]]


@dataclass(frozen=True)
class Header:
    """A text table's separator and column names, the lines up to its first row, and some rows."""

    delimiter: str
    names: list[str]
    n_lines: int
    rows: Grid


def find_header(text: Iterable[str], where: str) -> Header:
    """The header is the first line that reaches about as far to the right as the rows do."""
    lines = _first_lines(text)
    delimiter = _delimiter(lines)
    grid, line_numbers = _split(lines, delimiter, where)
    reaches = list(map(_reach, grid))
    if max(reaches, default=0) < 2:
        raise InputError(f"{where} holds no table: it needs a header and at least two columns.")
    usual = median_high(reach for reach in reaches if reach > 1)
    first = next(n for n, reach in enumerate(reaches) if reach >= usual or _is_qlib(grid[n]))
    names, last = grid[first], first
    if _is_qlib(names) and len(grid) > first + 2:
        names, last = _qlib_names(*grid[first : first + 3]), first + 2
    rows = [row for row in grid[last + 1 :] if len(row) > 1 and any(row)]
    names = _fit([name.strip() for name in names], rows)
    _require_usable(names, where)
    return Header(delimiter, names, line_numbers[last], rows)


def find_decimal(rows: Grid, delimiter: str, where: str) -> str | None:
    """The decimal mark under which more of the cells are numbers; None if no cell has one."""
    if not any("," in "".join(row) for row in rows):
        return "." if any(_POINTED.fullmatch(cell) for row in rows for cell in row) else None
    cells = [cell.strip() for row in rows for cell in row]
    point, comma = (parse_numbers(pa.array(cells), mark) for mark in ".,")
    if point.null_count != comma.null_count:
        return "." if point.null_count < comma.null_count else ","
    both = zip(cells, point.to_pylist(), strict=True)
    unclear = next((cell for cell, number in both if "," in cell and number is not None), None)
    if unclear and delimiter != ",":
        raise InputError(
            f"{where} has numbers such as {unclear!r}, whose comma may mark decimals or thousands. "
            "Set decimal to ',' or '.'."
        )
    return "."


def _first_lines(text: Iterable[str]) -> list[str]:
    lines, size = list[str](), 0
    for line in islice(text, _MOST_LINES):
        lines.append(line if lines else line.removeprefix("\ufeff"))
        size += len(line)
        if size > _ENOUGH_TEXT and len(lines) >= _FEWEST_LINES:
            break
    return lines


def _delimiter(lines: list[str]) -> str:
    """The one that cuts most lines alike; in a tie, a comma is likelier to be a decimal mark."""
    bare = _QUOTED.sub("", text).split("\n") if '"' in (text := "".join(lines)) else lines

    def agreement(delimiter: str) -> int:
        counts = [line.count(delimiter) for line in bare if delimiter in line]
        return counts.count(mode(counts)) if counts else 0

    best = max("\t;|,", key=agreement)
    return best if any(best in line for line in bare) else " "


def _split(lines: list[str], delimiter: str, where: str) -> tuple[Grid, list[int]]:
    """The rows, and the line on which each ends."""
    reader = csv.reader(lines, delimiter=delimiter)
    try:
        rows = [(row, reader.line_num) for row in reader]
    except csv.Error as error:
        raise InputError(f"{where} can't be read as a table: {error}.") from None
    return [row for row, _ in rows], [number for _, number in rows]


def _reach(row: list[str]) -> int:
    return next((place for place in range(len(row), 0, -1) if row[place - 1].strip()), 0)


def _is_qlib(row: list[str]) -> bool:
    return row[:1] == [""] and "feature" in row and set(row) <= {"", *_QLIB_GROUPS}


def _qlib_names(groups: list[str], names: list[str], keys: list[str]) -> list[str]:
    """pandas saves two levels of columns and a named index as three lines."""
    spread: Iterable[str] = accumulate(groups, lambda earlier, group: group or earlier)
    return [
        key or str((group, name)) for group, name, key in zip(spread, names, keys, strict=False)
    ]


def _fit(names: list[str], rows: Grid) -> list[str]:
    """A name for each cell of a row, which may end in a separator or begin with R's row name."""
    width = mode(map(len, rows)) if rows else len(names)
    if width == len(names) + 1:
        ends_empty = not any(row[-1].strip() for row in rows if len(row) == width)
        names = [*names, ""] if ends_empty else ["", *names]
    elif not any(names[width:]):
        names = names[:width]
    return [name or f"Unnamed: {place}" for place, name in enumerate(names)]


def _require_usable(names: list[str], where: str) -> None:
    if len(names) > MOST_COLUMNS:
        raise InputError(
            f"{where} has {len(names):,} columns, and the limit is {MOST_COLUMNS:,}. Split it."
        )
    require_distinct(names, where)
