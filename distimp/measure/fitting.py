"""Fit a model on a fold's training rows, and find the fastest exact way to predict with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from distimp.measure import models
from distimp.measure.catalogue import forest_sizes
from distimp.measure.inputs import Inputs, filled, training_medians
from distimp.measure.predictors import Constant, Linear, Plain, Predictor, is_linear
from distimp.measure.recipe import Draw, Job, Recipe
from distimp.measure.rows import Rows
from distimp.measure.weighting import unit_free
from distimp.panel.block import Block, Selection
from distimp.trees.convert import is_convertible, to_ensemble

_ROWS_TO_CHECK = 200


@dataclass(frozen=True)
class Fitted:
    """A fitted model, ready to be scored."""

    predictor: Predictor
    path: str  # "trees", "linear", "plain" or "constant"
    baseline: np.ndarray  # the best constant prediction on the training rows
    outputs: np.ndarray  # where the predictor's outputs go among the baseline's
    fill: np.ndarray | None = None  # stands in for NaN where the model takes none
    by_tree: np.ndarray | None = None  # trees x features, if the model has MDI
    notes: tuple[str, ...] = ()

    @property
    def learned(self) -> bool:
        """False if there was one label to learn, or no tree could split."""
        return self.path != "constant" and (self.by_tree is None or len(self.by_tree) > 0)

    def predict_swapped(
        self, X: np.ndarray, Z: np.ndarray, slots: np.ndarray, n_slots: int
    ) -> np.ndarray:
        """As `Predictor.predict_swapped`, with probability 0 for a class not seen in training."""
        X, Z = filled(X, self.fill), filled(Z, self.fill)
        seen = self.predictor.predict_swapped(X, Z, slots, n_slots)
        if len(self.outputs) == len(self.baseline):
            return seen
        every = np.zeros((*seen.shape[:2], len(self.baseline)))
        every[:, :, self.outputs] = seen
        return every

    def predict(self, X: np.ndarray) -> np.ndarray:
        """1 x rows x outputs."""
        return self.predict_swapped(X, X, np.empty((0, len(X)), np.int32), 0)


def has_fast_path(model: Any) -> bool:
    """Whether one pass over the test rows is likely to serve all groups."""
    return is_convertible(model) or is_linear(model)


def fit_fold(
    job: Job, rows: Rows, blocks: Sequence[Block], some: np.ndarray | None = None
) -> Fitted:
    """Fit on the fold's training rows, with all features or just `some`."""
    recipe, train = job.recipe, _training_rows(job, rows)
    features = np.arange(len(recipe.features)) if some is None else some
    baseline, outputs = _baseline(train, recipe.classes)
    if not len(features) or train.target.min() == train.target.max():
        return Fitted(Constant(baseline), "constant", baseline, np.arange(len(baseline)))
    inputs = Inputs.of_some(recipe.model, recipe.features, recipe.categories, features)
    plain = Plain(_unfitted(job, train, inputs), inputs)
    fill = _fit(recipe, plain, train, train.select(blocks), features)
    has_mdi = some is None and models.has_mdi(plain.model)
    by_tree = models.tree_importances(plain.model, inputs.columns) if has_mdi else None
    fitted = Fitted(plain, "plain", baseline, outputs, fill, by_tree)
    # The closed form would read a category's code, where the model was given its value.
    if inputs.places is not None or (inputs.categories and is_linear(plain.model)):
        return fitted
    sample = train[:: -(-len(train) // _ROWS_TO_CHECK)].select(blocks).read(features)
    return _quicken(fitted, plain.model, sample)


def _training_rows(job: Job, rows: Rows) -> Rows:
    train = rows[job.fold.trains(rows.date, rows.end)]
    if job.recipe.weight_argument is None:
        return train
    weight = train.weight
    if job.recipe.weighting is not None:
        weight = weight * job.recipe.weighting.of(train.date, train.end, train.asset)
    if not weight.any():
        raise ValueError("every training row has weight 0")
    return replace(train, weight=unit_free(weight))


def _unfitted(job: Job, train: Rows, inputs: Inputs) -> Any:
    seed = int(job.generator(Draw.MODEL).integers(1 << 31))
    model = models.fresh_copy(job.recipe.model, seed, bool(inputs.categories))
    if job.recipe.sized:
        sizes = forest_sizes(train.end - train.date)
        model.set_params(**{name: sizes[name] for name in job.recipe.sized})
    return model


def _baseline(train: Rows, classes: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The mean label or the classes' shares, and which of those outputs training has seen."""
    if classes is None:
        return np.array([np.average(train.target, weights=train.weight)]), np.arange(1)
    shares = np.bincount(train.target, train.weight, len(classes)) / train.weight.sum()
    return shares, np.flatnonzero(np.bincount(train.target))


def _labels(model: Any, target: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The user's own labels, which `class_weight` may name; XGBoost insists on 0, 1, 2..."""
    unreadable = classes.dtype == object  # such as the intervals of `pandas.qcut`
    if unreadable or any("xgboost" in models.lineage(part) for part in models.parts(model)):
        return (np.cumsum(np.bincount(target) > 0) - 1)[target]
    return classes[target]


def _fit(
    recipe: Recipe, plain: Plain, train: Rows, selection: Selection, features: np.ndarray
) -> np.ndarray | None:
    """Fit the model, and return what stood in for NaN if it takes none."""
    model, inputs, labels = plain.model, plain.inputs, train.target
    weights = {recipe.weight_argument: train.weight} if recipe.weight_argument else {}
    if recipe.classes is not None:
        labels = _labels(model, labels, recipe.classes)
        models.weigh_only(model, labels)
    if models.library(model) == "distimp":
        model.fit_columns(
            lambda start, stop: selection.read(features[start:stop]),
            len(features),
            labels,
            **weights,
        )
        return None
    values = selection.read(features)
    fill = None if recipe.takes_nan else training_medians(values)
    if fill is None and any("HistGradientBoosting" in str(type(p)) for p in models.parts(model)):
        values[np.isnan(values).all(axis=1)] = 0  # it fails to bin a feature with no value
    values = filled(values, fill)
    model.fit(inputs.present(values.T.astype(inputs.dtype, copy=False)), labels, **weights)
    return fill


def _quicken(fitted: Fitted, model: Any, sample: np.ndarray) -> Fitted:
    """Switch to the tree kernel or the closed form, if it agrees with the model on a sample."""
    path = "linear" if is_linear(model) else "trees"
    fast = Linear.of(model) if path == "linear" else to_ensemble(model)
    if fast is None:
        return fitted
    # Test rows may have gaps where training rows had none.
    gappy = np.where(np.random.default_rng(0).random(sample.shape) < 0.2, np.nan, sample)
    sample, quick = np.hstack([sample, gappy]), replace(fitted, predictor=fast, path=path)
    own = fitted.predict(sample)
    # Boosters add up in float32.
    if np.allclose(quick.predict(sample), own, rtol=0, atol=1e-5 * np.abs(own).max()):
        return quick
    note = f"The fast path for {path} differed from the model's own predict, so the plain path ran."
    return replace(fitted, notes=(note,))
