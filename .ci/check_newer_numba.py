"""Fit a forest as under a Numba newer than we know: with its own compiler passes and its own cache.

python .ci/check_newer_numba.py
"""

import os
import subprocess
import sys
import tempfile

FIT = """
import hashlib, sys
import numba, numpy as np
is_newer = sys.argv[1] == "newer"
if is_newer:
    numba.version_info = numba.version_info._replace(minor=999, short=(0, 999))
    from fastforest.kernels.jit.cache import store
    store.fits_numba = lambda: False
from fastforest import RandomForestRegressor
X = np.random.default_rng(0).normal(size=(2000, 6))
forest = RandomForestRegressor(4, random_state=0).fit(X, X[:, 0] + X[:, 1] ** 2)
assert not is_newer or "fastforest.kernels.jit.pipeline" not in sys.modules
print(hashlib.sha256(forest.predict(X).tobytes()).hexdigest())
"""


def predictions(numba: str, **environment: str) -> bytes:
    return subprocess.check_output([sys.executable, "-c", FIT, numba], env=os.environ | environment)


with tempfile.TemporaryDirectory(prefix="fastforest-") as cache:
    compiled, loaded = (predictions("newer", NUMBA_CACHE_DIR=cache) for _ in range(2))
if not compiled == loaded == predictions("known"):
    sys.exit("A forest differs under Numba's own passes and cache.")
print("A newer Numba gives the same forest.")
