"""Run a function in a process of its own, so that engines share no memory, thread pool or crash."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

Result = TypeVar("Result")

_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)


class Failed(Exception):
    """A child process raised or died. The message is one line that says how."""


def run_isolated(
    function: Callable[..., Result], *args: Any, jobs: int, env: Mapping[str, str] | None = None
) -> Result:
    """`function(*args)` in a new interpreter whose BLAS and OpenMP use `jobs` threads.

    The function must be importable. Arguments and result are pickled, so pass large arrays as files.
    """
    with tempfile.TemporaryDirectory(prefix="fastforest-bench-") as folder:
        call, answer = Path(folder, "call"), Path(folder, "answer")
        call.write_bytes(pickle.dumps((function, args)))
        run_command([sys.executable, "-P", "-m", __name__, call, answer], jobs=jobs, env=env)
        if not answer.exists():
            raise Failed("the process ended without a result")
        result = pickle.loads(answer.read_bytes())
    if isinstance(result, Failed):
        raise result
    return result


def run_command(
    command: Sequence[str | Path],
    *,
    jobs: int,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> str:
    """The standard output of a program, run with `jobs` threads and this process's import path."""
    environment = {
        **os.environ,
        **dict.fromkeys(_THREAD_LIMITS, str(jobs)),
        "PYTHONPATH": os.pathsep.join(os.path.abspath(entry) for entry in sys.path),
        **(env or {}),
    }
    done = subprocess.run(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
    )
    if done.returncode < 0:
        raise Failed(f"the process was ended by a signal ({signal.strsignal(-done.returncode)})")
    if done.returncode > 0:
        last_words = " ".join(line.strip() for line in done.stderr.strip().splitlines()[-3:])
        raise Failed(f"exit status {done.returncode}. {last_words}".strip())
    return done.stdout


def _serve(call: Path, answer: Path) -> None:
    try:
        function, args = pickle.loads(call.read_bytes())
        result = function(*args)
    except Failed as error:
        result = error
    except Exception as error:
        result = Failed(" ".join(f"{type(error).__name__}: {error}".split()))
    answer.write_bytes(pickle.dumps(result))


if __name__ == "__main__":
    # Under its own name, or the parent could not unpickle `Failed`.
    from fastforest.bench import isolate

    isolate._serve(Path(sys.argv[1]), Path(sys.argv[2]))
