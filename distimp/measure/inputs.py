"""Features in the form that a given model can take."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from distimp.errors import InputError, listing
from distimp.measure.models import library, lineage, parts
from distimp.trees.convert import is_convertible

_REFUSED_BY_BOOSTERS = re.compile(r'[\[\]{}<>":,\s]')
_BY_POSITION = re.compile(  # parameters that may refer to columns by their places
    r"(^|__)(transformers|(monotone|interaction)_constraints|(monotonic|interaction)_cst"
    r"|categorical_features?|feature_(contri|types|weights))$"
)


@dataclass(frozen=True)
class Inputs:
    """Turns float32 features x rows into the array or DataFrame that a model is given."""

    columns: tuple[str, ...]
    categories: Mapping[int, pd.CategoricalDtype]
    as_frame: bool
    dtype: type
    places: np.ndarray | None = None  # of the features among the columns, if others are blank

    @classmethod
    def of_some(
        cls,
        model: Any,
        features: Sequence[str],
        categories: Mapping[str, pd.CategoricalDtype],
        chosen: np.ndarray,
    ) -> "Inputs":
        """A model whose parameters refer to columns keeps them all, with 0 in those not chosen."""
        if len(chosen) < len(features) and _refers_to_columns(model, features):
            return replace(cls.of(model, features, categories), places=chosen)
        return cls.of(model, [features[number] for number in chosen], categories)

    @classmethod
    def of(
        cls, model: Any, features: Sequence[str], categories: Mapping[str, pd.CategoricalDtype]
    ) -> "Inputs":
        """A DataFrame where names or types can matter to the model, else a plain array."""
        typed = {n: categories[name] for n, name in enumerate(features) if name in categories}
        if typed and not takes_categories(model, [features[number] for number in typed]):
            typed = {}
        is_tree = is_convertible(model)
        if is_tree and library(model) == "sklearn":  # its trees remember the values, not the codes
            typed = {n: pd.CategoricalDtype(range(len(t.categories))) for n, t in typed.items()}
        every, mentioned = parts(model), _mentioned(model, features)
        as_frame = bool(typed or mentioned) or any(hasattr(part, "steps") for part in every)
        columns = _for_boosters(features, mentioned) if any(map(_is_booster, every)) else features
        return cls(tuple(columns), typed, as_frame, np.float32 if is_tree else np.float64)

    def matrix(self, values: np.ndarray) -> np.ndarray:
        """A new rows x features array."""
        return np.array(values.T, self.dtype, order="C")

    def present(self, matrix: np.ndarray) -> np.ndarray | pd.DataFrame:
        """The matrix as the model takes it."""
        if self.places is not None:
            given, matrix = matrix, np.zeros((len(matrix), len(self.columns)), matrix.dtype)
            matrix[:, self.places] = given
        if not self.as_frame:
            return matrix
        # A copy, because scikit-learn 1.6 writes even to a frame that is read-only.
        frame = pd.DataFrame(matrix, columns=list(self.columns), copy=True)
        for number, dtype in self.categories.items():
            codes = np.nan_to_num(matrix[:, number], nan=-1).astype(np.int32)
            frame.isetitem(number, pd.Categorical.from_codes(codes, dtype=dtype))
        return frame


def takes_categories(model: Any, names: Sequence[str]) -> bool:
    """True if the model gets category columns as such; False if, as trees can, it gets codes."""
    if _is_booster(model) or "categorical_features" in model.get_params(deep=False):
        return True
    if is_convertible(model):
        return False
    if library(model) == "sklearn" and len(parts(model)) == 1:
        raise InputError(
            f"{type(model).__name__} would read the categories in {listing(names)} as "
            "quantities. Exclude them, encode them in a pipeline, or use a tree model."
        )
    return True


def training_medians(values: np.ndarray) -> np.ndarray:
    """Each feature's middle value among those present, or 0 if none is."""
    present = (line[~np.isnan(line)] for line in values)
    middle = [
        np.partition(line, len(line) // 2)[len(line) // 2] if len(line) else 0 for line in present
    ]
    return np.array(middle, np.float32)


def filled(values: np.ndarray, fill: np.ndarray | None) -> np.ndarray:
    """The values, with each feature's `fill` in place of NaN."""
    if fill is None or not (missing := np.isnan(values)).any():
        return values
    return np.where(missing, fill[:, None], values)


def _is_booster(model: Any) -> bool:
    return bool({"lightgbm", "xgboost"} & lineage(model))


def _for_boosters(features: Sequence[str], kept: set[str]) -> list[str]:
    return [
        f"_feature_{number}" if _REFUSED_BY_BOOSTERS.search(name) and name not in kept else name
        for number, name in enumerate(features)
    ]


def _refers_to_columns(model: Any, features: Sequence[str]) -> bool:
    given = (name for name, value in model.get_params().items() if _is_given(value))
    return any(map(_BY_POSITION.search, given)) or bool(_mentioned(model, features))


def _is_given(value: Any) -> bool:
    return value is not None and not (isinstance(value, str) and value in ("auto", "from_dtype"))


def _mentioned(model: Any, features: Sequence[str]) -> set[str]:
    """The features that parameters list by name, as column selectors and constraints do."""
    return set().union(*map(_texts, model.get_params().values())) & set(features)


def _texts(value: Any) -> set[str]:
    if isinstance(value, Mapping):
        return _texts(list(value)).union(*map(_texts, value.values()))
    if isinstance(value, list | tuple | set):
        return set().union(*({item} if isinstance(item, str) else _texts(item) for item in value))
    return set()
