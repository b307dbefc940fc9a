"""The methods by name: what each does, and whether to single features or to groups."""

from dataclasses import dataclass
from typing import Literal

Action = Literal["impurity", "shuffle", "shuffle_alike", "fit_alone", "fit_without"]
REFITS: tuple[Action, ...] = ("fit_alone", "fit_without")


@dataclass(frozen=True)
class Method:
    """One way of measuring importance."""

    name: str
    action: Action
    clustered: bool


_ACTIONS: dict[str, Action] = {
    "mdi": "impurity",
    "mda": "shuffle",
    "conditional_mda": "shuffle_alike",
    "sfi": "fit_alone",
    "drop": "fit_without",
}
METHODS = {
    prefix + name: Method(prefix + name, action, clustered=bool(prefix))
    for name, action in _ACTIONS.items()
    for prefix in ("", "clustered_")
}
