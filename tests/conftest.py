from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """Real market data, which is not ours to ship."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no real data beside the checkout")
    return folder
