import os

import pytest

from fastforest._plumbing.disk import fresh_pages


@pytest.mark.parametrize("n_bytes", [1, 5_000_001])
def test_fresh_pages_are_writable_zeros(n_bytes):
    room = fresh_pages(n_bytes)
    assert (len(room), room.any()) == (n_bytes, False)
    room[-1] = 7
    assert room.sum() == 7


def test_more_than_any_machine_has_is_a_memory_error():
    with pytest.raises(MemoryError, match="scratch space"):
        fresh_pages(1 << 62)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Only a forked process could share them.")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_writes_to_pages_of_its_own():
    room = fresh_pages(1 << 20)
    if (child := os.fork()) == 0:
        room[0] = 1
        os._exit(0)
    os.waitpid(child, 0)
    assert room[0] == 0
