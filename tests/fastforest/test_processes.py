"""What only a new process shows: which kernels a fit needs, and Ctrl-C."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import fastforest

NOTICE = "compiling kernels"


def run(code, folder, **variables):
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True, check=True
    )


# A kernel has a signature whether it was compiled or loaded, and the signature names the structs inside it.
PARTS_IN_USE = """
import gc, numba, numpy as np, fastforest
X = np.random.default_rng(0).normal(size=(50, 3))
y = X[:, 0] ** 2
{change}
fastforest.RandomForestRegressor({options}).fit(X, y).predict(X)
for kernel in gc.get_objects():
    if isinstance(kernel, numba.core.dispatcher.Dispatcher) and kernel.signatures:
        print(kernel.__qualname__, kernel.signatures)
"""
RARE_PARTS = {
    "MissingValues": {"change": "X[::2, 1] = np.nan", "options": ""},
    "LeftLevels": {"change": "X = np.round(X)", "options": "categorical_features=[1]"},
    "SparseTable": {"change": "import scipy.sparse; X = scipy.sparse.csr_array(X)", "options": ""},
    "Poisson": {"change": "", "options": "criterion='poisson'"},
}


def test_a_second_fit_compiles_nothing_and_plain_numbers_need_no_rare_feature():
    root, plain = Path(fastforest.__file__).parents[1], PARTS_IN_USE.format(change="", options="")
    first, second = run(plain, root), run(plain, root)
    assert NOTICE not in second.stderr
    for used in (first.stdout, second.stdout):
        assert "Squares" in used
        assert [part for part in [*RARE_PARTS, "Multiclass", "RandomCut", "Sweep"] if part in used] == []


@pytest.mark.parametrize("part", RARE_PARTS)
def test_a_rare_feature_shows_among_the_parts_in_use(part):
    assert part in run(PARTS_IN_USE.format(**RARE_PARTS[part]), Path(fastforest.__file__).parents[1]).stdout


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
