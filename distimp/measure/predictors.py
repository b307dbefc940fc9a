"""Ways to predict with some features swapped: a closed form, and the plain loop.

They share the interface of the tree kernel's `Ensemble`.
"""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy.special import expit, softmax

from distimp.jit import kernel
from distimp.measure.inputs import Inputs
from distimp.measure.models import classifies


class Predictor(Protocol):
    """A fitted model that reads float32 features x rows."""

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Rows x outputs: one output for a regressor, else the classes' probabilities."""

    def predict_swapped(
        self, X: np.ndarray, Z: np.ndarray, slots: np.ndarray, n_slots: int
    ) -> np.ndarray:
        """The plain prediction, then one for each slot with its features taken from `Z`.

        Each line of `slots` gives every feature's slot, or -1.
        """


@dataclass(frozen=True)
class Plain:
    """Any model: overwrite a slot's columns in one buffer, predict, and restore them."""

    model: Any
    inputs: Inputs

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._respond(self.inputs.matrix(X))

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
        if not classifies(self.model):
            return self.model.predict(data)
        if hasattr(self.model, "predict_proba"):
            return self.model.predict_proba(data)
        if hasattr(self.model, "decision_function"):  # keeps the order, for accuracy and AUC
            return _probabilities(self.model.decision_function(data).reshape(len(data), -1))
        return self.model.predict(data)[:, None] == self.model.classes_


@dataclass(frozen=True)
class Linear:
    """A linear model: a swap moves the output by the columns' change times their coefficients."""

    coefficients: np.ndarray  # outputs x features
    intercept: np.ndarray
    classifies: bool

    @classmethod
    def of(cls, model: Any) -> "Linear":
        """From a fitted model that `is_linear`."""
        coefficients = np.array(model.coef_, float, ndmin=2, order="C")
        intercept = np.zeros(len(coefficients)) + model.intercept_
        return cls(coefficients, intercept, classifies(model))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.predict_swapped(X, X, np.empty((0, len(X)), np.int32), 0)[0]

    def predict_swapped(
        self, X: np.ndarray, Z: np.ndarray, slots: np.ndarray, n_slots: int
    ) -> np.ndarray:
        margins = _margins(self.coefficients, self.intercept, X, Z, slots, n_slots)
        margins = margins.transpose(0, 2, 1)
        return _probabilities(margins) if self.classifies else margins


@dataclass(frozen=True)
class Constant:
    """The same prediction for every row: the baseline that a model has to beat."""

    value: np.ndarray

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.tile(self.value, (X.shape[1], 1))

    def predict_swapped(
        self, X: np.ndarray, Z: np.ndarray, slots: np.ndarray, n_slots: int
    ) -> np.ndarray:
        return np.tile(self.value, (1 + n_slots, X.shape[1], 1))


def is_linear(model: Any) -> bool:
    """Whether this is one of scikit-learn's models that predict from `coef_` alone."""
    module, name = type(model).__module__, type(model).__name__
    if module.startswith("sklearn.svm"):
        return name in ("LinearSVC", "LinearSVR")
    other = name.startswith(("RANSAC", "Poisson", "Gamma", "Tweedie"))
    return module.startswith("sklearn.linear_model") and not other


def _probabilities(margins: np.ndarray) -> np.ndarray:
    if margins.shape[-1] > 1:
        return softmax(margins, axis=-1)
    positive = expit(margins)
    return np.concatenate([1 - positive, positive], axis=-1)


@kernel
def _margins(
    coefficients: np.ndarray,
    intercept: np.ndarray,
    X: np.ndarray,
    Z: np.ndarray,
    slots: np.ndarray,
    n_slots: int,
) -> np.ndarray:
    out = np.zeros((1 + n_slots, len(intercept), X.shape[1]))
    for output in range(len(intercept)):
        plain = out[0, output]
        for feature in range(len(X)):
            own, donor, weight = X[feature], Z[feature], coefficients[output, feature]
            for row in range(len(own)):
                plain[row] += weight * own[row]
            for slot in slots[:, feature]:
                moved = out[1 + slot, output]
                for row in range(len(own) if slot >= 0 else 0):
                    moved[row] += weight * (np.float64(donor[row]) - own[row])
        for row in range(len(plain)):
            plain[row] += intercept[output]
        for slot in range(n_slots):
            moved = out[1 + slot, output]
            for row in range(len(plain)):
                moved[row] += plain[row]
    return out
