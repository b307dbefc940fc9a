"""The default model: a random forest on binned factors, with scikit-learn's interface."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from distimp.errors import InputError
from distimp.trees import links
from distimp.trees.bins import Reader, bin_columns
from distimp.trees.layout import assemble
from distimp.trees.settings import Settings, resolve
from distimp.trees.training import Labels, grow_forest

_AS_FACTORS: dict[str, Any] = {"dtype": np.float32, "ensure_all_finite": "allow-nan"}


# As scikit-learn asks, `__init__` only stores its parameters; `repr` and equality are left to it.
@dataclass(repr=False, eq=False)
class Forest(BaseEstimator):
    """What the two forests share."""

    _criteria: ClassVar[tuple[str, ...]]

    n_estimators: int = 100
    _: KW_ONLY
    criterion: str = "squared_error"
    max_features: float | str | None = 1
    max_samples: float | None = None
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 20
    min_weight_fraction_leaf: float = 0.0
    bootstrap: bool = True
    random_state: Any = None
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the forest on `X` (rows, features), which may hold NaN."""
        X, y = validate_data(self, X, y, **_AS_FACTORS)
        return self._fit(lambda start, stop: X[:, start:stop].T, y, sample_weight)

    def fit_columns(self, read: Reader, n_features: int, y: Any, sample_weight: Any = None) -> Self:
        """Grow the same forest as `fit`, without ever holding the matrix of factors.

        `read(start, stop)` returns those features as float32 of shape (stop - start, rows).
        """
        y = validate_data(self, y=y)
        self.n_features_in_ = n_features
        return self._fit(read, y, sample_weight)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Mean decrease in impurity: sums to 1, or is all 0 if no tree split."""
        check_is_fitted(self)
        return self.tree_importances_.sum(axis=0) / max(1, len(self.tree_importances_))

    def settings(self, n_rows: int, n_features: int) -> Settings:
        """The parameters, checked and turned into counts for data of this size."""
        return resolve(self.get_params(), self._criteria, n_rows, n_features)

    def _fit(self, read: Reader, y: np.ndarray, sample_weight: Any) -> Self:
        n_rows, n_features = len(y), self.n_features_in_
        settings = self.settings(n_rows, n_features)
        labels = self._labels(y, _checked_weights(sample_weight, n_rows))
        gains = np.zeros((settings.n_trees, n_features))
        trees = grow_forest(*bin_columns(read, n_features, n_rows), labels, settings, gains)
        link = links.binary if labels.n_classes == 2 else links.identity
        self.ensemble_ = assemble(trees, n_features, link, divisor=len(gains))
        gains = gains[gains.any(axis=1)]
        self.tree_importances_ = gains / gains.sum(axis=1, keepdims=True)
        return self

    def _labels(self, y: np.ndarray, weight: np.ndarray) -> Labels:
        raise NotImplementedError

    def _predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.ensemble_.predict(validate_data(self, X, reset=False, **_AS_FACTORS).T)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class ForestRegressor(RegressorMixin, Forest):
    """A random forest for a continuous target, on factors cut into at most 255 bins.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    criterion : {"squared_error"}
        The impurity that splits reduce.
    max_features : int, float, {"sqrt", "log2"} or None
        How many features a node tries: a count, a fraction, or all for None.
    max_samples : int, float or None
        The size of each bootstrap: a count, a fraction of the rows, or as many as there are.
    max_depth : int or None
        The most splits between the root and a leaf.
    min_samples_split, min_samples_leaf : int or float
        The fewest distinct rows in a node that splits, and in a leaf; or a fraction of the rows.
    min_weight_fraction_leaf : float
        The least share of a tree's weight in a leaf.
    bootstrap : bool
        Whether each tree draws its rows with replacement, or takes them all.
    random_state : int, RandomState or None
        Fixes the forest.
    n_jobs : int or None
        Threads that grow trees, -1 for all cores. The forest does not depend on it.

    Attributes
    ----------
    feature_importances_ : ndarray of shape (features,)
        Mean decrease in impurity.
    tree_importances_ : ndarray of shape (trees that split, features)
        The same for each tree.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 3))
    >>> int(ForestRegressor(random_state=0).fit(X, X[:, 1]).feature_importances_.argmax())
    1
    """

    _criteria = ("squared_error",)

    def predict(self, X: Any) -> np.ndarray:
        """The mean over trees for each row of `X` (rows, features)."""
        return self._predict(X)[:, 0]

    def _labels(self, y: np.ndarray, weight: np.ndarray) -> Labels:
        return Labels.of_numbers(check_array(y, ensure_2d=False, dtype=np.float64), weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # One feature a node and large leaves underfit the 200 rows of scikit-learn's own check.
        tags.regressor_tags.poor_score = True
        return tags


@dataclass(repr=False, eq=False)
class ForestClassifier(ClassifierMixin, Forest):
    """A random forest for classes, on factors cut into at most 255 bins.

    Takes the parameters of `ForestRegressor`, and has its attributes, but for the following.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}
        The impurity that splits reduce; the last two are the same.
    class_weight : dict, {"balanced", "balanced_subsample"} or None
        Multiplies the rows' weights. Classes are balanced by their counts among all rows, or in
        each tree's bootstrap.

    Attributes
    ----------
    classes_ : ndarray
        The labels, in the order of the probabilities.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 3))
    >>> ForestClassifier(random_state=0).fit(X, X[:, 1] > 0).predict([[0, 2, 0], [0, -2, 0]])
    array([ True, False])
    """

    _criteria = ("gini", "entropy", "log_loss")

    _: KW_ONLY
    criterion: str = "gini"
    class_weight: dict[Any, float] | str | None = None

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probabilities (rows, classes) for `X` (rows, features)."""
        return self._predict(X)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class for each row of `X` (rows, features)."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _labels(self, y: np.ndarray, weight: np.ndarray) -> Labels:
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if self.class_weight not in (None, "balanced_subsample"):
            weight = _checked_weights(weight * compute_sample_weight(self.class_weight, y), len(y))
        return Labels.of_classes(codes, len(self.classes_), weight)


def _checked_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_rows)
    weight = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weight.shape != (n_rows,):
        raise InputError(
            f"sample_weight has shape {weight.shape}; give one for each of {n_rows} rows."
        )
    if weight.min() < 0:
        raise InputError(f"Weights can't be negative, but one is {weight.min():g}.")
    if not weight.any():
        raise InputError("Every weight is zero. Give at least one row a positive weight.")
    return weight
