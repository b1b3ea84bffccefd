"""Large tables: how time and memory grow, several cores in one tree, and tables beyond memory."""

from dataclasses import replace
from functools import partial

from fastforest.bench.datasets import catalogue, generate
from fastforest.bench.datasets.catalogue import Entry
from fastforest.bench.datasets.table import Table
from fastforest.bench.engines.base import Task, pickled_size
from fastforest.bench.engines.ours import estimator, without_compiling
from fastforest.bench.measure import PeakMemory, ratio, timed
from fastforest.bench.report import Column, Row, Section, figure, megabytes, repeats_note, times
from fastforest.bench.settings import Settings
from fastforest.bench.suites import beyond_memory, cores

_VARIANTS = ("growth", "one-tree", "limit", "dask", "largest")
_ROWS = 10_000_000
_WARM_UP_ROWS = 100_000  # Enough distinct values to need the widest ranks.
_COLUMNS = [
    Column("rows", "rows", "{:,}".format),
    Column("trees", "trees", "{:,}".format),
    Column("fit_seconds", "fit s", figure),
    Column("ranking_seconds", "ranking s", figure),
    Column("tree_seconds", "s a tree", figure),
    Column("tree_growth", "growth", times),
    Column("bare_tree_seconds", "without ranking", figure),
    Column("bare_tree_growth", "growth", times),
    Column("input_bytes", "input MB", megabytes),
    Column("model_bytes", "model MB", megabytes),
    Column("peak_bytes", "peak MB", megabytes),
    Column("working_ratio", "(peak - model) / input", times),
]


def run(settings: Settings) -> list[Section]:
    variants = settings.chosen_variants(_VARIANTS)
    if settings.variants is None:
        skipped = {"largest": True, "one-tree": settings.data_dir is None, "dask": settings.model == "tree"}
        variants = [name for name in variants if not skipped.get(name)]
    rows = settings.rows or _ROWS
    if rows < 100:
        raise ValueError("The scale suite needs --rows of at least 100.")
    if "dask" in variants and settings.model == "tree":
        raise ValueError("The dask variant shares out a forest's trees, so it cannot take --model tree.")
    if settings.work_dir is not None:
        settings.work_dir.mkdir(parents=True, exist_ok=True)
    sections = [_one_tree(settings)] if "one-tree" in variants else []
    if "growth" in variants:
        sections.append(_growth(settings, rows))
    if {"limit", "dask", "largest"} & set(variants):
        sections.append(beyond_memory.run(settings, rows, variants))
    return sections


def _one_tree(settings: Settings) -> Section:
    columns = [
        Column("one_job_seconds", "1 job s", figure),
        Column("all_jobs_seconds", f"{settings.jobs} jobs s", figure),
        Column("speedup", "speed-up", times),
    ]
    section = Section("One decision tree on covertype, whole fit", columns, notes=[repeats_note(settings)])
    entries = {"covertype": catalogue.FULL["covertype"]}
    with catalogue.tasks(replace(settings, model="tree"), entries) as tasks:
        section.measure("covertype", settings.jobs, cores.measure, *tasks)
    return section


def _growth(settings: Settings, largest: int) -> Section:
    section = Section(f"Scale: {settings.model} on 28 float32 columns", _COLUMNS)
    entries = {
        f"{rows:,} rows": Entry(partial(_table, rows), 2 * settings.jobs) for rows in (largest // 10, largest)
    }
    with catalogue.tasks(settings, entries) as tasks:
        for task in tasks:
            section.measure(task.table.name, settings.jobs, _measure, task)
    if len(section.rows) == 2:
        small, large = section.rows
        for key in ("tree", "bare_tree"):
            large[f"{key}_growth"] = ratio(large[f"{key}_seconds"], small[f"{key}_seconds"])
    section.notes += [
        "One fit each. Ranking is the fit of one tree that may not split. Peak memory is beyond the input."
    ]
    return section


def _table(rows: int, settings: Settings) -> Table:
    X, y = generate.dense(rows)
    return Table(X, y, X[:0], y[:0])


def _measure(task: Task) -> Row:
    table = task.table.load()
    estimator(task).set_params(max_depth=2).fit(*table.sample(_WARM_UP_ROWS))
    return without_compiling(_fit, task, table)


def _fit(task: Task, table: Table) -> Row:
    unsplit = estimator(replace(task, trees=1)).set_params(min_samples_split=task.table.rows + 1)
    ranking, _ = timed(unsplit.fit, table.X, table.y)
    with PeakMemory() as peak:
        seconds, model = timed(estimator(task).fit, table.X, table.y)
    size = pickled_size(model)
    return {
        "rows": task.table.rows,
        "trees": task.trees,
        "fit_seconds": seconds,
        "ranking_seconds": ranking,
        "tree_seconds": seconds / task.trees,
        "bare_tree_seconds": (seconds - ranking) / task.trees if seconds > ranking else None,
        "input_bytes": table.X.nbytes,
        "model_bytes": size,
        "peak_bytes": peak.bytes,
        "working_ratio": None if peak.bytes is None else max(0, peak.bytes - size) / table.X.nbytes,
    }
