"""The examples, the docs' code blocks and the docstrings all run."""

import doctest
import importlib
import pkgutil
import re
import runpy
import sys
from pathlib import Path

import pytest

import distimp as di

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
MODULES = [module.name for module in pkgutil.walk_packages(di.__path__, "distimp.")]
# What each example must say.
EXAMPLES = {
    "01": r"I_1 costs 0\.0[45]\d in log-loss.* 0\.2[45]",
    "02": r"(?s)shuffled folds: out-of-sample R2 \+0\.[3-9].*purged folds: out-of-sample R2 -",
    "03": r"Report: scan.report\.html",
    "04": r"regime",
    "05": r"(?s)Path: trees.*For the next model: .*Ref\(\$close, 5\)",  # needs LightGBM
    "06": r"value_",
}


def blocks(page):
    return re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text(encoding="utf-8"))


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_example(script, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert re.search(EXAMPLES[script.name[:2]], capsys.readouterr().out)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda path: path.name
)
def test_code_blocks(page):
    namespace = {"__name__": "__main__"}
    for block in blocks(page):
        exec(compile(block, page.name, "exec"), namespace)


def test_docstring_examples():
    outcomes = [doctest.testmod(importlib.import_module(name)) for name in MODULES]
    assert not any(outcome.failed for outcome in outcomes)
    assert sum(outcome.attempted for outcome in outcomes) > len(di.__all__)


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"


def test_every_public_name_is_documented():
    reference = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    for name in di.__all__:
        assert f"`{name}" in reference and getattr(di, name).__doc__
