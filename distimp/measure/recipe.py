"""What every task of one fold is told."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd

from distimp.measure.methods import Action, Method
from distimp.measure.scores import Score
from distimp.measure.weighting import Weighting
from distimp.plan.splitters import Fold
from distimp.plan.windows import Window


@dataclass(frozen=True)
class Recipe:
    """A study's checked options, and the few facts about its panel that tasks need."""

    model: Any
    sized: tuple[str, ...]  # the default forest's parameters that follow each fold's rows
    methods: tuple[Method, ...]
    score: Score
    weighting: Weighting | None
    n_repeats: int
    seed: int
    features: tuple[str, ...]
    categories: Mapping[str, pd.CategoricalDtype]
    classes: np.ndarray | None  # the labels as the user wrote them
    class_values: np.ndarray | None  # the same, as the blocks hold them
    ranks_target: bool
    weight_argument: str | None  # what `fit` calls the weights, if the study has any
    takes_nan: bool
    is_series: bool

    def doing(self, *actions: Action) -> list[Method]:
        """The methods that take one of these actions, the clustered ones first."""
        chosen = [method for method in self.methods if method.action in actions]
        return sorted(chosen, key=lambda method: not method.clustered)


class Draw(IntEnum):
    """The independent streams of random numbers in a fold."""

    MODEL = 0
    ROWS = 1
    DATES = 2


@dataclass(frozen=True)
class Job:
    """One fold of one window."""

    recipe: Recipe
    window: Window
    fold: Fold
    test_dates: np.ndarray

    def generator(self, draw: Draw, date: int = 0, repeat: int = 0) -> np.random.Generator:
        """Random numbers that follow the position alone, never a worker, batch or code path."""
        position = (self.window.stop, self.fold.number, int(draw), int(date), repeat)
        return np.random.default_rng(np.random.SeedSequence(self.recipe.seed, spawn_key=position))
