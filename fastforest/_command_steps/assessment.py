"""How good a model is: on a test table, or on the rows that it was fitted on."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from fastforest._command_steps.breakdown import Breakdown, Group, Scored, Totals
from fastforest._command_steps.coverage import check_coverage, measure_coverage
from fastforest._command_steps.horizons import at_times, followed_times, scores_curves
from fastforest._command_steps.labelled import Roles, read_labelled
from fastforest._command_steps.source import Source
from fastforest._command_steps.table import Table, read_test_header
from fastforest._command_steps.tally import Score, Tally
from fastforest._estimators.any_model import Subject
from fastforest._estimators.seen_rows import warn_of_training_rows
from fastforest._evaluation.cross_validation import make_folds
from fastforest._intake import read_table
from fastforest._model.fitted import fitted_model, has_model
from fastforest._model.task import Task
from fastforest._oob.decisions import decided_cells
from fastforest._plumbing.warnings import collect_warnings
from fastforest._reader import ReadOptions
from fastforest.kernels.criteria import by_number

OUT_OF_BAG, CROSS_VALIDATED, TRAINING, TEST = "out-of-bag", "cross-validated", "training", "test"
FOLDS = 5
_CELLS_AT_ONCE = 2**21  # Rows x classes, or x coefficients. It bounds memory however many those are.


class Assessment(NamedTuple):
    basis: str  # Which rows the scores are from.
    scores: list[Score]
    n_rows: int
    n_left_out: int = 0
    groups: Sequence[Group] = ()
    times: Sequence[float] = ()  # At which survival curves were scored.

    def titled(self, task: Task) -> "Assessment":
        return self._replace(scores=[Score.titled(task, score.name, score.value) for score in self.scores])


def check_metrics(names: Sequence[str], table: Table, times: Sequence[float] = ()) -> None:
    """Refuse, before the fit, a metric that does not suit the table's classes, or times past its end."""
    if names or times:
        task, y = table.read_targets()
        Tally(task := at_times(task, names, times), names)
        if times:
            followed_times(task, y, np.ones(len(y)))


def score_file(
    model: Subject,
    path: Path,
    roles: Roles,
    options: ReadOptions,
    metrics: Sequence[str],
    coverage: float | None = None,
    by: str | None = None,
    times: Sequence[float] = (),
) -> Assessment:
    model = model._replace(task=at_times(model.task, metrics, times))
    has_curves, truths = scores_curves(model.task, metrics), []
    if coverage is not None:
        check_coverage(model)
    whole, parts, n_left_out = Totals(model.task, metrics), Breakdown(model.task, metrics), 0
    for block in read_labelled(path, model, roles, options, by):
        n_left_out += block.n_left_out
        if has_curves:
            truths.append((block.y, block.weights))
        for rows in _bounded_slices(model, len(block.y)):
            matrix, y = block.matrix[rows], block.y[rows]
            covered = None if coverage is None else measure_coverage(model, matrix, y, coverage)
            whole.add(scored := Scored(model.scored_cells(matrix), y, block.weights[rows], covered))
            if block.by is not None:
                parts.add(scored, block.by[rows])
    if has_curves:
        y, weights = map(np.concatenate, zip(*truths, strict=True))
        times = followed_times(model.task, y, weights)
        warn_of_training_rows(model, y, "take the out-of-bag scores of fit or report")
    return Assessment(TEST, whole.scores(), whole.n_rows, n_left_out, parts.groups(), times)


def roles_in_test(source: Source, columns: Sequence[str]) -> Roles:
    """The roles of a test table's columns. It has weights if it has training's column of them."""
    has_weights = source.weights in read_test_header(source, columns)
    return Roles(list(columns), source.targets, source.weights if has_weights else None)


def score_test(model: Any, source: Source, metrics: Sequence[str]) -> Assessment:
    assert source.test is not None
    subject = Subject.of(model)
    roles = roles_in_test(source, subject.schema.labels)
    return score_file(subject, source.test, roles, source.test_reading, metrics, times=source.times)


def score_fit(
    model: Any, table: Table, metrics: Sequence[str], may_refit: bool, times: Sequence[float] = ()
) -> Assessment:
    """Score a fit out of bag; or else by cross-validation if it `may_refit`; or else on its own rows."""
    subject = Subject.of(model)
    subject = subject._replace(task=at_times(subject.task, metrics, times))
    tally = Tally(subject.task, metrics)

    def assessed(basis: str, y: np.ndarray, weights: np.ndarray) -> Assessment:
        scored = followed_times(subject.task, y, weights) if scores_curves(subject.task, metrics) else ()
        return Assessment(basis, tally.scores(), table.n_rows, times=scored)

    if subject.fitted is not None and (record := subject.fitted.out_of_bag) is not None:
        weights = (record.counts > 0) * (1.0 if record.weights is None else record.weights)
        cells = decided_cells(subject.fitted, subject.task.out_of_bag_cells(subject.fitted, record))
        tally.add(cells, record.targets, weights)
        return assessed(OUT_OF_BAG, record.targets, weights)
    matrix, y = _arrays(subject, table)
    if not may_refit:
        _add(tally, subject, matrix, y, table.weights)
        return assessed(TRAINING, y, table.weights)
    groups = table.groups
    stratify = bool(subject.task.classes)
    for _, held in make_folds(FOLDS, y, y[:, 0], groups=groups, stratify=stratify, random_state=0):
        weights, twin = table.weights.copy(), clone(model)
        weights[held] = 0  # So each fold's model has the whole table's levels, classes and ranks.
        with collect_warnings():  # The fit itself has given them.
            table.reweighted(weights).fit(twin)
        _add(tally, Subject.of(twin)._replace(task=subject.task), matrix[held], y[held], table.weights[held])
    return assessed(CROSS_VALIDATED, y, table.weights)


def main_score(model: Any, table: Table) -> Assessment:
    """The accuracy or R2, from the model's own cross-validation if that was of the same loss."""
    task, error = Subject.of(model).task, validation_error(model)
    name = task.usual_metrics()[0]
    if error is None or error.title != task.loss_name:
        return score_fit(model, table, [name], may_refit=error is not None).titled(task)
    scale = 1.0
    if name == "r2":
        y = table.read_targets()[1][:, 0]
        scale = float(np.average((y - np.average(y, weights=table.weights)) ** 2, weights=table.weights))
    score = Score.titled(task, name, 1 - error.shown / (scale or 1.0))
    return Assessment(CROSS_VALIDATED, [score], table.n_rows)


def main_test_score(model: Any, source: Source) -> Assessment:
    """Score the test table by the source's metric, or else by the accuracy or R2."""
    if source.metrics:
        return score_test(model, source, source.metrics)
    task = Subject.of(model).task
    return score_test(model, source, task.usual_metrics()[:1]).titled(task)


def validation_error(model: Any) -> Score | None:
    """The error of the candidate that the model chose, if it chose by cross-validation."""
    if (error := _validation_error(model)) is None:
        return None
    title = _validation_loss(Subject.of(model))
    return Score(title, -error, title, error)


def _validation_loss(model: Subject) -> str:
    if model.linear is not None:
        return model.linear.error_name
    assert model.fitted is not None
    name = by_number(model.fitted.trees[0].criterion).loss_name
    is_tasks_own = name == model.task.criteria()[0].loss_name  # A task's first criterion has its loss.
    return model.task.loss_name if is_tasks_own else name


def _validation_error(model: Any) -> float | None:
    if has_model(model):
        pruning = fitted_model(model).pruning
        return None if pruning is None else pruning.chosen("mean_error")
    if not hasattr(model, "cv_mean_"):
        return None
    if model.rule == "min":
        return float(np.nanmin(model.cv_mean_))
    return float(model.cv_mean_[model.alphas_ == model.alpha_].min()) if hasattr(model, "alphas_") else None


def _arrays(model: Subject, table: Table) -> tuple[np.ndarray, np.ndarray]:
    if model.fitted is not None and table.training is not None:
        return np.asarray(table.training.decoded(model.fitted.n_jobs).matrix), table.training.y
    matrix = np.asarray(read_table(table.X, model.schema, owner=model.name))
    return matrix, model.task.read(table.y, len(matrix), model.name)[1]


def _add(tally: Tally, model: Subject, matrix: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
    for rows in _bounded_slices(model, len(y)):
        tally.add(model.scored_cells(matrix[rows]), y[rows], weights[rows])


def _bounded_slices(model: Subject, n_rows: int) -> list[slice]:
    width = model.task.n_cells if model.fitted is not None else model.estimator.coef_.size
    step = max(1, _CELLS_AT_ONCE // width)
    return [slice(start, start + step) for start in range(0, n_rows, step)]
