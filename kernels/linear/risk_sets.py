"""The risk sets of a partial likelihood, as a matrix Q of terms x rows that is applied in linear time.

A *term* is the logarithm of one sum over the rows at risk, and a row is at risk in a range of terms. Adding
rows as they come and subtracting them as they go would lose every digit once a large risk has gone. So each
range is cut in two at a *pivot* that many ranges share, as in a disjoint sparse table. A *run* of *cells*
leads toward a pivot, with a cell for each term on the way. A *link* adds a row to the cell where its half
begins, and a running sum carries it on to the pivot. With no late entry, one run holds all the ranges.

Q[t, i] is row i's share of term t's sum, times the root of the term's weight. The Hessian over the rows'
scores is then diag(curvatures) - Q'Q.
"""

from typing import Any, NamedTuple

import numpy as np

from fastforest.kernels.jit.arithmetic import fused_multiply_add
from fastforest.kernels.jit.compile import helper
from fastforest.kernels.jit.pointers import Pointer, pointers


class RiskSets(NamedTuple):
    """Q, as three factors. `families/cox.py` sets those, and Python the fields before them."""

    n_terms: int
    link_rows: Any
    link_cells: Any
    cell_terms: Any
    inlets: Any  # For each link: what its row is multiplied by.
    carries: Any  # For each cell: what the sum of the cell before is multiplied by. It is 0 as a run begins.
    outlets: Any  # For each cell: what its sum is multiplied by, to be added to its term.
    cells: Any  # Room for the cells' sums. To allocate it in each call would cost as much as the sums do.


NO_RISK_SETS = RiskSets(0, *np.empty((3, 0), np.uint32), *np.empty((4, 0)))


@helper
def sum_by_term(risks: RiskSets, by_row: Pointer, by_term: Pointer) -> None:
    """Add Q by_row to `by_term`."""
    bare = pointers(risks)
    for cell in range(risks.cells.size):
        bare.cells[cell] = 0.0
    for link in range(risks.inlets.size):
        bare.cells[bare.link_cells[link]] += bare.inlets[link] * by_row[bare.link_rows[link]]
    total = 0.0
    for cell in range(risks.cells.size):
        total = fused_multiply_add(total, bare.carries[cell], bare.cells[cell])  # type: ignore[call-arg]
        by_term[bare.cell_terms[cell]] += bare.outlets[cell] * total


@helper
def sum_by_row(risks: RiskSets, by_term: Pointer, by_row: Pointer) -> None:
    """Add Q' by_term to `by_row`."""
    bare = pointers(risks)
    total = carry = 0.0
    for cell in range(risks.cells.size - 1, -1, -1):
        own = bare.outlets[cell] * by_term[bare.cell_terms[cell]]
        bare.cells[cell] = total = fused_multiply_add(total, carry, own)  # type: ignore[call-arg]
        carry = bare.carries[cell]
    for link in range(risks.inlets.size):
        by_row[bare.link_rows[link]] += bare.inlets[link] * bare.cells[bare.link_cells[link]]
