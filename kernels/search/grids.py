"""Rounding a node's terms once, so that all their sums are exact.

A set of rows then has one score, in whatever order or by whichever method it is summed, and the right
side's sums can be had by subtraction.
"""

from fastforest.kernels.jit.arithmetic import power_of_two_below
from fastforest.kernels.jit.compile import inline
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.vectors import LANES, Vector, higher, load, splat, total, where

# Up to this weight, the range of a node's targets is a good enough bound on their residuals.
_LIGHT_NODE = 4096.0
# Up to this weight, residuals are rounded before they are weighted, so that a weight of 2 gives just the sums
# of two rows. Beyond it that would cost digits, and no one has the table of repeated rows.
_REPEATABLE_NODE = 2.0**26
# Room for rounding errors. An odd factor, as bounds are often exact powers of two and must not fall on either
# side of one by chance.
_HEADROOM = 1.0317


@inline
def grid_for(bound: Vector) -> Vector:
    """The grid for terms whose sizes add up to at most `bound`. Its step is 2**-51 to 2**-50 of that."""
    return 6.0 * power_of_two_below(_HEADROOM * bound)


@inline
def on_grid(value: Vector, grid: float) -> Vector:
    """Round to a multiple of the last bit of `grid`: adding it pushes the lower bits out."""
    return value + grid - grid


@inline
def term_grids(
    values: Pointer, weights: Pointer, size: int, weight: float, centre: float, scale: float
) -> tuple[float, float]:
    """The grids for residuals (values - centre) * scale of at most 1, and for their products with weights."""
    bound = weight
    if weight > _LIGHT_NODE:
        sizes, bound = splat(0.0), 1.0
        for i in range(0, size & -LANES, LANES):
            offset = load(values, i) - centre
            sizes += load(weights, i) * higher(offset, 0.0 - offset)  # Vectors have no `abs`.
        for i in range(size & -LANES, size):
            bound += weights[i] * abs(values[i] - centre) * scale
        bound += total(sizes) * scale
    grid = grid_for(bound)
    return where(weight <= _REPEATABLE_NODE, grid, 0.0), grid


@inline
def scale_for(reach: Vector) -> Vector:
    """A power of two, which rounds nothing, that brings `reach` to between 1/2 and 1."""
    return 0.5 / power_of_two_below(higher(reach, 1e-300))


@inline
def centre_on_grid(centre: float, scale: float, grid: float) -> float:
    """Round a centre so that residuals round alike whatever its last bits. A far one is on the grid."""
    scaled = centre * scale
    return where(abs(scaled) < 0.25 * grid, on_grid(scaled, grid) / scale, centre)
