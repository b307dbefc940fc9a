"""Reduce a window's folds to its tables of means and standard errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from distimp.measure.evaluation import SKILL, SKILL_LINES
from distimp.measure.methods import Method
from distimp.measure.outcome import Outcome
from distimp.measure.recipe import Recipe
from distimp.panel.survey import Kind
from distimp.plan.consensus import Consensus
from distimp.plan.schedule import ROLES, WindowPlan
from distimp.results.allowances import Design
from distimp.results.columns import Columns, take
from distimp.results.inference import SKILL_LEVEL, Allowances, by_position, estimate, q_values
from distimp.results.stability import adjusted_rand, jaccard
from distimp.results.window import WindowResult

NEVER_SPLIT = "no tree could split, so nothing is ranked: use smaller leaves or a longer window"
NOT_TESTABLE = (
    "market-wide, so not testable under a ranked target or an IC score: "
    'use transform="none" with scoring="mse"'
)
UNTESTED = "MDI alone tests nothing out of sample: add mda to measure skill"
_KINDS = np.array(["continuous", "flag", "category", "market-wide"], object)


def reduce_window(
    recipe: Recipe,
    plan: WindowPlan,
    kinds: np.ndarray,
    consensus: Consensus,
    outcomes: Sequence[Outcome],
    feedback: np.ndarray,
) -> WindowResult:
    """All that is kept of a window."""
    design = Design(recipe, plan, outcomes, consensus.correlation, feedback, kinds == Kind.MARKET)
    tested = _tested(design)
    is_scored = ~np.isnan(tested["score"])
    by_date = {
        method.name: np.hstack(_reported(method, consensus, outcomes))[:, is_scored]
        for method in recipe.methods
        if method.action != "impurity"
    }
    window = _Reduction(design, consensus, take(tested, is_scored), by_date)
    by_fold = {method.name: window.by_fold(method) for method in recipe.methods}
    return WindowResult(
        summary={m.name: window.summary(m, by_fold[m.name]) for m in recipe.methods},
        skill=window.skill(unscored=tested["position"][~is_scored]),
        groups=_groups(recipe, kinds, consensus),
        folds=_folds(plan, outcomes),
        dates={"date": plan.dates.to_numpy(), **_each_fold(np.array(ROLES, object)[plan.roles])},
        scores=window.scores,
        by_fold=by_fold,
        by_date=by_date,
        correlation=np.rint(consensus.correlation * 100).astype(np.int8),
    )


@dataclass(frozen=True)
class _Reduction:
    design: Design
    consensus: Consensus
    scores: Columns
    by_date: dict[str, np.ndarray]

    @property
    def learned(self) -> bool:
        return any(outcome.learned for outcome in self.design.outcomes)

    def by_fold(self, method: Method) -> np.ndarray:
        """A method's means, as names x folds."""
        if method.action == "impurity":
            return self._moments(method)[:, :, 0].T
        values = self.by_date[method.name]
        means = np.full((len(values), len(self.design.outcomes)), np.nan)
        for fold in np.unique(self.scores["fold"]):
            inside = self.scores["fold"] == fold
            means[:, fold] = np.average(values[:, inside], 1, self.scores["weight"][inside])
        return means

    def summary(self, method: Method, by_fold: np.ndarray) -> Columns:
        """A method's rows of the summary."""
        names = self.consensus.names if method.clustered else self.design.recipe.features
        units = self.consensus.labels if method.clustered else np.arange(len(names))
        size, allowances = np.bincount(units), self.design.allowances(units, method.action)
        if is_mdi := method.action == "impurity":
            found, testable = self._impurity(method), np.ones(len(names), bool)
        else:
            found = self._estimate(self.by_date[method.name], allowances)
            testable = self._testable(units)
        p_value = np.where(testable & self.learned, found["p_value"], np.nan)
        note = found["note"] if self.learned else np.full(len(names), NEVER_SPLIT, object)
        return {
            "name": np.array(names, object),
            "mean": found["mean"],
            "se": found["se"],
            "fold_se": _standard_error(by_fold),
            "p_value": p_value,
            "q_value": q_values(p_value),
            "lower": found["lower"],
            "upper": found["upper"],
            "reference": size / size.sum() * is_mdi,
            "size": size,
            **allowances._asdict(),
            "testable": testable,
            "note": np.where(testable, note, NOT_TESTABLE),
        }

    def skill(self, unscored: np.ndarray) -> dict[str, Any]:
        """The model against a constant, given the positions that could not be scored."""
        design, halves, lines = self.design, self.consensus.by_half, ("score", "baseline", "gain")
        allowances = design.allowances(np.zeros(len(design.feedback), int), None)
        found = self._estimate(np.array([self.scores[name] for name in lines]), allowances)
        p_value = found["p_value"][-1] if self.learned else np.nan
        note = found["note"][-1] if self.by_date else UNTESTED
        return {
            "scoring": design.recipe.score.name,
            **dict(zip(lines, found["mean"], strict=True)),
            "se": found["se"][-1],
            "p_value": p_value,
            "has_skill": bool(p_value <= SKILL_LEVEL),
            "learned": self.learned,
            "n_dates": len(np.unique(self.scores["position"])),
            "unscored_dates": len(np.unique(unscored)),
            "overlap": design.plan.overlap,
            "trains_on_later": not design.plan.folds[0].forward_only,
            **{name: value.item() for name, value in allowances._asdict().items()},
            "halves_rand": adjusted_rand(*halves) if len(halves) else np.nan,
            "note": note if self.learned else NEVER_SPLIT,
        }

    def _testable(self, units: np.ndarray) -> np.ndarray:
        """A unit of market-wide features alone is not, where the market's move is taken out."""
        recipe = self.design.recipe
        hidden = not recipe.is_series and (recipe.ranks_target or recipe.score.ignores_market)
        return np.bincount(units, ~(self.design.market_wide & hidden)) > 0

    def _estimate(self, values: np.ndarray, allowances: Allowances) -> Columns:
        _, series = by_position(self.scores["position"], values, self.scores["weight"])
        return estimate(series[:-1], series[-1], self.design.plan.overlap, allowances)

    def _moments(self, method: Method) -> np.ndarray:
        return np.array(_reported(method, self.consensus, self.design.outcomes))

    def _impurity(self, method: Method) -> Columns:
        """The mean and standard error over all the folds' trees; never a p-value."""
        moments = self._moments(method)
        n_trees = np.array([outcome.n_trees for outcome in self.design.outcomes])
        mean, se, lower, upper, p_value = np.full((5, moments.shape[1]), np.nan)
        if n_trees.any():
            mean, square = np.average(moments[n_trees > 0], 0, n_trees[n_trees > 0]).T
            if n_trees.sum() > 1:
                se = np.sqrt(np.maximum(square - mean**2, 0) / (n_trees.sum() - 1))
        found = {"mean": mean, "se": se, "lower": lower, "upper": upper, "p_value": p_value}
        return found | {"note": np.full(len(mean), "", object)}


def _tested(design: Design) -> Columns:
    """A row for each fold and test date, scored or not."""
    outcomes, plan = design.outcomes, design.plan
    position = np.concatenate([outcome.dates for outcome in outcomes])
    lines = dict(zip(SKILL_LINES, np.hstack([o.by_date[SKILL] for o in outcomes]), strict=True))
    return {
        "date": plan.dates.to_numpy()[position - plan.window.start],
        "fold": np.repeat(np.arange(len(outcomes)), [len(outcome.dates) for outcome in outcomes]),
        "position": position,
        **lines,
        "gain": design.recipe.score.sign * (lines["score"] - lines["baseline"]),
    }


def _reported(
    method: Method, consensus: Consensus, outcomes: Sequence[Outcome]
) -> list[np.ndarray]:
    """Each fold's lines; a reported group stands for the fold's own that holds its centre."""
    own = [(outcome.by_date | outcome.impurity)[method.name] for outcome in outcomes]
    if not method.clustered:
        return own
    holders = consensus.by_fold[:, consensus.centres]
    return [lines[groups] for lines, groups in zip(own, holders, strict=True)]


def _groups(recipe: Recipe, kinds: np.ndarray, consensus: Consensus) -> Columns:
    labels = consensus.labels
    overlaps = [jaccard(labels, half).max(axis=1)[labels] for half in consensus.by_half]
    return {
        "group": np.array(consensus.names, object)[labels],
        "feature": np.array(recipe.features, object),
        "kind": np.full(len(kinds), "series", object) if recipe.is_series else _KINDS[kinds],
        "stability": np.min(overlaps, axis=0) if overlaps else np.full(len(labels), np.nan),
        **_each_fold(consensus.by_fold),
    }


def _folds(plan: WindowPlan, outcomes: Sequence[Outcome]) -> Columns:
    return {
        "fold": np.arange(len(outcomes)),
        **{name: np.array([counts[name] for counts in plan.counts]) for name in plan.counts[0]},
        "path": np.array([outcome.path for outcome in outcomes], object),
        "learned": np.array([outcome.learned for outcome in outcomes]),
        "note": np.array([" ".join(outcome.notes) for outcome in outcomes], object),
    }


def _each_fold(lines: np.ndarray) -> Columns:
    return {f"fold_{fold}": line for fold, line in enumerate(lines)}


def _standard_error(by_fold: np.ndarray) -> np.ndarray:
    present = by_fold[:, ~np.isnan(by_fold).any(axis=0)]
    if present.shape[1] < 2:
        return np.full(len(by_fold), np.nan)
    return present.std(axis=1, ddof=1) / np.sqrt(present.shape[1])
