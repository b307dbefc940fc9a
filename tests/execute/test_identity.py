import os
import subprocess
import sys

import pytest

from distimp.execute.identity import fingerprint

HEAD = """
import functools, numba, numpy as np, mine.helpers
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer
def helper(x): return x * EDIT
"""
SCRIPTS = {
    "a helper": "it = lambda x: helper(x)",
    "a helper in a comprehension": "it = lambda xs: [helper(x) for x in xs]",
    "a helper in a module": "it = lambda x: mine.helpers.helper(x)",
    "a helper imported late": "def it(x):\n from mine.helpers import helper\n return helper(x)",
    "a cached helper": "cached = functools.cache(helper)\nit = lambda x: cached(x)",
    "a compiled helper": "it = numba.njit(helper)",
    "a vectorised helper": "it = np.vectorize(helper)",
    "a scorer": "it = make_scorer(lambda y, p: EDIT)",
    "a class's list": "class Model(BaseEstimator):\n lags = [EDIT]\nit = Model()",
    "a property": "class Model(BaseEstimator):\n k = property(lambda self: EDIT)\nit = Model()",
    "a fitted model": "fit = Ridge().fit([[0], [1]], [0, EDIT])\nit = lambda x: fit.predict(x)",
}


def defined(script, edit, folder, monkeypatch):
    (folder / "mine").mkdir(parents=True)
    (folder / "mine" / "helpers.py").write_text(f"def helper(x): return x * {edit}")
    monkeypatch.syspath_prepend(folder)
    space = {"__name__": "script"}
    try:
        exec((HEAD + script).replace("EDIT", str(edit)), space)
        return fingerprint(space["it"])
    finally:
        del sys.modules["mine"], sys.modules["mine.helpers"]
        sys.path.remove(str(folder))


@pytest.mark.parametrize("case", SCRIPTS)
def test_an_edit_changes_the_fingerprint_and_a_rerun_does_not(case, tmp_path, monkeypatch):
    first, again, edited = (
        defined(SCRIPTS[case], edit, tmp_path / str(number), monkeypatch)
        for number, edit in enumerate([1, 1, 2])
    )
    assert first == again != edited


def test_a_variable_named_like_an_attribute_is_not_part_of_a_function(tmp_path, monkeypatch):
    script = "mean = EDIT\nit = lambda x: x.mean()"
    assert len({defined(script, n, tmp_path / str(n), monkeypatch) for n in (1, 2)}) == 1


def test_a_scripts_own_classes_and_lambdas_resume_in_another_process(tmp_path):
    (tmp_path / "script.py").write_text(
        """
import dataclasses, enum, logging, pickle
from sklearn.linear_model import Ridge
import distimp as di

class Side(enum.Enum):
    LONG = 1

@dataclasses.dataclass
class Score:
    side: Side = Side.LONG
    def __call__(self, y, p):
        return (lambda: self.side.value * (y * p).mean())()

class Model(Ridge):
    styles = {"value", "growth", "size"}
    def fit(self, X, y, sample_weight=None):
        logging.getLogger(__name__).debug("fitting")
        return super().fit(X, y)

panel = di.Panel(di.datasets.make_factors()[:3000], "ret", horizon=1)
for _ in range(2):
    di.importance(panel, Model(), scoring=Score(), out="out")
    pickle.dumps([Model(), Score()])
"""
    )
    for seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": seed}
        subprocess.run([sys.executable, "script.py"], cwd=tmp_path, env=environment, check=True)
    assert len(list((tmp_path / "out" / "windows").iterdir())) == 1
