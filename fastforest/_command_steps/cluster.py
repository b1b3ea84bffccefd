"""The Dask cluster that --scheduler names."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_CONNECT_SECONDS = 10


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
                f"The scheduler at {address} has no workers. Start some, as docs/clusters.md shows."
            )
        yield client
