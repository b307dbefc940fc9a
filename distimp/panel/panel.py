"""The validated panel that every study starts from."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from html import escape
from typing import Any, Self

import pandas as pd

from distimp.panel.columns.dates import date_index
from distimp.panel.columns.names import label_group, require_column
from distimp.panel.columns.tables import as_frame, frame_columns
from distimp.panel.options import Names, Options
from distimp.panel.preparation import Preparation
from distimp.panel.scan import Scan, scan_columns

_ROW_REASONS = {
    "universe": ("outside the universe", "they don't pass the universe filter"),
    "padding": ("padding", "every factor is missing"),
    "missing": ("no label", "the label is missing"),
    "infinite": ("infinite label", "the label is infinite"),
    "endless": ("no label end", "the label's end is missing"),
}


class Panel:
    """Factors and a label for each date and asset, validated once.

    The frame is neither copied nor changed.

    Parameters
    ----------
    frame : pandas, Polars or Arrow table
        One row for each date and asset. Both may be index levels, as in qlib and alphalens.
    target : str
        The label's column: numbers, flags or the names of classes.
    horizon : int, optional
        How many of the panel's dates a label looks ahead, execution lag included; 0 if labels
        don't overlap. Either this or `label_end` is required.
    label_end : str, optional
        The column with the last date that each label depends on.
    date, asset : str, optional
        The key columns, if they don't have usual names. Unique dates are a single series.
    features : sequence of str, optional
        The factors. By default, every numeric or category column that isn't bookkeeping.
    exclude : sequence of str, optional
        Columns that are not factors.
    weight : str, optional
        The column with each row's weight, for fitting and scoring.
    transform : {"rank", "zscore", "none"} or Preparation
        What is done to the factors within each date.
    universe : str, optional
        The rows to keep: a flag column, or conditions such as "not is_st and close > 2".
    allow : sequence of str, optional
        Columns to use as factors although they look like bookkeeping or like the future.
    date_format : str, optional
        How dates are written: a `strptime` format, "excel", "integer", "s" or "ms".

    Attributes
    ----------
    dates : pandas.Index
        Every date that has a row, in order.
    features : tuple of str
        The factors.
    left_out : pandas.DataFrame
        The columns and rows that a study won't use, with the reasons.
    notes : tuple of str
        How the data was read.

    Examples
    --------
    >>> frame = pd.DataFrame(
    ...     {"date": [1, 1, 2, 2], "code": list("abab"), "ep": [0.3, 0.1, 0.2, 0.4], "ret": 0.1}
    ... )
    >>> Panel(frame, "ret", horizon=1).features
    ('ep',)
    """

    def __init__(
        self,
        frame: Any,
        target: str,
        *,
        horizon: int | None = None,
        label_end: str | None = None,
        date: str | None = None,
        asset: str | None = None,
        features: Names = None,
        exclude: Names = None,
        weight: str | None = None,
        transform: str | Preparation = "rank",
        universe: str | None = None,
        allow: Names = None,
        date_format: str | None = None,
    ) -> None:
        options = Options.checked(locals())
        frame = as_frame(frame)
        self._adopt(scan_columns(frame_columns(frame), options, label_group(frame)), options)

    @classmethod
    def from_scan(
        cls, scan: Scan, options: Options, sources: Iterable[str], notes: Iterable[str]
    ) -> Self:
        """The panel of files that `read_panel` has scanned."""
        panel = cls.__new__(cls)
        panel._adopt(scan, options)
        panel.sources, panel.notes = tuple(sources), (*notes, *panel.notes)
        return panel

    def _adopt(self, scan: Scan, options: Options) -> None:
        roles, coding = scan.roles, scan.census.coding
        self.dates = date_index(coding.dates, roles.date_format)
        self.features, self.categories = roles.features, coding.categories
        self.target, self.horizon = roles.target, roles.horizon
        self.is_series, self.has_weights = coding.is_series, roles.weight is not None
        self.rows_per_date, self.spans = scan.census.rows_per_date, scan.census.spans
        self.n_rows = int(self.rows_per_date.sum())
        self.target_is_numeric = roles.target not in roles.coded
        self.target_levels, self.has_classes = scan.target_levels()
        self.preparation = Preparation("none") if self.is_series else options.transform
        self.options = replace(options, transform=self.preparation).as_json()
        on_purpose = (*options.allow, *(options.features or ()))
        self.allowed = frozenset(require_column(n, "allow", scan.sample) for n in on_purpose)
        self.readers, self.in_memory = scan.readers, scan.in_memory
        self.sources: tuple[str, ...] = ()
        self.notes = scan.notes(options)
        self._unused, self._row_counts = scan.unused, scan.census.left_out

    @cached_property
    def left_out(self) -> pd.DataFrame:
        columns = [("column", name, 0, reason) for name, reason in self._unused.items()]
        rows = [
            ("rows", name, self._row_counts[key], reason)
            for key, (name, reason) in _ROW_REASONS.items()
            if self._row_counts[key]
        ]
        table = pd.DataFrame(columns + rows, columns=["what", "name", "rows", "reason"])
        return table.astype({"rows": "int64"})

    def _facts(self) -> dict[str, str]:
        first, last = self.dates[[0, -1]].astype(str)
        width = (
            "a single series" if self.is_series else f"up to {self.rows_per_date.max():,} assets"
        )
        kind = f"{len(self.target_levels or ())} classes" if self.has_classes else "continuous"
        span = f"ends in {self.options['label_end']!r}"
        span = span if self.horizon is None else f"horizon {self.horizon}"
        return {
            "rows": f"{self.n_rows:,}: {len(self.dates):,} dates from {first} to {last}, {width}",
            "factors": f"{len(self.features):,}, {self.preparation.describe()}",
            "target": f"{self.target!r}, {kind}, {span}",
            "left out": f"{len(self._unused):,} columns and {self._row_counts.total():,} rows",
        }

    def __repr__(self) -> str:
        return "\n".join(["Panel", *(f"  {key:9} {fact}" for key, fact in self._facts().items())])

    def _repr_html_(self) -> str:
        facts = (*self._facts().items(), *(("note", note) for note in self.notes))
        lines = "".join(f"<tr><th>{key}</th><td>{escape(fact)}</td></tr>" for key, fact in facts)
        left_out = self.left_out.to_html(index=False, max_rows=30) if len(self.left_out) else ""
        return f"<table><caption>Panel</caption>{lines}</table>{left_out}"
