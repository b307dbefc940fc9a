import numpy as np
import pandas as pd
import pytest

from distimp.results.feedback import fold_bias


def test_only_a_lasting_feature_made_from_the_labels_is_biased():
    rng = np.random.default_rng(0)
    price = pd.Series(rng.normal(size=4_001).cumsum())
    other = pd.Series(rng.normal(size=4_001).cumsum())
    features = {
        "price": price.mask(rng.random(4_001) < 0.02),
        "average": price.rolling(50).mean(),
        "last return": price.diff(),
        "other walk": other,
        "constant": 0 * price + 0.1,
        "absent": np.nan * price,
    }
    levels = pd.DataFrame(features).to_numpy().T[:, :-1]
    bias = dict(zip(features, fold_bias(levels, np.diff(price), 1, 200), strict=True))
    assert bias["price"] == pytest.approx(1.8, abs=0.1) and bias["average"] > 1
    assert bias["last return"] < 0.1 and bias["other walk"] < 0.1
    assert bias["constant"] == bias["absent"] == 0
