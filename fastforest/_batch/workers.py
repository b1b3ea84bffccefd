"""Where a job is fitted: in the calling thread, in a process of its own, or on a Dask cluster."""

import copy
import multiprocessing
import os
import signal
import sys
import threading
from contextlib import suppress
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from joblib.externals import loky
from joblib.externals.loky.backend import resource_tracker

from fastforest._batch.job import Job, Outcome, fit_job, with_test_score
from fastforest._plumbing.files import is_dataset

if TYPE_CHECKING:
    from fastforest._command_steps.table import Table

# A small table's fits are mostly Python, which threads cannot share out. A large table's are kernels, which
# they can, and a copy in each process would cost too much memory.
SMALL_FILE_BYTES = 2**21
_ONE_THREAD = dict.fromkeys(("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "1")


class Worker:
    """Fits one job at a time, in the thread that asks."""

    def wait_until_ready(self) -> bool:
        return True

    def share(self, table: "Table") -> Any:
        """The table in the form that `fit` takes. Called once a table, on any one of the workers."""
        return table

    def fit(self, job: Job, table: Any, n_threads: int, path: Path) -> Outcome:
        model, outcome = fit_job(job, table, n_threads)
        outcome = with_test_score(job, model, outcome, n_threads)
        model.save(path, job.training_rows)
        return outcome

    def stop(self) -> None:
        pass


class ProcessWorker(Worker):
    """Hands the jobs of small tables to a process, which starts importing at once.

    Each has an executor of its own, since a process that dies fails every job of its executor.
    """

    def __init__(self) -> None:
        self._is_stopped = False
        self._lifeline = multiprocessing.Pipe(duplex=False)  # It closes when this process ends.
        _start_semaphore_tracker()
        self._start()

    def _start(self) -> None:
        self._executor = loky.ProcessPoolExecutor(
            1, initializer=_prepare_process, initargs=self._lifeline[:1], env=_ONE_THREAD
        )
        self.pid = self._executor.submit(os.getpid)

    def wait_until_ready(self) -> bool:
        return self.pid.exception() is None

    def fit(self, job: Job, table: Any, n_threads: int, path: Path) -> Outcome:
        if not is_small(job):
            return super().fit(job, table, n_threads, path)
        submit = partial(self._executor.submit, _fit_in_process, job, n_threads, path)
        try:
            return submit().result() or submit(table).result()
        except loky.BrokenProcessPool:
            if not self._is_stopped:
                self._start()
            return Outcome("failed", message="Its process ended without a result. Was memory short?")

    def stop(self) -> None:
        self._is_stopped = True
        self._executor.shutdown(kill_workers=True)


def is_small(job: Job) -> bool:
    return job.source.path.stat().st_size <= SMALL_FILE_BYTES


def _start_semaphore_tracker() -> None:
    """Start loky's tracker without its warning: to free a killed batch's semaphores is routine."""
    sys.warnoptions.append("ignore:resource_tracker")  # A child process starts with these options.
    try:
        resource_tracker.ensure_running()
    finally:
        sys.warnoptions.pop()


def _prepare_process(lifeline: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The batch hears Ctrl-C, and stops its workers.
    threading.Thread(target=_end_with_batch, args=(lifeline,), daemon=True).start()
    for module in ("_command_steps.assessment", "_estimators.families"):
        import_module(f"fastforest.{module}")
    import_module("threadpoolctl").threadpool_limits(1)
    import_module("tqdm").tqdm.set_lock(threading.RLock())  # Its own is a semaphore, which a kill would leak.


def _end_with_batch(lifeline: Connection) -> None:
    with suppress(EOFError, OSError):
        lifeline.recv()
    os._exit(1)


_table_in_process: dict[str, "Table"] = {}  # The last one that was sent, by its name.


def _fit_in_process(job: Job, n_threads: int, path: Path, table: "Table | None" = None) -> Outcome | None:
    """Fit a job in a worker process, or return None to ask for the job's table."""
    if table is not None:
        _table_in_process.clear()
        _table_in_process[job.table] = table
    if job.table not in _table_in_process:
        return None
    try:
        return Worker().fit(job, _table_in_process[job.table], n_threads, path)
    except Exception as error:
        return Outcome.of_error(error)


class ClusterWorker(Worker):
    """Keeps one thread of a cluster busy. The model comes back, so the machines need share no folder."""

    def __init__(self, client: Any, address: str) -> None:
        from fastforest._growth.cluster import Cluster

        self._client = client
        # Left to itself, the scheduler would put every job where its table already is.
        self._placing = {"workers": [address], "allow_other_workers": True, "pure": False}
        self._cluster = Cluster(client, self._placing, 1)

    def share(self, table: Any) -> Any:
        """Share the table as a task's result, which can be remade. Scattered data dies with its worker."""
        from fastforest._command_steps.prepared import PreparedTable
        from fastforest._growth.shared_buffer import Parcel

        if isinstance(table, PreparedTable):
            self._cluster.deliver(table.file)
            return table.file
        return self._client.submit(copy.copy, Parcel.pack(table), **self._placing)

    def fit(self, job: Job, table: Any, n_threads: int, path: Path) -> Outcome:
        if is_dataset(job.source.path):
            ((model, outcome),) = self._cluster.each(_fit_from_dataset, None, [job], table)
        else:
            model, outcome = self._client.submit(_fit_from_parcel, job, table, **self._placing).result()
        outcome = with_test_score(job, model, outcome, n_threads)
        model.save(path, job.training_rows)
        return outcome


def _fit_from_parcel(job: Job, parcel: Any) -> tuple[Any, Outcome]:
    return fit_job(job, parcel.item, 1)


def _fit_from_dataset(_: None, job: Job, share: Any) -> tuple[Any, Outcome]:
    from fastforest._command_steps.prepared import PreparedTable

    return fit_job(job, PreparedTable(job.source, share.limit(None), share.origin), 1)
