import numpy as np
import pytest

from fastforest.bench.engines.survival import PEERS
from fastforest.bench.linear_engines import Case
from fastforest.bench.machine import version_of
from fastforest.bench.settings import Settings
from fastforest.bench.suites import survival, survival_cox


@pytest.mark.parametrize("peer", PEERS)
def test_a_peer_grows_a_like_forest(peer, data_dir):
    if not version_of(peer):
        pytest.skip(f"{peer} is not installed")
    settings = Settings(data_dir=data_dir, tables=("gbsg2",), peers=(peer,), trees=200, repeats=1, jobs=1)
    section, _ = survival.run(settings)
    ours, theirs = section.rows
    assert theirs["concordance"] == pytest.approx(ours["concordance"], abs=0.03)
    assert theirs["leaves"] == pytest.approx(ours["leaves"], rel=0.5)
    assert theirs["speedup"] == pytest.approx(theirs["tree_seconds"] / ours["tree_seconds"])


def test_without_the_public_tables_it_fits_generated_ones():
    variants, section = survival.run(Settings(rows=1000, jobs=1))
    plain, late, causes = variants.rows
    assert [row["variant"] for row in variants.rows] == ["plain", "late entry", "two causes"]
    for row in late, causes:
        assert row["cost"] == pytest.approx(row["tree_seconds"] / plain["tree_seconds"])
    small, large = section.rows
    assert (small["rows"], large["rows"]) == (100, 1000)
    assert large["growth"] == large["fit_seconds"] / small["fit_seconds"]


def test_scores_are_timed_at_two_sizes():
    (section,) = survival.run(Settings(tables=("scores",), rows=1000, trees=2, jobs=1))
    assert [row["rows"] for row in section.rows] == [100, 1000]
    assert all(row["brier_seconds"] > 0 and row["auc_seconds"] > 0 for row in section.rows)


def test_the_cox_objective_is_that_of_the_definition():
    case = Case(np.array([[1.0], [0.0], [2.0]]), np.array([1.0, 3.0, -2.0]), np.array([0.5, 0.1]))
    found = survival_cox.objectives(case, np.array([[0.0, np.log(2)]]))
    assert found == pytest.approx([np.log(3) / 3, np.log(7 / 2) / 3 + 0.1 * np.log(2)])


def test_scikit_survival_minimises_the_same_cox_objective():
    pytest.importorskip("sksurv")
    case = survival_cox.make_case("cox-tall", 300)
    ours, theirs = (solve(case, 1e-12) for solve in survival_cox._PATHS.values())
    least = survival_cox.objectives(case, ours)
    assert not ours[:, 0].round(12).any() and ours[:, 1].any()
    assert 0 <= survival_cox.worst_excess(least, case, theirs) < 1e-8
    assert survival_cox.worst_excess(least, case, 0.9 * ours) > 1e-4


def test_the_cox_path_is_timed_at_the_target_gap(monkeypatch):
    monkeypatch.setitem(survival_cox._FIRST_TOL, "fastforest", 1e-6)  # Each try takes a process.
    (section,) = survival.run(Settings(tables=("cox-tall",), peers=(), rows=300, repeats=1))
    assert -1e-9 < section.rows[0]["gap"] <= 1e-6
