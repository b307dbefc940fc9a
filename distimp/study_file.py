"""`--config study.yaml`: the command line's options, by the same names."""

import ast
import csv
import io
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from distimp.errors import InputError, suggestion


def read_study_file(path: Path, takes_list: Mapping[str, bool]) -> dict[str, Any]:
    """The file's options as the text that the command line would give."""
    import yaml

    try:
        # Every value stays text, so that a column called `no` or `010` keeps its name.
        text = path.read_bytes()
        content = yaml.load(text, yaml.BaseLoader)
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"The study file {path} can't be read: {error}") from error
    if not isinstance(content, dict):
        raise InputError(f"The study file {path} must hold lines such as `target: ret_20d`.")
    keys = Counter(key.value.replace("-", "_") for key, _ in yaml.compose(text).value)
    if twice := [key for key, count in keys.items() if count > 1]:  # YAML would keep the last
        raise InputError(f"{path} gives {twice[0]} twice. Give it once; a list is [a, b].")
    options = {}
    for key, value in content.items():
        name = key.replace("-", "_")
        if name not in takes_list or name == "config":
            close = suggestion(name, takes_list)
            raise InputError(f"{path} has the unknown option {key!r}.{close}")
        if not takes_list[name] and not isinstance(value, str):
            raise InputError(f"In {path}, {key} takes a single value, not {value!r}.")
        if value not in ("", "null", "~"):
            options[name] = _items(name, value) if takes_list[name] else value
    return options


def split_names(text: str) -> list[str]:
    """Comma-separated names; one that holds a comma is in double quotes."""
    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True), [])]


def literal(text: str | None) -> Any:
    """A number, flag, None or collection where the text spells one, and else the text."""
    spelled = {"true": "True", "false": "False", "null": "None", "none": "None"}
    try:
        return ast.literal_eval(spelled.get(str(text).lower(), str(text)))
    except (ValueError, SyntaxError, TypeError):
        return text


def _items(option: str, value: Any) -> list[str]:
    if isinstance(value, dict):
        spell = _parameter if option == "param" else _joined
        return [f"{key}={spell(item)}" for key, item in value.items()]
    return [value] if isinstance(value, str) else value


def _parameter(value: Any) -> str:
    """As Python would write it. XGBoost takes its constraints as a tuple, and not as a list."""
    return repr(tuple(_typed(value)) if isinstance(value, list) else _typed(value))


def _typed(value: Any) -> Any:
    if isinstance(value, dict):
        return {literal(key): _typed(item) for key, item in value.items()}
    return [_typed(item) for item in value] if isinstance(value, list) else literal(value)


def _joined(value: Any) -> str:
    if not isinstance(value, list):
        return str(value)
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(value)
    return line.getvalue()
