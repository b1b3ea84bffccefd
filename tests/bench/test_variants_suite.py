import numpy as np
import polars as pl
import pytest

from fastforest.bench.datasets.table import split, store
from fastforest.bench.engines import BASELINE, base
from fastforest.bench.engines.base import Task
from fastforest.bench.engines.ours import estimator
from fastforest.bench.settings import Settings
from fastforest.bench.suites import variants

X = np.random.default_rng(0).uniform(size=(100, 4)).astype(np.float32)
X[:, [0, 2]] = X[:, [0, 2]].round(1)
Y = -X[:, 2].astype(np.float64)


def changed(name, folder):
    task = Task(store("table", split(X, Y), folder), Settings(jobs=1), trees=2)
    return variants.VARIANTS[name].change(task)


@pytest.mark.parametrize(
    ("name", "parameter", "value"),
    [
        ("poisson", "criterion", "poisson"),
        ("absolute_error_tied", "criterion", "absolute_error"),
        ("monotonic_cst", "monotonic_cst", [0, 0, -1, 0]),
    ],
)
def test_both_engines_get_the_option(name, parameter, value, tmp_path):
    task = changed(name, tmp_path)
    table = task.table.load()
    for model in (estimator(task), BASELINE.fit(task, table.X, table.y, 0)):
        assert model.get_params()[parameter] == value


def test_columns_that_become_outputs_leave_the_table(tmp_path):
    table = changed("three_outputs", tmp_path).table.load()
    np.testing.assert_array_equal(table.X, split(X, Y).X[:, [0, 2]])
    np.testing.assert_allclose(table.y.std(axis=0), [1, 1, 1])


def test_a_variant_runs_alone_and_without_peers(tmp_path, monkeypatch):
    monkeypatch.setattr(base, "run_isolated", lambda function, *args, jobs: function(*args))
    pl.DataFrame(X).with_columns(y=Y).write_csv(tmp_path / "casp.csv")
    chosen = {"variants": ("entropy", "three_outputs"), "tables": ("casp",), "peers": ()}
    (section,) = variants.run(Settings(data_dir=tmp_path, trees=2, repeats=1, jobs=1, **chosen))
    assert "three_outputs" in section.title
    assert [(row["engine"], row["shape"]) for row in section.rows] == [("fastforest", "80 x 2")]
