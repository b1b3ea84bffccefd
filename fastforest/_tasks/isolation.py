"""How odd a row is, with no target: the fewer random splits set it apart, the odder."""

from argparse import Namespace
from typing import Any, Self

import numpy as np

from fastforest._intake import limits
from fastforest._model.task import Columns, Task
from fastforest._storage.checks import entry, integer, require
from fastforest._tasks.regression import Regression
from fastforest.kernels.criteria import Criterion


class Isolation(Task):
    """A cell is a path's length. To pool its nodes, a tree is a regression on its own lengths."""

    name = "isolation"
    cell_meaning = "path length"
    importance_name = "the variation in the paths' lengths"
    cell_range = (0, 1000)
    stores_impurities = True
    needs_ranks = False

    def __init__(self, max_samples: int = 1, offset: float = -0.5, bootstrap: bool | None = None) -> None:
        """`bootstrap` is None unless the trees' seeds are enough to draw their rows again."""
        super().__init__()
        self.max_samples, self.offset, self.bootstrap = max_samples, offset, bootstrap

    @classmethod
    def read(cls, targets: Any, n_rows: int, owner: str) -> tuple[Self, np.ndarray]:
        return cls(), np.broadcast_to(0.0, (n_rows, 1))

    @classmethod
    def criteria(cls) -> list[Criterion]:
        return [criterion for criterion in Regression.criteria() if "squared_error" in criterion.names]

    def attributes(self) -> dict[str, Any]:
        return super().attributes() | {"max_samples_": self.max_samples, "offset_": self.offset}

    def of_one_tree(self) -> Task:
        return Regression(1)

    def output_columns(self, estimator: Any, flags: Namespace) -> list[Columns]:
        def columns(X: Any) -> list[np.ndarray]:
            scores = estimator.score_samples(X)
            return [self.labels(scores), scores]

        return [(["prediction", "score"], columns)]

    def labels(self, scores: np.ndarray) -> np.ndarray:
        """Give -1 for an outlier, and 1 for any other row."""
        return np.where(scores < self.offset, -1, 1)

    def describe(self) -> dict[str, Any]:
        return {"max_samples": self.max_samples, "offset": self.offset, "bootstrap": self.bootstrap}

    @classmethod
    def restore(cls, fitted: dict[str, Any]) -> Self:
        offset, bootstrap = entry(fitted, "offset", float), entry(fitted, "bootstrap", bool | None)
        require(-1 <= offset <= 0, "'offset' is out of range")
        return cls(integer(fitted, "max_samples", 1, limits.MAX_ROWS), offset, bootstrap)
