"""Read delimited text, as people save it, into Arrow tables."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Any

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from distimp.errors import InputError
from distimp.panel.columns.cells import MISSING
from distimp.panel.files.header import Header, find_decimal, find_header
from distimp.panel.files.spelling import Spelling
from distimp.panel.files.threads import in_threads
from distimp.panel.files.tidying import REMARK, marked_cells, with_numbers, without_remarks

_HEAD_BYTES = 1 << 21
_BLOCK_BYTES, _WIDEST_BLOCK_BYTES = 1 << 23, 1 << 26
_BYTES_A_COLUMN = 1 << 14
_MOST_LINES_OF_A_ROW = 100
_ENCODINGS = ["utf_8", "utf_16", "gb18030"]
_KEY_TYPE = pa.dictionary(pa.int32(), pa.string())
_FRACTION = re.compile(r"-?\d+[.,]\d+([eE][-+]?\d+)?|")
_ZERO_LED = re.compile(r"(?m)^ *0\d+ *$")
_NO_TIMES = ["never"]  # Arrow would move a time with an offset to another day


@dataclass(frozen=True)
class _Parser:
    """Parses blocks of whole rows, each column as numbers if all its cells are."""

    header: Header
    where: str
    decimal: str | None  # None if the first rows don't tell, as when a factor begins late
    texts: dict[str, pa.DataType]
    floats: dict[str, pa.DataType]  # going by the first rows

    def __call__(self, numbered: tuple[int, np.ndarray]) -> pa.Table:
        """Most blocks are clean, and Arrow is faster if it needn't find types or odd rows."""
        types = self.floats | self.texts
        try:
            table = self._parse(*numbered, types)
        except pa.ArrowInvalid:
            types = self.texts
            table = self._parse(
                *numbered, types, newlines_in_values=True, invalid_row_handler=self._skip_remark
            )
        decimal = self.decimal or find_decimal(
            marked_cells(table, types), self.header.delimiter, self.where
        )
        return with_numbers(without_remarks(table), types, decimal or ".")

    def _parse(
        self, number: int, block: np.ndarray, types: dict[str, pa.DataType], **parsing: Any
    ) -> pa.Table:
        reading = arrow_csv.ReadOptions(
            column_names=self.header.names,
            skip_rows=0 if number else self.header.n_lines,
            block_size=_block_bytes(self.header) // 4,  # stays in the cache
            use_threads=False,
        )
        return arrow_csv.read_csv(
            pa.BufferReader(block),
            reading,
            arrow_csv.ParseOptions(delimiter=self.header.delimiter, **parsing),
            arrow_csv.ConvertOptions(
                column_types=types,
                null_values=MISSING,
                decimal_point=self.decimal or ".",
                timestamp_parsers=_NO_TIMES,
            ),
        )

    def _skip_remark(self, row: arrow_csv.InvalidRow) -> str:
        blank = not row.text.strip(self.header.delimiter + " \x1a")
        short = row.actual_columns < row.expected_columns
        return "skip" if blank or (short and re.match(REMARK, row.text)) else "error"


def text_tables(raw: Any, where: str, spelling: Spelling) -> Iterator[pa.Table]:
    """A stream's rows, in blocks of bounded size."""
    stream = io.BufferedReader(raw, _HEAD_BYTES)
    head = stream.peek()
    encoding = spelling.encoding or _encoding(head, where)
    header = find_header(io.TextIOWrapper(io.BytesIO(head), encoding, "replace"), where)
    decimal = spelling.decimal or find_decimal(header.rows, header.delimiter, where)
    parse = _Parser(header, where, decimal, *_column_types(header, spelling))
    if encoding != "utf_8":
        recoded = pa.transcoding_input_stream(pa.PythonFile(stream, "r"), encoding, "utf_8")
        stream = io.BufferedReader(recoded)
    try:
        yield from in_threads(parse, enumerate(_blocks(stream, _block_bytes(header))))
    except (UnicodeError, pa.ArrowInvalid) as error:
        cause = re.sub(r"Row #\d+: ", "", str(error))[:300]  # it counts from the block's start
        remedy = "Set encoding." if re.search("(?i)utf-?8|codec", cause) else "Correct the row."
        raise InputError(f"{where} can't be read: {cause}. {remedy}") from None


def _encoding(head: bytes, where: str) -> str:
    whole_characters = len(head) < _HEAD_BYTES or b"\0" in head
    sample = head if whole_characters else head[: max(map(head.rfind, b"\r\n"))]
    if (match := charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS).best()) is None:
        raise InputError(f"{where} is not UTF-8, UTF-16 or GBK text. Set encoding, or save it so.")
    return match.encoding


def _column_types(
    header: Header, spelling: Spelling
) -> tuple[dict[str, pa.DataType], dict[str, pa.DataType]]:
    """The columns that must stay text to keep their zeros, and those that seem to be floats."""
    texts, floats = {}, {}
    for name, cells in zip(header.names, zip_longest(*header.rows, fillvalue=""), strict=False):
        if _FRACTION.fullmatch(next(filter(None, cells), "")):
            floats[name] = pa.float64()
        elif _ZERO_LED.search("\n".join(cells)):
            texts[name] = pa.string()
    return texts | dict.fromkeys(spelling.keys_among(header.names), _KEY_TYPE), floats


def _block_bytes(header: Header) -> int:
    """Each block costs some time for each column, so a wide table gets larger ones."""
    return min(max(_BLOCK_BYTES, _BYTES_A_COLUMN * len(header.names)), _WIDEST_BLOCK_BYTES)


def _blocks(stream: io.BufferedReader, size: int) -> Iterator[np.ndarray]:
    """Whole rows; a line break inside quotes ends none."""
    buffer = np.frombuffer(pa.allocate_buffer(size), np.uint8)
    while len(block := buffer[: stream.readinto(buffer.data)]):
        rest, quotes = b"", np.count_nonzero(block == ord('"'))
        for line in islice(stream, _MOST_LINES_OF_A_ROW):
            rest += line
            if (quotes + rest.count(b'"')) % 2 == 0:
                break
        rest += b"\n"  # Arrow can't skip a header that ends the file
        # Arrow's memory is used again, where fresh pages would cost more than the reading.
        whole = np.frombuffer(pa.allocate_buffer(len(block) + len(rest)), np.uint8)
        yield np.concatenate([block, np.frombuffer(rest, np.uint8)], out=whole)
