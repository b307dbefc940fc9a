"""Build a Study from the command line's flat options."""

from dataclasses import replace
from typing import Any

import distimp as di
from distimp.errors import InputError, listing
from distimp.study_file import literal, split_names

Options = dict[str, Any]
_PANEL = (
    *("horizon", "label_end", "date", "asset", "date_format", "encoding", "decimal", "sheet"),
    *("labels", "price", "lag", "kind", "quantile"),
    *("features", "exclude", "allow", "weight", "universe"),
)
# Each splitter's class, and the parameter that each of its options sets.
_SPLITTERS = {
    "kfold": ("PurgedKFold", {"folds": "n_splits", "embargo": "embargo"}),
    "walk_forward": ("WalkForward", {"folds": "n_splits"}),
    "combinatorial": (
        "CombinatorialPurgedKFold",
        {"folds": "n_blocks", "test_blocks": "n_test_blocks", "embargo": "embargo"},
    ),
}


def make_study(options: Options) -> Any:
    """Check the options that need no data first, and then read the panel."""
    weighting = _given(options, "uniqueness", "half_life")
    choices = {
        "model_params": {key: literal(text) for key, text in _pairs(options, "param").items()},
        "methods": [name for text in options["methods"] or [] for name in split_names(text)]
        or None,
        "cv": _splitter(options),
        "windows": _windows(options),
        "groups": _groups(options),
        "weighting": di.Weighting(**weighting) if weighting else None,
        **_given(options, "model", "scoring", "n_repeats", "random_state"),
    }
    steps = _given(options, "winsorise", "fill", "neutralise")
    transform = replace(di.Preparation.named(options["transform"]), **steps)
    panel = di.read_panel(
        options["data"], options["target"], transform=transform, **_given(options, *_PANEL)
    )
    return di.Study(panel, **choices)


def _given(options: Options, *names: str) -> Options:
    return {n: options[n] for n in names if options[n] is not None and options[n] is not False}


def _splitter(options: Options) -> Any:
    name = options["cv"].replace("-", "_")
    if name not in _SPLITTERS:
        raise InputError(f"--cv must be one of {listing(_SPLITTERS)}, not {options['cv']!r}.")
    kind, parameters = _SPLITTERS[name]
    given = _given(options, "folds", "test_blocks", "embargo")
    if unused := [option for option in given if option not in parameters]:
        raise InputError(f"--{unused[0].replace('_', '-')} does not apply to --cv {name}.")
    return getattr(di, kind)(**{parameters[option]: value for option, value in given.items()})


def _windows(options: Options) -> Any:
    given = _given(options, "step", "expanding", "latest")
    if options["window"] is None:
        if given:
            raise InputError(f"--{next(iter(given))} needs --window N, the dates in a window.")
        return None
    return di.Windows(options["window"], **given | {"step": literal(options["step"])})


def _groups(options: Options) -> Any:
    given = _given(options, "threshold", "n_groups")
    if not options["group"]:
        return di.CorrelationClusters(options["threshold"], n_groups=literal(options["n_groups"]))
    if given:
        raise InputError("Give your own groups, or --threshold or --n-groups, not both.")
    return {name: split_names(text) for name, text in _pairs(options, "group").items()}


def _pairs(options: Options, option: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in options[option] or []:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not equals or key in pairs:
            raise InputError(f"--{option} takes NAME=VALUE, once for each name, not {text!r}.")
        pairs[key] = value
    return pairs
