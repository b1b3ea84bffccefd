"""Tasks on a Dask cluster, and how its workers come by a dataset.

Calls go through the client of joblib's backend. joblib's own calls scatter large arguments, which are then
lost with the worker that holds them, and wait for ever on a task that Dask has given up.
"""

import copy
import itertools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from contextvars import copy_context
from pathlib import Path
from typing import Any, NamedTuple

import joblib

from fastforest._fit.stored import Origin
from fastforest._growth.shared_buffer import Parcel
from fastforest._plumbing.disk import check_disk, chosen_folder, is_crowded, release_pages
from fastforest._plumbing.memory import usable_memory

_PIECE_BYTES = 1 << 24  # Of a dataset on its way to a worker: all that the client or the scheduler holds.
_MOST_DELIVERIES = 10  # For one task. Each follows the arrival of a worker that has no copy.
# Dask counts the pages of mapped files as a worker's memory, and pauses the worker at 0.8 of its limit.
_RESIDENT_SHARE, _WATCH_SECONDS = 0.6, 0.01
_PROCESS_BYTES = 300 * 10**6  # About what Python and the libraries take.
_opened: dict[str, Origin] = {}  # In a worker: the last dataset, by its identity.
_opening = threading.Lock()


class Cluster:
    def __init__(
        self, client: Any, options: dict[str, Any], n_threads: int, waiting: Callable[[], Any] = nullcontext
    ) -> None:
        """Wrap a client. `options` are for `submit`; `waiting` is the context in which to await results."""
        self._client, self._options, self._waiting = client, {"pure": False} | options, waiting
        self.n_threads = n_threads

    @classmethod
    def active(cls, n_jobs: int | None) -> "Cluster | None":
        backend, _ = joblib.parallel.get_active_backend(prefer="threads")
        if n_jobs == 1 or not hasattr(backend, "submit_kwargs"):
            return None
        return cls(
            backend.client, backend.submit_kwargs, backend.effective_n_jobs(-1), backend.retrieval_context
        )

    def hold(self, item: Any) -> Any:
        """Send an item as a task's result, which workers pass on and the scheduler can always remake."""
        import dask

        with dask.config.set({"distributed.admin.large-graph-warning-threshold": 2**62}):
            return self._client.submit(_hold_table, Parcel.pack(item), **self._options)

    def each(
        self, function: Callable[..., Any], held: Any, items: Sequence[Any], origin: Origin | None
    ) -> Iterator[Any]:
        """Yield each `function(parcel, item)` as it arrives. With a dataset, a `Share` is passed third."""
        from distributed import as_completed

        client = self._client
        address = None if origin is None else _Address(type(origin), origin.path, origin.identity)
        # Left to itself, the scheduler would put every task where the table already is.
        slots = [worker for worker, n_threads in client.nthreads().items() for _ in range(n_threads)]
        places = [{"workers": [worker], "allow_other_workers": True} for worker in slots]
        if not places or self._options.keys() & {"workers", "resources"}:
            places = [{}]
        turns, finished = itertools.cycle(places), as_completed(loop=client.loop)

        def submit(item: Any, n_tries: int) -> None:
            # Only `finished` keeps the future, so the cluster forgets each result once it has arrived.
            options = next(turns) | self._options
            finished.add(client.submit(_run, function, held, _Task(item, address, n_tries), **options))

        try:
            if origin is not None:
                self.deliver(origin)
            for item in items:
                submit(item, 0)
            with self._waiting():  # A fit inside a task gives up its thread while it waits.
                for future in finished:
                    if not isinstance(result := future.result(), _Task):
                        yield copy.deepcopy(result)  # Aligned, and free of the message.
                        continue
                    assert origin is not None
                    if result.n_tries == _MOST_DELIVERIES:
                        raise OSError(f"The dataset {origin.path} could not be copied to the Dask workers.")
                    self.deliver(origin)
                    submit(result.item, result.n_tries + 1)
        finally:
            client.cancel(list(finished.futures))

    def deliver(self, origin: Origin) -> None:
        """Copy a dataset to the workers that cannot reach it. One that is lost meanwhile is passed over."""
        from fastforest._growth.dataset_copies import note_user

        self._client.run_on_scheduler(note_user, origin.identity, self._client.id, _remove_copy)
        address, size = _Address(type(origin), origin.path, origin.identity), len(origin.content)
        lacking = [worker for worker, lacks in self._on_workers(_lacks, None, address, size).items() if lacks]
        name = os.urandom(8).hex()  # Two fits may deliver at once.
        for start in range(0, size, _PIECE_BYTES):
            if not lacking:
                return
            piece = origin.content[start : start + _PIECE_BYTES].tobytes()
            lacking = list(self._on_workers(_receive, lacking, address, name, piece, size))

    def _on_workers(self, function: Callable[..., Any], workers: Any, *arguments: Any) -> dict[str, Any]:
        answers = self._client.run(function, *arguments, workers=workers, on_error="return")
        for answer in answers.values():
            if isinstance(answer, _Refusal):
                raise OSError(answer.reason)
        return {worker: answer for worker, answer in answers.items() if isinstance(answer, bool)}


class _Address(NamedTuple):
    kind: type[Origin]
    path: str
    identity: str

    def find(self, worker: Any) -> str | None:
        paths = self.path, _copy_path(self.identity, worker)
        return next((path for path in paths if self.kind.is_at(path, self.identity)), None)


class _Task(NamedTuple):
    item: Any
    address: _Address | None
    n_tries: int


class _Refusal(NamedTuple):
    """A worker's own OSError. Raised, it could not be told from a lost connection."""

    reason: str


class Share(NamedTuple):
    """What one task has of its worker."""

    origin: Origin
    memory: int
    n_tasks: int  # That the worker runs at once.

    def limit(self, chosen: int | None) -> int:
        return min(self.memory, chosen or self.memory) // self.n_tasks


def _hold_table(parcel: Parcel) -> Parcel:
    return parcel


def _copy_path(identity: str, worker: Any) -> str:
    """Where a worker keeps its copy. Dask removes that folder when the worker ends."""
    return os.path.join(worker.local_directory, f"fastforest-{identity[:32]}")


def _remove_copy(identity: str, dask_worker: Any) -> None:
    """Remove a worker's copy of a dataset, and any part of one. A fit that still needs it sends it again."""
    _opened.pop(identity, None)  # An open file would keep its room on the disk.
    whole = Path(_copy_path(identity, dask_worker))
    for path in whole.parent.glob(f"{whole.name}*"):
        with suppress(OSError):  # Windows cannot remove a file that an abandoned task still reads.
            path.unlink()


def _lacks(address: _Address, size: int, dask_worker: Any) -> bool | _Refusal:
    if address.find(dask_worker) is not None:
        return False
    purpose = f"a copy of the dataset for the worker {dask_worker.address}"
    try:
        check_disk(dask_worker.local_directory, size, purpose, "Give it a larger --local-directory.")
    except OSError as error:
        return _Refusal(str(error))
    return True


def _receive(address: _Address, name: str, piece: bytes, size: int, dask_worker: Any) -> bool | _Refusal:
    path = _copy_path(address.identity, dask_worker)
    try:
        with open(f"{path}.{name}.part", "ab") as file:
            file.write(piece)
            is_whole = file.tell() == size
        if is_whole:
            os.replace(file.name, path)
    except OSError as error:
        return _Refusal(f"The worker {dask_worker.address} could not store the dataset: {error}")
    return True


def _run(function: Callable[..., Any], held: Parcel, task: _Task) -> Any:
    """Run a task on a worker, or return the task itself if the worker has yet to be sent the dataset."""
    if task.address is None:
        return function(held, task.item)
    from distributed import get_worker

    worker, context = get_worker(), copy_context()
    if (path := task.address.find(worker)) is None:
        return task
    context.run(chosen_folder.set, worker.local_directory)
    most = worker.memory_manager.memory_limit or usable_memory()
    memory = int(max(_RESIDENT_SHARE * most - _PROCESS_BYTES, most / 10))
    with _resident_below(_RESIDENT_SHARE * most) as check:
        context.run(is_crowded.set, check)
        share = Share(context.run(_open, task.address, path), memory, worker.state.nthreads)
        return context.run(function, held, task.item, share)


def _open(address: _Address, path: str) -> Origin:
    with _opening:
        if (origin := _opened.get(address.identity)) is None:
            _opened.clear()
            origin = _opened[address.identity] = address.kind(path)
        origin.check_unchanged()
        return origin


@contextmanager
def _resident_below(n_bytes: float) -> Iterator[Callable[[], bool]]:
    """Cap resident memory from a thread, as a long kernel cannot. Yields the check, for short steps."""
    import psutil  # It comes with Dask.

    process, is_over = psutil.Process(), threading.Event()

    def is_above() -> bool:
        return bool(process.memory_info().rss > n_bytes)

    def watch() -> None:
        while not is_over.wait(_WATCH_SECONDS):
            if is_above():
                release_pages()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield is_above
    finally:
        is_over.set()
        watcher.join()
        release_pages()
