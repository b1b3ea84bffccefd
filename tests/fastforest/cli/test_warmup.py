import subprocess
import sys

from numba.core.caching import NullCache

from fastforest.kernels.trees.traversal import traverse

# In a process of its own, where no other test has loaded a kernel.
AFTER_WARMUP = """
import sys
from fastforest._cli import main
from fastforest.kernels.jit import compile
assert main(["warmup"]) == 0
wanted, load = [], compile._KernelCache.load_overload
compile._KernelCache.load_overload = lambda self, *args: wanted.append((self, args[0])) or load(self, *args)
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
    monkeypatch.setattr(traverse, "_cache", NullCache())
    assert "NUMBA_CACHE_DIR" in command("warmup").mistake
