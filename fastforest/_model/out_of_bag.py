"""What a forest remembers of its out-of-bag predictions."""

from dataclasses import dataclass, replace

import numpy as np

RESTORING = (
    "This model's file was saved without them: call restore_training_rows with the arguments of its fit, "
    "or save it with training_rows=True."
)


def typical_weight(weights: np.ndarray) -> float:
    """The mean weight of a row, or group, that is drawn by weight."""
    return float((weights / weights.sum() * weights).sum()) if weights.any() else 1.0


@dataclass(frozen=True, eq=False)
class OutOfBag:
    """What a forest keeps of each training row, to be calibrated and to be joined to another.

    The arrays are float64 unless noted. Means, spreads and noise are NaN where the count is 0. For a task
    without spreads, `spreads` and `noise` have no columns.
    """

    means: np.ndarray  # Rows x cells.
    counts: np.ndarray  # int64, a row: the trees that never saw it.
    targets: np.ndarray  # The fit's y.
    weights: np.ndarray | None
    spreads: np.ndarray  # Rows x outputs: the variance of the trees' predictions.
    noise: np.ndarray  # Rows x 1: the mean variance within their leaves.
    unit_weight: float  # Of a typical row, or group.
    votes_hard: bool  # Whether the means are shares of votes.
    score: float = np.nan
    # For classes in groups, the weight that a typical group has of each cell's class.
    group_weights: np.ndarray | None = None
    # Rows x trees, if the task keeps them: 1 + the node that a row ends in, or 0 if the tree saw it.
    leaves: np.ndarray | None = None
    probes: np.ndarray | None = None  # For effects: all the trees' predictions for a few of the rows.

    def row_weights(self) -> np.ndarray:
        return np.ones(len(self.counts)) if self.weights is None else self.weights

    @classmethod
    def pool(cls, parts: list["OutOfBag"]) -> "OutOfBag":
        """Join several forests' records into one, not yet scored. All saw one table, and vote one way."""
        counts = np.sum([part.counts for part in parts], axis=0)

        def average(arrays: list[np.ndarray]) -> np.ndarray:
            pairs = zip(parts, arrays, strict=True)
            sums = sum(part.counts[:, None] * np.nan_to_num(array) for part, array in pairs)
            with np.errstate(invalid="ignore"):
                return sums / counts[:, None]

        means = average([part.means for part in parts])
        spreads = parts[0].spreads
        if spreads.size:
            spreads = average([part.spreads + (part.means - means) ** 2 for part in parts])
        noise = average([part.noise for part in parts])
        pooled = replace(parts[0], means=means, counts=counts, spreads=spreads, noise=noise, score=np.nan)
        leaves = [part.leaves for part in parts if part.leaves is not None]
        return replace(pooled, leaves=np.hstack(leaves) if len(leaves) == len(parts) else None)
