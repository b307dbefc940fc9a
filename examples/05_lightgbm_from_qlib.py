"""Audit your own LightGBM model on a frame as qlib's `dataset.prepare` returns it.

Such a frame has a (datetime, instrument) index, and `feature` and `label` groups of columns.
Here a generated one stands in.
"""

import pandas as pd
from lightgbm import LGBMRegressor

import distimp as di

long = di.datasets.make_factors(250, 200).set_index(["date", "asset"])
long = long.rename_axis(["datetime", "instrument"])
features = long.drop(columns="ret").rename(columns={"quality": "Ref($close, 5)/$close"})
frame = pd.concat(
    {"feature": features, "label": long[["ret"]].set_axis(["LABEL0"], axis=1)}, axis=1
)

# qlib's usual label, Ref($close, -2)/Ref($close, -1) - 1, ends two dates after its row.
panel = di.Panel(frame, target="LABEL0", horizon=2)
model = LGBMRegressor(n_estimators=100, learning_rate=0.03, num_leaves=15, colsample_bytree=0.5)
result = di.importance(panel, model, cv=di.WalkForward(5))

print("Path:", *result.folds["path"].unique())
print(result.skill[["score", "se", "p_value"]])
print(result.top(5)[["name", "mean", "se", "q_value"]])
print("For the next model:", result.select())
