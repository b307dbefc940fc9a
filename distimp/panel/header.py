"""Work out from a table's first lines how it is written, and where its header is."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from statistics import median_high, mode

import pyarrow as pa

from distimp.errors import InputError
from distimp.panel.cells import parse_numbers

_FEWEST_LINES, _MOST_LINES, _ENOUGH_TEXT = 20, 100, 1 << 14
_QLIB_GROUPS = {"feature", "label"}

Grid = list[list[str]]


@dataclass(frozen=True)
class Header:
    """A text table's separator and column names, the lines up to its first row, and some rows."""

    delimiter: str
    names: list[str]
    n_lines: int
    rows: Grid


def find_header(text: str, where: str) -> Header:
    """The header is the first line that reaches about as far to the right as the rows do."""
    try:
        text = _first_lines(text)
        delimiter = _delimiter(text)
        grid, line_numbers = _split(text, delimiter)
    except csv.Error as error:
        raise InputError(f"{where} can't be read as a table: {error}.") from None
    reaches = [max((n for n, cell in enumerate(row, 1) if cell), default=0) for row in grid]
    if max(reaches, default=0) < 2:
        raise InputError(f"{where} holds no table: it needs a header and at least two columns.")
    usual = median_high(reach for reach in reaches if reach > 1)
    first = next(
        line for line, reach in enumerate(reaches) if reach >= usual or _is_qlib(grid[line])
    )
    names, last = grid[first], first
    if _is_qlib(names) and len(grid) > first + 2:
        names, last = _qlib_names(*grid[first : first + 3]), first + 2
    rows = [row for row in grid[last + 1 :] if sum(map(bool, row)) > 1]
    return Header(delimiter, _fit(names, rows), line_numbers[last], rows)


def find_decimal(header: Header, where: str) -> str:
    """The decimal mark under which more of the first cells are numbers."""
    cells = [cell for row in header.rows for cell in row]
    if not any("," in cell for cell in cells):
        return "."
    point, comma = (parse_numbers(pa.array(cells), mark) for mark in ".,")
    if point.null_count != comma.null_count:
        return "." if point.null_count < comma.null_count else ","
    both = zip(cells, point.to_pylist(), strict=True)
    unclear = next((cell for cell, number in both if "," in cell and number is not None), None)
    if unclear and header.delimiter != ",":
        raise InputError(
            f"{where} has numbers such as {unclear!r}, whose comma may mark decimals or thousands. "
            "Set decimal to ',' or '.'."
        )
    return "."


def _first_lines(text: str) -> str:
    for count, line_break in enumerate(re.finditer(r"\r\n?|\n", text), 1):
        end = line_break.end()
        if count >= (_FEWEST_LINES if end > _ENOUGH_TEXT else _MOST_LINES):
            return text[:end]
    return text


def _split(text: str, delimiter: str) -> tuple[Grid, list[int]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter)
    lines = [([cell.strip() for cell in row], reader.line_num) for row in reader]
    return [row for row, _ in lines], [number for _, number in lines]


def _delimiter(text: str) -> str:
    """The one that cuts most lines alike; in a tie, a comma is likelier to be a decimal mark."""

    def agreement(delimiter: str) -> int:
        if delimiter not in text:
            return 0
        widths = [len(row) for row in _split(text, delimiter)[0] if len(row) > 1]
        return widths.count(mode(widths)) if widths else 0

    best = max("\t;|,", key=agreement)
    return best if agreement(best) else " "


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
        ends_empty = not any(row[-1] for row in rows if len(row) == width)
        names = [*names, ""] if ends_empty else ["", *names]
    elif not any(names[width:]):
        names = names[:width]
    return [name or f"Unnamed: {place}" for place, name in enumerate(names)]
