"""What the caller says of how files are written."""

import codecs
from dataclasses import dataclass

from distimp.errors import InputError
from distimp.panel.columns.names import usual_keys


@dataclass(frozen=True)
class Spelling:
    """What is None is found from each file."""

    date: str | None = None
    asset: str | None = None
    date_format: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        try:
            codecs.lookup(self.encoding or "utf_8")
        except LookupError:
            raise InputError(f"encoding {self.encoding!r} is unknown. Try 'gbk'.") from None

    def keys_among(self, names: list[str]) -> set[str]:
        """The columns that may be the date or the asset."""
        given = {name.casefold() for name in (self.date, self.asset) if name}
        found = {*usual_keys("date", names), *usual_keys("asset", names)}
        return found | {name for name in names if name.casefold() in given}
