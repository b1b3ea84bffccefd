"""Clones, workers, containers and settings as users have them."""

import multiprocessing
import os
import shutil
import subprocess
import sys
import tomllib
import warnings
from pathlib import Path

import joblib
import pytest

from fastforest._plumbing import memory as _memory
from fastforest._plumbing.checks import require_memory
from fastforest._plumbing.threads import count_threads

ROOT = Path(__file__).parents[2]
FOLDERS = {"fastforest": "fastforest", "kernels": "fastforest.kernels", "bench": "fastforest.bench"}
MANY_STEPS = 1e9


def python(code, folder, **variables):
    command, environment = [sys.executable, "-c", code], os.environ | variables
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_a_clone_finds_the_folders_beside_the_package(tmp_path):
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    code = "from fastforest import bench, kernels; print(*kernels.__path__, *bench.__path__, sep='|')"
    found = python(code, tmp_path).stdout.strip().split("|")
    assert [Path(path).resolve() for path in found] == [
        (tmp_path / name).resolve() for name in ("kernels", "bench")
    ]


def test_every_package_is_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    found = {
        ".".join([package, *path.parent.relative_to(ROOT / folder).parts])
        for folder, package in FOLDERS.items()
        for path in (ROOT / folder).rglob("__init__.py")
    }
    assert found == set(listed)


def test_a_disabled_compiler_is_named():
    ended = python("import fastforest.kernels.random", ROOT, NUMBA_DISABLE_JIT="1")
    assert "NUMBA_DISABLE_JIT" in ended.stderr.splitlines()[-1]


def test_a_joblib_worker_keeps_to_its_share_unless_told_otherwise():
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        found = joblib.Parallel(2)(joblib.delayed(count_threads)(n_jobs, MANY_STEPS) for n_jobs in (-1, 2))
    assert found == [1, min(2, joblib.cpu_count())]


def test_a_daemon_process_has_every_core_and_no_warning(monkeypatch):
    """The workers of multiprocessing and of Dask are daemons, and Dask's have OMP_NUM_THREADS=1."""
    monkeypatch.setitem(multiprocessing.current_process()._config, "daemon", True)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    with warnings.catch_warnings(action="error"):
        assert count_threads(-1, MANY_STEPS) == joblib.cpu_count()


def test_no_n_jobs_follows_joblibs_configuration():
    assert count_threads(None, MANY_STEPS) == 1
    with joblib.parallel_config(n_jobs=2):
        assert count_threads(None, MANY_STEPS) == min(2, joblib.cpu_count())


@pytest.mark.parametrize(
    ("membership", "files", "limits"),
    [
        ("0::/", {"memory.max": "500\n"}, [500]),
        ("0::/jobs/7", {"jobs/7/memory.max": "max\n", "jobs/memory.max": "700\n"}, [700]),
        ("5:cpu:/a\n4:memory:/docker/a", {"memory/memory.limit_in_bytes": "900\n"}, [900]),
        ("0::/", {}, []),
    ],
)
def test_a_containers_memory_limit_is_found(membership, files, limits, tmp_path):
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {"proc/self/cgroup": membership}
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert _memory._control_group_limits(tmp_path) == limits


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no control groups")
def test_work_beyond_a_containers_limit_is_refused(monkeypatch):
    monkeypatch.setattr(_memory, "_control_group_limits", lambda _: [500_000_000])
    require_memory(6e7, "This", "")
    with pytest.raises(ValueError, match=r"about 0.8 GB of memory, more than the 0.5 GB"):
        require_memory(1e8, "This", "")
