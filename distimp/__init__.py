"""Which stock factors matter, and when: purged, clustered feature importance on Dask."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that `distimp --help` imports no heavy library.
_HOMES = {
    "CombinatorialPurgedKFold": "plan.splitters",
    "CorrelationClusters": "plan.groups",
    "ForestClassifier": "trees.forest",
    "ForestRegressor": "trees.forest",
    "InputError": "errors",
    "Panel": "panel.panel",
    "Preparation": "panel.preparation",
    "PurgedKFold": "plan.splitters",
    "Result": "result",
    "RunError": "errors",
    "Study": "study",
    "WalkForward": "plan.splitters",
    "Weighting": "measure.weighting",
    "Windows": "plan.windows",
    "convert": "panel.convert",
    "forward_labels": "panel.labels",
    "importance": "study",
    "load": "result",
    "open_cluster": "execute.clusters",
    "read_panel": "panel.reading",
}
__all__ = [*_HOMES, "datasets"]


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return import_module("distimp.datasets")
    if name in _HOMES:
        return getattr(import_module(f"distimp.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'distimp' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
