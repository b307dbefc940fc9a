"""Ways to predict with some features swapped: a closed form, and the plain loop.

They share the interface of the tree kernel's `Ensemble`.
"""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from distimp.jit import kernel
from distimp.measure.inputs import Inputs, filled
from distimp.measure.models import classifies, last_step, library
from distimp.trees import links

_SCALERS = {"StandardScaler", "RobustScaler", "MinMaxScaler", "MaxAbsScaler"}
_FAR = 2.0**100  # so far out that a step's shift is lost in rounding, and its scale is left


class Predictor(Protocol):
    """A fitted model that reads float32 features x rows."""

    def predict_swapped(
        self, X: np.ndarray, Z: np.ndarray, slots: np.ndarray, n_slots: int
    ) -> np.ndarray:
        """The plain prediction, then one for each slot with its features taken from `Z`.

        Each line of `slots` gives every feature's slot, or -1. A prediction is rows x outputs: one
        output for a regressor, else the classes' probabilities.
        """


@dataclass(frozen=True)
class Plain:
    """Any model: overwrite a slot's columns in one buffer, predict, and restore them."""

    model: Any
    inputs: Inputs

    def predict_swapped(
        self, X: np.ndarray, Z: np.ndarray, slots: np.ndarray, n_slots: int
    ) -> np.ndarray:
        buffer = self.inputs.matrix(X)
        plain = self._respond(buffer)
        out = np.empty((1 + n_slots, *plain.shape))
        out[0] = plain
        for slot in range(n_slots):
            features = np.flatnonzero((slots == slot).any(axis=0))
            buffer[:, features] = Z[features].T
            out[1 + slot] = self._respond(buffer)
            buffer[:, features] = X[features].T
        return out

    def _respond(self, buffer: np.ndarray) -> np.ndarray:
        view = buffer.view()
        view.flags.writeable = False  # a step that works in place must take its own copy
        response = np.array(self._ask(self.inputs.present(view)), float).reshape(len(view), -1)
        if not np.isfinite(response).all():
            raise ValueError("the model predicted NaN or an infinite value")
        return response

    def _ask(self, data: Any) -> np.ndarray:
        if isinstance(data, np.ndarray) and hasattr(self.model, "feature_names_in_"):
            # LightGBM 4.6 makes up names for an array's columns, and then warns of their absence.
            data = pd.DataFrame(data, columns=self.model.feature_names_in_, copy=False)
        if not classifies(self.model):
            return self.model.predict(data)
        if hasattr(self.model, "predict_proba"):
            return self.model.predict_proba(data)
        if hasattr(self.model, "decision_function"):  # keeps the order, for accuracy and AUC
            return _probabilities(np.array(self.model.decision_function(data).T, float, ndmin=2))
        return self.model.predict(data)[:, None] == self.model.classes_


@dataclass(frozen=True)
class Linear:
    """A linear model: a swap moves the output by the columns' change times their coefficients."""

    coefficients: np.ndarray  # outputs x features
    intercept: np.ndarray
    classifies: bool
    fill: np.ndarray | None = None  # what a pipeline's imputer puts for NaN

    @classmethod
    def of(cls, model: Any) -> "Linear":
        """From a fitted model that `is_linear`; a pipeline's steps go into the coefficients."""
        last, steps = last_step(model), _steps_before(model)
        coefficients = np.array(last.coef_, float, ndmin=2, order="C")
        intercept = np.zeros(len(coefficients)) + last.intercept_
        if not steps:
            return cls(coefficients, intercept, classifies(model))
        scales, shift = _affine_map(steps)
        imputed = getattr(steps[0], "statistics_", None)
        fill = None if imputed is None else np.nan_to_num(imputed.astype(np.float32))
        return cls(coefficients @ scales, intercept + coefficients @ shift, classifies(model), fill)

    def predict_swapped(
        self, X: np.ndarray, Z: np.ndarray, slots: np.ndarray, n_slots: int
    ) -> np.ndarray:
        X, Z = filled(X, self.fill), filled(Z, self.fill)
        margins = _margins(self.coefficients, self.intercept, X, Z, slots, n_slots)
        return _probabilities(margins) if self.classifies else links.identity(margins)


@dataclass(frozen=True)
class Constant:
    """The same prediction for every row: the baseline that a model has to beat."""

    value: np.ndarray

    def predict_swapped(
        self, X: np.ndarray, Z: np.ndarray, slots: np.ndarray, n_slots: int
    ) -> np.ndarray:
        return np.tile(self.value, (1 + n_slots, X.shape[1], 1))


def is_linear(model: Any) -> bool:
    """Whether scikit-learn predicts from `coef_` alone, after any steps that keep it linear."""
    module, name = type(model).__module__, type(model).__name__
    if module == "sklearn.pipeline":
        steps, last = _steps_before(model), model.steps[-1][1]
        affine = all(_is_affine(step, step is steps[0]) for step in steps)
        return affine and not hasattr(last, "steps") and is_linear(last)
    if module.startswith("sklearn.svm"):
        return name in ("LinearSVC", "LinearSVR")
    other = name.startswith(("RANSAC", "Poisson", "Gamma", "Tweedie"))
    return module.startswith("sklearn.linear_model") and not other


def _steps_before(model: Any) -> list[Any]:
    return [step for _, step in getattr(model, "steps", [])[:-1] if hasattr(step, "fit")]


def _is_affine(step: Any, is_first: bool) -> bool:
    """Whether a step only shifts, scales or drops each column, or begins by filling its gaps."""
    name = type(step).__name__
    if library(step) != "sklearn":
        return False
    if name == "SimpleImputer":
        return is_first and pd.isna(step.missing_values) and not step.add_indicator
    return hasattr(step, "get_support") or (name in _SCALERS and not getattr(step, "clip", False))


def _affine_map(steps: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """The steps' scales (outputs x features) and shifts, from what they make of a few points."""
    names = steps[0].feature_names_in_
    points = pd.DataFrame(_FAR * np.eye(1 + len(names), len(names), -1), columns=names)
    for step in steps:
        points = step.transform(points)
    shift, far = np.asarray(points)[0], np.asarray(points)[1:]
    return (far - shift).T / _FAR, shift


def _probabilities(margins: np.ndarray) -> np.ndarray:
    return (links.softmax if len(margins) > 1 else links.binary_logistic)(margins)


@kernel
def _margins(
    coefficients: np.ndarray,
    intercept: np.ndarray,
    X: np.ndarray,
    Z: np.ndarray,
    slots: np.ndarray,
    n_slots: int,
) -> np.ndarray:
    out = np.zeros((len(intercept), 1 + n_slots, X.shape[1]))
    for output in range(len(intercept)):
        plain = out[output, 0]
        for feature in range(len(X)):
            own, donor, weight = X[feature], Z[feature], coefficients[output, feature]
            for row in range(len(own)):
                plain[row] += weight * own[row]
            for slot in slots[:, feature]:
                moved = out[output, 1 + slot]
                for row in range(len(own) if slot >= 0 else 0):
                    moved[row] += weight * (np.float64(donor[row]) - own[row])
        for row in range(len(plain)):
            plain[row] += intercept[output]
        for slot in range(n_slots):
            moved = out[output, 1 + slot]
            for row in range(len(plain)):
                moved[row] += plain[row]
    return out
