"""Survival forests: beside their peers, with late entry and causes, and on a million generated rows."""

import statistics
from functools import partial

import numpy as np
import polars as pl

from fastforest import CompetingRisksForest, RandomSurvivalForest
from fastforest._tasks.survival import Survival
from fastforest.bench.datasets import generate
from fastforest.bench.engines.base import pickled_size
from fastforest.bench.engines.ours import without_compiling
from fastforest.bench.engines.survival import MIN_LEAF, OURS, PEERS, Case, Outcome
from fastforest.bench.isolate import run_isolated
from fastforest.bench.measure import PeakMemory, ratio, timed
from fastforest.bench.report import Column, Row, Section, figure, megabytes, milliseconds, repeats_note, times
from fastforest.bench.settings import Settings
from fastforest.bench.suites import survival_cox
from fastforest.bench.suites.survival_scores import time_scores

_TREES = {"gbsg2": 500, "flchain": 20, "nafld1": 10}  # A peer's tree may take seconds, and 100 MB.
_GENERATED, _GENERATED_ROWS = "generated", 1_000_000
_SCORES = "scores"  # It stands for the generated table, held out.
_WARM_UP_ROWS = 100_000  # Enough distinct values to need the widest ranks.
_PEER_COLUMNS = [
    Column("table", "table"),
    Column("engine", "engine"),
    Column("trees", "trees", "{:,}".format),
    Column("leaves", "leaves a tree", "{:,.0f}".format),
    Column("tree_seconds", "ms a tree", milliseconds),
    Column("speedup", "/ ours", times),
    Column("predict_seconds", "predict ms", milliseconds),
    Column("model_bytes", "model MB", megabytes),
    Column("size_ratio", "/ ours", times),
    Column("concordance", "test C", "{:.3f}".format),
]
_SCALE_COLUMNS = [
    Column("rows", "rows", "{:,}".format),
    Column("trees", "trees", "{:,}".format),
    Column("fit_seconds", "fit s", figure),
    Column("growth", "growth", times),
    Column("model_bytes", "model MB", megabytes),
    Column("peak_bytes", "peak MB", megabytes),
]
_VARIANT_COLUMNS = [
    Column("table", "table"),
    Column("variant", "variant"),
    Column("trees", "trees", "{:,}".format),
    Column("leaves", "leaves a tree", "{:,.0f}".format),
    Column("tree_seconds", "ms a tree", milliseconds),
    Column("cost", "/ plain", times),
]


def run(settings: Settings) -> list[Section]:
    known = [*_TREES, _GENERATED, _SCORES, *survival_cox.TABLES]
    tables = settings.chosen_tables(known if settings.data_dir or settings.tables else [_GENERATED])
    peers = settings.chosen_peers(dict.fromkeys([*PEERS, *survival_cox.PEERS]))
    public = [name for name in tables if name in _TREES]
    sections = [_beside_peers(settings, public, peers)] if public else []
    if fitted := [name for name in tables if name in (*_TREES, _GENERATED)]:
        sections.append(_variants(settings, fitted))
    if _GENERATED in tables:
        sections.append(_scale(settings))
    if _SCORES in tables:
        sections.append(time_scores(settings, settings.rows or _GENERATED_ROWS))
    if paths := [name for name in tables if name in survival_cox.TABLES]:
        sections.append(survival_cox.time_paths(settings, paths, peers))
    return sections


def _beside_peers(settings: Settings, tables: list[str], peers: list[str]) -> Section:
    section = Section(f"Survival forests, with leaves of at least {MIN_LEAF} rows", _PEER_COLUMNS)
    engines = {name: PEERS[name] for name in peers if name in PEERS and section.has(name)}
    for table in tables:
        X, y = read_table(settings, table)
        n_held = len(y) // 4
        case = Case(X[n_held:], y[n_held:], X[:n_held], settings.trees or _TREES[table], settings)
        ours = section.attempt(f"fastforest on {table}", OURS, case)
        found = {"fastforest": ours} | {
            name: section.attempt(f"{name} on {table}", engine, case, ours=False)
            for name, engine in engines.items()
        }
        for name, outcome in found.items():
            if ours and outcome:
                row = {"table": table, "engine": name, "trees": case.trees}
                section.rows.append(row | _compare(outcome, ours, case.trees, y[:n_held]))
    section.notes += [repeats_note(settings), "grf draws 63.2% of the rows, and uses its exact search."]
    return section


def read_table(settings: Settings, table: str) -> tuple[np.ndarray, np.ndarray]:
    """Read shuffled rows as one matrix for all engines: text as codes, missing values as medians."""
    frame = settings.data_frame(table).with_columns(pl.col(pl.String).rank("dense")).cast(pl.Float64)
    cells = frame.with_columns(pl.all().fill_null(pl.all().median())).to_numpy()
    cells = np.random.default_rng(0).permutation(cells)[: settings.rows]
    y = np.empty(len(cells), [("event", bool), ("time", float)])
    y["event"], y["time"] = cells[:, -1], cells[:, -2]
    return cells[:, :-2], y


def _compare(outcome: Outcome, ours: Outcome, trees: int, y_test: np.ndarray) -> Row:
    task, y = Survival.read(y_test, len(y_test), "The benchmark")
    return {
        "leaves": outcome.leaves / trees,
        "tree_seconds": outcome.fit_seconds / trees,
        "speedup": ratio(outcome.fit_seconds, ours.fit_seconds),
        "predict_seconds": outcome.predict_seconds,
        "model_bytes": outcome.model_bytes,
        "size_ratio": ratio(outcome.model_bytes, ours.model_bytes),
        "concordance": task.score(outcome.risks[:, None], y, None),
    }


def _variants(settings: Settings, tables: list[str]) -> Section:
    section = Section(f"Late entry and two causes, with leaves of at least {MIN_LEAF} rows", _VARIANT_COLUMNS)
    for table in tables:
        fit = partial(run_isolated, _fit_variants, table, settings, jobs=settings.jobs)
        section.rows += section.attempt(f"late entry and causes on {table}", fit) or []
    section.notes += [
        f"The median of {settings.repeats} fit(s) of each, in turns.",
        "Every row enters at a random share of its time, and every event has either cause at random.",
    ]
    return section


def _fit_variants(table: str, settings: Settings) -> list[Row]:
    if table == _GENERATED:
        X, y = generate.lifetimes((settings.rows or _GENERATED_ROWS) // 10)
    else:
        X, y = read_table(settings, table)
    trees, random = settings.trees or _TREES.get(table, 2 * settings.jobs), np.random.default_rng(0)
    plain = {"event": y["event"], "time": y["time"] + 1}  # No row could enter before the time 0.
    options = {"min_samples_leaf": MIN_LEAF, "n_jobs": settings.jobs, "random_state": 0}
    cases = {
        "plain": (RandomSurvivalForest, plain),
        "late entry": (RandomSurvivalForest, plain | {"entry": plain["time"] * random.random(len(y))}),
        "two causes": (CompetingRisksForest, plain | {"event": y["event"] * random.integers(1, 3, len(y))}),
    }
    forests = {name: kind(trees, **options).fit(X, targets) for name, (kind, targets) in cases.items()}
    turns = [
        [without_compiling(timed, forests[name].fit, X, targets)[0] for name, (_, targets) in cases.items()]
        for _ in range(settings.repeats)
    ]
    seconds = dict(zip(cases, map(statistics.median, zip(*turns, strict=True)), strict=True))
    return [
        {"table": table, "variant": name, "trees": trees, "tree_seconds": seconds[name] / trees}
        | {"leaves": statistics.mean(tree.get_n_leaves() for tree in forest)}
        | {"cost": ratio(seconds[name], seconds["plain"])}
        for name, forest in forests.items()
    ]


def _scale(settings: Settings) -> Section:
    section = Section("Scale: a survival forest on 28 float32 columns, with no tied times", _SCALE_COLUMNS)
    largest = settings.rows or _GENERATED_ROWS
    if largest < 100:
        raise ValueError("The generated survival table needs --rows of at least 100.")
    for n_rows in largest // 10, largest:
        section.measure(f"{n_rows:,} rows", settings.jobs, _fit_generated, n_rows, settings)
    if len(section.rows) == 2:
        small, large = section.rows
        large["growth"] = ratio(large["fit_seconds"], small["fit_seconds"])
    section.notes.append("One fit each, at the defaults. Peak memory is beyond the input.")
    return section


def _fit_generated(n_rows: int, settings: Settings) -> Row:
    X, y = generate.lifetimes(n_rows)
    trees = settings.trees or 2 * settings.jobs
    RandomSurvivalForest(1, max_depth=2).fit(X[:_WARM_UP_ROWS], y[:_WARM_UP_ROWS])
    forest = RandomSurvivalForest(trees, n_jobs=settings.jobs, random_state=0)
    with PeakMemory() as peak:
        seconds, _ = without_compiling(timed, forest.fit, X, y)
    sizes = {"model_bytes": pickled_size(forest), "peak_bytes": peak.bytes}
    return {"rows": n_rows, "trees": trees, "fit_seconds": seconds} | sizes
