import numpy as np
import pytest

import distimp as di
from distimp.panel.block import Selection, load_block
from distimp.panel.survey import Kind, Survey, survey
from tests import oracle
from tests.makers import make_frame


@pytest.fixture
def frame():
    frame = make_frame(40, 12)
    frame["flag"] = (frame["z"] > 0).astype(float)
    frame["sign"] = np.sign(frame["b"].round())
    frame["rate"] = frame.groupby("date")["a"].transform("first")
    frame["industry"] = frame["asset"].str[-1].astype("category")
    frame["steady"] = 2.0
    frame.loc[::7, ["a", "flag", "rate"]] = np.nan
    return frame


def kinds_of(panel):
    surveyed = Survey.join([survey(reader, False, False) for reader in panel.readers])
    return surveyed.kinds(panel, 0, len(panel.dates))


def test_kinds(frame):
    panel = di.Panel(frame, "ret", horizon=1)
    found = {
        name: Kind(kind).name for name, kind in zip(panel.features, kinds_of(panel), strict=True)
    }
    assert found == dict.fromkeys(["a", "a2", "b", "z"], "CONTINUOUS") | {
        "flag": "FLAG",
        "sign": "FLAG",
        "rate": "MARKET",
        "industry": "CATEGORY",
        "steady": "FLAG",
    }


def test_any_rows_decode_to_ranks_or_their_own_values(frame):
    panel = di.Panel(frame, "ret", horizon=1)
    blocks = [load_block(reader, panel.preparation, kinds_of(panel)) for reader in panel.readers]
    expected = frame.assign(industry=frame["industry"].cat.codes)
    expected[["a", "a2", "b", "z"]] = oracle.centred_rank(frame, ["a", "a2", "b", "z"])
    rows = np.flatnonzero(np.random.default_rng(0).random(len(frame)) < 0.7)
    values = Selection(blocks, rows // 12, rows % 12).read()
    np.testing.assert_array_equal(
        values.T, expected[list(panel.features)].to_numpy("float32")[rows]
    )
