"""What makes a mean less certain than its per-date values show."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from distimp.measure import models
from distimp.measure.methods import Action
from distimp.measure.outcome import Outcome
from distimp.measure.recipe import Recipe
from distimp.plan.schedule import WindowPlan
from distimp.results.inference import Allowances, shared_luck


@dataclass(frozen=True)
class Design:
    """How a window was studied, as far as that bears on its standard errors."""

    recipe: Recipe
    plan: WindowPlan
    outcomes: Sequence[Outcome]
    correlation: np.ndarray
    feedback: np.ndarray  # by feature
    market_wide: np.ndarray  # by feature

    def allowances(self, units: np.ndarray, action: Action | None) -> Allowances:
        """For each unit, given each feature's; the action None is for skill."""
        size, shuffled = np.bincount(units), action in ("shuffle", "shuffle_alike")
        collinearity, feedback = np.ones(len(size)), np.zeros(len(size))
        if shuffled and not _is_trees(self.recipe.model):
            collinearity = variance_inflation(self.correlation, units)
        if shuffled or (self.recipe.is_series and self.recipe.score.fewest_rows > 1):
            np.maximum.at(feedback, units, self.feedback)
        market_wide = np.bincount(units, self.market_wide) > 0
        return Allowances(self._inflation(size, shuffled), collinearity, feedback, market_wide)

    def _inflation(self, size: np.ndarray, shuffled: bool) -> np.ndarray | float:
        if self.plan.folds[0].forward_only:
            return np.ones(len(size))
        linear = all(outcome.path in ("linear", "constant") for outcome in self.outcomes)
        freedom = size if linear else np.full(len(size), np.inf)
        if shuffled:
            # Folds don't share a shuffle's own noise, which is new on each date and repeat.
            tests = np.bincount(np.concatenate([outcome.dates for outcome in self.outcomes])).max()
            freedom = np.minimum(freedom, max(self.plan.overlap, 1) * self.recipe.n_repeats * tests)
        return shared_luck(freedom)


def variance_inflation(correlation: np.ndarray, units: np.ndarray) -> np.ndarray:
    """How much noisier each unit's coefficients are for its likeness to the other features.

    A model that adds features up leans on such noise, since it cancels between look-alikes until
    one is shuffled.
    """
    precision = np.linalg.pinv(correlation.astype(float), 1e-6, hermitian=True)
    by_feature = (correlation * precision * (units[:, None] == units)).sum(axis=1)
    return np.maximum(np.bincount(units, by_feature) / np.bincount(units), 1)


def _is_trees(model: Any) -> bool:
    """Whether all that predicts, inside any pipeline, search or ensemble, is constant in leaves."""
    innermost = [part for part in models.parts(model) if len(models.parts(part)) == 1]
    predictors = [part for part in innermost if hasattr(part, "predict")]
    return bool(predictors) and all(
        models.has_mdi(part) and not getattr(part, "linear_tree", False) for part in predictors
    )
