import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import BaggingRegressor, VotingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import distimp as di
from distimp.results.allowances import variance_inflation
from tests.makers import make_frame, run

TREE = DecisionTreeRegressor(max_depth=2)


def collinearity(model):
    methods = ["mda", "conditional_mda"]
    summary = run(make_frame(20), model, methods=methods, cv=di.PurgedKFold(2)).summary()
    return summary["collinearity"].tolist()


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), Ridge()),
        GridSearchCV(Ridge(), {"alpha": [1]}, cv=2),
        BaggingRegressor(Ridge(), n_estimators=2),
        VotingRegressor([("tree", TREE), ("ridge", Ridge())]),
        PLSRegression(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_linear_model_is_allowed_for_however_it_is_wrapped(model):
    plain = collinearity(Ridge())
    assert collinearity(model) == plain and min(plain[:2] + plain[4:6]) > 10


@pytest.mark.parametrize(
    "model",
    [
        TREE,
        make_pipeline(StandardScaler(), TREE),
        GridSearchCV(TREE, {"max_depth": [2]}, cv=2),
        BaggingRegressor(n_estimators=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_trees_pay_nothing_for_look_alikes(model):
    assert set(collinearity(model)) == {1}


def test_variance_inflation_is_the_textbooks_and_ignores_likeness_within_a_group():
    correlation = np.array([[1, 0.8, 0], [0.8, 1, 0], [0, 0, 1]])
    assert variance_inflation(correlation, np.arange(3)) == pytest.approx([1 / 0.36, 1 / 0.36, 1])
    assert variance_inflation(correlation, np.array([0, 0, 1])) == pytest.approx([1, 1])
