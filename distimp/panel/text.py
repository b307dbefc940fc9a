"""Read delimited text, as people save it, into Arrow tables."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from itertools import zip_longest
from typing import IO, Any

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from distimp.errors import InputError
from distimp.panel.cells import MISSING, parse_numbers, tidy_text
from distimp.panel.header import Header, find_decimal, find_header
from distimp.panel.names import require_distinct, usual_keys

MOST_COLUMNS = 50_000
_HEAD_BYTES = 1 << 21
_FIRST_BYTES = 1 << 24  # most files end by then, and a wide table is slow to handle in pieces
_BLOCK_BYTES = 1 << 26
_ENCODINGS = ["utf_8", "utf_16", "gb18030"]
_KEY_TYPE = pa.dictionary(pa.int32(), pa.string())
# Arrow would drop a code's leading zeros, and move a time with an offset to another day.
_KEPT_AS_TEXT = re.compile(r"\n(0\d+\n|\d{4}-\d\d-\d\d)")
_REMARK = r"^\s*$|^\s*(#|[^\d\s][^,;|\t]*([:：]|\S \S))|^[^\d,;|\t]+$"


@dataclass(frozen=True)
class Spelling:
    """What the caller says of how files are written; what is None is found."""

    date: str | None = None
    asset: str | None = None
    date_format: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        try:
            codecs.lookup(self.encoding or "utf_8")
        except LookupError:
            raise InputError(f"encoding {self.encoding!r} is unknown. Try 'gbk'.") from None

    def keys_among(self, names: list[str]) -> set[str]:
        """The columns that may be the date or the asset."""
        given = {name.casefold() for name in (self.date, self.asset) if name}
        found = {*usual_keys("date", names), *usual_keys("asset", names)}
        return found | {name for name in names if name.casefold() in given}


def text_tables(stream: IO[bytes], where: str, spelling: Spelling) -> Iterator[pa.Table]:
    """The rows in blocks of bounded size, each column as numbers if all its cells are."""
    first = stream.read(_FIRST_BYTES)
    head = first[:_HEAD_BYTES]
    encoding = spelling.encoding or _encoding(head, where)
    text = head.decode(encoding, "replace").removeprefix("\ufeff")
    header = find_header(text if len(head) < _HEAD_BYTES else text[: text.rfind("\n")], where)
    _require_usable(header.names, where)
    decimal = spelling.decimal or find_decimal(header, where)
    types = _text_columns(header, spelling)
    try:
        for number, block in enumerate(_blocks(first, stream, encoding)):
            table = _parse(block, header, 0 if number else header.n_lines, types, decimal)
            yield _with_numbers(_without_total(_without_remarks(table)), types, decimal)
    except (UnicodeError, pa.ArrowInvalid) as error:
        remedy = (
            "Set encoding." if re.search("(?i)utf-?8|codec", str(error)) else "Correct the row."
        )
        raise InputError(f"{where} can't be read: {str(error)[:300]}. {remedy}") from None


def _encoding(head: bytes, where: str) -> str:
    whole_lines = len(head) < _HEAD_BYTES or b"\0" in head
    sample = head if whole_lines else head[: head.rfind(b"\n")]
    if (match := charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS).best()) is None:
        raise InputError(f"{where} is not UTF-8, UTF-16 or GBK text. Set encoding, or save it so.")
    return match.encoding


def _require_usable(names: list[str], where: str) -> None:
    if len(names) > MOST_COLUMNS:
        raise InputError(
            f"{where} has {len(names):,} columns, and the limit is {MOST_COLUMNS:,}. Split it."
        )
    require_distinct(names, where)


def _text_columns(header: Header, spelling: Spelling) -> dict[str, pa.DataType]:
    columns = zip(header.names, zip_longest(*header.rows, fillvalue=""), strict=False)
    kept = [name for name, cells in columns if _KEPT_AS_TEXT.search("\n" + "\n".join(cells) + "\n")]
    keys = spelling.keys_among(header.names)
    return dict.fromkeys(kept, pa.string()) | dict.fromkeys(keys, _KEY_TYPE)


def _blocks(first: bytes, stream: Any, encoding: str) -> Iterator[memoryview]:
    """UTF-8 in whole rows; one buffer serves all, as fresh memory costs more than the reading."""
    decode = codecs.getincrementaldecoder(encoding)().decode
    rest, buffer = first if encoding == "utf_8" else decode(first).encode(), bytearray()
    while len(first) == _FIRST_BYTES:
        # The buffer starts small, as most files are.
        room = min(_BLOCK_BYTES, 4 * len(buffer) or _FIRST_BYTES)
        if len(buffer) < len(rest) + room // 2:
            buffer = bytearray(len(rest) + room)
        block, start = buffer, len(rest)
        block[:start] = rest
        if (size := start + stream.readinto(memoryview(block)[start:])) == start:
            break
        if encoding != "utf_8":
            block = block[:start] + decode(block[start:size]).encode()
            size = len(block)
        if cut := _last_row_end(block, size):
            yield memoryview(block)[:cut]
        rest = bytes(block[cut:size])
    yield memoryview(rest + decode(b"", True).encode() + b"\n")


def _last_row_end(block: bytearray, size: int) -> int:
    """Just after the last line break that is not inside quotes."""
    cut = block.rfind(b"\n", 0, size) + 1
    if block.find(b'"', 0, cut) < 0:
        return cut
    pieces = np.array_split(np.frombuffer(block, np.uint8, cut), 256)  # each stays in the cache
    in_quotes = sum(np.count_nonzero(piece == ord('"')) for piece in pieces) % 2
    return block.rfind(b"\n", 0, block.rfind(b'"', 0, cut)) + 1 if in_quotes else cut


def _parse(
    block: memoryview, header: Header, skip: int, types: dict[str, pa.DataType], decimal: str
) -> pa.Table:
    def skip_remarks(row: arrow_csv.InvalidRow) -> str:
        blank = not row.text.strip(header.delimiter + " \x1a")
        short = row.actual_columns < row.expected_columns
        return "skip" if blank or (short and re.match(_REMARK, row.text)) else "error"

    reading = arrow_csv.ReadOptions(column_names=header.names, skip_rows=skip, block_size=1 << 22)
    parsing = arrow_csv.ParseOptions(delimiter=header.delimiter, invalid_row_handler=skip_remarks)
    cells = arrow_csv.ConvertOptions(column_types=types, null_values=MISSING, decimal_point=decimal)
    try:
        return arrow_csv.read_csv(pa.BufferReader(block), reading, parsing, cells)
    except pa.ArrowInvalid:
        parsing.newlines_in_values = True  # slower, and seldom needed
        return arrow_csv.read_csv(pa.BufferReader(block), reading, parsing, cells)


def _without_remarks(table: pa.Table) -> pa.Table:
    """Drop empty rows and source lines that a spreadsheet has padded to the table's width."""
    typed = [column for column in table.columns if not _is_text(column.type)]
    if any(column.null_count == 0 for column in typed):
        return table
    empty = reduce(pc.and_, (column.is_null() for column in typed), pa.repeat(True, len(table)))
    rows = table.filter(empty)
    texts = [tidy_text(each.cast(pa.string())) for each in rows.columns if _is_text(each.type)]
    filled = sum((each.is_valid().to_numpy() for each in texts), np.zeros(len(rows), int))
    remarks = sum(
        pc.match_substring_regex(each, _REMARK).fill_null(False).to_numpy() for each in texts
    )
    keep = np.ones(len(table), bool)
    keep[np.asarray(empty)] = (filled > 1) | (filled > remarks)
    return table if keep.all() else table.filter(keep)


def _without_total(table: pa.Table) -> pa.Table:
    is_total = len(table) and table[0][-1].as_py() in ("Total", "Totals", "合计", "总计")
    return table[:-1] if is_total else table


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), _KEY_TYPE)


def _with_numbers(table: pa.Table, types: dict[str, pa.DataType], decimal: str) -> pa.Table:
    columns = dict(zip(table.column_names, table.columns, strict=True))
    for name, column in list(columns.items()):
        if column.type == pa.binary():
            column.cast(pa.string())  # raises: the file is not all in the encoding of its start
        elif column.type == pa.string() and types.get(name) is None:
            columns[name] = _numbers_if_all(tidy_text(column.combine_chunks()), decimal)
        elif column.type == pa.null() and name.startswith("Unnamed: "):
            del columns[name]
    return pa.table(columns)


def _numbers_if_all(text: pa.Array, decimal: str) -> pa.Array:
    """Numbers, or else text with decimal points, in which the panel will name the bad cell."""
    first = text.drop_null()[:4096]
    if len(first) and parse_numbers(first, decimal).null_count == len(first):
        return text
    with suppress(pa.ArrowInvalid):
        return text.cast(pa.int64())
    numbers = parse_numbers(text, decimal)
    if numbers.null_count == text.null_count:
        return numbers
    return text if decimal == "." else pc.coalesce(numbers.cast(pa.string()), text)
