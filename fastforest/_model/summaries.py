"""What a forest keeps of its calibration and its errors in place of the rows that they were measured on.

No array here has an entry for each row, or says which row a figure came from.
"""

from typing import NamedTuple

import numpy as np

# The coverages that have a limit: each hundredth, and finer steps towards 1. Files rely on these.
COVERAGES = np.concatenate(
    [
        np.arange(1, 90) / 100,
        np.arange(900, 990, 5) / 1000,
        *(1 - np.arange(10, 1, -1) / 10**digits for digits in range(3, 7)),
        [1 - 1e-6, 1.0],
    ]
)
MAP_COEFFICIENTS = 4  # For each class.
MOST_CLASSES_WITH_POINTS = 20


class Limits(NamedTuple):
    """For each population of rows, such as a class's, the score that a given share of them stay within."""

    scores: np.ndarray  # Populations x COVERAGES.
    most: np.ndarray  # The highest coverage that each has enough rows for.
    unscored: np.ndarray  # The share of each that too few trees predicted.


class ProbabilityMaps(NamedTuple):
    """The maps of `fastforest._oob.probabilities`, for all the outputs."""

    coefficients: np.ndarray  # MAP_COEFFICIENTS x cells.
    offset: float
    is_unscored: np.ndarray  # For each cell, whether no row of its class was predicted. Any spoils the maps.


class Calibration(NamedTuple):
    """All that intervals, sets, calibrated probabilities and thresholds need."""

    votes_hard: bool
    limits: Limits  # For each output.
    widths: np.ndarray | None = None  # For numbers: outputs x the `curves` of `Widths`.
    class_limits: Limits | None = None  # For each cell. This and the rest are for classes.
    maps: ProbabilityMaps | None = None
    # For each class, some `OperatingPoints` as 3 x points: of its share, and of its calibrated probability.
    # None for several outputs, or more than MOST_CLASSES_WITH_POINTS.
    points: list[np.ndarray] | None = None
    calibrated_points: list[np.ndarray] | None = None
    is_of_new_rows: bool = False  # Whether `recalibrate` made it.


class OutputErrors(NamedTuple):
    figures: dict[str, float]  # NaN where one has no value.
    tables: dict[str, np.ndarray]  # float64, as in the task's `error_tables`.


class Errors(NamedTuple):
    """How wrong some predictions were."""

    n_scored: int
    n_unscored: int
    is_weighted: bool
    outputs: list[OutputErrors]  # Empty if no row was scored.


class DecidedSummary(NamedTuple):
    """A classifier's out-of-bag results under the decision that it was saved with."""

    score: float
    errors: Errors
    calibrated: bool
    threshold: float | None


class OutOfBagSummary(NamedTuple):
    score: float  # This and the errors are of the trees alone.
    errors: Errors
    decided: DecidedSummary | None = None
