"""What a forest does differently for classes and for numbers: out-of-bag scores, sets and intervals."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.metrics import r2_score

from fastforest._estimators.base import Classifier, Regressor, labels_of
from fastforest._estimators.forest import Forest
from fastforest._estimators.single import DecisionTreeClassifier, DecisionTreeRegressor, SingleTree
from fastforest._fit.training import Training
from fastforest._model.ensemble import Ensemble
from fastforest._oob import calibration


@dataclass(repr=False, eq=False, kw_only=True)
class ForestClassifier(Classifier, Forest):
    voting: str = "soft"

    _tree_class: ClassVar[type[SingleTree]] = DecisionTreeClassifier

    def predict_set(self, X: Any, coverage: float = 0.9) -> Any:
        """The classes that each row may have, such that about `coverage` of the sets hold the true one.

        Needs `oob_score=True`. A set always holds the predicted class.

        Returns
        -------
        Booleans of shape (rows, classes), in the order of `classes_`. With several outputs, a list of those.
        """
        return calibration.predict_set(self, X, coverage)

    def _score_out_of_bag(
        self, training: Training, rows: np.ndarray, cells: np.ndarray, options: dict[str, Any]
    ) -> float:
        assert training.classes is not None
        truth = training.y[rows].T.astype(np.intp)
        guesses = np.array(
            [part.argmax(axis=1) for part in np.split(cells, training.cell_starts[1:-1], axis=1)]
        )
        if callable(self.oob_score):
            return self.oob_score(
                labels_of(training.classes, truth), labels_of(training.classes, guesses), **options
            )
        return np.average((truth == guesses).all(axis=0), weights=options.get("sample_weight"))

    def _name_out_of_bag(self, cells: np.ndarray, ensemble: Ensemble) -> dict[str, Any]:
        parts = np.split(cells, ensemble.cell_starts[1:-1], axis=1)
        if len(parts) > 1:  # Rows x classes x outputs, as in scikit-learn.
            cells = np.zeros((len(cells), max(part.shape[1] for part in parts), len(parts)))
            for output, part in enumerate(parts):
                cells[:, : part.shape[1], output] = part
        return {"oob_decision_function_": cells}


@dataclass(repr=False, eq=False, kw_only=True)
class ForestRegressor(Regressor, Forest):
    _tree_class: ClassVar[type[SingleTree]] = DecisionTreeRegressor

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Bounds about each prediction, such that about `coverage` of them hold the true value.

        Needs `oob_score=True`. They are wider where the data are noisier.

        Returns
        -------
        The lower and upper bounds, of shape (rows, 2). With several outputs, (rows, outputs, 2).
        """
        return calibration.predict_interval(self, X, coverage)

    def _score_out_of_bag(
        self, training: Training, rows: np.ndarray, cells: np.ndarray, options: dict[str, Any]
    ) -> float:
        metric = self.oob_score if callable(self.oob_score) else r2_score
        truth = training.y[rows]
        return metric(*((truth[:, 0], cells[:, 0]) if truth.shape[1] == 1 else (truth, cells)), **options)

    def _name_out_of_bag(self, cells: np.ndarray, ensemble: Ensemble) -> dict[str, Any]:
        return {"oob_prediction_": cells[:, 0] if cells.shape[1] == 1 else cells}
