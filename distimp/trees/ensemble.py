"""The flat format into which every tree model is put, and prediction from it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from distimp.trees.walk import sum_leaves

Link = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Trees whose prediction is `link(sum of leaves / divisor + baseline)`.

    Made by `distimp.trees.convert.to_ensemble`. Data is float32, with a line for each feature.
    Leaf values lie on a grid on which their sums are exact, so rows that reach the same leaves tie.
    """

    nodes: np.ndarray
    values: np.ndarray  # (outputs of one tree, leaves)
    starts: np.ndarray  # each tree's root, and the end of the last tree
    outputs: np.ndarray  # the first output to which each tree adds
    depth: int
    columns: np.ndarray
    tables: np.ndarray
    n_features: int
    baseline: np.ndarray
    divisor: int
    link: Link

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Predictions (rows, 1), or the probabilities (rows, classes) of a classifier."""
        return self.predict_swapped(X, X, np.empty((0, self.n_features), np.int32), 0)[0]

    def predict_swapped(
        self, X: np.ndarray, Z: np.ndarray, slots: np.ndarray, n_slots: int
    ) -> np.ndarray:
        """Predict as it is, and then with the features of each slot in turn taken from `Z`.

        Parameters
        ----------
        X, Z : ndarray of shape (features, rows)
            The values and their replacements.
        slots : ndarray of shape (1 or 2, features)
            Each feature's slot, or -1 if it is never swapped. A second line uses other slot
            numbers than the first, and has at most one feature in each.
        n_slots : int
            One more than the highest slot number.

        Returns
        -------
        ndarray of shape (1 + n_slots, rows, 1 or classes)
        """
        self._check(X, Z, slots, n_slots)
        sums = np.empty((len(self.baseline), 1 + n_slots, X.shape[1]))
        sum_leaves(
            *map(read_only, (self.nodes, self.values, self.starts, self.outputs)),
            self.depth,
            *map(read_only, (self.columns, self.tables)),
            read_only(X, np.float32),
            read_only(Z, np.float32),
            read_only(slots[:, self.columns["feature"]] + 1, np.uint32),
            sums,
        )
        if self.divisor != 1:
            sums /= self.divisor
        if self.baseline.any():
            sums += self.baseline[:, None, None]
        return self.link(sums)

    def _check(self, X: np.ndarray, Z: np.ndarray, slots: np.ndarray, n_slots: int) -> None:
        """The kernel checks no bounds."""
        if X.shape != Z.shape or not len(X) == slots.shape[1] == self.n_features:
            raise ValueError(
                f"X {X.shape}, Z {Z.shape} and slots {slots.shape} do not fit a model of "
                f"{self.n_features} features."
            )
        if slots.size and not -1 <= slots.min() <= slots.max() < n_slots:
            raise ValueError(f"Slots must lie between -1 and {n_slots - 1}.")


def read_only(array: np.ndarray, dtype: type | None = None) -> np.ndarray:
    """A contiguous view that can't be written, so that a kernel is compiled for one type only."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view
