"""Catch columns from the future, and a horizon that is too short for the labels."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from distimp.errors import InputError
from distimp.jit import kernel
from distimp.panel.overlap import overlap_shown
from distimp.panel.panel import Panel
from distimp.panel.slab import Slab
from distimp.ranks import rank_codes, run_bounds

_NEAR_COPY = 0.9
_SAME_ORDER = 0.99
_SUSPECT = 0.15
# Standard errors from zero: few for a column that its name accuses, more for one among thousands.
_Z_NAMED, _Z_ANY = 2.0, 4.5
_LEAST_ROWS, _ROWS_OF_A_DATE, _SHARE = 512, 64, 32
_ASSETS_FOLLOWED = 24

_FUTURE = re.compile(
    r"(?<![a-z])(fwd|fret|forward|future|fut|next|nxt|lead|ahead|label|target|tomorrow)"
    r"(ret|returns?|day|week|month)?(?![a-z])|^y(_?\d+[a-z]?|_true)?$|_nm$|t\+\d|ref\(.*, ?-\d"
    r"|未来|下期|下月|下周|次日|次月|标签|远期"
)
_PAST = re.compile(r"(?<![a-z])(past|lag|lagged|prev|previous|prior|trailing|hist)(?![a-z])|过去")
_RETURN = re.compile(r"(?<![a-z])(f|ex|log|fwd)?(ret|rtn)|return|excess|pct_?ch|^\d+d$|收益|涨")
_RISK = re.compile(r"vol|std|var|abs|risk|turnover|波动|换手")
_LENGTH = re.compile(r"\d+ ?(days?|min|[dwmqyh日天周月年])?(?![a-z])")


@dataclass(frozen=True)
class Evidence:
    """A little of a slab, which adds up over the panel."""

    sums: np.ndarray  # by feature: rank x label's rank, each squared, and degrees of freedom
    date: np.ndarray  # of the labels of a few assets, much the same ones in every slab
    asset: np.ndarray
    label: np.ndarray


def inspect(slab: Slab, is_series: bool) -> Evidence:
    """Gather evidence from a sample of the labelled rows."""
    labelled = np.flatnonzero(~np.isnan(slab.target))
    if not len(labelled):
        return Evidence(np.zeros((4, len(slab.values))), *(labelled,) * 3)
    bounds = run_bounds(slab.date[labelled])
    if is_series:
        rows = labelled[:: max(1, len(labelled) // (2 * _LEAST_ROWS))]
    else:
        rows = labelled[_sample(bounds, int(slab.date[0]))]
    lines = np.empty((len(slab.values) + 1, len(rows)), np.float32)
    slab.values.take(rows, axis=1, out=lines[:-1], mode="clip")
    lines[-1] = slab.target[rows].clip(-3e38, 3e38)
    edges = np.array([0, len(rows)]) if is_series else run_bounds(slab.date[rows])
    # Asset hashes are uniform, so the lowest ones are a sample that other slabs share.
    highest = min(1.0, _ASSETS_FOLLOWED / np.diff(bounds).max()) * 2.0**64
    followed = labelled[slab.asset[labelled] <= highest]
    labels = slab.date[followed], slab.asset[followed], slab.target[followed]
    return Evidence(_rank_sums(rank_codes(lines, edges)[0], edges), *labels)


def judge(panel: Panel, evidences: Iterable[Evidence]) -> tuple[str, ...]:
    """Refuse a column from the future, and return the alerts that should head a report."""
    evidences = list(evidences)
    horizon = _usual_horizon(panel)
    findings = _findings(panel, np.sum([each.sums for each in evidences], axis=0), horizon)
    leaks = {name: why for name, (is_leak, why) in findings.items() if is_leak}
    if stops := {name: why for name, why in leaks.items() if name not in panel.allowed}:
        raise InputError(
            f"These columns seem to come from the future, like the label {panel.target!r}: "
            f"{_some(stops)}. Exclude them, or list in allow any that is known on its row's date."
        )
    alerts = []
    if leaks:
        alerts.append(f"Used on purpose, though they seem to come from the future: {_some(leaks)}.")
    if strong := {name: why for name, (is_leak, why) in findings.items() if not is_leak}:
        alerts.append(
            f"Too strong to be plausible for returns: {_some(strong)}. Real factors seldom pass "
            f"{_SUSPECT}; check that each is known on its row's date."
        )
    if shown := overlap_shown(_followed_labels(panel, evidences), horizon, panel.has_classes):
        alerts.append(
            f"The labels in {panel.target!r} seem to span about {shown} dates, but are purged as "
            f"if they spanned {horizon}. If so, the folds leak: raise horizon, or set label_end."
        )
    return tuple(alerts)


def _sample(bounds: np.ndarray, first_date: int) -> np.ndarray:
    """Runs of rows from evenly spread dates, starting at another asset each time."""
    sizes, budget = np.diff(bounds), max(_LEAST_ROWS, bounds[-1] // _SHARE)
    each = max(_ROWS_OF_A_DATE, budget // len(sizes))
    dates = np.arange(0, len(sizes), max(1, round(np.minimum(sizes, each).sum() / budget)))
    counts = np.minimum(sizes[dates], each)
    starts = bounds[dates] + (first_date + dates) * 7919 % (sizes[dates] - counts + 1)
    return np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())


@kernel
def _rank_sums(codes: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Sums for each line's correlation with the last one, centred within dates."""
    sums = np.zeros((4, len(codes) - 1))
    for line in range(len(codes) - 1):
        for date in range(len(bounds) - 1):
            n = sum_y = xy = xx = yy = np.int64(0)
            for row in range(bounds[date], bounds[date + 1]):
                x = np.int64(codes[line, row])
                y = np.int64(codes[-1, row]) * (x > 0)
                n, sum_y, xy, xx, yy = n + (x > 0), sum_y + y, xy + x * y, xx + x * x, yy + y * y
            if n > 1:
                # The codes of n present values average n; the label's count all rows.
                scale = n / (bounds[date + 1] - bounds[date])
                sums[0, line] += (xy - n * sum_y) * scale / n**2
                sums[1, line] += (xx - n**3) / n**2
                sums[2, line] += (yy - sum_y * (sum_y / n)) * (scale / n) ** 2
                sums[3, line] += n - 1
    return sums


def _findings(panel: Panel, sums: np.ndarray, horizon: int) -> dict[str, tuple[bool, str]]:
    """For each remarkable feature, strongest first, whether it is a leak and what was seen."""
    both, own, label, freedom = sums
    with np.errstate(invalid="ignore", divide="ignore"):
        rho = np.nan_to_num(both / np.sqrt(own * label))
        # Ties cap a correlation: classes cut from a return reach 0.87 with it, but 1 on this scale.
        order = np.nan_to_num(
            np.abs(both) / np.where(np.abs(rho) > 0.5, np.fmin(own, label), label)
        )
    independent = np.minimum(freedom, panel.spans.rows.sum() / max(horizon, 1))
    size = np.abs(rho)
    z, z_sampled = size * np.sqrt(independent), size * np.sqrt(freedom)
    copies = ((size >= _NEAR_COPY) & (freedom >= 10)) | (
        (order >= _SAME_ORDER) & (z_sampled >= _Z_ANY)
    )
    lean = np.where(rho > 0, 1.5, 1)  # a forward sibling of the label moves with it
    found = {}
    for line in sorted(np.flatnonzero(copies | (size >= _SUSPECT)), key=lambda line: -size[line]):
        name, seen = panel.features[line], f"rank correlation {rho[line]:.2f}"
        if copies[line]:
            found[name] = True, f"a near copy, {seen}"
        elif _is_accused(name, panel.target, z_sampled[line], z[line] * lean[line]):
            found[name] = True, f"named like a label, {seen}"
        elif z[line] >= _Z_ANY and _may_be_a_return(panel):
            found[name] = False, seen
    return found


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def _is_accused(name: str, target: str, z_sampled: float, z: float) -> bool:
    """Whether a name says "future", or is the target's sibling and chance is no excuse."""
    name, target = _words(name), _words(target)
    if _PAST.search(name):
        return False
    stems = {re.sub(r"[\W_]", "", _LENGTH.sub("", each)) for each in (name, target)}
    # Past volatility is often `vol_20` where the label is just `vol`.
    comparable = _RETURN.search(target) or _LENGTH.search(target)
    if _FUTURE.search(name):
        return z_sampled >= _Z_NAMED
    return len(stems) == 1 and bool(comparable) and z >= _Z_NAMED


def _may_be_a_return(panel: Panel) -> bool:
    target = _words(panel.target)
    return not _RISK.search(target) and (bool(_RETURN.search(target)) or not panel.is_series)


def _usual_horizon(panel: Panel) -> int:
    if panel.horizon is not None:
        return panel.horizon
    return int(np.bincount(panel.spans.end - panel.spans.date, panel.spans.rows).argmax())


def _followed_labels(panel: Panel, evidences: list[Evidence]) -> np.ndarray:
    """Assets x dates, for the assets that were seen most."""
    seen = [each for each in evidences if len(each.date)] or evidences
    date, asset, label = (
        np.concatenate([getattr(each, part) for each in seen])
        for part in ("date", "asset", "label")
    )
    _, line, counts = np.unique(asset, return_inverse=True, return_counts=True)
    line = np.argsort(np.argsort(-counts))[line]
    kept = line < 4 * _ASSETS_FOLLOWED
    labels = np.full((min(len(counts), 4 * _ASSETS_FOLLOWED), len(panel.dates)), np.nan)
    labels[line[kept], date[kept]] = label[kept]
    return labels


def _some(findings: dict[str, str], most: int = 8) -> str:
    shown = [f"{name!r} ({why})" for name, why in findings.items()]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if shown[most:] else "")
