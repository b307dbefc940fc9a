from pathlib import Path

import pytest

try:
    import lightgbm  # noqa: F401

    HAS_OPENMP = True
except OSError:  # the boosters' wheels need the system's OpenMP library
    HAS_OPENMP = False


def pytest_ignore_collect(collection_path):
    if not HAS_OPENMP and collection_path.match("test_*.py"):
        return "lightgbm" in collection_path.read_text(encoding="utf-8").lower() or None
    return None


def pytest_terminal_summary(terminalreporter):
    if not HAS_OPENMP:
        terminalreporter.line(
            "Test files that use LightGBM were left out: install libgomp or libomp."
        )


@pytest.fixture(scope="session")
def shared_data():
    """Real market data, which is not ours to ship."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no real data beside the checkout")
    return folder
