import os

import numpy as np
import pytest

from fastforest.bench import plot
from fastforest.bench.comparison import MEAN, Comparison, mark_other_trees, memory, ratios
from fastforest.bench.datasets import generate
from fastforest.bench.datasets.table import split, store
from fastforest.bench.engines import BASELINE, PEERS
from fastforest.bench.engines.base import Engine, Task
from fastforest.bench.isolate import run_isolated
from fastforest.bench.report import Report, Section
from fastforest.bench.settings import Settings


def row(engine, table, seconds):
    figures = dict.fromkeys(["fit_seconds", "predict_seconds", "one_row_seconds", "model_bytes"], seconds)
    return {"engine": engine, "table": table, "splits": "exact", "peak_bytes": None, "error": 0.1, **figures}


ROWS = [
    row("fastforest", "a", 1),
    row("scikit-learn", "a", 2),
    row("ydf", "a", 4),
    row("fastforest", r"$\b$", 2),
    row("scikit-learn", r"$\b$", 16),
]


class Crashing(Engine):
    name, package = "crashing", "numpy"

    def measure(self, task):
        return run_isolated(os._exit, 7, jobs=1)


class Absent(Crashing):
    name = package = "not-a-package"


def test_absent_unable_and_crashing_peers_are_noted_and_the_rest_go_on(tmp_path):
    X, y = generate.dense(100)
    X[0, 0] = np.nan
    settings = Settings(repeats=1, jobs=1)
    task, comparison = Task(store("gaps", split(X, y), tmp_path), settings, 2), Comparison(settings)
    for engine in (Absent(), Absent(), Crashing(), PEERS["onedal"], BASELINE):
        comparison.add(engine, task)
    figures, _ = comparison.sections()
    assert [found["engine"] for found in figures.rows] == ["scikit-learn"]
    assert figures.notes.count("not-a-package skipped: it is not installed.") == 1
    assert "crashing on gaps failed: exit status 7." in figures.notes
    assert any("missing values" in note or "intelex skipped" in note for note in figures.notes)
    assert not figures.failed


def test_ratios_are_the_peer_over_ours():
    found = ratios(ROWS).rows
    assert [(each["engine"], each["table"], each["fit_ratio"]) for each in found] == [
        ("scikit-learn", "a", 2),
        ("scikit-learn", r"$\b$", 8),
        ("scikit-learn", MEAN, pytest.approx(4)),
        ("ydf", "a", 4),
    ]
    assert found[2]["peak_ratio"] is None


def test_a_peer_with_other_trees_is_marked_and_left_out_of_the_mean():
    cases = [("a", 2, 100), ("b", 8, 90), ("c", 1000, 50)]
    rows = [
        row(engine, table, 1) | {"leaves": 100}
        for table in "abc"
        for engine in ("fastforest", "scikit-learn")
    ]
    rows += [row("ranger", table, seconds) | {"leaves": leaves} for table, seconds, leaves in cases]
    rows = [each | {"other_trees": None} for each in rows]
    assert mark_other_trees(rows) == ["ranger on c is left out of the mean: it has 50% of our leaves."]
    *_, marked, mean = ratios(rows).rows
    assert (marked["fit_ratio"], marked["mark"]) == (1000, "other trees")
    assert (mean["table"], mean["fit_ratio"]) == (f"{MEAN} of 2", pytest.approx(4))
    assert plot.speeds(rows, "fit_seconds", list("abc"))["ranger"][-1] == pytest.approx(1 / 4)


def test_peak_memory_is_set_against_scikit_learns_and_a_float32_copy():
    shape = {"table": "a", "rows": 10, "columns": 5}
    rows = [
        shape | {"engine": "fastforest", "peak_bytes": 150},
        shape | {"engine": "scikit-learn", "peak_bytes": 100},
    ]
    assert [each["share"] for each in memory(rows).rows] == [0.5]


def test_the_chart_shows_speed_over_scikit_learns_and_keeps_names_as_text(tmp_path):
    report = Report(Settings(), [Section("", [], ROWS)])
    bars = [[bar.get_height() for bar in engine] for engine in plot.draw(report).axes[0].containers]
    assert bars == [pytest.approx([2, 8, 4]), pytest.approx([1, 1, 1]), [0.5]]
    plot.save(report, tmp_path / "chart.png")
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")
