"""The wait before a first result: with nothing compiled, and in every process after that."""

import sys
import tempfile
from functools import partial

from fastforest.bench.isolate import run_command
from fastforest.bench.measure import medians_in_turn, timed
from fastforest.bench.report import Column, Row, Section, figure, repeats_note, times
from fastforest.bench.settings import Settings

_SMALL_FIT = """
import numpy as np
from {module} import RandomForestClassifier
X = np.random.default_rng(0).normal(size=(1000, 10))
RandomForestClassifier(n_estimators={trees}, n_jobs={jobs}, random_state=0).fit(X, X[:, 0] > X[:, 1])
"""
_COLUMNS = [
    Column("case", "case"),
    Column("seconds", "seconds", figure),
    Column("ratio", "/ scikit-learn", times),
]


def run(settings: Settings) -> list[Section]:
    trees = settings.trees or 10
    section = Section(f"Start-up: a new process imports and fits {trees} trees on 1,000 x 10", _COLUMNS)
    section.rows = section.attempt("start-up, from an empty cache", _measure, settings, trees) or []
    section.notes.append(f"{repeats_note(settings)} The first ever fit runs once.")
    return [section]


def _measure(settings: Settings, trees: int) -> list[Row]:
    with tempfile.TemporaryDirectory(prefix="fastforest-bench-") as cache:
        start = partial(run_command, jobs=settings.jobs, env={"NUMBA_CACHE_DIR": cache})
        ours, theirs = (
            partial(start, [sys.executable, "-P", "-c", script])
            for module in ("fastforest", "sklearn.ensemble")
            for script in [_SMALL_FIT.format(module=module, trees=trees, jobs=settings.jobs)]
        )
        first, _ = timed(ours)
        later, baseline = medians_in_turn([ours, theirs], settings.repeats, settings.budget)
    return [
        {"case": "fastforest, first ever", "seconds": first},
        {"case": "of which compiling", "seconds": first - later},
        {"case": "fastforest, later", "seconds": later, "ratio": later / baseline},
        {"case": "scikit-learn", "seconds": baseline},
    ]
