"""Times to an event: the score is the logarithm of a row's relative hazard, and y marks the events.

The loss is minus Cox's partial likelihood, less its least possible value. Breslow's form has a term for each
*tie*, which is the events of one time. Efron's has one for each of a tie's d events, and the l-th of them,
from 0, counts a *portion* 1 - l / d of the tie's own rows. Each sum is kept relative to its *top*, the
highest score in or near it, so that scores may lie any distance apart.
"""

import numpy as np

from fastforest.kernels.jit.compile import helper
from fastforest.kernels.jit.pointers import pointers
from fastforest.kernels.jit.vectors import higher, lower
from fastforest.kernels.linalg import dot
from fastforest.kernels.linear.families.elementary import exp, log
from fastforest.kernels.linear.families.rows import RowFit
from fastforest.kernels.linear.risk_sets import RiskSets, sum_by_row, sum_by_term

NARROW = 100.0  # Scores that span no more can share one top, which saves most of the exponentials.


@helper
def _scale_by_one_top(fit: RowFit, risks: RiskSets, top: float) -> None:
    """Make Q[t, i] the row's weight and portion, times exp(its score - top)."""
    rows, events, bare = pointers(fit), pointers(fit.events), pointers(risks)
    # Gathers have loops of their own, so that the exponentials are taken in vectors.
    for link in range(risks.inlets.size):
        bare.inlets[link] = rows.scores[bare.link_rows[link]] - top
    for link in range(risks.inlets.size):
        bare.inlets[link] = events.link_weights[link] * exp(bare.inlets[link])
    for cell in range(risks.cells.size):
        bare.outlets[cell], bare.carries[cell] = events.portions[cell], events.continues[cell]
    for term in range(risks.n_terms):
        events.tops[term] = top


@helper
def _find_tops(fit: RowFit, risks: RiskSets) -> None:
    """Give each cell and each term the highest score that reaches it."""
    rows, events, bare = pointers(fit), pointers(fit.events), pointers(risks)
    for cell in range(risks.cells.size):
        bare.cells[cell] = -np.inf
    for link in range(risks.inlets.size):
        cell = bare.link_cells[link]
        bare.cells[cell] = higher(bare.cells[cell], rows.scores[bare.link_rows[link]])
    for term in range(risks.n_terms):
        events.tops[term] = -np.inf
    top = -np.inf
    for cell in range(risks.cells.size):
        bare.cells[cell] = top = higher(top, bare.cells[cell]) if events.continues[cell] else bare.cells[cell]
        events.tops[bare.cell_terms[cell]] = higher(events.tops[bare.cell_terms[cell]], top)


@helper
def _scale_by_own_tops(fit: RowFit, risks: RiskSets) -> None:
    """Make Q[t, i] the row's weight and portion, times exp(its score - the term's top)."""
    rows, events, bare = pointers(fit), pointers(fit.events), pointers(risks)
    _find_tops(fit, risks)
    tops = bare.cells
    for link in range(risks.inlets.size):
        below_top = rows.scores[bare.link_rows[link]] - tops[bare.link_cells[link]]
        bare.inlets[link] = events.link_weights[link] * exp(below_top)
    for cell in range(risks.cells.size):
        bare.outlets[cell] = events.portions[cell] * exp(tops[cell] - events.tops[bare.cell_terms[cell]])
    for cell in range(1, risks.cells.size):
        bare.carries[cell] = events.continues[cell] * exp(tops[cell - 1] - tops[cell])


@helper
def _scale(fit: RowFit, risks: RiskSets) -> None:
    scores, lowest, highest = pointers(fit.scores), np.inf, -np.inf
    for i in range(fit.n_rows):
        lowest, highest = lower(lowest, scores[i]), higher(highest, scores[i])
    if highest - lowest <= NARROW:
        _scale_by_one_top(fit, risks, highest)
    else:
        _scale_by_own_tops(fit, risks)


@helper
def _find_shortfalls(fit: RowFit) -> None:
    """Set `by_event` to how far each event's score is below the top of its tie."""
    scores, events = pointers(fit.scores), pointers(fit.events)
    for event in range(fit.events.rows.size):
        events.by_event[event] = events.tops[events.ties[event]] - scores[events.rows[event]]


@helper
def _normalise(fit: RowFit, risks: RiskSets) -> None:
    """Set the excesses and the curvatures, and divide each row of Q by its sum."""
    rows, events, bare = pointers(fit), pointers(fit.events), pointers(risks)
    sums = events.excesses
    for term in range(risks.n_terms):
        sums[term] = 0.0
    for i in range(rows.n_rows):
        rows.residuals[i], rows.curvatures[i] = 1.0, 0.0  # The residuals serve as ones until they are set.
    sum_by_term(risks, rows.residuals, sums)
    for term in range(risks.n_terms):
        events.by_term[term] = events.roots[term] / sums[term]
        events.excesses[term] = sums[term] / events.floors[term]
    for cell in range(risks.cells.size):
        bare.outlets[cell] *= events.by_term[bare.cell_terms[cell]]
    sum_by_row(risks, events.roots, rows.curvatures)


@helper
def evaluate(fit: RowFit, risks: RiskSets) -> float:
    """Set the residuals, the curvatures and Q, and return the loss. No row has a loss of its own."""
    rows, events = pointers(fit), pointers(fit.events)
    _scale(fit, risks)
    _normalise(fit, risks)
    for i in range(rows.n_rows):
        rows.residuals[i] = rows.weights[i] * rows.y[i] - rows.curvatures[i]
    for term in range(risks.n_terms):
        events.by_term[term] = log(events.excesses[term])
    _find_shortfalls(fit)
    of_sums = dot(events.masses, events.by_term, risks.n_terms)
    return abs(of_sums + dot(events.weights, events.by_event, fit.events.rows.size))  # It may round below 0.


@helper
def chi_squared(fit: RowFit) -> float:
    """Bound from above the distance of the terms' shares from those of a perfect fit."""
    events, n_events, n_terms = pointers(fit.events), fit.events.rows.size, fit.events.masses.size
    _find_shortfalls(fit)
    for event in range(n_events):
        events.by_event[event] = events.weights[event] * exp(events.by_event[event])
    for term in range(n_terms):
        events.by_term[term] = 0.0
    for event in range(n_events):
        events.by_term[events.ties[event]] += events.by_event[event]
    total = 0.0
    for term in range(n_terms):
        tie = events.term_ties[term]
        total += events.masses[term] * events.excesses[term] * events.by_term[tie] / events.floors[tie]
    return total
