"""What a family reads and writes."""

from typing import Any, NamedTuple


class RowFit(NamedTuple):
    """The rows under some coefficients. Arrays marked * have a run of `n_rows` values for each score.

    A family sets the last four fields. Each but `shares` includes the row's weight.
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
