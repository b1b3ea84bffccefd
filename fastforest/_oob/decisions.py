"""A classifier's *decision*: its `calibrated` and `threshold`, which stand between the trees and an answer.

`decided_cells` follows the first, and `FittedModel.deciding_task` the second. Out-of-bag results are kept as
the trees gave them, so both can change with no refit.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastforest._intake import Matrix
from fastforest._model.fitted import FittedModel
from fastforest._model.summaries import DecidedSummary, OutOfBagSummary
from fastforest._oob.calibration import calibrate_cells
from fastforest._oob.scoring import score_record


def decided_cells(forest: FittedModel, cells: np.ndarray) -> np.ndarray:
    """Return the trees' cells as the forest answers with them: calibrated, if it says so."""
    return calibrate_cells(forest, cells) if forest.is_calibrated else cells


def with_decision(forest: FittedModel, **changes: Any) -> FittedModel:
    """Return the forest with another `calibrated` or `threshold`."""
    return replace(forest, usage=forest.usage._replace(**changes))


def predict_classes(forest: FittedModel, X: Matrix) -> np.ndarray:
    return forest.predict(X, partial(decided_cells, forest))


def predict_probabilities(forest: FittedModel, X: Matrix) -> Any:
    return forest.task.shown(decided_cells(forest, forest.predict_cells(X)))


def predict_log_probabilities(forest: FittedModel, X: Matrix) -> Any:
    with np.errstate(divide="ignore"):
        return forest.task.shown(np.log(decided_cells(forest, forest.predict_cells(X))))


def decided_score(forest: FittedModel, oob_score: Any) -> float | None:
    """Score the decision out of bag. None if that needs rows which the forest's file left out."""
    if (record := forest.out_of_bag) is None:
        summary = kept_summary(forest)
        return None if summary is None else summary.score
    decided = replace(record, means=decided_cells(forest, record.means))
    return score_record(decided, forest.deciding_task, oob_score)


def kept_summary(forest: FittedModel) -> OutOfBagSummary | DecidedSummary | None:
    """Return the out-of-bag score and errors that a file kept, if they are those of today's decision."""
    if (summary := forest.oob_summary) is None or not forest.has_decision:
        return summary
    kept, decision = summary.decided, (forest.is_calibrated, forest.deciding_task.threshold)
    return kept if kept is not None and (kept.calibrated, kept.threshold) == decision else None
