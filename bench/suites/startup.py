"""The waits for the compiler in an afternoon's calls, and the start of every process after that."""

import json
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from fastforest.bench.isolate import run_command
from fastforest.bench.measure import medians_in_turn, ratio
from fastforest.bench.other_versions import import_root
from fastforest.bench.report import Column, Row, Section, figure, repeats_note, times
from fastforest.bench.settings import Settings

_OURS, _BASELINE = "this install", "scikit-learn"
_AFTERNOON = Path(__file__).with_name("afternoon.py")
_SMALL_FIT = """
import numpy as np
from {module} import RandomForestClassifier
X = np.random.default_rng(0).normal(size=(1000, 10))
forest = RandomForestClassifier(n_estimators={trees}, n_jobs={jobs}, random_state=0)
forest.fit(X, X[:, 0] > X[:, 1]).predict(X)
"""
_TOTALS = [
    Column("case", "version"),
    Column("total_seconds", "compiling s", figure),
    Column("total_ratio", "ours / this", times),
    Column("longest_seconds", "longest wait s", figure),
    Column("longest_ratio", "ours / this", times),
    Column("results", "results"),
]
_LATER = [
    Column("case", "case"),
    Column("seconds", "seconds", figure),
    Column("ratio", "/ scikit-learn", times),
]

Python = Callable[..., str]  # Runs the interpreter with one version of fastforest, and a cache of its own.


def run(settings: Settings) -> list[Section]:
    trees = settings.trees or 10
    later = Section(
        f"Start-up: a new process imports, fits {trees} trees on 1,000 x 10, and predicts", _LATER
    )
    totals = Section("An afternoon's calls, from an empty cache", _TOTALS, notes=["They run once."])
    with tempfile.TemporaryDirectory(prefix="fastforest-bench-") as scratch:
        paths = {_OURS: None} | {str(path): path for path in settings.against}
        versions = {
            name: _python(path, Path(tempfile.mkdtemp(dir=scratch)), settings) for name, path in paths.items()
        }
        afternoons = {}
        for name, python in versions.items():
            if output := totals.attempt(
                f"the calls, with {name}", python, _AFTERNOON, str(settings.jobs), ours=name == _OURS
            ):
                afternoons[name] = json.loads(output)
        working = {name: versions[name] for name in afternoons}
        if _OURS in working:
            later.rows = later.attempt("start-up", _later_processes, working, trees, settings) or []
            totals.rows = [_totals(name, calls, afternoons[_OURS]) for name, calls in afternoons.items()]
    later.notes.append(repeats_note(settings))
    return [later, totals, _each_call(afternoons)]


def _python(path: Path | None, scratch: Path, settings: Settings) -> Python:
    """Make a runner of the clone or wheel at `path`. Its dependencies come from this environment."""
    variables = {"NUMBA_CACHE_DIR": str(scratch / "cache"), "NUMBA_CACHE_LOCATOR_CLASSES": ""}
    if path is not None:
        variables["PYTHONPATH"] = str(import_root(path, scratch))
    return lambda *words: run_command([sys.executable, "-P", *words], jobs=settings.jobs, env=variables)


def _later_processes(versions: dict[str, Python], trees: int, settings: Settings) -> list[Row]:
    script = partial(_SMALL_FIT.format, trees=trees, jobs=settings.jobs)
    starts = {name: partial(python, "-c", script(module="fastforest")) for name, python in versions.items()}
    starts[_BASELINE] = partial(versions[_OURS], "-c", script(module="sklearn.ensemble"))
    seconds = medians_in_turn(list(starts.values()), settings.repeats, settings.budget)
    return [
        {"case": name, "seconds": each, "ratio": each / seconds[-1]}
        for name, each in zip(starts, seconds, strict=True)
    ]


def _totals(name: str, calls: dict[str, Row], ours: dict[str, Row]) -> Row:
    waits, our_waits = ([call["seconds"] for call in found.values()] for found in (calls, ours))
    row = {"case": name, "total_seconds": sum(waits), "longest_seconds": max(waits)}
    if name == _OURS:
        return row
    n_same = sum(calls[call]["digest"] == ours[call]["digest"] for call in ours)
    return row | {
        "total_ratio": ratio(sum(our_waits), sum(waits)),
        "longest_ratio": ratio(max(our_waits), max(waits)),
        "n_identical": n_same,
        "results": f"{n_same} of {len(ours)} bit-identical to ours",
    }


def _each_call(afternoons: dict[str, dict[str, Row]]) -> Section:
    columns = [
        Column("call", "call"),
        *(Column(name, Path(name).name or name, figure) for name in afternoons),
    ]
    calls = next(iter(afternoons.values()), {})
    rows = [
        {"call": call} | {name: found[call]["seconds"] for name, found in afternoons.items()}
        for call in calls
    ]
    return Section("Seconds that each call compiled", columns, rows)
