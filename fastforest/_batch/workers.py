"""Where a job is fitted: in the calling thread, in a process of its own, or on a Dask cluster."""

import copy
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastforest._batch.job import Job, Outcome, fit_job

if TYPE_CHECKING:
    from fastforest._batch.table import Table

# A small table's fits are mostly Python, which threads cannot share out. A large table's are kernels, which
# they can, and a copy in each process would cost too much memory.
SMALL_FILE_BYTES = 2**21
_CONNECT_SECONDS = 10


class Worker:
    """Fits one job at a time, in the thread that asks."""

    def wait_until_ready(self) -> bool:
        return True

    def share(self, table: "Table") -> Any:
        """The table in the form that `fit` takes. Called once a table, on any one of the workers."""
        return table

    def fit(self, job: Job, table: Any, n_threads: int, path: Path) -> Outcome:
        model, outcome = fit_job(job, table, n_threads)
        model.save(path)
        return outcome

    def stop(self) -> None:
        pass


class ProcessWorker(Worker):
    """Hands the jobs of small tables to a process, which starts importing at once."""

    def __init__(self) -> None:
        self._is_stopped = False
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")  # Polars' threads do not survive a fork.
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end,), daemon=True)
        self._process.start()
        far_end.close()
        self._is_ready, self._table_sent = False, ""

    def wait_until_ready(self) -> bool:
        with suppress(EOFError, OSError):
            self._is_ready = self._is_ready or self._pipe.recv()
        return self._is_ready

    def fit(self, job: Job, table: Any, n_threads: int, path: Path) -> Outcome:
        if not is_small(job):
            return super().fit(job, table, n_threads, path)
        try:
            self._pipe.send((job, None if job.table == self._table_sent else table, n_threads, path))
            self._table_sent = job.table
            return self._pipe.recv()
        except (EOFError, OSError):
            self._process.join()
            message = f"Its process ended with status {self._process.exitcode}. Was memory short?"
            if not self._is_stopped:
                self._start()
            return Outcome("failed", message=message)

    def stop(self) -> None:
        self._is_stopped = True
        self._process.kill()


def is_small(job: Job) -> bool:
    return job.source.path.stat().st_size <= SMALL_FILE_BYTES


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The batch hears Ctrl-C, and stops its workers.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.environ.update(dict.fromkeys(("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "1"))
    for module in ("_batch.table", "_estimators.families"):
        import_module(f"fastforest.{module}")
    import_module("threadpoolctl").threadpool_limits(1)
    import_module("tqdm").tqdm.set_lock(threading.RLock())  # Its own is a semaphore, which a kill would leak.
    with suppress(EOFError, OSError):
        pipe.send(True)
        table = None
        while True:
            job, new_table, n_threads, path = pipe.recv()
            table = new_table or table
            try:
                outcome = Worker().fit(job, table, n_threads, path)
            except Exception as error:
                outcome = Outcome.of_error(error)
            pipe.send(outcome)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


class ClusterWorker(Worker):
    """Keeps one thread of a cluster busy. The model comes back, so the machines need share no folder."""

    def __init__(self, client: Any, address: str) -> None:
        self._client = client
        # Left to itself, the scheduler would put every job where its table already is.
        self._placing = {"workers": [address], "allow_other_workers": True, "pure": False}

    def share(self, table: Any) -> Any:
        """As a task's result, which the scheduler can remake. Scattered data is lost with its worker."""
        from fastforest._fit.shared_buffer import Parcel

        return self._client.submit(copy.copy, Parcel.pack(table), **self._placing)

    def fit(self, job: Job, table: Any, n_threads: int, path: Path) -> Outcome:
        model, outcome = self._client.submit(_fit_from_parcel, job, table, **self._placing).result()
        model.save(path)
        return outcome


def _fit_from_parcel(job: Job, parcel: Any) -> tuple[Any, Outcome]:
    return fit_job(job, parcel.item, 1)


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A client of the Dask scheduler at `address`, which has workers."""
    try:
        import dask
        from distributed import Client
    except ImportError as error:
        raise ImportError('--scheduler needs Dask: in a clone, run pip install ".[dask]".') from error
    if not address.strip():
        raise ValueError("--scheduler needs an address, such as tcp://HOST:8786.")
    sends_tables = {"distributed.admin.large-graph-warning-threshold": 2**62}
    with dask.config.set(sends_tables), Client(address, timeout=_CONNECT_SECONDS) as client:
        if not client.nthreads():
            raise ValueError(
                f"The scheduler at {address} has no workers. Start some with: dask worker ADDRESS"
            )
        yield client
