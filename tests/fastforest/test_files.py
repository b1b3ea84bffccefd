import os

import pytest

from fastforest._files import atomic_write


def test_the_old_file_stays_until_the_new_one_is_whole(tmp_path):
    path = tmp_path / "model"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    with atomic_write(path) as file:
        file.write(b"new")
        file.flush()
        assert path.read_bytes() == b"old"
    assert path.read_bytes() == b"new" and list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="modes, links and pipes")
def test_modes_links_and_pipes_are_kept(tmp_path):
    path, link, pipe = tmp_path / "model", tmp_path / "latest", tmp_path / "pipe"
    path.touch(0o600)
    link.symlink_to(path)
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        for target in link, pipe:
            with atomic_write(target) as file:
                file.write(b"new")
        assert reader.read() == path.read_bytes() == b"new"
    assert link.is_symlink() and pipe.is_fifo() and path.stat().st_mode & 0o777 == 0o600


def test_errors_name_the_path_that_was_given(tmp_path):
    for path in tmp_path / "absent" / "model", tmp_path:
        with pytest.raises(OSError) as caught, atomic_write(path):
            pass
        assert caught.value.filename == str(path)
