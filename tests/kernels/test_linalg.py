from fractions import Fraction

import numpy as np
from numpy.testing import assert_allclose
from scipy import sparse

from fastforest.kernels import linalg
from fastforest.kernels.jit.compile import kernel
from fastforest.linear._least_squares.problem import for_kernel

RNG = np.random.default_rng(0)
X, WEIGHTS = for_kernel(RNG.normal(size=(20, 3)) * (RNG.random((20, 3)) < 0.5)), for_kernel(RNG.random(20))


def test_moments_match_numpy():
    means = np.average(X, axis=0, weights=WEIGHTS)
    assert_allclose(linalg.column_means(X, WEIGHTS), means)
    stored = sparse.csc_array(X)
    starts = stored.indptr.astype(np.intp)
    found = linalg.sparse_column_moments(stored.data, WEIGHTS[stored.indices], starts, WEIGHTS.sum())
    assert_allclose(found, [means, np.average((X - means) ** 2, axis=0, weights=WEIGHTS)])


def test_equal_values_are_their_own_mean():
    assert linalg.column_means(for_kernel(np.full((20, 1), 0.1)), WEIGHTS)[0] == 0.1


def test_the_gradient_keeps_residuals_that_are_only_rounding():
    coef = for_kernel([0.1, -0.7, 1e5])
    y, exact = for_kernel(X @ coef + 0.3), np.vectorize(Fraction, otypes=[object])
    residuals = exact(WEIGHTS) * (exact(y) - exact(X) @ exact(coef) - Fraction(0.3))
    gradient, total = linalg.precise_gradient(X, y, WEIGHTS, coef, 0.3)
    assert_allclose([*gradient, total], np.array([*residuals @ exact(X), residuals.sum()], float), rtol=1e-12)


@kernel
def dot(a, b, count):
    return linalg.dot(a, b, count)


def test_a_dot_product_adds_in_an_order_that_no_processor_changes():
    a, b = np.random.default_rng(1).normal(size=(2, 150))
    for count in range(len(a) + 1):
        sums, start = np.zeros(32), 0
        for lanes in (32, 4, 1):
            while len(sums) > lanes:
                sums = np.add(*np.split(sums, 2))
            while start + lanes <= count:
                sums += (a * b)[start : start + lanes]
                start += lanes
        assert dot(a, b, count) == sums[0]
        assert_allclose(sums[0], a[:count] @ b[:count], atol=1e-13)
