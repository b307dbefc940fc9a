"""Catch columns from the future, and a horizon that is too short for the labels."""

import re
from collections.abc import Iterable

import numpy as np

from distimp.errors import InputError
from distimp.panel.evidence import Evidence, followed_labels
from distimp.panel.overlap import overlap_shown
from distimp.panel.panel import Panel

_NEAR_COPY = 0.9
_SAME_ORDER = 0.99
_SUSPECT = 0.15
# Standard errors from zero: few for a column that its name accuses, more for one among thousands.
_Z_NAMED, _Z_ANY = 2.0, 4.5

_FUTURE = re.compile(
    r"(?<![a-z])(fwd|fret|forward|future|fut|next|nxt|lead|ahead|label|target|tomorrow)"
    r"(ret|returns?|day|week|month)?(?![a-z])|^y(_?\d+[a-z]?|_true)?$|_nm$|t\+\d|ref\(.*, ?-\d"
    r"|未来|下期|下月|下周|次日|次月|标签|远期"
)
_PAST = re.compile(r"(?<![a-z])(past|lag|lagged|prev|previous|prior|trailing|hist)(?![a-z])|过去")
_RETURN = re.compile(r"(?<![a-z])(f|ex|log|fwd)?(ret|rtn)|return|excess|pct_?ch|^\d+d$|收益|涨")
_RISK = re.compile(r"vol|std|var|abs|risk|turnover|波动|换手")
_LENGTH = re.compile(r"\d+ ?(days?|min|[dwmqyh日天周月年])?(?![a-z])")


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
    labels = followed_labels(evidences, len(panel.dates))
    if shown := overlap_shown(labels, horizon, panel.has_classes):
        alerts.append(
            f"The labels in {panel.target!r} seem to span about {shown} dates, but are purged as "
            f"if they spanned {horizon}. If so, the folds leak: raise horizon, or set label_end."
        )
    return tuple(alerts)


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


def _some(findings: dict[str, str], most: int = 8) -> str:
    shown = [f"{name!r} ({why})" for name, why in findings.items()]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if shown[most:] else "")
