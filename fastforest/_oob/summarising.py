"""From a forest that remembers its training rows to one that keeps only summaries of them."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastforest._model.fitted import FittedModel
from fastforest._model.out_of_bag import OutOfBag
from fastforest._model.summaries import (
    MOST_CLASSES_WITH_POINTS,
    Calibration,
    DecidedSummary,
    Errors,
    OutOfBagSummary,
)
from fastforest._model.task import Task
from fastforest._model.withholding import withhold_levels
from fastforest._oob.calibration import (
    calibrate_classes,
    calibrate_intervals,
    calibrate_sets,
    fit_maps,
    predicted_classes,
)
from fastforest._oob.decisions import decided_cells, decided_score, with_decision
from fastforest._oob.operating_points import Outcomes, summarise_points
from fastforest._oob.probabilities import apply_map


def without_rows(model: FittedModel, oob_score: Any = True) -> FittedModel:
    """The model as a file has it by default. It predicts as before, with the same intervals and sets."""
    if (record := model.out_of_bag) is not None:
        model = replace(
            model, calibration=model.calibration or calibrate(record, model.task, len(model.trees))
        )
        model = replace(model, out_of_bag=None, oob_summary=_summary(model, record, oob_score))
    if model.bags is not None:
        model = replace(model, bags=model.bags.withheld())
    return model.task.withhold_targets(withhold_levels(model))


def _summary(model: FittedModel, record: OutOfBag, oob_score: Any) -> OutOfBagSummary:
    plain = with_decision(model, calibrated=False, threshold=None)
    summary = OutOfBagSummary(record.score, out_of_bag_errors(plain, record))
    if not model.has_decision or (score := decided_score(model, oob_score)) is None:
        return summary
    decision = model.is_calibrated, model.deciding_task.threshold
    return summary._replace(decided=DecidedSummary(score, out_of_bag_errors(model, record), *decision))


def calibrate(record: OutOfBag, task: Task, n_trees: int) -> Calibration | None:
    """The whole calibration, from predictions by trees that never saw their rows. None if a task has none.

    It uses no bags, so a record of new rows, each predicted by all the trees, serves as well.
    """
    if task.has_spreads:
        return Calibration(record.votes_hard, *calibrate_intervals(record, task))
    if not task.classes:
        return None
    maps = fit_maps(record, task, n_trees)
    found = Calibration(
        record.votes_hard, calibrate_sets(record, task), None, calibrate_classes(record, task), maps
    )
    if task.n_outputs > 1 or task.n_cells > MOST_CLASSES_WITH_POINTS or maps.is_unscored.any():
        return found
    shares, codes, weights = predicted_classes(record, task, 0)

    def points(cells: np.ndarray) -> list[np.ndarray]:
        return [summarise_points(Outcomes(own, codes == code, weights)) for code, own in enumerate(cells.T)]

    calibrated = apply_map(maps.coefficients, maps.offset, shares)
    return found._replace(points=points(shares), calibrated_points=points(calibrated))


def out_of_bag_errors(model: FittedModel, record: OutOfBag) -> Errors:
    cells = decided_cells(model, model.task.out_of_bag_cells(model, record))
    return measure_errors(model.deciding_task, cells, record.targets, record.weights)


def measure_errors(task: Task, cells: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> Errors:
    """The errors of the rows that have a prediction and a weight. A class of -1 is new to the model."""
    is_scored = ~np.isnan(cells[:, 0]) & (True if weights is None else weights > 0)
    counts = int(is_scored.sum()), int((~is_scored).sum()), weights is not None
    if not is_scored.any():
        return Errors(*counts, [])
    shares = np.ones(len(y)) if weights is None else weights / weights[is_scored].max()
    if not is_scored.all():
        cells, y, shares = cells[is_scored], y[is_scored], shares[is_scored]
    pairs = zip(task.by_output(cells), task.output_targets(y), strict=True)
    return Errors(*counts, [task.measure_errors(own, truth, shares) for own, truth in pairs])
