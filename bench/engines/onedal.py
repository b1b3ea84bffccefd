"""oneDAL, through scikit-learn-intelex, which offers only its histogram method."""

from typing import Any

import numpy as np

from fastforest.bench.engines.base import PythonEngine, Task
from fastforest.bench.engines.scikit_learn import forest

_WIDEST_BY_ROW = 64  # It fits a narrow table a little faster by row, and a wide one by column.


class OneDAL(PythonEngine):
    name = "onedal"
    package = "scikit-learn-intelex"
    splits = "binned"

    def objection(self, task: Task) -> str | None:
        return "it takes no missing values" if task.table.has_missing else None

    def arrange_for_fit(self, X: np.ndarray) -> np.ndarray:
        return np.asfortranarray(X) if X.shape[1] > _WIDEST_BY_ROW else X

    def bins(self, rows: int) -> int:
        return 256

    def fit(self, task: Task, X: Any, y: np.ndarray, seed: int) -> Any:
        from sklearnex import ensemble

        model = forest(ensemble, task, seed, max_bins=self.bins(len(y)), min_bin_size=1).fit(X, y)
        if not hasattr(model, "_onedal_estimator"):
            raise RuntimeError("oneDAL handed this fit to scikit-learn")
        return model


class OneDALAllBins(OneDAL):
    name = "onedal-all-bins"
    splits = "bin a value"

    def bins(self, rows: int) -> int:
        # Bins hold equal numbers of rows, so as many bins as distinct values would still merge rare ones.
        return rows
