"""Cluster files: which callable makes the cluster, its arguments, and how it scales."""

import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import yaml

from distimp.errors import InputError, listing, require_count, require_extra

_KEYS = {"module": str, "class": str, "kwargs": dict, "scale": int, "adapt": dict, "config": dict}
_KINDS = {str: "a name", dict: "indented `name: value` lines", int: "a number of workers"}
# By a file's module or class: the extra to install, and the libraries that it brings.
_EXTRAS = {
    "dask_jobqueue": ("jobqueue", ["dask_jobqueue", "cryptography"]),
    "SSHCluster": ("ssh", ["asyncssh"]),
    "dask_gateway": ("gateway", ["dask_gateway"]),
    "dask_kubernetes": ("kubernetes", ["dask_kubernetes"]),
    "dask_cloudprovider.aws": ("aws", ["dask_cloudprovider", "aiobotocore", "cryptography"]),
}
_LIMITS = {"maximum", "maximum_jobs", "maximum_cores", "maximum_memory"}
_COUNTS = {
    *("scale", "cores", "processes", "n_workers", "threads_per_worker", "nthreads", "wait_count"),
    *("minimum", "minimum_jobs", "minimum_cores", "maximum", "maximum_jobs", "maximum_cores"),
}
_SIZES = {"memory", "memory_limit", "minimum_memory", "maximum_memory"}
_PLACEHOLDER = "CHANGE-ME"


class _Loader(yaml.SafeLoader):
    """YAML would read a bare 12:00:00 as 43200, which Slurm takes for minutes, and 0123 as 83."""

    def number_or_text(self, node: yaml.ScalarNode) -> int | str:
        return node.value if re.match(r"0\d|.*:", node.value) else self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.number_or_text)


@dataclass(frozen=True)
class ClusterFile:
    """A cluster file's content."""

    module: str
    name: str  # the file's `class`, though any callable will do
    kwargs: dict[str, Any] = field(default_factory=dict)
    scale: int | None = None
    adapt: dict[str, Any] | None = None
    config: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read and check a file, starting nothing."""
        try:
            content = yaml.load(path.read_bytes(), _Loader)
        except (OSError, yaml.YAMLError) as error:
            raise InputError(
                f"The cluster file {path} can't be read: {error}. Give a file like those in "
                "cluster_configs/, or 'local'."
            ) from error
        if not isinstance(content, dict) or not (content.get("module") and content.get("class")):
            raise InputError(f"The cluster file {path} needs a `module:` and a `class:` line.")
        given = _with_numbers({k: v for k, v in content.items() if v is not None}, path)
        _check(given, path)
        return cls(given.pop("module"), given.pop("class"), **given)

    @property
    def arguments(self) -> dict[str, Any]:
        """`kwargs`, and safe values where Dask's own would open a port to anyone."""
        if self.name == "LocalCluster":
            return {"dashboard_address": "127.0.0.1:0"} | self.kwargs
        if self.module.startswith("dask_jobqueue") and "protocol" not in self.kwargs:
            # It would take False as a reason to use TLS, with no keys.
            return self.kwargs | {"security": self.kwargs.get("security", True) or None}
        return self.kwargs

    def maker(self) -> Callable[..., Any]:
        """The callable that starts the cluster."""
        for key, (extra, libraries) in _EXTRAS.items():
            if self.module.startswith(key) or self.name == key:
                for library in libraries:
                    require_extra(library, extra)
        if _PLACEHOLDER in repr(self):
            raise InputError(f"Fill in each {_PLACEHOLDER} in the cluster file first.")
        try:
            make = getattr(import_module(self.module), self.name)
        except (ImportError, AttributeError) as error:
            raise InputError(f"The cluster file's class can't be imported: {error}") from error
        _require_batch_system(make)
        return make


def _with_numbers(options: dict[str, Any], path: Path) -> dict[str, Any]:
    """Dask takes counts and sizes unchecked, and many a wrong one fails only in the background."""
    checked = dict(options)
    for key, value in options.items():
        text = str(value).strip().lower()
        if key in ("kwargs", "adapt", "worker_options") and isinstance(value, dict):
            checked[key] = _with_numbers(value, path)
        elif key == "processes" and text in ("true", "false"):  # LocalCluster's is a flag
            checked[key] = text == "true"
        elif key in _COUNTS and text.isdecimal():
            checked[key] = int(text)
        elif key in _COUNTS and value is not None and (key, text) != ("n_workers", "auto"):
            raise InputError(f"In {path}, {key} takes a whole number, not {value!r}.")
        elif key in _SIZES and re.fullmatch(r"\d+\.?\d*", text) and 1 < float(text) < 2**20:
            raise InputError(f"In {path}, {key}: {text} would be bytes. Give a unit, as in 32 GiB.")
    return checked


def _check(given: dict[str, Any], path: Path) -> None:
    for key, value in given.items():
        if key not in _KEYS:
            raise InputError(f"{path} has the unknown key {key!r}; it takes {listing(_KEYS)}.")
        if not isinstance(value, _KEYS[key]):
            raise InputError(f"In {path}, {key} takes {_KINDS[_KEYS[key]]}, not {value!r}.")
    require_count(f"In {path}, scale", given.get("scale", 1), 1)
    if "scale" in given and "adapt" in given:
        raise InputError(f"{path} has both scale and adapt. Keep one.")
    # Dask ignores a misspelt limit, and would then ask for workers without end.
    if "adapt" in given and not any(given["adapt"].get(limit) for limit in _LIMITS):
        raise InputError(f"In {path}, adapt needs `maximum`, the most workers to ask for.")


def _require_batch_system(make: Any) -> None:
    """dask-jobqueue submits in the background, where a missing command is only logged."""
    command = getattr(getattr(make, "job_cls", None), "submit_command", None)
    if command and not shutil.which(command.split()[0]):
        raise InputError(
            f"{make.__name__} submits jobs with {command!r}, which this machine lacks. "
            "Run distimp on a login node of the cluster."
        )
