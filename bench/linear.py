"""The linear suite: lasso and logistic paths compared at the gap reached, and ridge by leave-one-out."""

import math
import subprocess
import tempfile
import time
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastforest.bench import linear_logistic, machine
from fastforest.bench.isolate import Failed
from fastforest.bench.linear_engines import PATHS, RIDGES, Case, Entry, Solver, measure, measure_glmnet
from fastforest.bench.measure import ratio
from fastforest.bench.report import Column, Row, Section, figure, progress, times
from fastforest.bench.settings import Settings

TARGET_GAP = 1e-6  # Of the objective with all coefficients zero, at the worst alpha.
# Each engine's loosest useful tolerance. scikit-learn and celer measure their gap against twice that
# objective. glmnet bounds the squared size of a step instead, so its gap goes as the square root.
FIRST_TOL = {
    "fastforest": TARGET_GAP,
    "scikit-learn": TARGET_GAP / 2,
    "celer": TARGET_GAP / 2,
    "glmnet": 1e-11,
}
PUBLIC_TABLE = "kdd04_protein"
N_ALPHAS = 100
LOGISTIC = "logistic-"  # Before a table's name, it asks for the logistic path.


def _with_path(X: np.ndarray, y: np.ndarray, depth: float) -> Case:
    return Case(X, y, np.abs(X.T @ y).max() / len(y) * np.geomspace(1, depth, N_ALPHAS))


def _with_target(X: np.ndarray, used: int, depth: float, rng: np.random.Generator) -> Case:
    """A few columns carry the signal, which has three times the noise's standard deviation."""
    coef = np.zeros(X.shape[1])
    coef[rng.choice(coef.size, used, replace=False)] = rng.standard_normal(used)
    signal = X @ coef
    return _with_path(X, signal + rng.standard_normal(signal.size) * signal.std() / 3, depth)


def correlated_columns(rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
    """Make a table in which neighbouring columns have correlation 0.6."""
    X = rng.standard_normal((columns, rows))
    for j in range(1, columns):
        X[j] = 0.6 * X[j - 1] + 0.8 * X[j]
    return X.T


def _correlated(rows: int, columns: int, used: int, depth: float) -> Case:
    rng = np.random.default_rng(0)
    return _with_target(correlated_columns(rows, columns, rng), used, depth, rng)


def _load(name: str, settings: Settings) -> Case:
    def capped(rows: int) -> int:
        return min(rows, settings.rows or rows)

    if name == "wide":
        return _correlated(capped(1_000), 10 * capped(1_000), max(capped(1_000) // 40, 1), 1e-2)
    if name == "tall":
        return _correlated(capped(100_000), 100, 30, 1e-3)
    if name == "sparse":
        rng, rows = np.random.default_rng(0), capped(10_000)
        X = sparse.random(rows, 5 * rows, min(10 / rows, 1), "csc", None, rng, data_rvs=rng.standard_normal)
        return _with_target(X, max(rows // 20, 1), 1e-2, rng)
    table = settings.data_frame(name)[: settings.rows].to_numpy().astype(np.float64)
    table -= table.mean(axis=0)
    return _with_path(table[:, :-1] / table[:, :-1].std(axis=0), table[:, -1], 1e-3)


def worst_gap(case: Case, coefs: np.ndarray) -> float:
    """The largest duality gap along a path, over the objective at zero. One formula judges every engine."""
    penalties = len(case.y) * case.alphas
    residuals = case.y[:, None] - case.X @ coefs
    duals = residuals / np.maximum(1, np.abs(case.X.T @ residuals).max(axis=0) / penalties)
    primal = (residuals**2).sum(axis=0) / 2 + penalties * np.abs(coefs).sum(axis=0)
    dual = case.y @ duals - (duals**2).sum(axis=0) / 2
    return float((primal - dual).max() / (case.y @ case.y / 2))


class Race(NamedTuple):
    """A kind of path. glmnet knows it by its `family`."""

    family: str
    solvers: dict[str, Solver]
    row_major: Collection[str]
    first_tol: dict[str, float]
    worst_gap: Callable[[Case, np.ndarray], float]
    has_time_limit: bool = False  # Whether a peer is stopped when it has used up the budget.
    glmnet_power: int = 2  # Its tolerance goes as this power of the gap.


LASSO_RACE = Race("gaussian", PATHS, ("fastforest",), FIRST_TOL, worst_gap)
LOGISTIC_RACE = Race(
    "binomial",
    linear_logistic.PATHS,
    linear_logistic.ROW_MAJOR,
    linear_logistic.FIRST_TOL,
    linear_logistic.worst_gap,
    has_time_limit=True,
)


def path_row(race: Race, engine: str, case: Case, folder: Path, settings: Settings) -> Row:
    """Tighten the engine's tolerance until it reaches the gap or uses up the budget."""
    tol, start = race.first_tol[engine], time.perf_counter()
    brief = replace(settings, budget=settings.budget / 5)  # There may be several tolerances to try.
    while True:
        if engine == "glmnet":
            try:
                time_limit = settings.budget if race.has_time_limit else None
                seconds, coefs = measure_glmnet(race.family, folder, tol, brief, time_limit)
            except subprocess.TimeoutExpired:
                return {"seconds": settings.budget, "tol": tol, "note": "stopped unfinished"}
        else:
            entry = Entry(race.solvers[engine], engine in race.row_major, settings.budget)
            seconds, coefs = measure(entry, folder, tol, brief)
        gap = race.worst_gap(case, coefs)
        if not gap > TARGET_GAP or tol < 1e-18 or time.perf_counter() - start + 2 * seconds > settings.budget:
            notes = [f"stopped after {coefs.shape[1]} alphas"] * (coefs.shape[1] < len(case.alphas))
            notes += ["short of the gap"] * (not gap <= TARGET_GAP)
            return {"seconds": seconds, "gap": gap, "tol": tol, "note": ", ".join(notes)}
        power = race.glmnet_power if engine == "glmnet" else 1
        tol /= 10 ** max(1, math.floor(power * math.log10(gap / TARGET_GAP)))


def _ridge_row(engine: str, case: Case, folder: Path, settings: Settings) -> Row:
    seconds, (alpha, error) = measure(
        Entry(RIDGES[engine], row_major=True), folder, 0.0, replace(settings, budget=settings.budget / 2)
    )
    return {"seconds": seconds, "alpha": alpha, "error": error}


def compare(
    section: Section,
    name: str,
    case: Case,
    engines: list[str],
    settings: Settings,
    row_of: Callable[..., Row],
) -> None:
    rows: list[Row] = []
    with tempfile.TemporaryDirectory(prefix="fastforest-bench-") as folder:
        case.store(Path(folder))
        for engine in engines:
            progress(f"{section.title.split(',')[0]}, {name}: {engine}")
            row: Row = {"table": name, "shape": "{:,} x {:,}".format(*case.X.shape), "engine": engine}
            try:
                row |= row_of(engine, case, Path(folder), settings)
            except Failed as error:
                row["note"] = f"failed: {error}"
            rows.append(row)
    for row in rows[1:]:
        row["speedup"] = ratio(row.get("seconds"), rows[0].get("seconds"))
    section.rows += rows


def _columns(*own: Column) -> list[Column]:
    shared = [Column("table", "Table"), Column("shape", "Shape"), Column("engine", "Engine")]
    shared += [Column("seconds", "Seconds", figure), Column("speedup", "Ours is faster by", times)]
    return [*shared, *own, Column("note", "")]


def path_section(name: str, gap: str = "the worst duality gap on the path") -> Section:
    columns = _columns(Column("gap", "Gap", "{:.1e}".format), Column("tol", "Its tolerance", "{:.0e}".format))
    note = f"Gap: {gap}, over the objective at zero. The target is {TARGET_GAP:g}."
    return Section(f"{name} path, {N_ALPHAS} alphas", columns, notes=[note])


def _sections() -> tuple[Section, Section, Section]:
    choice = _columns(Column("alpha", "Alpha", "{:.4g}".format), Column("error", "Error", "{:.8g}".format))
    ridge = Section(f"RidgeCV, leave-one-out, {N_ALPHAS} alphas", choice)
    return path_section("Lasso"), path_section("Logistic lasso"), ridge


def engines_of(section: Section, entrants: Collection[str], peers: list[str]) -> list[str]:
    """Our engine, and the chosen peers that are entrants and are installed."""
    peers = [peer for peer in peers if peer in entrants]
    section.versions = {peer: version for peer in peers if (version := machine.version_of(peer))}
    section.notes += [f"{peer} is not installed." for peer in peers if peer not in section.versions]
    return ["fastforest", *section.versions]


def run(settings: Settings) -> list[Section]:
    public = [PUBLIC_TABLE, *(LOGISTIC + name for name in linear_logistic.TABLES)]
    tables = settings.chosen_tables(["wide", "tall", "sparse", *public])
    peers = settings.chosen_peers(["scikit-learn", "celer", "skglm", "glmnet"])
    lasso, logistic, ridge = _sections()
    if settings.tables is None and settings.data_dir is None:
        tables = [name for name in tables if name not in public]
        lasso.notes.append(f"{PUBLIC_TABLE} and the logistic paths need --data-dir.")
    for name in set(tables) & set(public):
        settings.data_file(name.removeprefix(LOGISTIC))  # A missing file stops the run before it starts.
    engines = engines_of(lasso, LASSO_RACE.first_tol, peers)
    for name in [name for name in tables if not name.startswith(LOGISTIC)]:
        case = _load(name, settings)
        compare(lasso, name, case, engines, settings, partial(path_row, LASSO_RACE))
        if name == (PUBLIC_TABLE if PUBLIC_TABLE in tables else "tall"):
            case = case._replace(alphas=np.geomspace(1e6, 1e-3, N_ALPHAS))
            compare(ridge, name, case, [each for each in engines if each in RIDGES], settings, _ridge_row)
    engines = engines_of(logistic, LOGISTIC_RACE.first_tol, peers)
    for name in [name.removeprefix(LOGISTIC) for name in tables if name.startswith(LOGISTIC)]:
        case = linear_logistic.make_case(settings.data_frame(name)[: settings.rows], N_ALPHAS)
        compare(logistic, name, case, engines, settings, partial(path_row, LOGISTIC_RACE))
    return [section for section in (lasso, logistic, ridge) if section.rows]
