import io

import pytest
from rich.console import Console

from distimp.report.terminal import print_summary


def printed(result, encoding="utf-8", width=80):
    stream = io.TextIOWrapper(io.BytesIO(), encoding, errors="strict")
    print_summary(result, Console(file=stream, width=width, color_system=None))
    stream.seek(0)
    return stream.read()


def test_every_shape_fits_one_screen(any_result):
    assert 5 < len(printed(any_result).splitlines()) <= 22


def test_alerts_come_first_then_skill_then_the_groups(result_of):
    result = result_of("one window")
    text = " ".join(printed(result).split())
    best = result.top(1).iloc[0]
    wanted = [
        "Alert Too strong",
        "Skill The model has skill.",
        f"steady (2) {best['mean']:.3f} ± {best['se']:.3f}",
        " keep ",
        "Applied Within each date: ranked.",
        "Path 3 fits by the fast path for trees.",
        "Left out early (excluded).",
    ]
    places = [text.index(words) for words in wanted]
    assert places == sorted(places)


def test_names_stay_text(result_of):
    lines = printed(result_of("awkward names")).splitlines()
    assert {"[bold]市盈率[/]", "bell\\x07\\x1b[31m"} < {line.split(" ")[0] for line in lines}
    assert "<u>out</u> (excluded)" in lines[-1]
    assert all(line.isprintable() for line in lines)


@pytest.mark.parametrize(
    ("encoding", "expected"),
    [("ascii", " +/- "), ("cp1252", "\\u5e02"), ("gbk", "市盈率")],
)
def test_any_encoding_will_do(result_of, encoding, expected):
    assert expected in printed(result_of("awkward names"), encoding, width=400)
    assert "Skill" in printed(result_of("awkward names"), encoding, width=30)
