"""The linear suite's engines. Each solves a stored case at one of its own tolerances."""

import statistics
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastforest.bench.isolate import run_command, run_isolated
from fastforest.bench.measure import timed, within_budget
from fastforest.bench.settings import Settings

WARM_UP_ROWS, WARM_UP_COLUMNS = 200, 300
R_START_SECONDS = 10  # Allowed for starting R, reading the case and warming up.


class Case(NamedTuple):
    X: Any
    y: np.ndarray
    alphas: np.ndarray
    time_limit: float = np.inf  # Seconds, for an engine that can be stopped between alphas.

    def store(self, folder: Path) -> None:
        """Write the case as flat float64 files, which R reads as easily as Python."""
        parts = {"shape": self.X.shape, "y": self.y, "alphas": self.alphas}
        if sparse.issparse(self.X):
            parts |= {"values": self.X.data, "rows": self.X.indices, "starts": self.X.indptr}
        else:
            parts["values"] = self.X.ravel(order="F")
        for name, values in parts.items():
            np.asarray(values, np.float64).tofile(folder / name)

    @classmethod
    def load(cls, folder: Path) -> "Case":
        shape, values = tuple(np.fromfile(folder / "shape").astype(int)), np.fromfile(folder / "values")
        if (folder / "rows").exists():
            rows, starts = (np.fromfile(folder / name).astype(np.int32) for name in ("rows", "starts"))
            X = sparse.csc_matrix((values, rows, starts), shape=shape)
        else:
            X = values.reshape(shape, order="F")
        return cls(X, np.fromfile(folder / "y"), np.fromfile(folder / "alphas"))


def _our_path(case: Case, tol: float) -> np.ndarray:
    from fastforest.linear import lasso_path

    return lasso_path(case.X, case.y, case.alphas, tol=tol, fit_intercept=False).coefs


def _scikit_learn_path(case: Case, tol: float) -> np.ndarray:
    from sklearn.linear_model import lasso_path

    return lasso_path(case.X, case.y, alphas=case.alphas, tol=tol, max_iter=100_000, copy_X=False)[1]


def _celer_path(case: Case, tol: float) -> np.ndarray:
    from celer import celer_path

    return celer_path(case.X, case.y, "lasso", alphas=case.alphas, tol=tol, max_iter=100, prune=True)[1]


def _our_ridge(case: Case, tol: float) -> np.ndarray:
    from fastforest.linear import RidgeCV

    model = RidgeCV(case.alphas).fit(case.X, case.y)
    return np.array([model.alpha_, model.cv_mean_.min()])


def _scikit_learn_ridge(case: Case, tol: float) -> np.ndarray:
    from sklearn.linear_model import RidgeCV

    model = RidgeCV(case.alphas).fit(case.X, case.y)
    return np.array([model.alpha_, -model.best_score_])


Solver = Callable[[Case, float], np.ndarray]
PATHS: dict[str, Solver] = {"fastforest": _our_path, "scikit-learn": _scikit_learn_path, "celer": _celer_path}
RIDGES: dict[str, Solver] = {"fastforest": _our_ridge, "scikit-learn": _scikit_learn_ridge}


class Entry(NamedTuple):
    """An engine in one comparison."""

    solve: Solver
    row_major: bool  # Otherwise it would copy the table to column order.
    time_limit: float = np.inf


def _measure(entry: Entry, folder: Path, tol: float, settings: Settings) -> tuple[float, np.ndarray]:
    warnings.simplefilter("ignore")  # The gap is measured, whatever an engine says of it.
    solve, case = entry.solve, Case.load(folder)._replace(time_limit=entry.time_limit)
    if entry.row_major and not sparse.issparse(case.X):
        case = case._replace(X=np.ascontiguousarray(case.X))
    # Rows from both ends of y, so that there are two classes.
    rows = np.unique(np.argsort(case.y)[np.linspace(0, len(case.y) - 1, WARM_UP_ROWS).astype(int)])
    corner = case.X[rows][:, :WARM_UP_COLUMNS]
    if not sparse.issparse(corner):
        corner = np.array(corner, order="C" if entry.row_major else "F")
    solve(Case(corner, case.y[rows], case.alphas[0] * np.array([1, 0.1, 0.01])), 1e-3)
    runs = [timed(solve, case, tol) for _ in within_budget(settings.repeats, settings.budget)]
    return statistics.median(seconds for seconds, _ in runs), runs[0][1]


def measure(entry: Entry, folder: Path, tol: float, settings: Settings) -> tuple[float, np.ndarray]:
    """Median seconds after a warm-up, in a process of its own, and the result."""
    return run_isolated(_measure, entry, folder, tol, settings, jobs=settings.jobs)


def measure_glmnet(
    family: str, folder: Path, tol: float, settings: Settings, time_limit: float | None
) -> tuple[float, np.ndarray]:
    """Time glmnet. It cannot stop between alphas, so past its time limit it raises `TimeoutExpired`."""
    timeout = None if time_limit is None else time_limit + R_START_SECONDS
    script = Path(__file__).with_name("linear_glmnet.R")
    arguments = [str(value) for value in (tol, settings.repeats, settings.budget, family)]
    seconds = run_command(
        ["Rscript", script, folder, *arguments], jobs=settings.jobs, timeout=timeout
    ).split()[-1]
    return float(seconds), np.fromfile(folder / "coefs").reshape(np.fromfile(folder / "alphas").size, -1).T
