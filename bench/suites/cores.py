"""One core against several, and what Amdahl's law makes of it."""

from dataclasses import replace

from fastforest.bench.datasets import catalogue
from fastforest.bench.engines import OURS
from fastforest.bench.engines.base import Task
from fastforest.bench.engines.ours import estimator, without_compiling
from fastforest.bench.machine import hardware
from fastforest.bench.measure import medians_in_turn
from fastforest.bench.report import Column, Row, Section, figure, percent, repeats_note, times
from fastforest.bench.settings import Settings

_LARGE = ("flights", "kdd04_protein", "covertype", "fashion_mnist", "generated")
_MANY_CORES = 64


def run(settings: Settings) -> list[Section]:
    jobs, cores = settings.jobs, hardware()["cores"]
    if not 2 <= jobs <= cores:
        raise ValueError(f"The cores suite needs 2 or more jobs and a core for each, not {jobs} on {cores}.")
    columns = [
        Column("table", "table"),
        Column("trees", "trees", "{:,}".format),
        Column("one_job_seconds", "1 job s", figure),
        Column("all_jobs_seconds", f"{jobs} jobs s", figure),
        Column("speedup", "speed-up", times),
        Column("serial_share", "serial share", percent),
        Column("implied_speedup", f"implied on {_MANY_CORES}", times),
    ]
    section = Section(f"Cores: {settings.model}, whole fit", columns)
    with catalogue.tasks(settings, {name: catalogue.FULL[name] for name in _LARGE}) as tasks:
        for task in tasks:
            section.measure(task.table.name, jobs, measure, task)
    section.notes += [
        repeats_note(settings),
        "The last column is Amdahl's law, not a measurement: it takes every loss for serial work.",
    ]
    return [section]


def serial_share(speedup: float, jobs: int) -> float:
    """The share s in speedup = 1 / (s + (1 - s) / jobs). Noise can push it past 0 or 1."""
    return min(1.0, max(0.0, (jobs / speedup - 1) / (jobs - 1)))


def measure(task: Task) -> Row:
    settings, table = task.settings, task.table.load()
    OURS.warm_up(task, table)
    alone = replace(task, settings=replace(settings, jobs=1))
    fits = [lambda: estimator(alone).fit(table.X, table.y), lambda: estimator(task).fit(table.X, table.y)]
    one, several = without_compiling(medians_in_turn, fits, settings.repeats, settings.budget)
    share = serial_share(one / several, settings.jobs) if settings.jobs > 1 else 1.0
    return {
        "table": task.table.name,
        "trees": task.trees,
        "one_job_seconds": one,
        "all_jobs_seconds": several,
        "speedup": one / several,
        "serial_share": share,
        "implied_speedup": 1 / (share + (1 - share) / _MANY_CORES),
    }
