import numba
import numpy as np
import pytest

from fastforest.kernels.jit import node_reads
from fastforest.kernels.jit.node_reads import gather_nodes
from fastforest.kernels.jit.pointers import pointers
from fastforest.kernels.jit.vectors import LANES, store
from fastforest.kernels.trees.nodes import PACKED


def read_lanes(X, offsets, places, mask, values, thresholds, tags):
    for start in range(0, len(places), LANES):
        found = gather_nodes(pointers(X), pointers(offsets), pointers(places), start, mask)
        store(pointers(values), start, found[0])
        store(pointers(thresholds), start, found[1])
        store(pointers(tags), start, found[3])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("is_at_once", [False, True])
def test_both_ways_of_reading_nodes_agree_with_indexing(monkeypatch, is_at_once, dtype):
    monkeypatch.setattr(node_reads, "has_fast_gather", lambda _: is_at_once)
    generator, size, mask = np.random.default_rng(0), 5 * LANES, 15 << 2
    X, nodes = generator.normal(size=(50, 16)).astype(dtype), np.zeros(30, PACKED)
    nodes["threshold"], nodes["tag"] = generator.normal(size=30), generator.integers(2**32, size=30)
    rows, chosen = generator.integers(50, size=size), generator.integers(30, size=size)
    values, thresholds, tags = np.empty(size, dtype), np.empty(size, dtype), np.empty(size, np.int32)

    numba.njit(read_lanes)(X, 4 * 16 * rows, nodes.ctypes.data + 8 * chosen, mask, values, thresholds, tags)

    np.testing.assert_array_equal(values, X[rows, (nodes["tag"][chosen] & mask) >> 2])
    np.testing.assert_array_equal(thresholds, nodes["threshold"][chosen])
    np.testing.assert_array_equal(tags.view(np.uint32), nodes["tag"][chosen])
