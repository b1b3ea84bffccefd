"""The Hessian of a likelihood over the columns of a WEIGHTED block, as a flat matrix."""

from typing import Any

import numpy as np

from fastforest.kernels.jit.compile import helper, kernel
from fastforest.kernels.jit.pointers import Pointer, pointers
from fastforest.kernels.jit.sums import sum_of_products
from fastforest.kernels.linalg import add_scaled, dot
from fastforest.kernels.linear.blocks import Block, correlate, has_risk_sets, move_all
from fastforest.kernels.linear.risk_sets import sum_by_term

TILE_ROWS = 512  # Weighted and multiplied at once, while they are in cache.
PANEL = 64  # Columns multiplied at once, so that most of the upper triangle is spared.
FEW_COLUMNS = 3  # Too few for a matrix product to gain.


@helper
def count_values(block: Block) -> int:
    total = 0
    for j in range(block.starts.size):
        total += block.ends[j] - block.starts[j]
    return total


@helper
def diagonal(block: Block) -> Any:
    bare, squares = pointers(block), np.empty(block.starts.size)
    for j in range(squares.size):
        start, end, home = bare.starts[j], bare.ends[j], bare.homes[j]
        total = 0.0
        if end - start == bare.length and not bare.pool:
            column = bare.values + start
            total = sum_of_products((column, column, bare.curvatures), bare.length)  # type: ignore[call-arg]
        else:
            for k in range(start, end):
                cell = home + (k - start if end - start == bare.length else bare.rows[k])
                total += bare.values[k] ** 2 * bare.curvatures[cell] * (1 - bare.shares[cell])
        squares[j] = total
    return squares


@helper
def _by_columns(block: Block, matrix: Any) -> None:
    size = block.starts.size
    unit, everything = np.zeros(size), np.arange(size)
    for j in range(size):
        image = np.zeros(block.pool + block.length)
        unit[j] = 1.0
        move_all(block, image, -1.0, unit)
        unit[j] = 0.0
        correlate(block, image, everything[: j + 1], matrix[j * size :])
        for other in range(j):
            matrix[other * size + j] = matrix[j * size + other]


@helper
def _weighted_tile(block: Block, first: int, last: int, top: int, pooled: bool) -> Any:
    """Some rows of the columns first to last, times the roots of their curvatures, and pooled, shares."""
    bare, height = pointers(block), min(TILE_ROWS, block.length - top)
    tile, roots = np.empty((last - first, height)), np.empty(height)
    for j in range(first, last):
        if j == first or bare.homes[j] != bare.homes[j - 1]:
            cell = bare.homes[j] + top
            for i in range(height):
                roots[i] = np.sqrt(bare.curvatures[cell + i] * (bare.shares[cell + i] if pooled else 1.0))
        column = bare.values + (bare.starts[j] + top)
        for i in range(height):
            tile[j - first, i] = column[i] * roots[i]
    return tile


@helper
def _add_gram(tile: Any, sign: float, corner: Pointer, size: int) -> None:
    """Add the products of the tile's lines to the lower triangle that begins at a corner of the matrix."""
    for first in range(0, len(tile), PANEL):
        last = min(first + PANEL, len(tile))
        products = np.empty((last - first, last))
        np.dot(tile[first:last], tile[:last].T, products)
        for j in range(first, last):
            add_scaled(corner + j * size, sign, products[j - first], j + 1)


@helper
def _add_products(block: Block, first: int, last: int, pooled: bool, matrix: Any) -> None:
    size = block.starts.size
    for top in range(0, block.length, TILE_ROWS):
        tile = _weighted_tile(block, first, last, top, pooled)
        _add_gram(tile, -1.0 if pooled else 1.0, pointers(matrix) + (first * size + first), size)


@helper
def _subtract_risk_means(block: Block, means: Any, matrix: Any) -> None:
    """Take (QX)'QX from the matrix. QX, the columns' weighted means in the risk sets, is added to `means`."""
    bare, size = pointers(block), block.starts.size
    for j in range(size):
        sum_by_term(block.risks, bare.values + bare.starts[j], pointers(means) + j * block.risks.n_terms)
    _add_gram(means, -1.0, pointers(matrix), size)


@kernel
def hessian(block: Block) -> Any:
    """The Hessian of the block's columns. Those of each score must lie together."""
    size = block.starts.size
    matrix = np.zeros(size * size)
    if size <= FEW_COLUMNS or count_values(block) < size * block.length:
        _by_columns(block, matrix)
        return matrix
    first = 0
    for last in range(1, size + 1):
        if last == size or block.homes[last] != block.homes[first]:
            _add_products(block, first, last, False, matrix)
            first = last
    if block.pool:
        _add_products(block, 0, size, True, matrix)
    if has_risk_sets(block):
        _subtract_risk_means(block, np.zeros((size, block.risks.n_terms)), matrix)
    for j in range(size):
        for other in range(j):
            matrix[other * size + j] = matrix[j * size + other]
    return matrix


@helper
def update_hessian(matrix: Any, step: Any, change: Any) -> bool:
    """Make an older Hessian agree with the gradient's change over a step (BFGS), unless it is far off."""
    size, rows = step.size, pointers(matrix)
    expected = np.empty(size)
    for j in range(size):
        expected[j] = dot(rows + j * size, step, size)
    assumed, found = dot(step, expected, size), dot(step, change, size)
    if not 0.3 * assumed < found < 3 * assumed:
        return False
    for j in range(size):
        add_scaled(rows + j * size, change[j] / found, change, size)
        add_scaled(rows + j * size, -expected[j] / assumed, expected, size)
    return True
