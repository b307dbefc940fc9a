"""Every window's folds, counted and checked before anything is fitted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from distimp.errors import InputError
from distimp.panel.panel import Panel
from distimp.plan.splitters import Fold, Splitter
from distimp.plan.windows import Window, Windows

FEWEST_TRAINING_DATES = 2
FEWEST_TRAINING_ROWS = 5
ROLES = ("unused", "train", "test", "purged", "embargoed")


@dataclass(frozen=True)
class WindowPlan:
    """A window and its folds. With no splitter there is one fold, which tests nothing."""

    window: Window
    dates: pd.Index
    folds: tuple[Fold, ...]
    roles: np.ndarray  # folds x dates, indexes into ROLES; a date trains if any of its rows does
    counts: tuple[dict[str, int], ...]  # each fold's rows, by what becomes of them
    overlap: int  # dates that a label spans; where they differ, what nine in ten stay within

    @property
    def label(self) -> str:
        """The last date, as it is written in messages."""
        return date_text(self.dates[-1])

    def dates_with(self, role: str, fold: Fold) -> np.ndarray:
        """Positions among the panel's dates of those that have this role in a fold."""
        return self.window.start + np.flatnonzero(self.roles[fold.number] == ROLES.index(role))


def date_text(date: Any) -> str:
    """A date without its midnight, or a whole-number period."""
    return str(date).removesuffix(" 00:00:00")


def schedule(panel: Panel, windows: Windows | None, cv: Splitter | None) -> list[WindowPlan]:
    """Lay the windows and their folds, refusing any fold with too little to train on."""
    whole = [Window(0, len(panel.dates), point_in_time=False)]
    laid = windows.lay(panel.dates) if windows else whole
    return [_plan_window(panel, window, cv) for window in laid]


def _plan_window(panel: Panel, window: Window, cv: Splitter | None) -> WindowPlan:
    kept = window.keeps(panel.spans.date, panel.spans.end)
    date, end, rows = panel.spans.date[kept], panel.spans.end[kept], panel.spans.rows[kept]
    dates = panel.dates[window.start : window.stop]
    where = f"The window of {len(dates)} dates ending {date_text(dates[-1])}"
    if not len(date):
        raise InputError(
            f"{where} holds no label that ends by then. Use a longer window or a shorter horizon."
        )
    try:
        folds = cv.folds(date, end, len(dates)) if cv else [Fold(0, ())]
    except InputError as error:
        raise InputError(f"{where} can't be split: {error}") from None
    roles = np.zeros((len(folds), len(dates)), np.int8)
    counts = []
    for fold in folds:
        masks = _fates(fold, date, end)
        for role, mask in masks.items():
            roles[fold.number, date[mask] - window.start] = ROLES.index(role)
        counts.append({f"{role}_rows": int(rows[masks[role]].sum()) for role in ROLES[1:]})
        _require_training(where, fold, len(np.unique(date[masks["train"]])), counts[-1])
    overlap = np.quantile(end - date, 0.9, weights=rows, method="inverted_cdf")
    return WindowPlan(window, dates, tuple(folds), roles, tuple(counts), int(overlap))


def _fates(fold: Fold, date: np.ndarray, end: np.ndarray) -> dict[str, np.ndarray]:
    """Masks of the rows by role; for a date with several roles, the last one here counts."""
    train = fold.trains(date, end)
    if not fold.blocks:
        return {"purged": ~train, "embargoed": ~train, "test": ~train, "train": train}
    dropped = fold.considers(date) & ~train
    purged = dropped & fold.overlaps(date, end)
    test = fold.tests(date)
    return {"purged": purged, "embargoed": dropped & ~purged, "test": test, "train": train}


def _require_training(where: str, fold: Fold, n_dates: int, counts: dict[str, int]) -> None:
    lost = counts["purged_rows"] + counts["embargoed_rows"]
    enough_dates = n_dates >= FEWEST_TRAINING_DATES or not lost
    if enough_dates and counts["train_rows"] >= FEWEST_TRAINING_ROWS:
        return
    reach = max((reach - last for _, last, reach in fold.blocks), default=0)
    raise InputError(
        f"{where} leaves fold {fold.number} only {counts['train_rows']:,} training rows on "
        f"{n_dates} dates, after purging {counts['purged_rows']:,} rows and embargoing "
        f"{counts['embargoed_rows']:,}; it needs {FEWEST_TRAINING_ROWS} rows on "
        f"{FEWEST_TRAINING_DATES} dates. Its longest test label ends {reach} dates after its "
        "block. Use a longer window, shorter labels or embargo, other folds, or WalkForward."
    )
