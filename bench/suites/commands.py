"""The commands as a user runs them: the memory of `predict`, a batch on several cores, and a wide file."""

import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from fastforest._cli import main
from fastforest._command_steps.source import Source
from fastforest._command_steps.table import Table
from fastforest.bench.datasets import generate
from fastforest.bench.isolate import Failed, run_command, run_isolated
from fastforest.bench.machine import hardware
from fastforest.bench.measure import PeakMemory, medians_in_turn, ratio
from fastforest.bench.report import Column, Row, Section, figure, megabytes, repeats_note, times
from fastforest.bench.settings import Settings

_PREDICTED_ROWS = 2_000_000  # The larger of the two files.
_SMALL_ROWS = 2_000  # The table of the batch, and of the model that predicts.
_WIDE_SHAPE = (200, 20_000)
_SEEDS = 100
_LEAF_SIZES = [1, 2, 5, 10]


def run(settings: Settings) -> list[Section]:
    jobs, cores = settings.jobs, hardware()["cores"]
    if not 2 <= jobs <= cores:
        raise ValueError(f"The commands suite needs 2 or more jobs, each with a core, not {jobs} on {cores}.")
    rows, trees = settings.rows or _PREDICTED_ROWS, settings.trees or 100
    small_rows = min(rows, _SMALL_ROWS)
    memory = Section(
        f"predict: {trees} trees, from CSV of 28 columns to CSV",
        [
            Column("rows", "rows", "{:,}".format),
            Column("file_bytes", "file MB", megabytes),
            Column("peak_bytes", "peak MB", megabytes),
            Column("ratio", "/ smaller", times),
        ],
        notes=["The peak is the whole process's resident memory."],
    )
    speed = Section(
        f"batch: {_SEEDS * len(_LEAF_SIZES)} forests of {trees} trees on {small_rows:,} x 28",
        [
            Column("jobs", "cores", "{:,}".format),
            Column("seconds", "seconds", figure),
            Column("speedup", "speed-up", times),
        ],
        notes=[f"The whole command, with its start-up and its files. {repeats_note(settings)}"],
    )
    reading = Section(
        "reading a wide CSV, as fit does",
        [
            Column("shape", "rows x columns", str),
            Column("seconds", "seconds", figure),
            Column("polars_seconds", "Polars alone", figure),
            Column("ratio", "/ Polars", times),
        ],
        notes=[f"Polars alone is read_csv with its defaults. {repeats_note(settings)}"],
    )
    with tempfile.TemporaryDirectory(prefix="fastforest-bench-") as name:
        folder = Path(name)
        _write_table(folder / "small.csv", small_rows)
        memory.rows = memory.attempt("predict", _measure_predict, folder, rows, trees, jobs) or []
        speed.rows = speed.attempt("batch", _measure_batch, folder, trees, settings) or []
        reading.rows = reading.attempt("reading", _measure_reading, folder, settings) or []
    return [memory, speed, reading]


def _write_table(path: Path, rows: int) -> None:
    X, y = generate.dense(rows)
    pl.DataFrame(X).with_columns(y=pl.Series(y)).write_csv(path, float_precision=4)


def _command(*words: object, jobs: int) -> None:
    run_command([sys.executable, "-P", "-m", "fastforest", *map(str, words)], jobs=jobs)


def _measure_predict(folder: Path, most_rows: int, trees: int, jobs: int) -> list[Row]:
    model, data, small = folder / "model.ff", folder / "data.csv", folder / "small.csv"
    settings = f"n_estimators={trees}", f"n_jobs={jobs}"
    _command("fit", small, "--target", "y", "--out", model, "--top", 0, "--set", *settings, jobs=jobs)
    _command("predict", model, small, jobs=jobs)  # Compiling would set the peak.
    results: list[Row] = []
    for rows in (max(1, most_rows // 10), most_rows):
        _write_table(data, rows)
        peak = run_isolated(_peak_of, ["predict", str(model), str(data), "--out", f"{data}.out"], jobs=jobs)
        results.append({"rows": rows, "file_bytes": data.stat().st_size, "peak_bytes": peak})
    results[1]["ratio"] = ratio(results[1]["peak_bytes"], results[0]["peak_bytes"])
    return results


def _peak_of(words: list[str]) -> int | None:
    with PeakMemory() as peak:
        if status := main(words):
            raise Failed(f"exit status {status}")
    return peak.process_bytes


def _measure_batch(folder: Path, trees: int, settings: Settings) -> list[Row]:
    def batch(n_seeds: int, jobs: int) -> None:
        out = Path(tempfile.mkdtemp(dir=folder))
        (out / "jobs.toml").write_text(
            f"seeds = {list(range(n_seeds))}\n"
            'tables = [{path = "../small.csv", target = "y"}]\n'
            f'[[models]]\nmodel = "random-forest"\nset.n_estimators = {trees}\n'
            f"grid.min_samples_leaf = {_LEAF_SIZES}\n"
        )
        _command("batch", out / "jobs.toml", "--jobs", jobs, jobs=jobs)
        shutil.rmtree(out)

    batch(1, 1)  # Compiles.
    runs = [partial(batch, _SEEDS, jobs) for jobs in (1, settings.jobs)]
    one, several = medians_in_turn(runs, settings.repeats, settings.budget)
    return [
        {"jobs": 1, "seconds": one},
        {"jobs": settings.jobs, "seconds": several, "speedup": one / several},
    ]


def _measure_reading(folder: Path, settings: Settings) -> list[Row]:
    path = folder / "wide.csv"
    pl.DataFrame(np.random.default_rng(0).normal(size=_WIDE_SHAPE)).write_csv(path, float_precision=4)
    ours, theirs = run_isolated(_seconds_to_read, path, settings, jobs=settings.jobs)
    shape = "{:,} x {:,}".format(*_WIDE_SHAPE)
    return [{"shape": shape, "seconds": ours, "polars_seconds": theirs, "ratio": ratio(ours, theirs)}]


def _seconds_to_read(path: Path, settings: Settings) -> list[float]:
    runs: list[partial] = [partial(Table, Source(path, "column_0")), partial(pl.read_csv, path)]
    return list(medians_in_turn(runs, settings.repeats, settings.budget))
