"""What a result says about the run that made it."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Record:
    """Plain values, ready for JSON."""

    settings: dict[str, Any]  # what a folder's windows must share
    windows: str  # how the windows were laid
    data: dict[str, Any]  # where the panel came from, and its size
    versions: dict[str, str]
    left_out: list[dict[str, Any]]
    notes: list[str]  # what was applied to the data
    alerts: list[str]  # what to read before trusting the result
