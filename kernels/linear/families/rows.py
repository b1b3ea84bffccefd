"""What a family reads and writes."""

from typing import Any, NamedTuple

import numpy as np


class Events(NamedTuple):
    """A partial likelihood's events, in the words of `cox.py`, which writes the fields from `tops` on."""

    rows: Any  # For each event.
    ties: Any  # For each event: the first term of its tie.
    term_ties: Any  # The same for each term.
    weights: Any  # For each event.
    link_weights: Any  # For each link: its row's weight.
    portions: Any  # For each cell.
    continues: Any  # For each cell: 1, or 0 if it begins a run.
    masses: Any  # For each term: its weight, which is an even share of its tie's.
    roots: Any  # Of the masses.
    floors: Any  # For each term: its sum at a perfect fit, when only the tie's own rows count.
    tops: Any  # For each term.
    excesses: Any  # For each term: its sum over its floor.
    by_term: Any  # These two are room to work in.
    by_event: Any


NO_EVENTS = Events(*np.empty((3, 0), np.uint32), *np.empty((11, 0)))


class RowFit(NamedTuple):
    """The rows under some coefficients. Arrays marked * have a run of `n_rows` values for each score.

    A family sets `losses` and the next three fields. Each but `shares` includes the row's weight.
    """

    family: int
    n_rows: int
    n_scores: int
    y: Any  # *
    weights: Any  # They sum to 1.
    constants: Any  # The part of a row's loss that no score changes.
    offsets: Any  # * The scores when every coefficient is zero.
    scores: Any  # *
    losses: Any  # Half the deviance, which is zero for a perfect fit.
    residuals: Any  # * y less its fitted mean.
    curvatures: Any  # * As in a WEIGHTED block.
    shares: Any  # *
    events: Events = NO_EVENTS
