"""Run mypy and lint-imports on a copy of the sources that is laid out as the installed package is.

Neither tool can be told that kernels/ and bench/ belong inside fastforest/.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PLACES = {"fastforest": "fastforest", "kernels": "fastforest/kernels", "bench": "fastforest/bench"}

litter = shutil.ignore_patterns("__pycache__")
with tempfile.TemporaryDirectory(prefix="fastforest-") as copy:
    for folder, place in PLACES.items():
        shutil.copytree(ROOT / folder, Path(copy, place), ignore=litter)
    shutil.copy(ROOT / "pyproject.toml", copy)
    shutil.copy(ROOT / ".ci/typed_uses.py", copy)
    commands = [
        [
            sys.executable,
            "-m",
            "mypy",
            "--cache-dir",
            str(ROOT / ".mypy_cache"),
            "fastforest",
            "typed_uses.py",
        ],
        [shutil.which("lint-imports", path=sysconfig.get_path("scripts")) or "lint-imports", "--no-cache"],
    ]
    runs = [subprocess.run(command, cwd=copy, env=os.environ | {"PYTHONPATH": copy}) for command in commands]
sys.exit(any(run.returncode for run in runs))
