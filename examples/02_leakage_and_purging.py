"""Shuffled folds find skill in pure noise; purged folds don't.

The factors are random walks that have nothing to do with the 20-day label. But neighbouring days
have nearly the same factors and nearly the same label, so a model can look its answers up.
"""

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, cross_val_score

import distimp as di

rng = np.random.default_rng(0)
frame = pd.DataFrame(rng.normal(size=(3000, 5)).cumsum(axis=0)).add_prefix("walk_")
features = list(frame)
frame["date"] = pd.bdate_range("2010-01-01", periods=len(frame))
frame["ret_20d"] = pd.Series(rng.normal(0, 0.01, len(frame))).rolling(20).sum().shift(-20)
frame = frame.dropna()

panel = di.Panel(frame, target="ret_20d", horizon=20)
forest = di.ForestRegressor(min_samples_leaf=5, random_state=0)
splitters = {
    "shuffled": KFold(5, shuffle=True, random_state=0),
    "purged": di.PurgedKFold(5, panel=panel),
    "walk-forward": di.WalkForward(5, panel=panel),
}
for name, cv in splitters.items():
    scores = cross_val_score(forest, frame[features], frame["ret_20d"], cv=cv, scoring="r2")
    print(f"{name:>12} folds: out-of-sample R2 {scores.mean():+.2f}")

print("\ndistimp tests the model against a constant before it ranks anything:")
print(di.importance(panel, forest).skill[["score", "baseline", "se", "p_value", "has_skill"]])
