"""Which columns matter, by the most honest measure that the model and the table allow."""

from typing import NamedTuple

import numpy as np

from fastforest._estimators.any_model import Subject
from fastforest._fit.training import Training
from fastforest._model.blend import BlendedModel
from fastforest._model.fitted import FittedModel
from fastforest._model.markup import Html, bars, note, section
from fastforest._model.wording import counted
from fastforest._report.provenance import OUT_OF_BAG, TRAINING, Provenance
from fastforest._report.reading import Data
from fastforest.inspection._importance.bounded import leaves_rows_out
from fastforest.inspection._importance.permutation import measure_importances

_SHOWN, _SHUFFLED_ROWS, _SHUFFLED_COLUMNS, _SHUFFLES = 20, 2000, 50, 3


class Ranking(NamedTuple):
    section: Html
    basis: str | None
    values: np.ndarray  # Of each column. NaN for one that was not tried.
    columns: np.ndarray  # Those that matter, from the most important down.


def describe_importance(model: Subject, data: Data | None, source: Provenance | None) -> Ranking:
    fitted = model.fitted
    if source is not None and source.bagged is not None and leaves_rows_out(*source.bagged):
        return _out_of_bag(model, *source.bagged)
    if (
        data is not None
        and source is not None
        and data.y is not None
        and not (fitted and source.basis == TRAINING)
    ):
        return _on_table(model, data, source.basis)
    if fitted:
        explained = (
            f"Each column's share of {model.task.importance_name} as the model was grown. "
            "It favours columns with many distinct values, even useless ones."
        )
        return _section(model, TRAINING, explained, {"share": fitted.impurity_importances()})
    if data is None:
        return Ranking(Html(), None, np.empty(0), np.empty(0, np.intp))
    sample = data.sample(_SHUFFLED_ROWS)  # With no target, rank by how far a shuffle moves the predictions.
    rises = _rises(model, sample._replace(y=model.predict_cells(sample.matrix))).mean(axis=1)
    return Ranking(Html(), None, rises, _ranked(rises)[: np.count_nonzero(rises > 0)])


def _out_of_bag(model: Subject, forest: FittedModel, training: Training) -> Ranking:
    found = measure_importances(forest, training, None, 0)
    explained = (
        f"The rise in a tree's {forest.task.loss_name} on its out-of-bag rows when one column is shuffled: "
        "the mean over the trees, and its standard error."
    )
    if isinstance(forest, BlendedModel):
        explained = (
            f"The rise in the blend's out-of-bag {forest.task.loss_name} when one column is shuffled: the "
            "mean over some folds of the rows, and its standard error."
        )
    return _section(
        model, OUT_OF_BAG, explained, {"rise": found.importances_mean, "±": found.importances_stderr}
    )


def _on_table(model: Subject, data: Data, basis: str) -> Ranking:
    sample = data.sample(_SHUFFLED_ROWS)
    rises = _rises(model, sample)
    explained = (
        f"The rise in the {model.task.loss_name} on {counted(len(sample.matrix), 'row')} of {data.name} when "
        f"one column is shuffled: the mean of {_SHUFFLES} shuffles, and its standard error."
    )
    if np.isnan(rises).any():
        explained += f" Only the {_SHUFFLED_COLUMNS} columns that the model leans on most were tried."
    stderr = rises.std(axis=1, ddof=1) / np.sqrt(_SHUFFLES)
    return _section(model, basis, explained, {"rise": rises.mean(axis=1), "±": stderr})


def _rises(model: Subject, sample: Data) -> np.ndarray:
    """The rises in the error, as columns x shuffles. NaN for a column that is not tried."""
    matrix, rng = sample.matrix.copy(), np.random.default_rng(0)

    def error() -> float:
        assert sample.y is not None
        return model.task.mean_loss(model.predict_cells(matrix), sample.y, sample.weights)

    before, rises = error(), np.full((matrix.shape[1], _SHUFFLES), np.nan)
    for column in _candidates(model, matrix):
        for shuffle in range(_SHUFFLES):
            matrix[:, column] = rng.permutation(sample.matrix[:, column])
            rises[column, shuffle] = error() - before
        matrix[:, column] = sample.matrix[:, column]
    return rises


def _candidates(model: Subject, matrix: np.ndarray) -> np.ndarray:
    if model.fitted is not None:
        return _ranked(model.fitted.impurity_importances())[:_SHUFFLED_COLUMNS]
    if model.linear is None or (spreads := model.linear.term_spreads(matrix)) is None:
        return np.arange(matrix.shape[1])
    effects = abs(np.atleast_2d(model.estimator.coef_)).sum(axis=0) * spreads
    return _ranked(np.bincount(model.estimator._encoding.sources, effects))[:_SHUFFLED_COLUMNS]


def _ranked(values: np.ndarray) -> np.ndarray:
    return np.argsort(-values, kind="stable")[: np.count_nonzero(~np.isnan(values))]


def _section(model: Subject, basis: str, explained: str, columns: dict[str, np.ndarray]) -> Ranking:
    values = next(iter(columns.values()))
    top = _ranked(values)[:_SHOWN]
    names = [model.schema.label(column) for column in top]
    shown = bars(names, {name: numbers[top] for name, numbers in columns.items()}, values[top], "column")
    rest = f"These are the top {len(top)} of {len(values):,}." * (len(top) < len(values))
    return Ranking(
        section("Importance", basis, note(explained, rest), shown), basis, values, top[values[top] > 0]
    )
