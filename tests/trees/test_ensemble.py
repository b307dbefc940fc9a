import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

import distimp
from distimp.trees.convert import to_ensemble

RNG = np.random.default_rng(0)
X, Z = RNG.normal(size=(2, 6, 500)).astype(np.float32)
Y = X[0] + X[1] * X[2]
SINGLES = np.arange(6)[None]


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(-1, 3), st.booleans()), min_size=1, max_size=9), st.data())
def test_any_grouping_equals_the_plain_loop(layout, data):
    groups, alone = np.transpose(layout)
    slots = np.array([groups, np.where(alone, 4 + np.arange(len(groups)), -1)])
    n_rows, n_slots = data.draw(st.integers(1, 400)), 4 + len(groups)
    rng = np.random.default_rng(n_rows)
    train = rng.integers(-3, 4, (200, len(groups))).astype(np.float32)
    # Halves fall exactly on the thresholds.
    own, other = rng.choice([*np.arange(-3, 3.5, 0.5), np.nan], (2, n_rows, len(groups)))
    model = RandomForestRegressor(3, max_features=1, random_state=0).fit(
        train, rng.normal(size=200)
    )

    swaps = [own] + [np.where((slots == slot).any(axis=0), other, own) for slot in range(n_slots)]
    found = to_ensemble(model).predict_swapped(own.T, other.T, slots, n_slots)
    np.testing.assert_allclose(found.ravel(), model.predict(np.concatenate(swaps)), atol=1e-12)


def test_values_at_and_around_float64_thresholds():
    model = ExtraTreesRegressor(1, random_state=0).fit(X[:1].T, Y)
    rounded = model.estimators_[0].tree_.threshold.astype(np.float32)
    values = np.concatenate([rounded, *(np.nextafter(rounded, np.float32(to)) for to in (-9, 9))])
    found = to_ensemble(model).predict(values[None])
    np.testing.assert_allclose(found[:, 0], model.predict(values[:, None]), atol=1e-12)


def test_a_very_deep_tree_with_a_fork_at_every_level():
    steps = np.arange(150, dtype=np.float32)
    model = DecisionTreeRegressor().fit(np.eye(150, dtype=np.float32), 1.5**steps)
    assert model.get_depth() > 100
    zeros, ones = np.zeros((150, 400), np.float32), np.ones((150, 400), np.float32)
    found = to_ensemble(model).predict_swapped(zeros, ones, np.arange(150)[None], 150)
    np.testing.assert_allclose(found[1:, -1, 0], model.predict(np.eye(150)), atol=1e-15 * 1.5**150)


def test_baseline_on_other_rows_a_factor_never_used_changes_nothing():
    unused = np.vstack([X[:5], np.zeros((1, 500), np.float32)])
    ensemble = to_ensemble(RandomForestRegressor(20, random_state=0).fit(unused.T, Y))
    found = ensemble.predict_swapped(X, Z, SINGLES, 6)
    np.testing.assert_array_equal(found[6], found[0])
    assert not np.array_equal(found[5], found[0])


def test_rows_that_reach_the_same_leaves_tie_exactly():
    """A swapped prediction is a sum of changes, yet must equal the direct sum to the last bit."""
    ensemble = to_ensemble(RandomForestRegressor(50, max_depth=3, random_state=0).fit(X.T, Y + 0.1))
    found = ensemble.predict_swapped(X, Z, SINGLES, 6)
    for feature in range(6):
        swapped = np.where(feature == SINGLES.T, Z, X)
        np.testing.assert_array_equal(found[1 + feature], ensemble.predict(swapped))


def test_shared_between_threads_after_pickling():
    ensemble = to_ensemble(RandomForestRegressor(20, random_state=0).fit(X.T, Y))
    copy = pickle.loads(pickle.dumps(ensemble))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: copy.predict_swapped(X, Z, SINGLES, 6), range(8)))
    np.testing.assert_array_equal(results, [ensemble.predict_swapped(X, Z, SINGLES, 6)] * 8)


def test_no_rows():
    ensemble = to_ensemble(DecisionTreeRegressor().fit(X.T, Y))
    assert ensemble.predict_swapped(X[:, :0], Z[:, :0], SINGLES, 6).shape == (7, 0, 1)


@pytest.mark.parametrize(
    "arguments",
    [
        (X[:5], Z[:5], SINGLES, 6),
        (X, Z[:, :9], SINGLES, 6),
        (X, Z, SINGLES, 5),
        (X, Z, -SINGLES, 6),
    ],
)
def test_what_would_read_out_of_bounds_is_refused(arguments):
    with pytest.raises(ValueError, match=r"[Ss]lots"):
        to_ensemble(DecisionTreeRegressor().fit(X.T, Y)).predict_swapped(*arguments)


FIT_AND_REPORT = """
import numpy as np
from distimp.trees import forest, grow, walk
X = np.arange(100.0)[:, None]
assert forest.ForestRegressor(5).fit(X, X[:, 0]).score(X, X[:, 0]) > 0.5
for kernel in grow.grow_tree, walk.sum_leaves:
    print(kernel.stats.cache_path is not None, len(kernel.stats.cache_hits))
"""


def run_forest(**options):
    return subprocess.check_output([sys.executable, "-c", FIT_AND_REPORT], text=True, **options)


def test_a_second_process_finds_the_kernels_cached():
    exec(FIT_AND_REPORT, {})
    assert run_forest().split() == ["True", "1"] * 2


def test_runs_where_no_cache_folder_is_writable(tmp_path):
    """A file stands where each folder would be made, which stops even an administrator."""
    package = tmp_path / "distimp"
    source = Path(distimp.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [package, *(path for path in package.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    homes = ["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"]
    env = os.environ | dict.fromkeys(homes, str(package / "__pycache__"))
    # Windows does not take its cache folder from the environment.
    cached = str(sys.platform == "win32")
    assert run_forest(cwd=tmp_path, env=env).split() == [cached, "0"] * 2
