import re
import subprocess
import sys

import pytest

import distimp as di


def test_a_report_goes_to_a_file_or_into_a_folder(result_of, tmp_path, monkeypatch):
    result = result_of("never split")
    monkeypatch.chdir(tmp_path)
    written = [result.report(), result.report("new/week.1"), result.report("new/周报.HTML")]
    assert [path.as_posix() for path in written] == [
        "report.html",
        "new/week.1/report.html",
        "new/周报.HTML",
    ]
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == {
        tmp_path / path for path in written
    }


def test_another_kind_of_file_is_never_overwritten(result_of, tmp_path):
    (path := tmp_path / "summary.csv").write_text("kept")
    with pytest.raises(di.InputError, match="another kind of file"):
        result_of("never split").report(path)
    assert path.read_text() == "kept"


def test_a_loaded_result_gives_the_same_page(result_of, tmp_path):
    result = result_of("one window")
    result.save(tmp_path)
    page = result.report(tmp_path).read_bytes()
    assert page == di.load(tmp_path).report(tmp_path / "again.html").read_bytes()
    assert page.count(b"* plotly.js v") == 1


def test_every_shape_gets_a_page_with_no_missing_value_in_its_text(any_result, tmp_path):
    page = any_result.report(tmp_path).read_text(encoding="utf-8")
    text = re.sub(r"<[^>]*>", " ", page[page.index("<body>") : page.index("<script>")])
    assert "How it misleads" in text
    assert not re.search(r"\b(nan|inf|NaT)\b", text)


def test_a_notebook_gets_the_answer_in_a_few_lines(any_result):
    shown = any_result._repr_html_()
    headline = repr(any_result).removesuffix(">").split(". ", 1)[1]
    assert f"<strong>{headline}</strong>" in shown
    assert len(shown) < 4000
    assert "<script" not in shown
    assert "<b>" not in shown


@pytest.mark.parametrize(
    ("use", "library"),
    [
        ("di.importance, repr(result), result._repr_html_()", "plotly"),
        ("result.report(sys.argv[1])", "sklearn"),
    ],
    ids=["showing loads no Plotly", "reporting loads no scikit-learn"],
)
def test_a_saved_result_loads_only_what_it_needs(result_of, tmp_path, use, library):
    result_of("one window").save(tmp_path)
    code = f"import sys, distimp as di; result = di.load(sys.argv[1]); {use}"
    code += f"; sys.exit({library!r} in sys.modules)"
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)
