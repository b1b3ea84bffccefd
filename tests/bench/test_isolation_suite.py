import pytest

from fastforest.bench.settings import Settings
from fastforest.bench.suites import isolation


def test_the_peer_has_a_like_auc():
    (section,) = isolation.run(Settings(rows=5000, repeats=1, jobs=1))
    ours, theirs = section.rows
    assert theirs["auc"] == pytest.approx(ours["auc"], abs=0.05)
    assert theirs["ratio"] == theirs["seconds"] / ours["seconds"]
