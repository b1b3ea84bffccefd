import threading

import pytest

from fastforest._plumbing import threads as _threads


def test_the_calling_thread_works_beside_its_helpers():
    both_began = threading.Barrier(2, timeout=60)

    def take(item):
        if item < 2:
            both_began.wait()
        return item, threading.current_thread()

    items, threads = zip(*_threads.with_helpers(take, range(40), 2), strict=True)
    assert list(items) == list(range(40))
    assert len(set(threads)) == 2 and threading.current_thread() in threads


def test_an_error_in_any_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        _threads.with_helpers(lambda item: 1 / (item - 7), range(40), 2)
