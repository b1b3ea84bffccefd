import pytest

from fastforest.bench.settings import Settings
from fastforest.bench.suites import quantiles


def test_the_peer_has_a_like_loss():
    pytest.importorskip("quantile_forest")
    (section,) = quantiles.run(Settings(peers=("quantile-forest",), repeats=1, jobs=1))
    ours, theirs = section.rows
    assert theirs["pinball"] == pytest.approx(ours["pinball"], rel=0.05)
    assert theirs["fit_ratio"] == theirs["fit_seconds"] / ours["fit_seconds"]
