"""What a pass over the data found."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from distimp.errors import InputError
from distimp.panel.columns.names import Columns
from distimp.panel.frames import scan_frame
from distimp.panel.options import Options
from distimp.panel.preparation import Preparation
from distimp.panel.roles import Roles, assign_roles
from distimp.panel.sample import floats_to_sample, sample_rows
from distimp.panel.slab import SlabReader
from distimp.panel.tally import Census

_MOST_WHOLE_CLASSES = 10
_DATE_READINGS = {
    "excel": "Excel's day numbers",
    **{unit: f"Unix time in {unit}" for unit in ("s", "ms", "us", "ns")},
}


@dataclass(frozen=True)
class Scan:
    """The same for a frame and for files."""

    sample: Columns
    roles: Roles
    unused: dict[str, str]
    census: Census
    readers: tuple[SlabReader, ...]
    in_memory: bool

    def target_levels(self) -> tuple[tuple[Any, ...] | None, bool]:
        """The target's distinct values as the caller wrote them, and whether they are classes."""
        levels, target = self.census.coding.levels, self.roles.target
        if levels is None or target in self.roles.coded:
            return levels, levels is not None
        if not all(level.is_integer() for level in levels):
            return levels, False
        kind = bool if self.sample[target].dtype.kind == "b" else int
        return tuple(map(kind, levels)), len(levels) <= _MOST_WHOLE_CLASSES

    def notes(self, options: Options) -> tuple[str, ...]:
        """How the data was read, where the caller might expect otherwise."""
        roles, notes = self.roles, []
        if not options.date_format and (reading := _DATE_READINGS.get(str(roles.date_format))):
            notes.append(f"The numbers in {roles.date!r} were read as {reading}.")
        is_usual = options.transform in (Preparation(), Preparation("none"))
        if self.census.coding.is_series and not is_usual:
            notes.append("A single series has no cross-section, so the transform was not applied.")
        if roles.label_end is None and "label_end" in self.sample:
            notes.append(
                "The column 'label_end' is unused; in place of horizon it would purge exactly."
            )
        notes += [
            f"{name!r} is neutralised against as {'groups' if name in roles.coded else 'a number'}."
            for name in roles.exposures
        ]
        return tuple(notes)


def scan_columns(columns: Columns, options: Options, known: Mapping[str, str]) -> Scan:
    """Validate columns in memory; `known` gives reasons to leave some out."""
    if not (n_rows := max(map(len, columns.values()), default=0)):
        raise InputError("The data has no rows.")
    sample = sample_rows(columns, n_rows, floats_to_sample(columns, options))
    roles, unused = assign_roles(sample, options, known)
    return Scan(sample, roles, unused, *scan_frame(columns, roles), in_memory=True)
