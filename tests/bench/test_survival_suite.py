import pytest

from fastforest.bench.engines.survival import PEERS
from fastforest.bench.machine import version_of
from fastforest.bench.settings import Settings
from fastforest.bench.suites import survival


@pytest.mark.parametrize("peer", PEERS)
def test_a_peer_grows_a_like_forest(peer, data_dir):
    if not version_of(peer):
        pytest.skip(f"{peer} is not installed")
    settings = Settings(data_dir=data_dir, tables=("gbsg2",), peers=(peer,), trees=50, repeats=1, jobs=1)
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
