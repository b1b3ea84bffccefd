"""The bar that `verbose` shows. It counts trees, and moves inside a long one."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def tree_progress(is_shown: bool, total: int | None, done: float = 0) -> Iterator[Callable[[float], None]]:
    """A function that any thread may tell of more trees, or of more of one."""
    if not is_shown:
        yield lambda _: None
        return
    from tqdm.auto import tqdm  # Slow to import.

    lock = threading.Lock()

    def advance(trees: float) -> None:
        nonlocal done
        with lock:
            done += trees
            shown = round(done, 2)
            bar.update(shown - bar.n)

    class Bar(tqdm):
        @property
        def format_dict(self) -> dict[str, object]:
            return super().format_dict | {"n": int(shown) if (shown := round(self.n, 2)) % 1 == 0 else shown}

    with Bar(total=total, initial=done, unit="tree", miniters=0) as bar:
        yield advance
