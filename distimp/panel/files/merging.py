"""Join long tables on their dates and assets."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import groupby

import numpy as np
import pandas as pd
import pyarrow as pa

from distimp.errors import InputError
from distimp.panel.columns.dates import PERIODS, date_index
from distimp.panel.columns.keys import Keys
from distimp.panel.columns.names import UNNAMED, require_distinct


@dataclass(frozen=True)
class Side:
    """A long table, and a file that it came from."""

    table: pa.Table
    where: str

    def frame(self) -> pd.DataFrame:
        """Each column's memory is freed as it is converted, so the table is then unusable."""
        return self.table.to_pandas(split_blocks=True, date_as_object=False, self_destruct=True)


def outer_join(
    sides: Iterable[Side], date: str, asset: str, date_format: str | None
) -> pd.DataFrame:
    """A row for every key of any side."""
    sides = list(_side_by_side(sides, (date, asset)))
    frames = [side.frame() for side in sides]
    keys = [
        Keys.of(frame, date, asset if asset in frame else None, date_format, side.where)
        for side, frame in zip(sides, frames, strict=True)
    ]
    _require_alike(sides, [asset in frame for frame in frames], "assets")
    _require_alike(sides, [own.date_format == PERIODS for own in keys], "integer periods")
    joined = _aligned([frame[_values(frame, (date, asset))] for frame in frames], keys)
    joined.columns = [date, asset, *joined.columns[2:]]
    require_distinct(list(joined), "Once its files are joined, the data")
    return joined if asset in frames[0] else joined.drop(columns=asset)


def _aligned(frames: list[pd.DataFrame], keys: list[Keys]) -> pd.DataFrame:
    """The date, the asset and every frame's columns, by one number that stands for both keys."""
    dates = np.unique(np.concatenate([own.calendar[1] for own in keys]))
    assets = np.unique(np.concatenate([own.assets for own in keys]))
    frames = [f.set_axis(own.cells(dates, assets)) for f, own in zip(frames, keys, strict=True)]
    values = pd.concat(frames, axis=1, sort=True)
    day, stock = np.divmod(values.index.to_numpy(), len(assets))
    both = date_index(dates[day], keys[0].date_format), pd.Categorical.from_codes(stock, assets)
    return pd.concat([*map(pd.Series, both), values.reset_index(drop=True)], axis=1)


def _side_by_side(sides: Iterable[Side], keys: tuple[str, str]) -> Iterator[Side]:
    """Files of one library often have the very same keys, which need be read only once."""

    def key_columns(side: Side) -> pa.Table:
        return side.table.select([key for key in keys if key in side.table.schema.names])

    def widened(side: Side, other: Side) -> Side:
        table = side.table
        for name in _values(other.table.schema.names, keys):
            table = table.append_column(name, other.table[name])
        return Side(table, side.where)

    return (reduce(widened, alike) for _, alike in groupby(sides, key_columns))


def _values(names: Iterable[str], keys: tuple[str, str]) -> list[str]:
    """Saved indexes would clash, and mean nothing once the rows are joined."""
    return [name for name in names if name not in keys and not UNNAMED.fullmatch(name)]


def _require_alike(sides: list[Side], has: list[bool], what: str) -> None:
    if any(has) and not all(has):
        one, other = (sides[has.index(way)].where for way in (True, False))
        raise InputError(
            f"{one} has {what} and {other} has not, so they can't be joined. Give them like keys."
        )
