import threading

import pytest

from fastforest import _threads


@pytest.mark.parametrize(("seconds", "n_here"), [(0.0001, 40), (0.0025, 2), (1.0, 1)])
def test_only_quick_items_stay_in_the_calling_thread(seconds, n_here, monkeypatch):
    done = []
    monkeypatch.setattr(_threads, "perf_counter", lambda: seconds * 1.1 * len(done))

    def take(item):
        done.append(item)
        return item, threading.current_thread()

    items, threads = zip(*_threads.in_threads_unless_quick(take, range(40), 2), strict=True)
    assert list(items) == sorted(done) == list(range(40))
    assert [thread is threading.current_thread() for thread in threads] == [i < n_here for i in range(40)]
