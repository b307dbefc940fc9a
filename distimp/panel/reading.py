"""Read a panel from files."""

from copy import deepcopy
from dataclasses import asdict, replace
from typing import Any

import pyarrow as pa

from distimp.errors import InputError, listing
from distimp.panel.apart import files_source, index_labels, label_source
from distimp.panel.dates import settle_format
from distimp.panel.files import File, Paths, find_files, in_threads, is_table, path_list, shown
from distimp.panel.frames import frame_columns
from distimp.panel.joining import LabelSource
from distimp.panel.labels import LABEL_END, Recipe
from distimp.panel.layouts import Layout, load_frame
from distimp.panel.names import Columns, flat_name, label_group, require_column
from distimp.panel.options import Names, Options
from distimp.panel.panel import Panel, Scan, scan_columns
from distimp.panel.parquet import sample_pieces, scan_pieces
from distimp.panel.pieces import Piece, list_pieces
from distimp.panel.preparation import Preparation
from distimp.panel.roles import assign_roles, find_keys, floats_to_sample
from distimp.panel.stacking import common_schema
from distimp.panel.text import Spelling


def read_panel(
    paths: Paths,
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
    labels: Any = None,
    price: str | None = None,
    lag: int | None = None,
    kind: str | None = None,
    quantile: float | None = None,
    date_format: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    storage_options: dict[str, Any] | None = None,
) -> Panel:
    """Read a panel from Parquet, Feather, CSV, TSV or Excel files.

    The files may be one long table, a file for each date or each stock, or a date x stock
    matrix for each factor. Long Parquet tables stay on disk, and workers read their own dates.

    Parameters
    ----------
    paths : path or sequence of paths
        Files, folders, globs or fsspec URLs.
    target, horizon, label_end, date, asset, features, exclude, weight, transform, universe, allow
        As in `Panel`.
    labels : table or paths, optional
        Where the target is, if not beside the factors. A `label_end` column there is used
        when neither `horizon` nor `label_end` is given.
    price : str, optional
        Make the target from this column, of `labels` if given, as `forward_labels` does.
        `horizon` then counts the dates held, and purging uses each label's true end.
    lag, kind, quantile
        As in `forward_labels`.
    date_format : str, optional
        As in `Panel`.
    encoding, decimal : str, optional
        Of text files, where they can't be told from the files.
    sheet : str, optional
        Of workbooks that have several.
    storage_options : dict, optional
        Passed to fsspec, on the client and on the workers.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for day in ("20230316", "20230317"):
    ...         _ = pathlib.Path(folder, f"{day}.csv").write_text("code,ep,ret\\n1,3%,1\\n2,5%,0")
    ...     read_panel(folder, "ret", horizon=1).n_rows
    4
    """
    arguments = dict(locals())
    recipe = Recipe.asked(price, horizon, flat_name(target), lag=lag, kind=kind, quantile=quantile)
    if recipe:
        arguments |= {"horizon": None, "label_end": label_end or LABEL_END}
    spelling = Spelling(date, asset, date_format, encoding, decimal, sheet)
    files = find_files(paths, storage_options)
    source = None
    if labels is not None:
        source = label_source(labels, flat_name(target), spelling, recipe, storage_options)
        if horizon is None and label_end is None and LABEL_END in source.names:
            arguments["label_end"] = LABEL_END
    options = Options.checked(arguments)
    layout = _layout(spelling, options, source, recipe)
    scan = _scan_on_disk(files, layout, options, source, recipe)
    scan = scan or _scan_in_memory(files, layout, options, source, recipe)
    sources = path_list(paths) + ([] if labels is None or is_table(labels) else path_list(labels))
    notes = [*layout.notes.values(), *([recipe.describe()] if recipe else [])]
    panel = Panel.from_scan(scan, options, map(shown, sources), notes)
    panel.options |= {"from_prices": asdict(recipe)} if recipe else {}
    return panel


def _layout(
    spelling: Spelling, options: Options, source: LabelSource | None, recipe: Recipe | None
) -> Layout:
    assets = source.load().assets if source else None
    matrix_names = [recipe.price if recipe else options.target]
    return Layout(
        spelling,
        matrix_names,
        set(() if assets is None else assets),
        options.not_keys,
        options.exclude,
    )


def _scan_in_memory(
    files: list[File],
    layout: Layout,
    options: Options,
    source: LabelSource | None,
    recipe: Recipe | None,
) -> Scan:
    frame = load_frame(files, layout)
    if recipe and not source:
        source = index_labels(frame, layout.spelling, recipe)
    columns, known = _with_labels(frame_columns(frame), options, source)
    return scan_columns(columns, options, known | _known(files, list(frame)))


def _scan_on_disk(
    files: list[File],
    layout: Layout,
    options: Options,
    source: LabelSource | None,
    recipe: Recipe | None,
) -> Scan | None:
    """Scan the files where they lie, if they are Parquet and stack into one long table."""
    if any(file.format != "parquet" or file.compression for file in files):
        return None
    trial = deepcopy(layout)
    if (found := _long_pieces(files, trial)) is None:
        layout.notes["memory"] = (
            "These files had to be joined in memory; `distimp convert` does it once."
        )
        return None
    layout.notes, (pieces, schema) = trial.notes, found
    if recipe and not source:
        source = files_source(files, recipe.price, layout.spelling, recipe)
    types = dict(zip(map(flat_name, schema.names), schema.types, strict=True))
    floats = floats_to_sample(types, options)
    sample, known = _with_labels(sample_pieces(pieces, types, floats), options, source)
    roles, unused = assign_roles(sample, options, known | _known(files, schema.names))
    return Scan(sample, roles, unused, *scan_pieces(pieces, roles, source), in_memory=False)


def _long_pieces(files: list[File], layout: Layout) -> tuple[list[Piece], pa.Schema] | None:
    """The row groups and columns of files that stack, with the keys that their paths hold."""
    pieces, schemas, stems = [], list[pa.Schema](), {file.stem for file in files}
    for schema, own in in_threads(list_pieces, files):
        pieces += own
        if own and not (schemas and schema.equals(schemas[-1])):
            schemas.append(schema)
            layout.add(own[0].file, own[0].head(), stems)
    if not pieces:
        raise InputError(f"{files[0]} has no rows.")
    if len(layout.families) > 1 or layout.families[0].is_matrix:
        return None
    named = {file: layout.with_name_keys(file, len(files)) for file in files}
    paths = {key: pa.string() for file in named.values() for key, _ in file.keys}
    schema = common_schema([*schemas, pa.schema(paths)])
    return [replace(piece, file=named[piece.file]) for piece in pieces], schema


def _known(files: list[File], names: list[str]) -> dict[str, str]:
    partitions = {key: "a partition key" for file in files for key, _ in file.keys}
    return partitions | label_group(names)


def _with_labels(
    columns: Columns, options: Options, source: LabelSource | None
) -> tuple[Columns, dict[str, str]]:
    """The columns with the labels beside them, and those that are no factors for that reason."""
    if source is None:
        return columns, {}
    target = require_column(options.target, "target, with labels,", source.names)
    if clash := {target, options.label_end} & set(columns) & set(source.names):
        raise InputError(
            f"{listing(clash)} would come from the labels, but the factors have such a column too. "
            "Rename one, or give the target another name."
        )
    date, asset = find_keys(columns, options)
    date_format = settle_format(columns[date], options.date_format)
    joined = source.load().join(columns, date, asset, date_format)
    return joined, {name: "in the labels" for name in source.names if name not in columns}
