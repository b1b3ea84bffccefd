from dataclasses import replace

import numpy as np
import pytest

from fastforest.bench.datasets.table import Table, split, store
from fastforest.bench.engines import BASELINE, OURS, PEERS
from fastforest.bench.engines.base import PythonEngine, Task
from fastforest.bench.engines.ours import compiling, estimator, without_compiling
from fastforest.bench.registry import MODELS
from fastforest.bench.settings import Settings

ENGINES = {OURS.name: OURS, **PEERS}


def make_task(folder, classes, model="random-forest"):
    """The target follows the last column alone, so that any mix-up of columns or labels shows."""
    X = np.random.default_rng(0).uniform(size=(400, 3)).astype(np.float32)
    y = (X[:, 2] * classes).astype(np.int32) if classes else X[:, 2].astype(np.float64)
    settings = Settings(model=model, repeats=2, jobs=1)
    return Task(store("steps", split(X, y), folder), settings, trees=1 if model == "tree" else 12)


def installed(name):
    if ENGINES[name].version() is None:
        pytest.skip(f"{name} is not installed")
    return ENGINES[name]


@pytest.mark.parametrize(
    ("model", "classes"), [("random-forest", 2), ("bagged-trees", 12), ("extra-trees", 0), ("tree", 0)]
)
@pytest.mark.parametrize("name", ENGINES)
def test_each_engine_learns_and_is_measured(name, model, classes, tmp_path):
    engine, task = installed(name), make_task(tmp_path, classes, model)
    if objection := engine.objection(task):
        pytest.skip(objection)
    found = engine.measure_here(task) if isinstance(engine, PythonEngine) else engine.measure(task)
    assert len(found.fits_seconds) == len(found.errors) == 2
    assert max(found.errors) < (0.1 if classes else 0.02) * (5 if engine.other_trees(task) else 1)
    assert found.leaves is None or found.leaves >= 2 * task.trees
    assert min(found.predict_seconds, found.one_row_seconds, found.model_bytes) > 0


def test_scikit_learn_fits_by_column_and_predicts_by_row(tmp_path, monkeypatch):
    from sklearn.ensemble import RandomForestRegressor

    seen = set()
    for step in ("fit", "predict"):

        def spy(self, X, *y, step=step, method=getattr(RandomForestRegressor, step)):  # noqa: B008
            seen.add((step, np.isfortran(X)))
            return method(self, X, *y)

        monkeypatch.setattr(RandomForestRegressor, step, spy)
    BASELINE.measure_here(make_task(tmp_path, 0))
    assert seen == {("fit", True), ("predict", False)}


def test_each_repeat_has_its_own_seed(tmp_path):
    first, second = BASELINE.measure_here(make_task(tmp_path, 0)).errors
    assert first != second


@pytest.mark.parametrize(
    ("model", "classify", "expected"),
    [
        ("random-forest", True, 7),
        ("random-forest", False, 18),
        ("extra-trees", True, 7),
        ("extra-trees", False, 54),
        ("bagged-trees", True, 54),
        ("tree", False, 54),
    ],
)
def test_columns_drawn(model, classify, expected, tmp_path):
    task = make_task(tmp_path, 2, model)
    assert replace(task, table=replace(task.table, columns=54, classes=2 * classify)).max_features == expected


@pytest.mark.parametrize("model", MODELS)
def test_our_regressors_get_scikit_learns_settings(model, tmp_path):
    task = make_task(tmp_path, 0, model)
    table = task.table.load()
    ours, theirs = estimator(task).get_params(), BASELINE.fit(task, table.X, table.y, 0).get_params()
    for name in ("n_estimators", "bootstrap", "max_depth", "min_samples_split", "min_samples_leaf"):
        assert ours.get(name) == theirs.get(name)


@pytest.mark.parametrize(("name", "merges"), [("onedal", True), ("onedal-all-bins", False)])
def test_only_the_binned_onedal_merges_rare_values(name, merges, tmp_path):
    X = np.r_[np.zeros(5000), np.arange(1, 301)].astype(np.float32)[:, None]
    y = (X[:, 0] % 2).astype(np.int32)
    task = Task(store("rare", Table(X, y, X, y), tmp_path), Settings(model="tree", jobs=1), trees=1)
    assert (installed(name).fit(task, X, y, 0).predict(X) != y).any() == merges


def test_a_measurement_that_compiled_is_taken_again():
    import numba

    double, calls = numba.njit(lambda x: 2 * x), []
    assert without_compiling(lambda: calls.append(double(1)) or len(calls)) == 2
    assert compiling(double, 2) == (0, 4)
