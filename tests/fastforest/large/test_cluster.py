"""Datasets on a real Dask cluster on this machine, and lazy predictions."""

import os
import pickle
import time
from pathlib import Path

import joblib
import numpy as np
import pytest
from sklearn.base import clone

import fastforest as ff
from fastforest._growth import cluster, dispatch
from fastforest._growth.shared_buffer import Parcel
from fastforest._oob import sums
from tests.fastforest.large.tables import TARGETS, assert_same_fit, frame, removes_a_mapped_file
from tests.fastforest.trees.test_dispatch import client  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore:.*were in every bag")
TABLE = frame(12_000)
FOREST = ff.RandomForestRegressor(4, oob_score=True, random_state=0)


def build(folder, n_rows):
    return ff.Dataset.build(TABLE[:n_rows], "amount", folder / "table.ffd", drop=["flag", "kind"])


def in_memory(n_rows):
    return clone(FOREST).fit(TABLE.drop(TARGETS)[:n_rows], TABLE["amount"][:n_rows])


def copies(dask_worker):
    return len(list(Path(dask_worker.local_directory).glob("fastforest-*")))


@pytest.mark.parametrize("is_shared", [True, pytest.param(False, marks=removes_a_mapped_file)])
def test_workers_read_a_dataset_for_themselves(client, is_shared, tmp_path, monkeypatch):  # noqa: F811
    n_rows, sent = 12_000 - is_shared, []
    dataset, expected, before = build(tmp_path, n_rows), in_memory(n_rows), client.run(copies)
    if not is_shared:
        os.remove(dataset.path)  # This process still has it open.
    monkeypatch.setattr(cluster, "_PIECE_BYTES", 100_000)
    monkeypatch.setattr(Parcel, "pack", lambda item, pack=Parcel.pack: sent.append(item) or pack(item))
    monkeypatch.setattr(sums.OutOfBagSums, "add", None)  # Only the workers may sum.
    for limit in None, "5MB":
        with joblib.parallel_config(backend="dask"):
            assert_same_fit(clone(FOREST).set_params(memory_limit=limit).fit(dataset), expected)
    assert len(pickle.dumps(sent[0])) < n_rows
    assert client.run(copies) == {worker: count + (not is_shared) for worker, count in before.items()}


@removes_a_mapped_file
def test_the_copies_go_with_the_last_client_that_used_them(client, tmp_path):  # noqa: F811
    dataset, before = build(tmp_path, 500), client.run(copies)
    os.remove(dataset.path)
    first, second = (type(client)(client.scheduler.address, set_as_default=False) for _ in range(2))
    for visitor in first, second:
        cluster.Cluster(visitor, {}, 1).deliver(dataset._file)
    first.close()
    wait_until(
        lambda: first.id not in client.run_on_scheduler(lambda dask_scheduler: [*dask_scheduler.clients])
    )
    assert client.run(copies) == {worker: count + 1 for worker, count in before.items()}
    second.close()
    wait_until(lambda: client.run(copies) == before)


def wait_until(is_done):
    deadline = time.monotonic() + 60
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_the_manuals_commands_keep_dashboards_on_the_named_host(pytestconfig):
    page = (pytestconfig.rootpath / "docs" / "clusters.md").read_text(encoding="utf-8")
    lines = [line.split() for line in page.splitlines() if line.startswith("dask ")]
    assert len(lines) == 2
    for _, name, *words in lines:
        parsed = pytest.importorskip(f"distributed.cli.dask_{name}").main.make_context(name, words).params
        assert parsed["dashboard_address"].partition(":")[0] == parsed["host"] != ""


def test_a_table_that_would_be_sent_whole_is_refused_under_a_limit(client):  # noqa: F811
    with joblib.parallel_config(backend="dask"), pytest.raises(ValueError, match="Build a Dataset"):
        clone(FOREST).set_params(memory_limit="5MB").fit(TABLE.drop(TARGETS), TABLE["amount"])


@removes_a_mapped_file
def test_workers_that_are_lost_with_their_copies_change_nothing(client, tmp_path, monkeypatch):  # noqa: F811
    dataset, doomed = build(tmp_path, 3000), set(client.run(os.getpid).values())
    os.remove(dataset.path)

    def grow_or_die(*arguments):
        if os.getpid() in doomed:
            os._exit(1)
        return dispatch._grow_from_dataset(*arguments)

    monkeypatch.setattr(dispatch, "_grow_from_dataset", grow_or_die)
    with joblib.parallel_config(backend="dask"):
        remote = clone(FOREST).fit(dataset)
    assert_same_fit(remote, in_memory(3000))
    assert doomed.isdisjoint(client.run(os.getpid).values())


@pytest.mark.parametrize(
    ("model", "target", "method", "arguments"),
    [
        (ff.RandomForestRegressor(3), "amount", "predict", ()),
        (ff.DecisionTreeRegressor(), ["amount", "flag"], "predict", ()),
        (ff.RandomForestClassifier(3), "kind", "predict", ()),
        (ff.DecisionTreeClassifier(), "kind", "predict_proba", ()),
        (ff.RandomForestClassifier(30, oob_score=True), "flag", "predict_proba", (True,)),
        (ff.RandomForestQuantileRegressor(3), "amount", "predict", ([0.1, 0.9],)),
    ],
)
def test_predictions_for_a_dask_frame_are_lazy(model, target, method, arguments):
    dask_frames, read = pytest.importorskip("dask.dataframe"), []
    table = TABLE[:300].to_pandas().set_axis(np.arange(300) * 2)
    X = table.drop(columns=TARGETS)
    pieces = [X[:100], X[:0], X[100:]]
    lazy = dask_frames.from_map(lambda number: read.append(number) or pieces[number], range(3), meta=X[:0])
    predict = getattr(model.fit(X, table[target]), method)
    promised, expected = predict(lazy, *arguments), predict(X, *arguments)
    with pytest.raises(ValueError, match="feature names should match"):
        predict(lazy.drop(columns="town"), *arguments)
    assert not read
    classes = getattr(model, "classes_", None)
    model.fit(X[:200], table[target][:200])  # What was promised is the earlier model's.
    answers = promised.compute(scheduler="synchronous")
    np.testing.assert_array_equal(answers, expected)
    np.testing.assert_array_equal(answers.index, X.index)
    assert method == "predict" or list(answers.columns) == list(classes)
