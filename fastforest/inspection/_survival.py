"""How good a survival model's curves are: the Brier score and the time-dependent AUC."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from fastforest._estimators.any_model import Subject
from fastforest._estimators.seen_rows import warn_of_training_rows
from fastforest._evaluation.censoring import (
    AUC,
    BRIER,
    MEASURES,
    CurveScoring,
    Measure,
    Observed,
    mean_of_causes,
)
from fastforest._intake import read_weights
from fastforest._intake.alignment import aligned
from fastforest._model.curves import Curves, read_horizons, read_times
from fastforest._plumbing.memory import usable_memory
from fastforest._tasks.competing_risks import CompetingRisks
from fastforest._tasks.distributions import (
    OutOfBagCurves,
    out_of_bag_incidences,
    out_of_bag_leaves,
    predict_incidences,
)
from fastforest.inspection._arguments import no_rows_left_out
from fastforest.inspection._tables import Columns, Tabular

_CELLS_AT_ONCE = 1 << 27  # Rows x times. Each further part sends the rows down the trees again.
_PARAMETERS = """
    Parameters
    ----------
    model : a fitted survival tree, forest or Cox model, or a model of competing risks
    X, y : held-out rows and their targets, optional
        Without them, a forest that was fitted with `oob_score` is scored out of bag, with the weights of its
        fit. The censoring is estimated from the rows that are scored, which may enter late.
    times : number or list of numbers, optional
        The horizons, before the last follow-up. By default about 20 round ones, from the 10th to the 90th
        percentile of the training event times, as far as these rows are followed.
    sample_weight : of shape (rows,), optional
        The weights of the held-out rows.
    cause : one of `causes_`, optional
        For competing risks: the cause whose incidence is scored. A row that failed of another has not had it.

    Returns
    -------
    SurvivalScores
"""


@dataclass(frozen=True, eq=False)
class SurvivalScores(Tabular):
    """The result of `brier_score` and `time_dependent_auc`.

    Attributes
    ----------
    times : ndarray of shape (times,)
        Ascending and distinct.
    scores : ndarray of shape (times,)
        An AUC is NaN at a time before the first event.
    integrated : float
        For the Brier score, its mean from the first time to the last, by the trapezoid rule. For the AUC,
        its mean with each time weighted by the share of events since the one before.
    reference : ndarray of shape (times,)
        The score to beat: that of giving every row the Kaplan-Meier, or Aalen-Johansen, curve of them all.
    """

    times: np.ndarray
    scores: np.ndarray
    integrated: float
    reference: np.ndarray

    def _columns(self) -> Columns:
        return {"time": self.times, "score": self.scores, "reference": self.reference}


@aligned
def brier_score(
    model: Any,
    X: Any = None,
    y: Any = None,
    times: Any = None,
    *,
    sample_weight: Any = None,
    cause: Any = None,
) -> SurvivalScores:
    """Measure the squared error of the chance of an event by each time, weighted for censoring."""
    return _scores(BRIER, read_scored_rows(model, X, y, sample_weight, cause, "brier_score"), times)


@aligned
def time_dependent_auc(
    model: Any,
    X: Any = None,
    y: Any = None,
    times: Any = None,
    *,
    sample_weight: Any = None,
    cause: Any = None,
) -> SurvivalScores:
    """Measure how often a row with an event by each time got a higher chance of it than a row without.

    This is the cumulative/dynamic AUC, weighted for censoring.
    """
    return _scores(AUC, read_scored_rows(model, X, y, sample_weight, cause, "time_dependent_auc"), times)


for _function in brier_score, time_dependent_auc:
    _function.__doc__ = f"{_function.__doc__}\n{_PARAMETERS}"


def survival_scorer(
    name: str = "neg_brier_score", times: Any = None, *, cause: Any = None
) -> Callable[..., float]:
    """Make a scorer of survival curves, for scikit-learn's searches, for `scoring` and for `oob_score`.

    Parameters
    ----------
    name : "neg_brier_score" or "time_dependent_auc", default="neg_brier_score"
        The scorer gives that score's `integrated`, with the sign that makes higher better.
    times : number or list of numbers, optional
        The horizons. By default each fit takes its own, so name them to compare folds.
    cause : one of `causes_`, optional
        For competing risks: the one cause to score. By default the score is the mean of the causes'.

    Returns
    -------
    function of (model, X, y, sample_weight=None)
    """
    if not isinstance(name, str) or name not in MEASURES:
        raise ValueError(f"name must be {' or '.join(map(repr, MEASURES))}; got {name!r:.80}.")
    return SurvivalScorer(name, None if times is None else tuple(read_times(times).tolist()), cause)


class SurvivalScorer(CurveScoring):
    def __call__(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        while isinstance(model, Pipeline):
            X, model = model[:-1].transform(X) if len(model) > 1 else X, model[-1]
        measure, task = MEASURES[self.name], Subject.of(model).task
        takes_all = isinstance(task, CompetingRisks) and self.cause is None
        causes = model.causes_.tolist() if takes_all else [self.cause]
        each = (read_scored_rows(model, X, y, sample_weight, cause, self.name) for cause in causes)
        return measure.sign * mean_of_causes([_scores(measure, rows, self.times).integrated for rows in each])


class ScoredRows(NamedTuple):
    """Rows of positive weight, with the means to predict them."""

    model: Subject
    observed: Observed
    n_rows: int
    chances: Callable[[np.ndarray], np.ndarray]  # Rows x these times, of an event by then.

    def horizons(self, times: Any) -> np.ndarray:
        """Check a user's times. In place of None, take the usual ones to which the rows are followed."""
        task: Any = self.model.task
        horizons = task.horizons if times is None else read_horizons(times, task)
        if times is None and (is_followed := self.observed.follows(horizons)).any():
            return horizons[is_followed]
        self.observed.require_following(horizons)
        return horizons


@aligned
def read_scored_rows(
    estimator: Any, X: Any, y: Any, sample_weight: Any, cause: Any, caller: str
) -> ScoredRows:
    """Read held-out rows, or with no X take a forest's training rows out of bag."""
    model = Subject.of(estimator)
    task, place = model.task, _place_of_cause(model, cause, caller)
    if X is not None:
        rows, y, weights = _held_out_rows(model, X, y, sample_weight, caller)
    elif y is None and sample_weight is None:
        rows, y, weights = _out_of_bag_rows(model, caller)
    else:
        raise ValueError(f"{caller} takes y and sample_weight only with X. Out of bag it has the fit's.")
    kept = slice(None) if weights.all() else np.flatnonzero(weights)
    y, weights, forest = y[kept], weights[kept], model.fitted
    if isinstance(task, CompetingRisks):
        assert forest is not None and place is not None

        predict = partial(out_of_bag_incidences if X is None else predict_incidences, forest, rows)
        observed = Observed(task.by_cause(y)[place], weights)
        return ScoredRows(model, observed, len(y), lambda times: predict(times)[kept, place])
    curves = OutOfBagCurves(forest) if X is None and forest else model.curves(caller)
    return ScoredRows(model, Observed(task.decode(y), weights), len(y), partial(_chances, curves, rows[kept]))


def _place_of_cause(model: Subject, cause: Any, caller: str) -> int | None:
    """Find a cause among those of competing risks. A survival model has none, and any other is refused."""
    if isinstance(task := model.task, CompetingRisks):
        if cause is None:
            raise ValueError(
                f"{caller} scores one cause at a time. Pass as cause one of {task.causes.tolist()}."
            )
        return task.place_of(cause, "cause")
    model.curves(caller)
    if cause is not None:
        raise ValueError(f"cause is for competing risks, and a {model.name} has one kind of event.")
    return None


def _held_out_rows(model: Subject, X: Any, y: Any, sample_weight: Any, caller: str) -> tuple[Any, ...]:
    """Return the rows as the model reads them, their y and their weights."""
    rows = model.fitted.read(X) if model.fitted else model.curves(caller).read(X)
    y = model.task.recode(*model.task.read(y, rows.shape[0], caller))
    weights = read_weights(sample_weight, len(y))
    warn_of_training_rows(model, y, "leave out X and y for out-of-bag scores")
    return (
        rows if isinstance(rows, np.ndarray) else rows.tocsr(),
        y,
        np.ones(len(y)) if weights is None else weights,
    )


def _out_of_bag_rows(model: Subject, caller: str) -> tuple[Any, ...]:
    """Return the training rows' leaves, y and weights. A row that was in every bag weighs nothing."""
    if (forest := model.fitted) is None or not forest.is_forest:
        raise ValueError(f"{caller} needs held-out X and y, as a {model.name} has no out-of-bag rows.")
    leaves, record = out_of_bag_leaves(forest, f"{caller} without X"), forest.out_of_bag
    assert record is not None
    if not (weights := record.row_weights() * (record.counts > 0)).any():
        raise no_rows_left_out()
    return leaves, record.targets, weights


def _chances(curves: Curves, rows: Any, times: np.ndarray) -> np.ndarray:
    survival = curves.evaluate(rows, times, is_survival=True)
    return np.subtract(1, survival, out=survival)


def _scores(measure: Measure, rows: ScoredRows, asked: Any) -> SurvivalScores:
    times, observed = rows.horizons(asked), rows.observed
    n_jobs = 1 if rows.model.fitted is None else rows.model.fitted.n_jobs
    step = max(int(min(_CELLS_AT_ONCE, usable_memory() / 32)) // (rows.n_rows * rows.model.task.n_outputs), 1)
    parts = (times[first : first + step] for first in range(0, len(times), step))
    scores = np.concatenate([measure.by_time(observed, rows.chances(own), own, n_jobs) for own in parts])
    integrated = measure.integrate(scores, times, observed)
    return SurvivalScores(times, scores, integrated, measure.of_one_curve(observed, times))
