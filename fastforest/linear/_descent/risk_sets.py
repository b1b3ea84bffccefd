"""Who is at risk at each event, laid out as kernels/linear/risk_sets.py describes."""

from typing import NamedTuple

import numpy as np

from fastforest.kernels.linear.families.rows import Events
from fastforest.kernels.linear.risk_sets import RiskSets

# The kinds of run: of the terms from a pivot on, of those before it, and of a tie's own rows before it.
AFTER, BEFORE, TIED = _KINDS = range(3)
MAX_CELLS = 2**32  # The kernels' indices have 32 bits.


class Intervals(NamedTuple):
    """Each row is at risk after its entry, up to and at its time."""

    is_event: np.ndarray
    times: np.ndarray
    entries: np.ndarray


def lay_out(intervals: Intervals, weights: np.ndarray, is_efron: bool) -> tuple[RiskSets, Events]:
    """Lay out the partial likelihood of rows with positive weights."""
    rows = np.flatnonzero(intervals.is_event)
    event_times, ties, sizes = np.unique(intervals.times[rows], return_inverse=True, return_counts=True)
    widths = sizes if is_efron else np.ones_like(sizes)  # Each tie's number of terms.
    starts = np.append(0, np.cumsum(widths))
    first = starts[np.searchsorted(event_times, intervals.entries, side="right")]
    end = starts[np.searchsorted(event_times, intervals.times, side="right")]
    tied = np.zeros_like(end)  # So many of a row's last terms count only a portion of it.
    tied[rows] = np.where(widths > 1, widths, 0)[ties]
    pivots = _pivots(first, end - tied)
    runs = np.array([pivots, pivots, end]) * len(_KINDS) + np.array(_KINDS)[:, None]
    reaches = np.array([end - tied - pivots, pivots - first, tied])
    is_link = reaches > 0
    link_rows = np.nonzero(is_link)[1]
    link_cells, cell_terms, portions, continues = _cells(runs[is_link], reaches[is_link])

    term_ties, tie_weights = np.repeat(np.arange(len(widths)), widths), np.bincount(ties, weights[rows])
    masses = (tie_weights / widths)[term_ties]
    floors = masses * (starts[term_ties + 1] - np.arange(len(masses)))
    factors = np.zeros(len(link_rows)), *np.zeros((3, len(cell_terms)))
    risks = RiskSets(len(masses), *_indices(link_rows, link_cells, cell_terms), *factors)
    indices = _indices(rows, starts[ties], starts[term_ties])
    given = weights[rows], weights[link_rows], portions, continues, masses, np.sqrt(masses), floors
    return risks, Events._make([*indices, *given, *np.zeros((3, len(masses))), np.zeros(len(rows))])


def _pivots(first: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Find the number from `first` to `end`, both included, that the highest power of two divides."""
    level = np.frexp((first - 1) ^ end)[1] - 1
    return np.where(first > 0, end >> level << level, 0)


def _cells(runs: np.ndarray, reaches: np.ndarray) -> tuple[np.ndarray, ...]:
    """Give each run as many cells as its farthest link is from the pivot.

    Returns each link's cell, and for each cell its term, its portion, and 1 unless it begins a run.
    """
    lengths = np.zeros(runs.max(initial=0) + 1, np.intp)
    np.maximum.at(lengths, runs, reaches)
    ends = np.cumsum(lengths)
    if max(ends[-1], len(runs)) >= MAX_CELLS:
        raise ValueError(f"The risk sets are too large: they need {ends[-1]:,} sums. Round the times.")
    owners = np.repeat(np.arange(len(lengths)), lengths)
    (pivots, kinds), distances = np.divmod(owners, len(_KINDS)), ends[owners] - np.arange(len(owners))
    terms = np.where(kinds == AFTER, pivots + distances - 1, pivots - distances)
    portions = np.where(kinds == TIED, distances / lengths[owners], 1.0)
    return ends[runs] - reaches, terms, portions, (distances < lengths[owners]).astype(np.float64)


def _indices(*arrays: np.ndarray) -> list[np.ndarray]:
    return [values.astype(np.uint32) for values in arrays]
