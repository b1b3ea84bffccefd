import sys

import numpy as np
import pytest

from fastforest.bench.measure import PeakMemory, geometric_mean, ratio, within_budget


def test_a_spent_budget_still_allows_one_turn():
    assert list(within_budget(5, 0)) == [0]
    assert list(within_budget(3, float("inf"))) == [0, 1, 2]


def test_a_gap_is_never_averaged_away():
    assert geometric_mean([2, 8]) == pytest.approx(4)
    assert geometric_mean([2, None]) is None
    assert ratio(1, 0) is None


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is measured on Linux only")
def test_peak_memory_sees_a_freed_array_and_forgets_an_earlier_larger_one():
    np.ones(200_000_000, np.uint8)
    with PeakMemory() as peak:
        np.ones(50_000_000, np.uint8)
    assert peak.bytes == pytest.approx(50e6, rel=0.2)
