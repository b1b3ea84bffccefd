"""A classification forest's out-of-bag attributes, which follow its `calibrated` and `threshold`."""

from typing import Any

from fastforest._estimators.training_table import RowsAttribute
from fastforest._model.fitted import FittedModel, fitted_model
from fastforest._model.out_of_bag import RESTORING
from fastforest._oob.decisions import decided_cells, decided_score


class _DecidedAttribute(RowsAttribute):
    """The estimator holds the value for its trees alone. That for a decision is found each time."""

    def __get__(self, forest: Any, owner: type | None = None) -> Any:
        if forest is None or self._name not in vars(forest):
            return super().__get__(forest, owner)
        if not (forest.calibrated or forest.threshold is not None):
            return vars(forest)[self._name]
        return self._find(fitted_model(forest), forest.oob_score)

    def __set__(self, forest: Any, value: Any) -> None:
        vars(forest)[self._name] = value

    def __delete__(self, forest: Any) -> None:
        del vars(forest)[self._name]

    def _find(self, model: FittedModel, oob_score: Any) -> Any:
        raise NotImplementedError


class DecidedScore(_DecidedAttribute):
    def _find(self, model: FittedModel, oob_score: Any) -> float:
        if (score := decided_score(model, oob_score)) is None:
            raise AttributeError(
                f"{self._name} needs the training rows, as the calibration or the threshold is not that of "
                f"the file. {RESTORING}"
            )
        return score


class DecidedProbabilities(_DecidedAttribute):
    def _find(self, model: FittedModel, oob_score: Any) -> Any:
        assert model.out_of_bag is not None
        return model.task.out_of_bag_attributes(decided_cells(model, model.out_of_bag.means))[self._name]
