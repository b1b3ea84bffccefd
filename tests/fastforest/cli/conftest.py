import io
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

from fastforest._cli import main


class Ended(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def table(self):
        assert self.status == 0, self.err
        return pl.read_csv(io.StringIO(self.out))

    @property
    def mistake(self):
        assert self.status == 2
        assert self.err.count("fastforest: error:") == 1
        return self.err.splitlines()[-1]


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs a command line, split at spaces, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POLARS_MAX_THREADS", str(pl.thread_pool_size()))  # Or a batch would set it for good.
    return lambda line, *words: Ended(main([*line.split(), *words]), *capsys.readouterr())


@pytest.fixture
def shops(tmp_path):
    """shops.csv, whose `sales` follow `area`, and whose `size` follows `sales`."""
    random = np.random.default_rng(0)
    area = random.normal(size=120).round(3)
    sales = (3 * area + random.normal(size=120) / 4).round(3)
    table = pl.DataFrame(
        {
            "noise": random.normal(size=120).round(3),
            "area": area,
            "town": random.choice(["Ayr", "Bath", "Cork"], 120),
            "sales": sales,
            "size": np.where(sales > 0, "big", "small"),
        }
    )
    table.write_csv(tmp_path / "shops.csv")
    return table


@pytest.fixture(scope="session")
def cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=50,
    ) as started:
        yield started
