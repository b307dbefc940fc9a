"""What the caller asked of a panel, checked before any data is read."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from distimp.errors import InputError, require_count
from distimp.panel.columns.names import flat_name
from distimp.panel.preparation import Preparation

_LONGEST_HORIZON = 10_000_000

Names = str | Iterable[str] | None


@dataclass(frozen=True)
class Options:
    """The options of `Panel`, with names as text and lists as tuples."""

    target: str
    horizon: int | None
    label_end: str | None
    date: str | None
    asset: str | None
    features: tuple[str, ...] | None
    exclude: tuple[str, ...]
    weight: str | None
    transform: Preparation
    universe: str | None
    allow: tuple[str, ...]
    date_format: str | None

    @classmethod
    def checked(cls, arguments: dict[str, Any]) -> "Options":
        """Take the options from among a call's arguments."""
        given = {name: arguments[name] for name in cls.__dataclass_fields__}
        _require_span(given["horizon"], given["label_end"])
        if given["target"] is None:
            raise InputError("target must name the column that holds the label.")
        for option in ("target", "label_end", "date", "asset", "weight", "universe"):
            given[option] = None if given[option] is None else _name(option, given[option])
        for option in ("exclude", "allow"):
            given[option] = name_tuple(given[option])
        if given["features"] is not None:
            given["features"] = name_tuple(given["features"])
        if given["horizon"] is not None:
            given["horizon"] = int(given["horizon"])
        given["transform"] = Preparation.named(given["transform"])
        return cls(**given)

    @property
    def not_keys(self) -> set[str | None]:
        """Columns that have another use, however much their names sound like a key's."""
        return {self.target, self.label_end, self.weight, *(self.features or ())}

    def as_json(self) -> dict[str, Any]:
        return asdict(self, dict_factory=_with_lists)


def name_tuple(names: Names) -> tuple[str, ...]:
    """One name or several, each once."""
    if names is None:
        return ()
    listed = [names] if isinstance(names, str) or not isinstance(names, Iterable) else names
    return tuple(dict.fromkeys(map(flat_name, listed)))


def _name(option: str, name: object) -> str:
    if not isinstance(name, str | int | tuple):
        raise InputError(
            f"{option} must be the name of a column, not a {type(name).__name__}. "
            "Add the values to the data as a column, and name it."
        )
    return flat_name(name)


def _require_span(horizon: Any, label_end: object) -> None:
    if horizon is None and label_end is None:
        raise InputError(
            "Neither horizon nor label_end is given, so overlapping labels can't be purged. Set "
            "horizon to the number of dates that a label looks ahead, execution lag included "
            "(0 if labels don't overlap), or label_end to the column with each label's last date."
        )
    if horizon is not None and label_end is not None:
        raise InputError("Both horizon and label_end are given. Keep one; label_end is exact.")
    if horizon is not None:
        require_count("horizon", horizon, 0)
        if horizon > _LONGEST_HORIZON:
            raise InputError(
                f"horizon counts dates, up to {_LONGEST_HORIZON:,}; {horizon} is more."
            )


def _with_lists(items: list[tuple[str, Any]]) -> dict[str, Any]:
    return {key: list(value) if isinstance(value, tuple) else value for key, value in items}
