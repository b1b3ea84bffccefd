"""The Cox lasso's path beside glmnet's and scikit-survival's, each as near to the least objective.

A case's y is the times, with minus signs on those that are censored. No two tie, so Breslow's form, which all
the engines have, is also Efron's.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from fastforest.bench import linear
from fastforest.bench.linear_engines import Case, Solver
from fastforest.bench.report import Section
from fastforest.bench.settings import Settings

# Rows, columns, those of them that carry the signal, and the last alpha over the first. scikit-survival ends
# a path when the fit stops gaining, so the tall one has signal to find in every column.
TABLES = {"cox-tall": (100_000, 50, 50, 0.01), "cox-wide": (500, 10_000, 15, 0.03)}
PEERS = ("glmnet", "scikit-survival")
_FIRST_TOL = {"fastforest": 1e-3, "glmnet": 1e-6, "scikit-survival": 1e-6}
_BUDGETS = 8  # An engine tries several tolerances, and a peer's whole path can take a budget.
_REFERENCE_TOL = 1e-10
_SIGNAL = 1.5  # The standard deviation of the true scores.


def time_paths(settings: Settings, tables: list[str], peers: list[str]) -> Section:
    section = linear.path_section("Cox lasso", "the worst excess over the least objective on the path")
    engines = linear.engines_of(section, _FIRST_TOL, peers)
    settings = replace(settings, budget=_BUDGETS * settings.budget)
    for name in tables:
        case = make_case(name, settings.rows)
        judge = partial(worst_excess, objectives(case, _our_path(case, _REFERENCE_TOL)))
        race = linear.Race(
            "cox", _PATHS, ("fastforest",), _FIRST_TOL, judge, has_time_limit=True, glmnet_power=1
        )
        linear.compare(section, name, case, engines, settings, partial(linear.path_row, race))
    return section


def make_case(name: str, most_rows: int | None) -> Case:
    """Make correlated columns and proportional hazards. About a third of the rows are censored."""
    rows, columns, used, depth = TABLES[name]
    if most_rows is not None and most_rows < rows:
        rows, columns = most_rows, max(columns * most_rows // rows, used)
    random = np.random.default_rng(0)
    X = linear.correlated_columns(rows, columns, random)
    scores = X[:, random.choice(columns, used, replace=False)] @ random.standard_normal(used)
    ends, exits = random.exponential(np.exp(-_SIGNAL * scores / scores.std())), random.exponential(3, rows)
    y = np.where(ends <= exits, ends, -exits)
    order = np.argsort(np.abs(y))
    events = (y[order] > 0).astype(np.float64)
    residuals = events - np.cumsum(events / np.arange(rows, 0, -1))
    largest = np.abs(residuals @ X[order]).max() / rows
    return Case(X, y, largest * np.geomspace(1, depth, linear.N_ALPHAS))


def objectives(case: Case, coefs: np.ndarray) -> np.ndarray:
    """Compute the objective at each alpha that a path reached. One formula judges every engine."""
    order = np.argsort(-np.abs(case.y))
    scores = (case.X @ coefs)[order]
    losses = (case.y[order] > 0) @ (np.logaddexp.accumulate(scores) - scores) / len(order)
    return losses + case.alphas[: coefs.shape[1]] * np.abs(coefs).sum(axis=0)


def worst_excess(least: np.ndarray, case: Case, coefs: np.ndarray) -> float:
    """Find the most by which a path is above the least objectives, over the objective at zero."""
    return float((objectives(case, coefs) - least[: coefs.shape[1]]).max() / least[0])


def _lifetimes(case: Case) -> np.ndarray:
    return np.rec.fromarrays([case.y > 0, np.abs(case.y)], dtype=[("event", bool), ("time", np.float64)])


def _our_path(case: Case, tol: float) -> np.ndarray:
    from fastforest.linear import cox_path

    return cox_path(case.X, _lifetimes(case), case.alphas, ties="breslow", standardize=False, tol=tol).coefs


def _scikit_survival_path(case: Case, tol: float) -> np.ndarray:
    from sksurv.linear_model import CoxnetSurvivalAnalysis

    model = CoxnetSurvivalAnalysis(alphas=case.alphas, l1_ratio=1.0, tol=tol, max_iter=10**7)
    return model.fit(case.X, _lifetimes(case)).coef_


_PATHS: dict[str, Solver] = {"fastforest": _our_path, "scikit-survival": _scikit_survival_path}
