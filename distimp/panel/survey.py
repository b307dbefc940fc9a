"""The first pass over a panel: what kind each feature is, and whether the data has changed."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise

import numpy as np

from distimp.jit import kernel
from distimp.panel.evidence import Evidence, inspect
from distimp.panel.panel import Panel
from distimp.panel.slab import Slab, SlabReader

_FLAG_VALUES = 3  # 0/1 flags, and signs


class Kind(IntEnum):
    """How a feature is treated. Only continuous ones are ranked or prepared."""

    CONTINUOUS = 0
    FLAG = 1
    CATEGORY = 2
    MARKET = 3  # one value a date, as every feature of a single series has


@dataclass(frozen=True)
class Survey:
    """What the first pass learns of some consecutive dates."""

    distinct: np.ndarray  # dates x features x the first few distinct values, padded with NaN
    infinite: np.ndarray
    evidence: tuple[Evidence, ...]
    digests: np.ndarray  # (date, label end, hash): a line for each date's factors and each span

    @classmethod
    def join(cls, parts: Sequence["Survey"]) -> "Survey":
        """The survey of all these consecutive parts."""
        return cls(
            np.concatenate([part.distinct for part in parts]),
            np.sum([part.infinite for part in parts], axis=0),
            tuple(evidence for part in parts for evidence in part.evidence),
            np.concatenate([part.digests for part in parts]),
        )

    def kinds(self, panel: Panel, start: int, stop: int) -> np.ndarray:
        """Each feature's Kind, judged on these dates alone so that later ones change nothing."""
        if panel.is_series:
            return np.full(len(panel.features), Kind.MARKET, np.int8)
        kinds = np.full(len(panel.features), Kind.CONTINUOUS, np.int8)
        distinct = self.distinct[start:stop]
        for feature in np.flatnonzero(np.isnan(distinct[:, :, -1]).all(axis=0)):
            seen = distinct[:, feature]
            n_values = len(np.unique(seen[~np.isnan(seen)]))
            if n_values > 1 and np.isnan(seen[:, 1]).all():
                kinds[feature] = Kind.MARKET
            elif n_values <= _FLAG_VALUES:
                kinds[feature] = Kind.FLAG
        is_category = np.array([name in panel.categories for name in panel.features])
        kinds[is_category & (kinds != Kind.MARKET)] = Kind.CATEGORY
        return kinds


def survey(reader: SlabReader, is_series: bool, digest: bool) -> Survey:
    """Read some dates once, keeping only a few numbers about each."""
    slab = reader.read()
    bounds = date_bounds(slab, reader)
    distinct = first_distinct(slab.values, bounds, 0 if is_series else _FLAG_VALUES + 1)
    digests = _digests(slab, bounds, reader.start) if digest else []
    evidence = (inspect(slab, is_series),)
    return Survey(distinct, slab.infinite, evidence, np.array(digests, np.int64).reshape(-1, 3))


def date_bounds(slab: Slab, reader: SlabReader) -> np.ndarray:
    """Where each of the reader's dates starts among the slab's rows, and where the last ends."""
    return np.searchsorted(slab.date, np.arange(reader.start, reader.stop + 1))


@kernel
def first_distinct(values: np.ndarray, bounds: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` distinct values for each date and line of `values`, padded with NaN."""
    found = np.full((len(bounds) - 1, len(values), most), np.nan, np.float32)
    for line in range(len(values)):
        for date in range(len(bounds) - 1):
            count = 0
            for value in values[line, bounds[date] : bounds[date + 1]]:
                if count == most:
                    break
                new = not np.isnan(value)
                for earlier in range(count):
                    new &= found[date, line, earlier] != value
                if new:
                    found[date, line, count] = value
                    count += 1
    return found


def _digests(slab: Slab, bounds: np.ndarray, start: int) -> list[tuple[int, int, int]]:
    """Labels are hashed by span, as a window must not change when a later label arrives."""
    labels = [slab.asset, slab.target, *([] if slab.weight is None else [slab.weight])]
    lines = []
    for date, (first, last) in enumerate(pairwise(bounds), start):
        factors = [slab.values, slab.asset, *slab.exposures.values()]
        lines.append((date, date, _hash([array[..., first:last] for array in factors])))
        rows = first + np.flatnonzero(~np.isnan(slab.target[first:last]))
        for end in np.unique(slab.end[rows]):
            span = rows[slab.end[rows] == end]
            lines.append((date, end, _hash([array[span] for array in labels])))
    return lines


def _hash(arrays: list[np.ndarray]) -> int:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return int.from_bytes(digest.digest()[:8], signed=True)
