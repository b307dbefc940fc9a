"""Where a panel's labelled rows lie in the frame that it was made from."""

from dataclasses import dataclass

import numpy as np

from distimp.errors import InputError
from distimp.panel.frames import FrameReader
from distimp.panel.panel import Panel


@dataclass(frozen=True)
class Positions:
    """Each labelled row's place in the frame, in order, with its date and label end."""

    row: np.ndarray
    date: np.ndarray
    end: np.ndarray
    frame_length: int


def frame_positions(panel: Panel) -> Positions:
    """For tools that split the caller's own frame."""
    reader = panel.readers[0]
    if panel.sources or not isinstance(reader, FrameReader):
        raise InputError("Row positions need a Panel made from a frame, not one read from files.")
    keys, length = reader.table.keys, len(next(iter(reader.table.owner.values())))
    row = np.arange(length)[reader.table.order]
    labelled = np.flatnonzero(~np.isnan(keys.target))
    labelled = labelled[np.argsort(row[labelled])]
    return Positions(row[labelled], keys.date[labelled], keys.end[labelled], length)
