"""The command line. Heavy libraries are imported only once a command runs."""

import gc
import io
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import distimp as di
from distimp.errors import InputError, RunError
from distimp.study_file import read_study_file

app = typer.Typer(
    help="Which stock factors matter, and when: MDI, MDA and clustered MDA on purged folds.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
_DATA, _PRICES, _PREPARE = "Data", "Labels from prices", "Preparation within each date"
_STUDY, _RUN = "Study", "Running"


def _option(panel: str | None, metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(
        *names, help=text, metavar=metavar, rich_help_panel=panel, show_default=False
    )


def _use_study_file(context: typer.Context, path: Path | None) -> None:
    if path is not None:
        lists = {p.name: p.multiple or p.nargs == -1 for p in context.command.params if p.name}
        with _explained():
            context.default_map = read_study_file(path, lists)


Text = str | None
Texts = list[str] | None
Count = int | None
Data = Annotated[
    list[str], typer.Argument(help="Files, folders, globs or URLs.", show_default=False)
]
Date = Annotated[Text, _option(_DATA, "COL", "The date column, if its name is unusual.")]
Asset = Annotated[Text, _option(_DATA, "COL", "The asset column, if its name is unusual.")]
DateFormat = Annotated[Text, _option(_DATA, "FORMAT", "How dates are written, as in %d/%m/%Y.")]
Encoding = Annotated[Text, _option(_DATA, "NAME", "Of text files, if it can't be told.")]
Decimal = Annotated[Text, _option(_DATA, "MARK", "The decimal mark, if it can't be told.")]
Sheet = Annotated[Text, _option(_DATA, "NAME", "The sheet, in workbooks that have several.")]
Price = Annotated[Text, _option(_PRICES, "COL", "Make the label: the return over --horizon.")]
Lag = Annotated[Count, _option(_PRICES, "N", "Dates from the factors to the trade (1).")]
Kind = Annotated[Text, _option(_PRICES, "NAME", "return (default), excess, direction, quantile.")]
Quantile = Annotated[float | None, _option(_PRICES, "Q", "The share at each end (0.3).")]


@app.command("plan", help="Show the windows, folds, tasks and memory of a run; fit nothing.")
@app.command("run", help="Measure importance, save the results and write report.html.")
def study(
    context: typer.Context,
    data: Data,
    target: Annotated[str, _option(_DATA, "COL", "The label's column.")],
    horizon: Annotated[
        Count, _option(_DATA, "N", "Dates that a label spans, lag included.")
    ] = None,
    label_end: Annotated[Text, _option(_DATA, "COL", "In place of --horizon: label ends.")] = None,
    date: Date = None,
    asset: Asset = None,
    date_format: DateFormat = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    labels: Annotated[Text, _option(_DATA, "FILE", "A separate file of labels or prices.")] = None,
    features: Annotated[Texts, _option(_DATA, "COL", "Use just these; repeatable.")] = None,
    exclude: Annotated[Texts, _option(_DATA, "COL", "Not a factor; repeatable.")] = None,
    allow: Annotated[
        Texts, _option(_DATA, "COL", "A factor despite the guards; repeatable.")
    ] = None,
    weight: Annotated[Text, _option(_DATA, "COL", "Row weights, for fitting and scoring.")] = None,
    universe: Annotated[
        Text, _option(_DATA, "RULE", "Rows to keep: 'not is_st and close > 2'.")
    ] = None,
    price: Price = None,
    lag: Lag = None,
    kind: Kind = None,
    quantile: Quantile = None,
    transform: Annotated[
        str, _option(_PREPARE, "NAME", "rank (default), zscore or none.")
    ] = "rank",
    winsorise: Annotated[
        float | None, _option(_PREPARE, "SD", "Clip at this many robust SD.")
    ] = None,
    fill: Annotated[Text, _option(_PREPARE, "NAME", "Fill gaps: median, mean or zero.")] = None,
    neutralise: Annotated[Texts, _option(_PREPARE, "COL", "Regress out; repeatable.")] = None,
    model: Annotated[
        Text,
        _option(
            _STUDY,
            "NAME",
            "forest (default), lightgbm, xgboost, random_forest, extra_trees, bagging, tree, "
            "gradient_boosting, hist_gradient_boosting, ridge or linear.",
        ),
    ] = None,
    param: Annotated[Texts, _option(_STUDY, "KEY=VALUE", "A model parameter; repeatable.")] = None,
    methods: Annotated[
        Texts,
        _option(
            _STUDY,
            "NAME,...",
            "mdi, mda, conditional_mda, sfi, drop, each also as clustered_NAME. "
            "By default mdi, mda and clustered_mda.",
        ),
    ] = None,
    scoring: Annotated[
        Text, _option(_STUDY, "NAME", "rank_ic, ic, mse, log_loss, accuracy, auc.")
    ] = None,
    window: Annotated[Count, _option(_STUDY, "N", "Dates in a rolling window.")] = None,
    step: Annotated[
        Text, _option(_STUDY, "N", "Dates between windows, or month, quarter, year.")
    ] = None,
    expanding: Annotated[
        bool, _option(_STUDY, None, "Start at the first date.", "--expanding")
    ] = False,
    latest: Annotated[
        bool, _option(_STUDY, None, "Also end on the last date.", "--latest")
    ] = False,
    cv: Annotated[
        str, _option(_STUDY, "NAME", "kfold (default), walk_forward, combinatorial.")
    ] = "kfold",
    folds: Annotated[Count, _option(_STUDY, "N", "Folds (5), or combinatorial blocks (6).")] = None,
    test_blocks: Annotated[Count, _option(_STUDY, "N", "Combinatorial test blocks (2).")] = None,
    embargo: Annotated[Count, _option(_STUDY, "N", "Dates of embargo (1% of a window).")] = None,
    threshold: Annotated[
        float | None, _option(_STUDY, "RHO", "Group above this |rho| (0.5).")
    ] = None,
    n_groups: Annotated[Text, _option(_STUDY, "N", "Or this many groups, or silhouette.")] = None,
    group: Annotated[
        Texts, _option(_STUDY, "NAME=COL,...", "Or your own groups; repeatable.")
    ] = None,
    uniqueness: Annotated[
        bool, _option(_STUDY, None, "Weigh by label uniqueness.", "--uniqueness")
    ] = False,
    half_life: Annotated[float | None, _option(_STUDY, "N", "Halve weights every N dates.")] = None,
    n_repeats: Annotated[int, _option(_STUDY, "N", "Shuffles on each date (1).")] = 1,
    random_state: Annotated[int, _option(_STUDY, "N", "The seed (0).")] = 0,
    out: Annotated[Path | None, _option(_RUN, "DIR", "Where to save, and resume from.")] = None,
    cluster: Annotated[Text, _option(_RUN, "FILE", "A cluster file, or local.")] = None,
    scheduler: Annotated[Text, _option(_RUN, "ADDRESS", "A running Dask scheduler.")] = None,
    config: Annotated[
        Path | None,
        typer.Option(
            help="These options in YAML; the command line overrides it.",
            metavar="FILE",
            rich_help_panel=_RUN,
            is_eager=True,
            callback=_use_study_file,
        ),
    ] = None,
) -> None:
    options = dict(locals())
    from distimp.study_options import make_study

    with _explained():
        if context.info_name == "plan":
            planned = make_study(options)
            typer.echo(
                f"{planned.describe()}\n\n{planned.folds.to_string(index=False, max_rows=20)}"
            )
            return
        if out is None:
            raise InputError("Give --out DIR, the folder for the results.")
        planned = make_study(options)
        with di.open_cluster(cluster, scheduler) as client:
            result = planned.run(client, out, progress=True)
        _present(result, out)


@app.command()
def demo(
    out: Annotated[
        Path | None, _option(None, "DIR", "Also save the results and report here.")
    ] = None,
) -> None:
    """Show on a known truth how MDI pays noise, MDA hides copies and clustered MDA is right."""
    from rich.console import Console

    from distimp.demo import run_demo

    with _explained():
        result = run_demo(Console(), out)
        if out is not None:
            typer.echo(f"Report: {result.report(out)}")


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder of results.")],
    regimes: Annotated[
        Path | None, _option(None, "FILE", "A table of dates and regimes to split importance by.")
    ] = None,
) -> None:
    """Print the summary of saved results, and write their report.html again."""
    from distimp.panel.regimes import read_regimes

    with _explained():
        # An earlier state of the results gets a page of its own name.
        page = folder.with_suffix(".html") if folder.expanduser().is_file() else folder
        _present(di.load(folder), page, regimes and read_regimes(regimes))


@app.command()
def convert(
    data: Data,
    out: Annotated[str, _option(_DATA, "PATH", "A new .parquet file, or a new folder.")],
    date: Date = None,
    asset: Asset = None,
    date_format: DateFormat = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    matrices: Annotated[
        bool, _option(_DATA, None, "Each file is a date x stock matrix.", "--matrices")
    ] = False,
    price: Price = None,
    horizon: Annotated[Count, _option(_PRICES, "N", "Dates that the stock is held.")] = None,
    lag: Lag = None,
    kind: Kind = None,
    quantile: Quantile = None,
    name: Annotated[Text, _option(_PRICES, "COL", "What to call the label (label).")] = None,
) -> None:
    """Write any readable data as date-ordered Parquet, from which workers read their own dates."""
    options = {key: value for key, value in locals().items() if value is not None}
    with _explained():
        typer.echo(di.convert(options.pop("data"), **options))


def _present(result: Any, page: Path, regimes: Any = None) -> None:
    from rich.console import Console

    from distimp.report.terminal import print_summary

    print_summary(result, Console())
    typer.echo(f"Report: {result.report(page, regimes=regimes)}")


@contextmanager
def _explained() -> Iterator[None]:
    """One message and no traceback: exit 2 for bad input, and 1 for a failed run."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: typer.echo(f"Warning: {message}", err=True)
        try:
            yield
        except (InputError, RunError, OSError) as error:
            typer.echo(f"Error: {error}", err=True)
            raise typer.Exit(2 if isinstance(error, InputError) else 1) from None


def main() -> None:
    """The `distimp` command."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a name that the terminal can't show is no crash
            stream.reconfigure(errors="backslashreplace")
    # Searching all that the libraries import for garbage takes a third of a small run.
    gc.set_threshold(*gc.get_threshold()[:2], 100)
    try:
        app(prog_name="distimp")
    except SystemExit as ending:
        # After Ctrl-C or a failure all is saved and closed, but Python would wait for running fits.
        if ending.code and any(each.name.startswith("distimp") for each in threading.enumerate()):
            sys.stdout.flush()
            os._exit(ending.code if isinstance(ending.code, int) else 1)
        raise
    finally:
        # Nor need it be searched on the way out, unless a cluster left key files to remove.
        if "distributed" not in sys.modules:
            gc.freeze()
