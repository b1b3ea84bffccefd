"""Each suite through the command, on tiny tables."""

import json
import sys
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import fastforest
from fastforest._cli import main
from fastforest.bench.machine import hardware
from fastforest.bench.suites import forests, startup
from fastforest.bench.suites.cores import serial_share

TINY = "--trees 8 --repeats 1"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = np.random.default_rng(0).uniform(size=200)
    frame = pl.DataFrame({"x": x, "kind": np.where(x > 0.5, "high", "low"), "y": 10 * x})
    for name in ("own", "casp", "ames"):
        frame.write_csv(f"{name}.csv")
    frame.select(text="kind", label="kind").write_csv("sms_spam.csv")


def bench(command):
    assert main(["bench", *command.split(), "--json", "out.json"]) == 0
    with open("out.json") as file:
        return json.load(file)["sections"]


def test_quick_suite_prints_plots_and_leaves_out_peers_once_time_is_up(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(forests, "_QUICK_LAST_START", 0)
    figures, ratios = bench(f"--tables digits {TINY} --plot chart.svg")
    ours, theirs = figures["rows"]
    assert ratios["rows"][0]["fit_ratio"] == theirs["fit_seconds"] / ours["fit_seconds"]
    assert ours["error"] < 0.2
    assert "1,437 x 64" in capsys.readouterr().out
    assert "<svg" in (tmp_path / "chart.svg").read_text()


def test_own_file_is_read_with_the_readers_flags():
    pl.read_csv("own.csv").write_csv("own.csv", separator=";")
    figures, _ = bench(f"own.csv --target y --separator ; --peers scikit-learn {TINY}")
    assert [(row["shape"], row["error"] < 0.5) for row in figures["rows"]] == [("160 x 2", True)] * 2


def test_tables_suite_gives_scikit_learn_one_hot_columns():
    figures, _ = bench(f"--suite tables --data-dir . --tables ames,sms_spam {TINY}")
    assert [row["columns"] for row in figures["rows"]] == [2, 3, 2, 2]


def test_serving_suite_sets_each_form_against_plain_numbers():
    rows = bench("--suite serving --data-dir . --tables ames --trees 2 --repeats 1 --peers none")[0]["rows"]
    numbers, *others = rows
    assert {"dicts", "array of objects", "Polars frame with text"} <= {row["form"] for row in others}
    for row in others:
        assert row["one_row_ratio"] == pytest.approx(row["one_row_seconds"] / numbers["one_row_seconds"])
        assert row["batch_ratio"] == row["batch_seconds"] / numbers["batch_seconds"]


def test_scale_suite_compares_two_sizes():
    small, large = bench("--suite scale --variants growth --rows 5000 --trees 2")[0]["rows"]
    assert (small["input_bytes"], large["input_bytes"]) == (500 * 28 * 4, 5000 * 28 * 4)
    assert large["tree_growth"] == large["tree_seconds"] / small["tree_seconds"]


def test_scale_suite_gets_one_forest_by_every_route():
    rows = bench("--suite scale --variants limit,dask --rows 15000 --work-dir kept")[0]["rows"]
    assert [row["case"] for row in rows] == ["in memory", "limit", "dask"]
    assert len({row["digest"] for row in rows}) == 1 and rows[1]["dataset_bytes"] > 30_000 * 28 * 4
    assert [path.name for path in Path("kept").iterdir()] == ["dense-0000-30000.parquet"]


@pytest.mark.skipif(hardware()["cores"] < 2, reason="needs two cores")
def test_cores_suite_reports_a_speedup():
    (row,) = bench(f"--suite cores --tables generated --rows 500 {TINY}")[0]["rows"]
    assert row["speedup"] == row["one_job_seconds"] / row["all_jobs_seconds"]


@pytest.mark.parametrize(
    ("speedup", "jobs", "share"), [(1.6, 2, 0.25), (2.1, 2, 0), (0.9, 2, 1), (2.5, 4, 0.2)]
)
def test_amdahls_law(speedup, jobs, share):
    assert serial_share(speedup, jobs) == pytest.approx(share)


# In place of the real calls, which would compile every kernel again.
AFTERNOON = """
import json, os, fastforest
assert not os.path.exists(os.environ["NUMBA_CACHE_DIR"])
os.mkdir(os.environ["NUMBA_CACHE_DIR"])
slow = getattr(fastforest, "SLOW", 1)
print(json.dumps({"a": {"seconds": slow, "digest": 0}, "b": {"seconds": 3, "digest": slow}}))
"""


def test_startup_suite_gives_each_version_an_empty_cache_and_then_keeps_it(monkeypatch, tmp_path):
    (tmp_path / "calls.py").write_text(AFTERNOON)
    with zipfile.ZipFile("other.whl", "w") as wheel:
        wheel.writestr("fastforest/__init__.py", "SLOW = 5")
    monkeypatch.setattr(startup, "_AFTERNOON", tmp_path / "calls.py")
    monkeypatch.setattr(startup, "_SMALL_FIT", "import os; os.listdir(os.environ['NUMBA_CACHE_DIR'])")
    later, totals, calls = bench("--suite startup --repeats 1 --against other.whl")
    ours, _, baseline = later["rows"]
    assert ours["ratio"] == ours["seconds"] / baseline["seconds"]
    other = totals["rows"][1]
    assert (other["total_ratio"], other["longest_ratio"], other["results"][:6]) == (4 / 8, 3 / 5, "1 of 2")
    assert calls["rows"][0] == {"call": "a", "this install": 1, "other.whl": 5}


def test_our_own_failure_is_reported_in_the_exit_status(monkeypatch, capsys, tmp_path):
    (tmp_path / "calls.py").write_text("raise SystemExit('broken')")
    monkeypatch.setattr(startup, "_AFTERNOON", tmp_path / "calls.py")
    assert main(["bench", "--suite", "startup"]) == 1
    assert "failed: exit status 1. broken" in capsys.readouterr().out


def test_explain_suite_times_importance_and_shapley_values():
    bags, shapley = bench(f"--suite explain --data-dir . --tables casp --peers ranger {TINY}")
    (row,) = bags["rows"]
    assert row["importance_ratio"] == row["importance_seconds"] / row["fit_seconds"]
    assert shapley["rows"][0]["rows"] == 40


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("own.csv", "--target"),
        ("own.csv --target price", "price"),
        ("own.csv --target y --suite full", "not both"),
        ("own.csv --target y --json own.csv", "already uses"),
        ("own.csv --target kind --task regression", "kind"),
        ("absent.csv --target y", "absent.csv"),
        ("--suite full", "--data-dir"),
        ("--suite full --data-dir .", "letter.csv.gz"),
        ("--tables iris", "no table 'iris'"),
        ("--peers spark", "no peer 'spark'"),
        ("--suite variants --variants gini", "no variant 'gini'"),
        ("--suite variants --variants poisson --tables letter", "no table 'letter'"),
        ("--suite accuracy --seeds 1,x", "whole numbers"),
        ("--target y", "--target does not apply"),
        ("--separator ;", "reading files does not apply"),
        ("--suite scale --plot a.png", "--plot does not apply"),
        ("--suite startup --against own.csv", "neither a clone"),
        ("--suite cores --jobs 1", "2 or more jobs"),
        ("--model tree --trees 3", "--trees does not apply"),
        ("--repeats 0", "at least 1"),
        ("--budget -1", "seconds"),
        ("--json nowhere/out.json", "no folder nowhere"),
        ("--json .", "is a folder"),
        ("--plot chart.txt", ".png"),
    ],
)
def test_a_mistake_is_one_line_before_any_work(command, message, capsys):
    assert main(["bench", *command.split()]) == 2
    output, errors = capsys.readouterr()
    assert message in errors
    assert (output, errors.count("\n")) == ("", 1)


def test_a_chart_without_matplotlib_is_refused_at_once(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert main(["bench", "--plot", "chart.png"]) == 2
    assert "needs Matplotlib" in capsys.readouterr().err


def test_versions_suite_sets_the_same_fits_side_by_side():
    root = Path(fastforest.__file__).parents[1]
    words = "--suite versions --variants forests --tables generated --rows 300 --trees 2 --repeats 1"
    (section,) = bench(f"{words} --against {root}")
    assert [row["table"] for row in section["rows"]] == ["generated", "geometric mean"]
    assert section["rows"][0]["error_ratio"] == 1 and section["rows"][0]["fit_ratio"] > 0
