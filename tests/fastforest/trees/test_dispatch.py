"""Forests grown in other processes, and on a real Dask cluster on this machine."""

import os
import pickle

import joblib
import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from fastforest import (
    CompetingRisksForest,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestQuantileRegressor,
    RandomForestRegressor,
    RandomSurvivalForest,
)
from fastforest._growth import dispatch
from fastforest._growth.shared_buffer import Parcel
from fastforest._model.fitted import fitted_model
from tests.fastforest.storage import specimens

X, Y = specimens.table(300)
LOCAL = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}


def assert_same_forest(forest, other):
    """Their pickles hold every node, leaf and out-of-bag result."""
    np.testing.assert_equal(forest.__getstate__()["fitted"], other.__getstate__()["fitted"])


def wide_table():
    """Each column's ranks are too small for joblib to share unasked."""
    X = np.random.default_rng(0).normal(size=(2000, 100))
    return X, X[:, 0] + X[:, 1]


@pytest.mark.parametrize("backend", ["loky", "multiprocessing"])
def test_processes_grow_the_same_forest(backend):
    forest = RandomForestRegressor(21, oob_score=True, random_state=0, n_jobs=2)
    with joblib.parallel_config(backend=backend):
        remote = clone(forest).fit(X, Y)
    assert_same_forest(remote, forest.fit(X, Y))


def test_processes_map_one_copy_of_the_table(monkeypatch):
    def report(parcel, seeds):
        trees = dispatch._grow_batch(parcel.item, seeds)
        assert np.shares_memory(parcel.item.ranks.by_row, parcel._contents)
        for tree in trees:
            vars(tree)["source"] = parcel._contents.filename, os.getpid()
        return trees

    monkeypatch.setattr(dispatch, "_grow_from_parcel", report)
    with joblib.parallel_config(backend="loky"):
        forest = RandomForestRegressor(8, max_depth=1, n_jobs=2).fit(*wide_table())
    files, processes = zip(*(tree.source for tree in fitted_model(forest).trees), strict=True)
    assert len(set(files)) == 1 and os.getpid() not in processes


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_parcel_survives_an_odd_address(form, monkeypatch):
    def grow_from_message(plan, seeds, n_jobs, report):
        contents, spans = Parcel.pack(plan).__reduce__()[1]
        parcel = Parcel(np.frombuffer(b"x" + contents.tobytes(), np.uint8, offset=1), spans)
        assert parcel.item.y.flags.aligned
        monkeypatch.undo()  # A worker grows its batch as this process would.
        return dispatch._grow_from_parcel(pickle.loads(pickle.dumps(parcel)), seeds)

    table, forest = form(X[["size", "close"]].to_numpy()), ExtraTreesRegressor(3, random_state=0)
    local = clone(forest).fit(table, Y)
    monkeypatch.setattr(dispatch, "grow_here", grow_from_message)
    assert_same_forest(forest.fit(table, Y), local)


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    status_page = {"dashboard_address": "127.0.0.1:0"}
    with (
        # Otherwise the cluster gives up a lost worker that a busy machine is slow to restart.
        pytest.importorskip("dask").config.set({"distributed.deploy.lost-worker-timeout": "10m"}),
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, scheduler_kwargs=status_page, **LOCAL
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize("n_estimators", [21, "auto"])
def test_a_cluster_grows_the_same_forest(client, n_estimators):
    forest = RandomForestClassifier(n_estimators, oob_score=True, max_depth=2, random_state=0)
    with joblib.parallel_config(backend="dask"):
        remote = clone(forest).fit(X, Y > 3)
    assert_same_forest(remote, forest.fit(X, Y > 3))


@pytest.mark.parametrize(
    ("kind", "y"),
    [
        (RandomSurvivalForest, {"event": Y % 1 < 0.7, "time": Y}),
        (CompetingRisksForest, {"event": np.arange(len(Y)) % 3, "time": Y + 1, "entry": Y * (Y % 1)}),
    ],
)
def test_a_cluster_grows_the_same_survival_forest(client, kind, y):
    forest = kind(6, random_state=0)
    with joblib.parallel_config(backend="dask"):
        remote = clone(forest).fit(X, y, Y + 2)
    assert_same_forest(remote, forest.fit(X, y, Y + 2))


def test_a_cluster_grows_the_same_quantile_forest(client):
    forest = RandomForestQuantileRegressor(6, random_state=0)
    with joblib.parallel_config(backend="dask"):
        remote = clone(forest).fit(X, Y)
    assert_same_forest(remote, forest.fit(X, Y))


def test_the_table_goes_to_each_worker_once(client, monkeypatch):
    def count_arrivals():
        from fastforest._growth.shared_buffer import Parcel

        def counted(self, *arrays, plain=Parcel.__init__):
            Parcel.arrivals += 1
            plain(self, *arrays)

        Parcel.arrivals, Parcel.__init__ = 0, counted

    def look(dask_worker):
        from fastforest._growth.shared_buffer import Parcel

        return Parcel.arrivals, dask_worker.state.executed_count

    client.run(count_arrivals)
    before = client.run(look)
    with joblib.parallel_config(backend="dask"):
        RandomForestRegressor(16, max_depth=1).fit(*wide_table())
    for worker, (arrivals, n_tasks) in client.run(look).items():
        assert arrivals == 1 and n_tasks - before[worker][1] >= 2


def test_fits_inside_tasks_do_not_wait_for_each_other(client):
    forest = RandomForestRegressor(4, random_state=0)
    with joblib.parallel_config(backend="dask"):
        scores = cross_val_score(forest, X, Y, cv=3, n_jobs=-1)
    np.testing.assert_array_equal(scores, cross_val_score(forest, X, Y, cv=3))


def test_an_error_on_a_worker_reaches_the_caller(client, monkeypatch):
    def fail(parcel, seeds):
        raise MemoryError("no room")

    monkeypatch.setattr(dispatch, "_grow_from_parcel", fail)
    with joblib.parallel_config(backend="dask"), pytest.raises(MemoryError, match="no room"):
        RandomForestRegressor(4).fit(X, Y)


@pytest.mark.parametrize("n_lost", [1, 2])
def test_lost_workers_change_nothing(client, n_lost, monkeypatch, tmp_path):
    """With both gone, no worker has the table any more. Their nannies start new ones."""
    client.wait_for_workers(2)
    doomed = sorted(client.run(os.getpid).values())[:n_lost]

    def grow_or_die(parcel, seeds):
        if os.getpid() in doomed:
            (tmp_path / str(os.getpid())).touch()
            os._exit(1)
        return dispatch._grow_batch(parcel.item, seeds)

    forest = RandomForestRegressor(21, oob_score=True, random_state=0)
    monkeypatch.setattr(dispatch, "_grow_from_parcel", grow_or_die)
    with joblib.parallel_config(backend="dask"):
        remote = clone(forest).fit(X, Y)
    assert len(list(tmp_path.iterdir())) == n_lost
    assert_same_forest(remote, forest.fit(X, Y))
