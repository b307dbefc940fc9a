import numpy as np
import pytest
from rich.cells import cell_len

from distimp.report import words


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ((0.14789, 0.00849), "0.148 ± 0.008"),
        ((-1e-9, 0.02), "0.0000 ± 0.0200"),
        ((2.5e-8, 1e-9), "2.50e-08 ± 1.00e-09"),
        ((12345.6, 78.9), "12,346 ± 79"),
        ((0.5, np.nan), "0.500"),
        ((np.nan, np.nan), ""),
    ],
)
def test_a_mean_and_its_error_share_their_decimals(values, shown):
    assert words.with_error(*values, words.number_format(values)) == shown


def test_long_names_keep_both_ends_within_the_width():
    for name in ("turnover_volatility_neutralised_12m", "过去十二个月经行业中性化处理之后的换手率"):
        short = words.shorten(name, 20)
        assert cell_len(short) <= 20
        assert (short[:3], short[-3:]) == (name[:3], name[-3:])


def test_control_characters_are_spelled_out_and_spaces_are_not():
    assert words.visible("a\x1b[0m\n\u202e市\u3000盈") == "a\\x1b[0m\\n\\u202e市\u3000盈"
