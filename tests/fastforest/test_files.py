import os
import subprocess
import sys
from pathlib import Path

import pytest

import fastforest
from fastforest._plumbing.files import MODEL, atomic_write, remove_abandoned, scratch_beside


def test_the_old_file_stays_until_the_new_one_is_whole(tmp_path):
    path = tmp_path / "model"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path, None) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    with atomic_write(path, None) as file:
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
            with atomic_write(target, None) as file:
                file.write(b"new")
        assert reader.read() == path.read_bytes() == b"new"
    assert link.is_symlink() and pipe.is_fifo() and path.stat().st_mode & 0o777 == 0o600


def test_errors_name_the_path_that_was_given(tmp_path):
    for path in tmp_path / "absent" / "model", tmp_path:
        with pytest.raises(OSError) as caught, atomic_write(path, None):
            pass
        assert caught.value.filename == str(path)


def test_save_replaces_a_model_of_any_release_or_an_empty_file_and_nothing_else(tmp_path):
    model, path = fastforest.linear.Ridge().fit([[0], [1]], [0, 1]), tmp_path / "model"
    frozen = list(Path(__file__).parent.rglob("*.ff"))
    assert len(frozen) > 10 and all(map(MODEL.matches, frozen))
    for content in b"", frozen[0].read_bytes():
        path.write_bytes(content)
        model.save(path)
        assert fastforest.load(path).coef_ == model.coef_
    for content in b"x,y\n1,2\n", b"PK\x03\x04" + bytes(26) + b'model.json{"format": "layers-model"}':
        path.write_bytes(content)
        with pytest.raises(FileExistsError, match="is not a model file, so it is not replaced"):
            model.save(path)
        assert path.read_bytes() == content


KILLED_WRITER = """
import os, sys
from fastforest._plumbing.files import atomic_write, scratch_beside
with atomic_write(sys.argv[1], None) as file, scratch_beside(file) as folder:
    (folder / "cells").write_text("secret")
    os._exit(0)
"""


@pytest.mark.skipif(os.name != "posix", reason="locks")
def test_a_killed_writers_files_go_at_the_next_write_and_a_living_ones_stay(tmp_path):
    root = Path(fastforest.__file__).parents[1]
    subprocess.run([sys.executable, "-c", KILLED_WRITER, tmp_path / "dead"], cwd=root, check=True)
    (users := tmp_path / ".download.part").touch()
    assert len(list(tmp_path.iterdir())) == 3
    with atomic_write(tmp_path / "alive", None) as file, scratch_beside(file) as folder:
        remove_abandoned(tmp_path)
        assert set(tmp_path.iterdir()) == {users, Path(file.name), folder}
    assert set(tmp_path.iterdir()) == {users, tmp_path / "alive"}
