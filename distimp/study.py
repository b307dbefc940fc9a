"""A study: checked and planned first, then run."""

import uuid
import warnings
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd
from dask.delayed import Delayed, delayed

from distimp.errors import InputError
from distimp.execute import identity
from distimp.execute.budget import Budget, Description, describe
from distimp.execute.recording import make_record, make_settings
from distimp.execute.runner import Runner, open_runner
from distimp.execute.sharing import Graphs, Work
from distimp.measure.choices import Scoring, make_recipe
from distimp.measure.weighting import Weighting
from distimp.panel.panel import Panel
from distimp.panel.survey import Survey
from distimp.plan.groups import CorrelationClusters, GivenGroups, Grouper
from distimp.plan.schedule import schedule
from distimp.plan.splitters import PurgedKFold, Splitter
from distimp.plan.windows import Windows
from distimp.result import Result
from distimp.results import storage
from distimp.results.folder import Folder, window_name
from distimp.results.window import WindowResult

Groups = CorrelationClusters | Mapping[str, Iterable[str]] | None


class Study:
    """What `importance` would do, checked and planned but not yet run.

    It takes the same options as `importance`; those that say where and how to run go to `run`.

    Examples
    --------
    >>> import distimp as di
    >>> study = di.Study(di.Panel(di.datasets.make_factors(), target="ret", horizon=1))
    >>> study.folds["fold"].tolist()
    [0, 1, 2, 3, 4]
    """

    def __init__(
        self,
        panel: Panel,
        model: Any = None,
        *,
        model_params: Mapping[str, Any] | None = None,
        methods: Iterable[str] | None = None,
        cv: Splitter | None = None,
        windows: Windows | None = None,
        groups: Groups = None,
        scoring: Scoring = None,
        weighting: Weighting | None = None,
        n_repeats: int = 1,
        random_state: int = 0,
    ) -> None:
        _require("panel", panel, Panel, "a Panel, from distimp.Panel or distimp.read_panel")
        _require("cv", cv, Splitter | None, "PurgedKFold, WalkForward or CombinatorialPurgedKFold")
        _require("windows", windows, Windows | None, "a distimp.Windows")
        _require("weighting", weighting, Weighting | None, "a distimp.Weighting")
        _require(
            "groups", groups, CorrelationClusters | Mapping | None, "CorrelationClusters or a dict"
        )
        self.panel, self.windows = panel, windows
        self.recipe = make_recipe(
            panel, model, model_params, methods, scoring, weighting, n_repeats, random_state
        )
        needs_folds = len(self.recipe.doing("impurity")) < len(self.recipe.methods)
        self.cv = (cv or PurgedKFold()) if needs_folds else None
        self.grouper: Grouper = (
            GivenGroups.of(groups, panel.features)
            if isinstance(groups, Mapping)
            else groups or CorrelationClusters()
        )
        self.plans = schedule(panel, windows, self.cv)

    @property
    def folds(self) -> pd.DataFrame:
        """Each window's folds, with their training, test, purged and embargoed rows."""
        return pd.DataFrame(
            {"window": plan.dates[-1], "start": plan.dates[0], "fold": fold, **counts}
            for plan in self.plans
            for fold, counts in enumerate(plan.counts)
        )

    def describe(self) -> Description:
        """The windows, fits, tasks, rows and memory of a run, found without reading a factor."""
        return describe(self.panel, self.recipe, self.grouper, self.plans)

    def graph(self, client: Any = None) -> Delayed:
        """The whole `dask.delayed` graph, unrun; its value is the Result.

        Building it reads the data once, to learn each feature's kind, and fits nothing.
        """
        budget = Budget.of_first_pass(self.panel)
        with open_runner(self.panel, self.recipe, budget, client, progress=False) as runner:
            survey, works = self._first_pass(runner, digest=False)
        record = make_record(self.panel, self.recipe, self._settings(), self.windows, survey)
        graphs = Graphs(self.panel, self.recipe, self.grouper)
        parts = [graphs.of(work).result for work in works]
        facts = (delayed(fact, traverse=False) for fact in (record, self._unique_names()))
        return delayed(Result)(parts, *facts)

    def run(
        self, client: Any = None, out: str | Path | None = None, progress: bool | None = None
    ) -> Result:
        """Compute every window that `out` doesn't already hold; see `importance`."""
        settings = self._settings()
        with ExitStack() as stack:
            folder = None if out is None else stack.enter_context(Folder.locked(out, settings))
            budget = Budget.of(self.panel, self.recipe, self.plans)
            runner = stack.enter_context(
                open_runner(self.panel, self.recipe, budget, client, progress)
            )
            survey, works = self._first_pass(runner, digest=folder is not None)
            record = make_record(self.panel, self.recipe, settings, self.windows, survey)
            for alert in record.alerts:
                warnings.warn(alert, stacklevel=2)
            names = self._names(settings, survey) if folder else self._unique_names()
            if folder:
                folder.begin(record, names)
            parts = self._compute(runner, dict(zip(names, works, strict=True)), folder)
            result = Result(parts, record, names)
            if folder:
                with folder.writing():
                    storage.write_summary(result.summary(), folder.path)
            return result

    def _compute(
        self, runner: Runner, works: dict[str, Work], folder: Folder | None
    ) -> list[WindowResult]:
        """Each window, by name: read from the folder, or else computed and saved there."""
        parts = {name: folder.read(name) for name in works if folder and folder.has(name)}
        missing = [name for name in works if name not in parts]

        def keep(place: int, part: WindowResult) -> None:
            name = missing[place]
            parts[name] = part
            if folder and not folder.has(name):
                folder.write(name, part)

        runner.windows(self.recipe, self.grouper, [works[name] for name in missing], keep)
        return [parts[name] for name in works]

    def _first_pass(self, runner: Runner, digest: bool) -> tuple[Survey, list[Work]]:
        survey = runner.survey(digest)
        return survey, [
            Work(plan, survey.kinds(self.panel, plan.window.start, plan.window.stop))
            for plan in self.plans
        ]

    def _settings(self) -> dict[str, Any]:
        return make_settings(self.panel, self.recipe, self.cv, self.grouper)

    def _names(self, settings: dict[str, Any], survey: Survey) -> list[str]:
        study = identity.fingerprint([settings, identity.versions(self.recipe.model)])
        return [
            window_name(plan.label, identity.window_digest(study, self.recipe, plan, survey))
            for plan in self.plans
        ]

    def _unique_names(self) -> list[str]:
        """Without a hash of the data, names that no other run can mistake for its own."""
        return [window_name(plan.label, uuid.uuid4().hex) for plan in self.plans]


def importance(
    panel: Panel,
    model: Any = None,
    *,
    model_params: Mapping[str, Any] | None = None,
    methods: Iterable[str] | None = None,
    cv: Splitter | None = None,
    windows: Windows | None = None,
    groups: Groups = None,
    scoring: Scoring = None,
    weighting: Weighting | None = None,
    n_repeats: int = 1,
    random_state: int = 0,
    client: Any = None,
    out: str | Path | None = None,
    progress: bool | None = None,
) -> Result:
    """Measure which features matter, out of sample on purged folds, in each window.

    Parameters
    ----------
    panel : Panel
        The factors and their labels.
    model : estimator or str, optional
        Any scikit-learn-compatible estimator or pipeline, or a name such as "lightgbm". By
        default distimp's own forest. It is copied, never changed.
    model_params : dict, optional
        Parameters to set on that copy. A name that the model would ignore is refused.
    methods : sequence of str, optional
        From "mdi", "mda", "conditional_mda", "sfi" and "drop", each also with the prefix
        "clustered_". By default "mdi" (if the model has it), "mda" and "clustered_mda".
    cv : PurgedKFold, WalkForward or CombinatorialPurgedKFold, optional
        By default `PurgedKFold(5)`. MDI alone needs no folds, and fits once a window.
    windows : Windows, optional
        By default one window, with every row that has a label.
    groups : CorrelationClusters or dict, optional
        By default `CorrelationClusters()`. A dict maps each group's name to its features.
    scoring : str or callable, optional
        "rank_ic", "ic", "mse", "log_loss", "accuracy", "auc", or `function(y_true, y_pred)`.
        By default log-loss for classes, rank IC in a cross-section, and else squared error.
    weighting : Weighting, optional
        Label-uniqueness and time-decay weights for fitting.
    n_repeats : int
        Shuffles to average on each date.
    random_state : int
        The same seed gives the same numbers, on threads and on any cluster.
    client : distributed.Client, optional
        By default the active client, and else this process's threads.
    out : str or Path, optional
        A folder in which each window is saved as it ends, and from which a rerun resumes.
    progress : bool, optional
        Show a progress bar on stderr; by default only in a terminal or a notebook.

    Returns
    -------
    Result

    Examples
    --------
    >>> import distimp as di
    >>> panel = di.Panel(di.datasets.make_factors(), target="ret", horizon=1)
    >>> di.importance(panel, methods=["mda"]).skill["has_skill"].tolist()
    [True]
    """
    study = Study(
        panel,
        model,
        model_params=model_params,
        methods=methods,
        cv=cv,
        windows=windows,
        groups=groups,
        scoring=scoring,
        weighting=weighting,
        n_repeats=n_repeats,
        random_state=random_state,
    )
    return study.run(client, out, progress)


def _require(name: str, value: Any, kind: Any, wanted: str) -> None:
    if not isinstance(value, kind):
        raise InputError(f"{name} must be {wanted}, not {type(value).__name__}.")
