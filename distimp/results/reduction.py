"""Reduce a window's folds to its tables of means and standard errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from distimp.measure.evaluation import SKILL, SKILL_LINES
from distimp.measure.methods import Action, Method
from distimp.measure.outcome import Outcome
from distimp.measure.recipe import Recipe
from distimp.panel.survey import Kind
from distimp.plan.consensus import Consensus
from distimp.plan.schedule import ROLES, WindowPlan
from distimp.results.allowances import Allowances, shared_luck, variance_inflation
from distimp.results.inference import SKILL_LEVEL, by_position, estimate, q_values
from distimp.results.stability import adjusted_rand, jaccard
from distimp.results.window import WindowResult

NEVER_SPLIT = "no tree could split, so nothing is ranked: use smaller leaves or a longer window"
NOT_TESTABLE = (
    "market-wide, so not testable under a ranked target or an IC score: "
    'use transform="none" with scoring="mse"'
)
UNTESTED = "MDI alone tests nothing out of sample: add mda to measure skill"
_ESTIMATES = ("mean", "se", "lower", "upper", "p_value")
Columns = dict[str, np.ndarray]


def reduce_window(
    recipe: Recipe,
    plan: WindowPlan,
    kinds: np.ndarray,
    consensus: Consensus,
    outcomes: Sequence[Outcome],
    feedback: np.ndarray,
) -> WindowResult:
    """All that is kept of a window."""
    window = _Reduction(recipe, plan, kinds, consensus, outcomes, feedback)
    skill = window.skill()
    parts = [window.summary(method) for method in recipe.methods]
    summary = {name: np.concatenate([part[name] for part, _ in parts]) for name in parts[0][0]}
    return WindowResult(
        summary=pd.DataFrame(summary),
        skill=skill,
        groups=window.groups(),
        folds=window.folds(),
        dates=window.dates(),
        scores=window.scores(),
        by_fold=np.vstack([by_fold for _, by_fold in parts]),
        by_date=window.by_date,
        correlation=np.rint(consensus.correlation * 100).astype(np.int8),
    )


@dataclass(frozen=True)
class _Reduction:
    recipe: Recipe
    plan: WindowPlan
    kinds: np.ndarray
    consensus: Consensus
    outcomes: Sequence[Outcome]
    feedback: np.ndarray

    @cached_property
    def tested(self) -> Columns:
        """A value for each fold and test date, scored or not."""
        lines = np.hstack([outcome.by_date[SKILL] for outcome in self.outcomes])
        sizes = [len(outcome.dates) for outcome in self.outcomes]
        return {
            "fold": np.repeat(np.arange(len(sizes)), sizes),
            "position": np.concatenate([outcome.dates for outcome in self.outcomes]),
            **dict(zip(SKILL_LINES, lines, strict=True)),
        }

    @cached_property
    def is_scored(self) -> np.ndarray:
        return ~np.isnan(self.tested["score"])

    @cached_property
    def scored(self) -> Columns:
        return {name: values[self.is_scored] for name, values in self.tested.items()}

    @cached_property
    def by_date(self) -> Columns:
        return {
            method.name: np.hstack(
                [
                    outcome.by_date[method.name][self._lines(method, fold)]
                    for fold, outcome in enumerate(self.outcomes)
                ]
            )[:, self.is_scored]
            for method in self.recipe.methods
            if method.action != "impurity"
        }

    @property
    def gain(self) -> np.ndarray:
        return self.recipe.score.sign * (self.scored["score"] - self.scored["baseline"])

    @property
    def learned(self) -> bool:
        return any(outcome.learned for outcome in self.outcomes)

    def summary(self, method: Method) -> tuple[Columns, np.ndarray]:
        """A method's rows of the summary, and its names x folds."""
        names = np.array(self.consensus.names if method.clustered else self.recipe.features, object)
        units = self.consensus.labels if method.clustered else np.arange(len(names))
        size = np.bincount(units)
        allowances = self._allowances(units, method.action)
        note = np.full(len(names), "" if self.learned else NEVER_SPLIT, object)
        testable = np.ones(len(names), bool)
        if method.action == "impurity":
            columns, by_fold = self._impurity(method)
            reference = size / size.sum()
        else:
            values = self.by_date[method.name]
            columns, by_fold = self._estimate(values, allowances), self._fold_means(values)
            reference = 0 * size
            note = columns["note"] if self.learned else note
            if not self.recipe.is_series and (
                self.recipe.ranks_target or self.recipe.score.ignores_market
            ):
                testable = np.bincount(units, self.kinds != Kind.MARKET) > 0
                note[~testable] = NOT_TESTABLE
            columns["p_value"] = np.where(testable & self.learned, columns["p_value"], np.nan)
        return {
            "method": np.full(len(names), method.name, object),
            "name": names,
            "mean": columns["mean"],
            "se": columns["se"],
            "fold_se": _standard_error(by_fold),
            "p_value": columns["p_value"],
            "q_value": q_values(columns["p_value"]),
            "lower": columns["lower"],
            "upper": columns["upper"],
            "reference": reference.astype(float),
            "size": size,
            **allowances._asdict(),
            "testable": testable,
            "note": note,
        }, by_fold

    def skill(self) -> pd.DataFrame:
        score, baseline = self.scored["score"], self.scored["baseline"]
        allowances = self._allowances(np.zeros(len(self.kinds), int), None)
        tested = self._estimate(np.stack([score, baseline, self.gain]), allowances)
        p_value = tested["p_value"][2] if self.learned else np.nan
        note = tested["note"][2] if self.by_date else UNTESTED
        halves = self.consensus.by_half
        row = {
            "scoring": self.recipe.score.name,
            "score": tested["mean"][0],
            "baseline": tested["mean"][1],
            "gain": tested["mean"][2],
            "se": tested["se"][2],
            "p_value": p_value,
            "has_skill": bool(p_value <= SKILL_LEVEL),
            "learned": self.learned,
            "n_dates": len(np.unique(self.scored["position"])),
            "unscored_dates": len(np.unique(self.tested["position"][~self.is_scored])),
            "overlap": self.plan.overlap,
            "trains_on_later": not self.plan.folds[0].forward_only,
            **{name: value.item() for name, value in allowances._asdict().items()},
            "halves_rand": adjusted_rand(*halves) if len(halves) else np.nan,
            "note": note if self.learned else NEVER_SPLIT,
        }
        return pd.DataFrame([row])

    def groups(self) -> pd.DataFrame:
        labels, halves = self.consensus.labels, self.consensus.by_half
        overlaps = [jaccard(labels, half).max(axis=1)[labels] for half in halves]
        kind_names = np.array(["continuous", "flag", "category", "market-wide"], object)
        columns = {
            "group": np.array(self.consensus.names, object)[labels],
            "feature": self.recipe.features,
            "kind": "series" if self.recipe.is_series else kind_names[self.kinds],
            "stability": np.min(overlaps, axis=0) if overlaps else np.nan,
        }
        return pd.DataFrame(columns | _by_fold_columns(self.consensus.by_fold))

    def folds(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "fold": fold,
                **counts,
                "path": o.path,
                "learned": o.learned,
                "note": " ".join(o.notes),
            }
            for fold, (counts, o) in enumerate(zip(self.plan.counts, self.outcomes, strict=True))
        )

    def dates(self) -> pd.DataFrame:
        roles = [pd.Categorical.from_codes(line, ROLES) for line in self.plan.roles]
        return pd.DataFrame({"date": self.plan.dates, **_by_fold_columns(roles)})

    def scores(self) -> pd.DataFrame:
        date = self.plan.dates[self.scored["position"] - self.plan.window.start]
        return pd.DataFrame({"date": date, **self.scored, "gain": self.gain})

    def _lines(self, method: Method, fold: int) -> np.ndarray | slice:
        """A reported group stands for the fold's own group that holds its central feature."""
        return (
            self.consensus.by_fold[fold, self.consensus.centres]
            if method.clustered
            else slice(None)
        )

    def _allowances(self, units: np.ndarray, action: Action | None) -> Allowances:
        """What `estimate` must allow for in each unit, given each feature's; None is for skill."""
        size, shuffled = np.bincount(units), action in ("shuffle", "shuffle_alike")
        linear = all(outcome.path in ("linear", "constant") for outcome in self.outcomes)
        freedom = size if linear else np.full(len(size), np.inf)
        if shuffled:
            # Folds don't share a shuffle's own noise, which is new on each date and repeat.
            shuffles = self.recipe.n_repeats * np.bincount(self.tested["position"]).max()
            freedom = np.minimum(freedom, max(self.plan.overlap, 1) * shuffles)
        collinearity, feedback = np.ones(len(size)), np.zeros(len(size))
        if linear and action == "shuffle":
            collinearity = variance_inflation(self.consensus.correlation, units)
        if shuffled or (self.recipe.is_series and self.recipe.score.fewest_rows > 1):
            np.maximum.at(feedback, units, self.feedback)
        inflation = np.where(self.plan.folds[0].forward_only, 1, shared_luck(freedom))
        market_wide = np.bincount(units, self.kinds == Kind.MARKET) > 0
        return Allowances(inflation, collinearity, feedback, market_wide)

    def _estimate(self, values: np.ndarray, allowances: Allowances) -> Columns:
        series = by_position(values, self.scored["position"], self.scored["weight"])
        return estimate(*series, self.plan.overlap, allowances)

    def _fold_means(self, values: np.ndarray) -> np.ndarray:
        means = np.full((len(values), len(self.outcomes)), np.nan)
        for fold in np.unique(self.scored["fold"]):
            inside = self.scored["fold"] == fold
            means[:, fold] = np.average(values[:, inside], 1, self.scored["weight"][inside])
        return means

    def _impurity(self, method: Method) -> tuple[Columns, np.ndarray]:
        """The mean and standard error over all the folds' trees; never a p-value."""
        moments = np.array(
            [
                o.impurity[method.name][self._lines(method, fold)]
                for fold, o in enumerate(self.outcomes)
            ]
        )
        n_trees = np.array([outcome.n_trees for outcome in self.outcomes])
        columns = {name: np.full(moments.shape[1], np.nan) for name in _ESTIMATES}
        if n_trees.any():
            mean, square = np.average(moments[n_trees > 0], 0, n_trees[n_trees > 0]).T
            columns["mean"] = mean
            if n_trees.sum() > 1:
                columns["se"] = np.sqrt(np.maximum(square - mean**2, 0) / (n_trees.sum() - 1))
        return columns, moments[:, :, 0].T


def _standard_error(by_fold: np.ndarray) -> np.ndarray:
    present = by_fold[:, ~np.isnan(by_fold).any(axis=0)]
    if present.shape[1] < 2:
        return np.full(len(by_fold), np.nan)
    return present.std(axis=1, ddof=1) / np.sqrt(present.shape[1])


def _by_fold_columns(lines: Sequence[object] | np.ndarray) -> dict[str, object]:
    return {f"fold_{fold}": line for fold, line in enumerate(lines)}
