"""Labels that come from other files or from prices, which a worker can fetch for itself."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from threading import Lock
from typing import Any

import pandas as pd

from distimp.panel.columns.names import flat_name, usual_keys
from distimp.panel.columns.tables import as_frame, frame_columns, is_table
from distimp.panel.files.file import File
from distimp.panel.files.finding import find_files
from distimp.panel.files.layouts import Layout
from distimp.panel.files.loading import load_frame
from distimp.panel.files.spelling import Spelling
from distimp.panel.joining import Labels, LabelSource
from distimp.panel.labels import Recipe, long_frame

_LOADING = Lock()


@dataclass(frozen=True)
class LabelFiles:
    """Small to send; each process loads the labels once."""

    files: tuple[File, ...] = field(repr=False)
    spelling: Spelling
    column: str
    recipe: Recipe | None
    names: tuple[str, ...] = field(default=(), compare=False)

    def load(self) -> Labels:
        with _LOADING:
            return _load(self)

    def between(self, first: int, last: int) -> "LabelFiles":
        return self


def label_source(
    labels: Any,
    target: str,
    spelling: Spelling,
    recipe: Recipe | None,
    storage_options: dict[str, Any] | None,
) -> LabelSource:
    """The labels in a table or in files, or those that `recipe` makes of the prices there."""
    column = recipe.price if recipe else target
    if not is_table(labels):
        return files_source(find_files(labels, storage_options), column, spelling, recipe)
    frame = as_frame(labels.to_frame(column) if isinstance(labels, pd.Series) else labels)
    names = [flat_name(name) for name in frame.columns]
    is_long = column in names or frame.index.nlevels > 1 or usual_keys("asset", names)
    return index_labels(frame if is_long else long_frame(frame, column), spelling, recipe)


def files_source(
    files: list[File], column: str, spelling: Spelling, recipe: Recipe | None
) -> LabelFiles:
    """The labels of some files, loaded here once to learn their columns."""
    source = LabelFiles(tuple(files), spelling, column, recipe)
    return replace(source, names=source.load().names)


def index_labels(frame: pd.DataFrame, spelling: Spelling, recipe: Recipe | None) -> Labels:
    """Index a frame's labels, or those made of its prices."""
    columns = frame_columns(frame)
    date, asset = (name if name in columns else None for name in (spelling.date, spelling.asset))
    if recipe:
        columns = recipe.make(columns, replace(spelling, date=date, asset=asset))
    return Labels.of(columns, date, asset, spelling.date_format)


@lru_cache(maxsize=2)
def _load(source: LabelFiles) -> Labels:
    files, only = list(source.files), source.column if source.recipe else None
    # One file that lacks the column is a matrix of it, whatever its name.
    layout = Layout(source.spelling, source.column, lone_matrix=len(files) == 1)
    return index_labels(load_frame(files, layout, only), source.spelling, source.recipe)
