import subprocess

import numpy as np
import pytest

from fastforest.bench import linear, linear_logistic
from fastforest.bench.linear_engines import Case
from fastforest.bench.settings import Settings


def test_the_gap_is_zero_only_at_the_solution():
    case = Case(np.eye(2), np.array([3.0, 0.5]), np.array([0.5]))
    assert linear.worst_gap(case, np.array([[2.0], [0.0]])) == pytest.approx(0)
    assert linear.worst_gap(case, np.zeros((2, 1))) == pytest.approx(4 / 9)


def test_engines_are_compared_at_the_target_gap():
    (section,) = linear.run(Settings(tables=("sparse",), peers=("scikit-learn",), rows=100, repeats=1))
    assert [row["engine"] for row in section.rows] == ["fastforest", "scikit-learn"]
    assert all(row["gap"] <= linear.TARGET_GAP for row in section.rows)
    assert section.rows[1]["speedup"] == section.rows[1]["seconds"] / section.rows[0]["seconds"]


def test_the_public_table_needs_its_folder():
    with pytest.raises(ValueError, match="--data-dir"):
        linear.run(Settings(tables=("kdd04_protein",)))


def test_the_logistic_gap_is_zero_only_at_the_solution():
    case = Case(np.array([[-1.0], [1.0]]), np.array([0.0, 1.0]), np.array([0.25]))
    assert linear_logistic.worst_gap(case, np.array([[np.log(3)], [0.0]])) == pytest.approx(0, abs=1e-15)
    assert linear_logistic.worst_gap(case, np.zeros((2, 1))) == pytest.approx(0.1887219)


def test_logistic_engines_are_compared_at_the_target_gap(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 40))
    np.savetxt(
        tmp_path / "leukemia.csv", np.c_[X, X[:, 0] > 0], delimiter=",", header=",".join(map(str, range(41)))
    )
    settings = Settings(data_dir=tmp_path, tables=("logistic-leukemia",), peers=("scikit-learn",), repeats=1)
    (section,) = linear.run(settings)
    assert [row["engine"] for row in section.rows] == ["fastforest", "scikit-learn"]
    assert section.rows[0]["gap"] <= linear.TARGET_GAP and section.rows[1]["gap"] < 1e-4


def test_a_stopped_glmnet_is_given_the_budget_and_no_gap(monkeypatch, tmp_path):
    def never_ends(command, *, jobs, timeout):
        raise subprocess.TimeoutExpired(command, timeout)

    monkeypatch.setattr("fastforest.bench.linear_engines.run_command", never_ends)
    row = linear.path_row(linear.LOGISTIC_RACE, "glmnet", None, tmp_path, Settings(budget=3))
    assert row == {"seconds": 3, "tol": 1e-11, "note": "stopped unfinished"}
