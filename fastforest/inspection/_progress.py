"""The bar of a long call. It shows in a terminal or a notebook, and anywhere for a `verbose` model."""

import functools
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from time import monotonic
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")

_QUIET_SECONDS = 2.0  # A call that ends sooner prints nothing.


@dataclass
class _Call:
    name: str
    start: float
    is_counting: bool = False  # The outermost loop has the bar, and those inside it have none.


_watched: ContextVar[_Call | None] = ContextVar("watched", default=None)


def shows_progress(function: Function) -> Function:
    """Let the loops of a public function show a bar. Its first argument is the model."""

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        model = arguments[0] if arguments else keywords.get("forest", keywords.get("model"))
        model = getattr(model, "forest", model)  # That of a ForestNeighbors.
        is_terminal = sys.stderr is not None and sys.stderr.isatty()
        if not (getattr(model, "verbose", 0) or is_terminal or "ipykernel" in sys.modules):
            return function(*arguments, **keywords)
        token = _watched.set(_Call(function.__name__, monotonic()))
        try:
            return function(*arguments, **keywords)
        finally:
            _watched.reset(token)

    return cast(Function, call)


@contextmanager
def progress(total: int) -> Iterator[Callable[[int], None]]:
    """Give a function by which this thread tells of so many more steps done."""
    call = _watched.get()
    if call is None or call.is_counting:
        yield lambda _: None
        return
    bar, done = None, 0

    def advance(steps: int) -> None:
        nonlocal bar, done
        done += steps
        if bar is not None:
            bar.update(steps)
        elif done < total and monotonic() - call.start >= _QUIET_SECONDS:
            from tqdm import tqdm  # Slow to import.

            form = "{l_bar}{bar}| {remaining} left"
            bar = stack.enter_context(tqdm(desc=call.name, total=total, initial=done, bar_format=form))

    with ExitStack() as stack:
        call.is_counting = True
        stack.callback(setattr, call, "is_counting", False)
        yield advance


def tracked(items: Iterable[Item], total: int) -> Iterator[Item]:
    """Yield the items, and count each as a step when the next is asked for."""
    with progress(total) as advance:
        for item in items:
            yield item
            advance(1)
