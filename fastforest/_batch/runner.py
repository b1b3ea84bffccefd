"""Running a batch's jobs on its workers, table by table."""

import queue
import threading
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fastforest._batch.folder import Folder
from fastforest._batch.job import Job, Outcome
from fastforest._batch.jobs_file import naming
from fastforest._batch.workers import Worker
from fastforest._command_steps.models import TREE_MODELS, check_model, check_takes_dataset
from fastforest._plumbing.files import is_dataset
from fastforest._plumbing.memory import limit_in_bytes
from fastforest._plumbing.warnings import collect_warnings


def check_jobs(jobs: Sequence[Job]) -> None:
    """Refuse every mistake that shows without reading the tables whole."""
    from fastforest._command_steps.table import check_header
    from fastforest._evaluation.metrics import check_metric_name

    for source in dict.fromkeys(job.source for job in jobs):
        check_header(source)
        for name in source.metrics:
            check_metric_name(name, source.task)
    for model, path in dict.fromkeys((job.model, job.source.path) for job in jobs):
        if is_dataset(path):
            with naming(path):
                check_takes_dataset(model)
    kinds = {
        (job.model, repr(job.parameters), job.source.task, job.source.groups is None): job
        for job in jobs[::-1]
    }
    for job in reversed(kinds.values()):
        with naming(f"{job.model} on {job.table}"):
            check_model(job.model, job.parameters, job.source.task, job.source.groups is not None)


class _SharedTable:
    """A table that the first job to need it reads and ranks, and the last one lets go."""

    def __init__(self, n_jobs: int, has_trees: bool, n_threads: int, limit: int) -> None:
        self._limit = limit
        self._n_left, self._has_trees, self._n_threads = n_jobs, has_trees, n_threads
        self._lock = threading.Lock()
        self._table: Any = None
        self._error: Exception | None = None
        self.notes: list[str] = []

    def get(self, job: Job, worker: Worker) -> Any:
        with self._lock:
            if self._table is None and self._error is None:
                try:
                    self._table = worker.share(self._read(job))
                except Exception as error:
                    self._error = error
        if self._error is not None:
            raise self._error
        return self._table

    def _read(self, job: Job) -> Any:
        from fastforest._command_steps.prepared import open_table

        with collect_warnings() as self.notes:
            table = open_table(job.source, self._limit)
            if self._has_trees:
                table.rank(self._n_threads)
        if table.n_left_out:
            self.notes.append(f"Left out {table.n_left_out:,} row(s) with no target.")
        return table

    def release(self) -> None:
        with self._lock:
            self._n_left -= 1
            if not self._n_left:
                self._table = self._error = None


class Runner:
    """A thread for each worker takes the next job whenever that worker is free."""

    def __init__(
        self,
        jobs: Sequence[Job],
        folder: Folder,
        checksums: Mapping[str, str],
        n_cores: int,
        workers: Sequence[Worker],
    ) -> None:
        self._waiting, self._folder, self._checksums, self._workers = deque(jobs), folder, checksums, workers
        self._n_threads = max(1, n_cores // len(workers))
        with_trees = {job.table for job in jobs if job.model in TREE_MODELS}
        limit = limit_in_bytes(None) // len(workers)  # For each fit on a dataset.
        self.tables = {
            name: _SharedTable(n_jobs, name in with_trees, min(n_cores, n_jobs * self._n_threads), limit)
            for name, n_jobs in Counter(job.table for job in jobs).items()
        }
        self._finished: queue.SimpleQueue[tuple[Job, Outcome]] = queue.SimpleQueue()

    def __iter__(self) -> Iterator[tuple[Job, Outcome]]:
        """Each job as it ends."""
        from threadpoolctl import threadpool_limits

        n_jobs = len(self._waiting)
        with threadpool_limits(1):  # Which also keeps linear models the same on any number of cores.
            try:
                for worker in self._workers:
                    threading.Thread(target=self._work, args=(worker,), daemon=True).start()
                for _ in range(n_jobs):
                    yield self._finished.get()
            finally:
                self._waiting.clear()

    def _work(self, worker: Worker) -> None:
        while worker.wait_until_ready():
            try:
                job = self._waiting.popleft()
            except IndexError:
                return
            self._finished.put((job, self._run(job, worker)))

    def _run(self, job: Job, worker: Worker) -> Outcome:
        shared = self.tables[job.table]
        try:
            outcome = worker.fit(job, shared.get(job, worker), self._n_threads, self._folder.model_path(job))
            if outcome.status == "done":
                self._folder.record(job, self._checksums[job.table], outcome)
        except BaseException as error:  # Polars' panics are no Exception, and every job must report.
            outcome = Outcome.of_error(error)
        shared.release()
        return outcome
