import signal
from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

# A shell starts a background job with Ctrl-C ignored, and the tests that send it would wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)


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
