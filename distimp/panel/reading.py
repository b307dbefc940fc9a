"""Read a panel from files."""

from dataclasses import asdict
from typing import Any

from distimp.panel.apart import label_source
from distimp.panel.columns.names import flat_name
from distimp.panel.columns.tables import is_table
from distimp.panel.files.file import shown
from distimp.panel.files.finding import Paths, find_files, path_list
from distimp.panel.files.spelling import Spelling
from distimp.panel.labels import LABEL_END, Recipe
from distimp.panel.options import Names, Options
from distimp.panel.panel import Panel
from distimp.panel.preparation import Preparation
from distimp.panel.sources import Sources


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
    scan, notes = Sources(files, spelling, options, source, recipe).scan()
    sources = path_list(paths) + ([] if labels is None or is_table(labels) else path_list(labels))
    notes += [recipe.describe()] if recipe else []
    panel = Panel.from_scan(scan, options, map(shown, sources), notes)
    panel.options |= {"from_prices": asdict(recipe)} if recipe else {}
    return panel
