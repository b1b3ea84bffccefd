"""The scale suite's fits from Parquet files: in memory, under a limit, and on Dask workers."""

import hashlib
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import polars as pl

from fastforest import Dataset
from fastforest._model.fitted import fitted_model
from fastforest._plumbing.files import atomic_write
from fastforest._plumbing.threads import in_threads
from fastforest.bench.datasets import generate
from fastforest.bench.datasets.table import StoredTable
from fastforest.bench.engines.base import Task
from fastforest.bench.engines.ours import estimator
from fastforest.bench.isolate import run_isolated
from fastforest.bench.measure import ratio, status_bytes, storage_bytes, timed
from fastforest.bench.report import Column, Row, Section, figure, megabytes, progress, times
from fastforest.bench.settings import Settings

_N_COLUMNS, _FILE_ROWS, _WARM_UP_ROWS = 28, 1_000_000, 80_000
# Bytes for each row: 1 GB on 20 million rows, 8 GB on 100 million, and 1.8 GB for a table of 2.24 GB.
_LIMIT_BYTES, _LARGEST_LIMIT_BYTES, _WORKER_BYTES = 50, 80, 90
_LEAST_LIMIT, _LEAST_WORKER = 10**7, 10**9
_SAMPLE_SECONDS = 0.02
_COLUMNS = [
    Column("case", "case"),
    Column("rows", "rows", "{:,}".format),
    Column("limit_bytes", "limit MB", megabytes),
    Column("reading_seconds", "read or prepare s", figure),
    Column("fit_seconds", "fit s", figure),
    Column("fit_ratio", "fit", times),
    Column("whole_ratio", "both", times),
    Column("anonymous_bytes", "anonymous MB", megabytes),
    Column("worker_bytes", "worker MB", megabytes),
    Column("dataset_bytes", "dataset MB", megabytes),
    Column("disk_bytes", "peak disk MB", megabytes),
    Column("tree_read_bytes", "MB read a tree", megabytes),
    Column("is_same", "same forest"),
]


def run(settings: Settings, rows: int, variants: list[str]) -> Section:
    """Measure each variant. `limit` and `dask` take twice so many rows, and `largest` ten times."""
    trees = 1 if settings.model == "tree" else settings.trees or 2
    section = Section(f"From Parquet: {settings.model}, {trees} tree(s) on 28 float32 columns", _COLUMNS)
    with tempfile.TemporaryDirectory(prefix="fastforest-bench-", dir=settings.work_dir) as scratch:
        cases = _Cases(section, settings, trees, Path(scratch))
        if "limit" in variants or "dask" in variants:
            files = cases.files(2 * rows)
            base = cases.measure("in memory", 2 * rows, None, _in_memory, files)
            limit = max(2 * rows * _LIMIT_BYTES, _LEAST_LIMIT)
            if "limit" in variants:
                cases.measure("limit", 2 * rows, base, _under_limit, files, limit)
            if "dask" in variants and section.has("distributed"):
                worker_limit = max(2 * rows * _WORKER_BYTES, _LEAST_WORKER)
                cases.measure("dask", 2 * rows, base, _on_dask, files, worker_limit)
            cases.dataset.unlink(missing_ok=True)
        if "largest" in variants:
            files, limit = cases.files(10 * rows), max(10 * rows * _LARGEST_LIMIT_BYTES, _LEAST_LIMIT)
            base = cases.measure("in memory", rows, None, _in_memory, cases.files(rows))
            cases.measure("largest", 10 * rows, base, _under_limit, files, limit)
    section.notes += [
        "One run each. The ratios are of the time for each row and tree, to that in memory above.",
        "A fit in memory includes ranking, which a dataset's does not: 'both' adds the reading or preparing.",
        "Anonymous memory is the whole process's peak, Python and the model included, sampled every 20 ms.",
        "Peak disk is the fall in free space. Reads are those that the file cache did not serve.",
    ]
    if "dask" in variants:
        section.notes.append(
            "On Dask the limit is each of two workers', and their peak counts mapped files too."
        )
    return section


class _Cases:
    def __init__(self, section: Section, settings: Settings, trees: int, scratch: Path) -> None:
        self._section, self._settings, self._trees, self._scratch = section, settings, trees, scratch
        self.dataset = scratch / "table.ffd"

    def files(self, rows: int) -> list[Path]:
        """A smaller table's files are the first of a larger one's. Those in --work-dir are kept."""
        sizes = [min(_FILE_ROWS, rows - first) for first in range(0, rows, _FILE_ROWS)]
        progress(f"Writing {rows:,} rows, unless they are there ...")
        write = partial(_write_file, self._settings.work_dir or self._scratch)
        return in_threads(lambda part: write(part, sizes[part]), range(len(sizes)), self._settings.jobs)

    def measure(self, case: str, rows: int, base: Row | None, function: Any, *arguments: Any) -> Row | None:
        task = Task(StoredTable(case, self._scratch, rows, _N_COLUMNS, 2, False), self._settings, self._trees)
        isolated = partial(run_isolated, jobs=self._settings.jobs, env={"TMPDIR": str(self._scratch)})
        row = self._section.attempt(
            f"{case}, {rows:,} rows", isolated, function, task, self.dataset, *arguments
        )
        if row is None:
            return None
        row = {"case": case, "rows": rows} | row
        if base is not None:
            scale = rows / base["rows"]
            row["fit_ratio"] = ratio(row["fit_seconds"], scale * base["fit_seconds"])
            if "reading_seconds" in row:
                own, other = (each["reading_seconds"] + each["fit_seconds"] for each in (row, base))
                row["whole_ratio"] = ratio(own, scale * other)
            if scale == 1:
                row["is_same"] = row["digest"] == base["digest"]
                self._section.failed |= not row["is_same"]
        self._section.rows.append(row)
        progress(f"  fitted in {figure(row['fit_seconds'])} s")
        return row


def _write_file(folder: Path, part: int, rows: int) -> Path:
    path = folder / f"dense-{part:04}-{rows}.parquet"
    if not path.exists():
        with atomic_write(path, None) as file:
            _frame(rows, part).write_parquet(file, compression="uncompressed", statistics=False)
    return path


def _frame(rows: int, seed: int) -> pl.DataFrame:
    X, y = generate.dense(rows, seed)
    return pl.from_numpy(X, [f"x{column}" for column in range(_N_COLUMNS)], orient="row").with_columns(y=y)


def _warm_up(task: Task) -> None:
    """Loads the kernels, of every route, for ranks of the widest type."""
    table = _frame(_WARM_UP_ROWS, 0)
    model = estimator(replace(task, trees=1))
    model.fit(table.drop("y"), table["y"])
    # The dataset may still be mapped at the end, and Windows cannot remove it then.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        model.set_params(memory_limit=_LEAST_LIMIT).fit(Dataset.build(table, "y", Path(folder, "small.ffd")))


def _in_memory(task: Task, _: Path, files: list[Path]) -> Row:
    def read() -> tuple[np.ndarray, np.ndarray]:
        X, y = np.empty((task.table.rows, _N_COLUMNS), np.float32), np.empty(task.table.rows, np.int32)
        for first, file in zip(range(0, len(y), _FILE_ROWS), files, strict=True):
            part, rows = pl.read_parquet(file, glob=False), slice(first, first + _FILE_ROWS)
            X[rows], y[rows] = part.drop("y").to_numpy(order="c"), part["y"]
        return X, y

    _warm_up(task)
    with _peaks(task.table.folder) as peaks:
        reading, table = timed(read)
        seconds, model = timed(estimator(task).fit, *table)
    row = {"reading_seconds": reading, "fit_seconds": seconds, "digest": _digest(model)}
    return row | {"anonymous_bytes": peaks["anonymous_bytes"]}


def _under_limit(task: Task, path: Path, files: list[Path], limit: int) -> Row:
    _warm_up(task)
    with _peaks(path.parent) as peaks:
        preparing, dataset = timed(partial(Dataset.build, memory_limit=limit), files, "y", path)
        preparing_peaks, before = peaks.copy(), storage_bytes()
        seconds, model = timed(estimator(task).set_params(memory_limit=limit).fit, dataset)
        after = storage_bytes()
    return peaks | {
        "limit_bytes": limit,
        "reading_seconds": preparing,
        "fit_seconds": seconds,
        "preparing_peaks": preparing_peaks,
        "dataset_bytes": path.stat().st_size,
        "tree_read_bytes": None if before is None or after is None else (after - before) / task.trees,
        "digest": _digest(model),
    }


def _on_dask(task: Task, path: Path, files: list[Path], limit: int) -> Row:
    from distributed import Client, LocalCluster

    dataset = Dataset.open(path) if path.exists() else Dataset.build(files, "y", path, memory_limit=limit)
    local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(path.parent)}
    local["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # type: ignore[assignment]
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=limit, **local) as cluster,
        Client(cluster) as client,
    ):
        client.run(_warm_up, task)
        with _peaks(path.parent) as peaks, joblib.parallel_config("dask"):
            seconds, model = timed(estimator(task).set_params(n_jobs=-1).fit, dataset)
        resident = [size or 0 for size in client.run(status_bytes, "VmHWM").values()]
    row = {"limit_bytes": limit, "fit_seconds": seconds, "worker_bytes": max(resident) or None}
    return peaks | row | {"dataset_bytes": path.stat().st_size, "digest": _digest(model)}


def _digest(model: Any) -> str:
    digest = hashlib.sha256()
    for tree in fitted_model(model).trees:
        for array in tree.nodes, tree.specials, tree.values, tree.rows, tree.weights:
            digest.update(array.tobytes())
    return digest.hexdigest()


@contextmanager
def _peaks(folder: Path) -> Iterator[Row]:
    """The most anonymous memory so far in the block, which only Linux tells, and the most disk."""
    peaks: Row = {"anonymous_bytes": None, "disk_bytes": 0}
    free, is_over = shutil.disk_usage(folder).free, threading.Event()

    def watch() -> None:
        while True:
            if (anonymous := status_bytes("RssAnon")) is not None:
                peaks["anonymous_bytes"] = max(peaks["anonymous_bytes"] or 0, anonymous)
            peaks["disk_bytes"] = max(peaks["disk_bytes"], free - shutil.disk_usage(folder).free)
            if is_over.wait(_SAMPLE_SECONDS):
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peaks
    finally:
        is_over.set()
        watcher.join()
