"""Removing the workers' copies of a dataset once the last client that used it has left, or was killed."""

from collections.abc import Callable
from typing import Any

from distributed import SchedulerPlugin
from distributed.protocol.pickle import dumps

Remover = Callable[..., None]  # Runs on each worker, with a dataset's identity.


class _DatasetUsers(SchedulerPlugin):
    """The clients of each dataset. It lives in the scheduler, which hears of every client's end."""

    name = "fastforest-dataset-users"

    def __init__(self, remove: Remover) -> None:
        self._remove = remove
        self.clients: dict[str, set[str]] = {}

    def remove_client(self, scheduler: Any, client: str) -> None:
        for identity, clients in list(self.clients.items()):
            clients.discard(client)
            if not clients:
                del self.clients[identity]
                # This is the message that Client.run has the scheduler send.
                message = {"op": "run", "function": dumps(self._remove), "args": dumps((identity,))}
                scheduler.loop.add_callback(scheduler.broadcast, msg=message, on_error="ignore")


def note_user(identity: str, client: str, remove: Remover, dask_scheduler: Any) -> None:
    """Record in the scheduler that a client uses a dataset."""
    dask_scheduler.add_plugin(_DatasetUsers(remove), idempotent=True)
    dask_scheduler.plugins[_DatasetUsers.name].clients.setdefault(identity, set()).add(client)
