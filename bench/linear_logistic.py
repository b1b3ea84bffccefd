"""The logistic lasso's path, with an intercept: its tables, its engines, and the gap that judges them all.

A result is (columns + 1) x alphas, with the intercepts last. An engine that solves one alpha at a time
stops when its time is up, and gives only the alphas that it reached.
"""

import time
from collections.abc import Callable

import numpy as np
import polars as pl
from scipy import special

from fastforest.bench.linear_engines import Case, Solver

TABLES = ("leukemia", "sms_spam", "kdd04_protein")
# Each engine's loosest useful tolerance. skglm bounds the violation of the optimality conditions,
# liblinear that relative to its size at zero, and glmnet the squared size of a step.
FIRST_TOL = {"fastforest": 1e-6, "glmnet": 1e-11, "skglm": 1e-7, "scikit-learn": 1e-6}
INTERCEPT_SCALING = 1000.0  # liblinear penalises the intercept, by one over this.


def make_case(frame: pl.DataFrame, count: int) -> Case:
    """Standardised columns, or the TF-IDF of one column of text. The alphas reach as far as glmnet's."""
    y = np.unique(frame[:, -1].to_numpy(), return_inverse=True)[1].astype(np.float64)
    if frame.dtypes[0] == pl.String:
        from sklearn.feature_extraction.text import TfidfVectorizer

        X = TfidfVectorizer().fit_transform(frame[:, 0].to_list()).tocsc()
    else:
        X = frame[:, :-1].to_numpy().astype(np.float64)
        X = (X - X.mean(axis=0)) / np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)
    depth = 1e-2 if X.shape[0] < X.shape[1] else 1e-4
    return Case(X, y, np.abs(X.T @ (y - y.mean())).max() / len(y) * np.geomspace(1, depth, count))


def worst_gap(case: Case, found: np.ndarray) -> float:
    """The largest duality gap along a path, over the objective with only an intercept."""
    y, gaps = case.y, []
    for alpha, solution in zip(case.alphas, found.T, strict=False):
        scores = case.X @ solution[:-1] + solution[-1]
        primal = np.mean(np.logaddexp(0, scores) - y * scores) + alpha * np.abs(solution[:-1]).sum()
        for _ in range(3):  # A dual point's residuals sum to zero, as they do at the best intercept.
            means = special.expit(scores)
            scores = scores + (y - means).sum() / (means @ (1 - means))
        residuals = y - special.expit(scores)
        residuals /= max(1, np.abs(case.X.T @ residuals).max() / (alpha * len(y)))
        gaps.append(primal - _entropy(np.abs(residuals)).mean())
    return float(np.max(gaps) / _entropy(y.mean()))


def _entropy(share: np.ndarray) -> np.ndarray:
    return special.entr(share) + special.entr(1 - share)


def _until_time_is_up(case: Case, solve: Callable[[float], np.ndarray]) -> np.ndarray:
    start, found = time.perf_counter(), []
    for alpha in case.alphas:
        found.append(solve(alpha))
        if time.perf_counter() - start > case.time_limit:
            break
    return np.column_stack(found)


def _our_path(case: Case, tol: float) -> np.ndarray:
    from fastforest.linear import logistic_path

    path = logistic_path(case.X, case.y, case.alphas, standardize=False, tol=tol)
    return np.vstack([path.coefs, path.intercepts])


def _skglm_path(case: Case, tol: float) -> np.ndarray:
    """Proximal Newton, with warm starts."""
    from skglm.datafits import Logistic
    from skglm.penalties import L1
    from skglm.solvers import ProxNewton

    solver, signs = ProxNewton(max_iter=100, tol=tol, fit_intercept=True), 2 * case.y - 1
    solution, scores = np.zeros(case.X.shape[1] + 1), np.zeros(len(signs))  # Both are updated in place.
    return _until_time_is_up(
        case, lambda alpha: solver.solve(case.X, signs, Logistic(), L1(alpha), solution, scores)[0].copy()
    )


def _scikit_learn_path(case: Case, tol: float) -> np.ndarray:
    """Follow the path with liblinear. saga, the other L1 solver, is far slower to reach such a gap."""
    from sklearn.linear_model import LogisticRegression

    settings = {"solver": "liblinear", "intercept_scaling": INTERCEPT_SCALING, "random_state": 0}

    def solve(alpha: float) -> np.ndarray:
        model = LogisticRegression(C=1 / (alpha * len(case.y)), l1_ratio=1, tol=tol, **settings)
        return np.append(model.fit(case.X, case.y).coef_, model.intercept_)

    return _until_time_is_up(case, solve)


PATHS: dict[str, Solver] = {"fastforest": _our_path, "skglm": _skglm_path, "scikit-learn": _scikit_learn_path}
ROW_MAJOR = ("fastforest", "scikit-learn")
