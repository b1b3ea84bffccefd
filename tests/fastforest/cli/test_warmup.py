import subprocess
import sys

from fastforest._cli import _exercises
from fastforest.kernels.jit.cache import folders, store

# In a process of its own, where no other test has loaded a kernel.
AFTER_WARMUP = """
import sys
from fastforest._cli import main
from fastforest.kernels.jit.cache import store
assert main(["warmup", "--jobs", "1"]) == 0
wanted, load = [], store.KernelCache.load_overload
store.KernelCache.load_overload = lambda self, *args: wanted.append((self, args[0])) or load(self, *args)
for words in [
    "--target size",
    "--target town --model extra-trees --set max_depth=3",
    "--target sales --drop town --drop size --model bagged-trees --set n_estimators=auto",
    "--target town --model pruned-tree",
    "--target sales --model lasso-cv",
    "--target sales --model linear-regression",
]:
    assert main(f"fit shops.csv --out m.ff {words}".split()) == 0
    assert main("predict m.ff shops.csv --out p.csv".split()) == 0
assert not wanted, wanted
"""


def test_common_fits_need_no_kernel_that_it_left_out(shops, tmp_path, pytestconfig, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath))
    ended = subprocess.run([sys.executable, "-c", AFTER_WARMUP], cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr


def test_it_refuses_to_compile_what_it_cannot_keep(command, monkeypatch):
    monkeypatch.setattr(folders, "writable", lambda: None)
    assert "NUMBA_CACHE_DIR" in command("warmup").mistake


def test_a_kernel_that_cannot_be_saved_is_an_error(command, monkeypatch):
    monkeypatch.setitem(_exercises.EVERY, "filling the disk", lambda: store._warn_unkept("No space left"))
    assert "No space left" in command("warmup --only filling").mistake


def test_an_unknown_step_is_refused_with_the_names_of_all(command):
    assert "pruned trees" in command("warmup --only nothing").mistake
