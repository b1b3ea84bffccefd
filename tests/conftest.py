import signal
from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SLOW_FIXTURES = {"client", "cluster", "data_dir"}

# A shell starts a background job with Ctrl-C ignored, and the tests that send it would wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)  # The marks must be there before -m selects by them.
def pytest_collection_modifyitems(items):
    lines = Path(__file__).with_name("slow.txt").read_text(encoding="utf-8").splitlines()
    starts = tuple(f"tests/{line}" for line in lines if line and not line.startswith("#"))
    for item in items:
        if item.nodeid.startswith(starts) or SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def data_dir():
    if not SHARED_DATA.is_dir():
        pytest.skip("the public tables in ../shared/data are absent")
    return SHARED_DATA


@pytest.fixture(scope="session")
def read_table(data_dir):
    """name -> (X, y) as pandas objects. Only an empty field is missing."""
    import pandas as pd

    def read(name):
        frame = pd.read_csv(data_dir / f"{name}.csv.gz", keep_default_na=False, na_values=[""])
        return frame.iloc[:, :-1], frame.iloc[:, -1]

    return read


@pytest.fixture
def traceable_scratch(monkeypatch):
    """Scratch space comes from NumPy, because `tracemalloc` does not see mapped pages."""
    monkeypatch.setattr("fastforest._plumbing.disk._WORTH_A_MAPPING", float("inf"))
