"""What only a new process shows: the compile cache, and Ctrl-C."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import fastforest

NOTICE = "compiling kernels"
DRAW = """
import numpy as np
from fastforest.kernels.random import draw_counts, fill_bag
from fastforest.kernels.table.checksum import sparse_checksum
counts = np.zeros(4, np.int32)
draw_counts(1, 50, True, counts)
print(counts, sparse_checksum(np.ones(1), np.zeros(1, np.int64)))
"""


def run(code, folder, **variables):
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True, check=True
    )


def test_the_cache_serves_a_second_process_until_an_imported_source_changes(tmp_path):
    shutil.copytree(
        Path(fastforest.__file__).parent,
        tmp_path / "fastforest",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    first, second = run(DRAW, tmp_path, **cache), run(DRAW, tmp_path, **cache)
    with open(tmp_path / "fastforest" / "kernels" / "jit" / "vectors.py", "a") as source:
        source.write("\n")
    third = run(DRAW, tmp_path, **cache)
    assert [result.stderr.count(NOTICE) for result in (first, second, third)] == [1, 0, 1]
    assert first.stdout == second.stdout == third.stdout


def test_a_second_fit_compiles_nothing_and_plain_numbers_need_no_rare_feature():
    code = """
import numpy as np, fastforest
from fastforest.kernels.growth import categories, general, mixed, sparse
X = np.random.default_rng(0).normal(size=(50, 3))
fastforest.RandomForestRegressor().fit(X, X[:, 0]).predict(X)
rare = categories.add_level_slots, general.search_slots, mixed.add_mixed_slots, sparse.read_keys
print(sum(len(function.signatures) for function in rare))
"""
    root = Path(fastforest.__file__).parents[1]
    assert run(code, root).stdout == "0\n"
    assert NOTICE not in run(code, root).stderr


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send SIGINT to one process")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_fit(n_jobs):
    code = f"""
import numpy as np, fastforest, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).normal(size=(100_000, 3))
fastforest.RandomForestRegressor(10**6, max_depth=8, n_jobs={n_jobs}, verbose=1).fit(X, X[:, 0])
"""
    root = Path(fastforest.__file__).parents[1]
    with subprocess.Popen(
        [sys.executable, "-c", code], cwd=root, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            assert any("tree/s]" in line and "?tree" not in line for line in process.stderr)
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in process.communicate(timeout=120)[1]
        finally:
            process.kill()
