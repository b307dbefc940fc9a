"""`distimp demo`: the three methods on a panel whose truth is known."""

from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console
from rich.table import Table

import distimp as di

_TRUTHS = {
    "value": "strongest signal, 6 copies",
    "momentum": "second signal, 3 copies",
    "quality": "weakest signal, alone",
    "noise": "8 columns of pure noise",
}


def run_demo(console: Console, out: Path | None) -> Any:
    """Run the study, and print what each method makes of each family of factors."""
    panel = di.Panel(di.datasets.make_factors(250, 300), target="ret", horizon=1)
    result = di.importance(panel, out=out, progress=True)
    rows = result.summary()
    rows["family"] = rows["name"].str.partition("_")[0]
    best = rows.sort_values("mean").groupby(["method", "family"]).last()
    skill = result.skill.iloc[0]
    console.print(
        f"{panel.n_rows:,} generated rows, {len(panel.features)} factors, 5 purged folds.\n"
        f"Out-of-sample rank IC {skill['score']:.3f} ± {skill['se']:.3f}.\n",
        highlight=False,
    )
    console.print(_table(best))
    noise_share = rows.query("method == 'mdi' and family == 'noise'")["mean"].sum()
    alone, together = _order(best.loc["mda"].drop("noise")), _order(best.loc["clustered_mda"])
    console.print(
        f"\n[bold]MDI pays noise:[/] the noise columns take {noise_share:.0%} of it."
        f"\n[bold]MDA hides copies,[/] which cover for one another: {alone}."
        f"\n[bold]Clustered MDA[/] shuffles copies together: {together}.",
        highlight=False,
    )
    return result


def _order(families: pd.DataFrame) -> str:
    return " > ".join(families["mean"].sort_values(ascending=False).index)


def _table(best: pd.DataFrame) -> Table:
    table = Table("Truth", box=None, caption="Each family's best factor or group, ± SE")
    for title in ("MDI", "MDA", "Clustered MDA"):
        table.add_column(title, justify="right", no_wrap=True)
    for family, truth in _TRUTHS.items():
        mdi, *shuffled = (best.loc[method, family] for method in ("mdi", "mda", "clustered_mda"))
        cells = [f"{row['mean']:.3f} ± {row['se']:.3f}" for row in shuffled]
        table.add_row(f"[bold]{family}[/]: {truth}", f"{mdi['mean']:.3f}", *cells)
    return table
