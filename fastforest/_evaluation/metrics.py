"""scikit-learn's scorers as functions of predictions, with no estimator at hand.

    metric = Metric.of("roc_auc", task)
    metric.score(cells, y, weights)

`cells` and `y` are in the forms that `fastforest._model.task` describes.
"""

import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from fastforest._catalogue import TASKS
from fastforest._evaluation.censoring import MEASURES, CurveScoring, Observed, mean_of_causes
from fastforest._model.task import RowLossTask, Task
from fastforest._model.wording import exact
from fastforest._plumbing.scikit_learn import StandIn

_OF_PROBABILITIES = ("roc_auc", "average_precision", "log_loss", "brier", "top_k")  # Parts of names.
_ROW_MEANS = {
    "accuracy",
    "top_k_accuracy",
    "neg_log_loss",
    "neg_brier_score",
    "neg_mean_absolute_error",
    "neg_mean_absolute_percentage_error",
    "neg_mean_squared_error",
    "neg_mean_squared_log_error",
    "neg_mean_gamma_deviance",
    "neg_mean_poisson_deviance",
}
_ALIASES = {
    "auc": "roc_auc",
    "c": "concordance",
    "c_index": "concordance",
    "mse": "neg_mean_squared_error",
    "rmse": "neg_root_mean_squared_error",
    "mae": "neg_mean_absolute_error",
}


@dataclass(frozen=True, eq=False)
class Metric:
    """A scorer that suits one task."""

    name: str
    task: Task
    scorer: Any
    is_named: bool

    @classmethod
    def of(cls, scoring: Any, task: Task) -> "Metric":
        """The metric of a scorer or its name. One that is unknown, or does not suit the task, is refused."""
        if isinstance(scoring, CurveScoring):
            return _CurveScore.of_scorer(scoring, task)
        if is_scorer(scoring):
            return cls(getattr(scoring, "__name__", repr(scoring)), task, scoring, is_named=False)
        from sklearn.metrics import get_scorer  # Slow to import.

        check_metric_name(scoring, task.name)
        if scoring == task.score_name:
            return _OwnScore(scoring, task, task.score, is_named=True)
        if task.has_horizons:
            return _CurveScore(scoring, task, MEASURES[scoring], is_named=True)
        metric = cls(scoring, task, get_scorer(scoring), is_named=True)
        metric._try_out()
        return metric

    @classmethod
    def for_errors(cls, scoring: Any, task: Task) -> "Metric | None":
        """The metric of `scoring`, or else the task's own. None if kernels add that up row by row."""
        if scoring is None:
            return None if isinstance(task, RowLossTask) else cls.of(task.score_name, task)
        return cls.of(scoring, task)

    @property
    def horizons(self) -> np.ndarray | None:
        """The times whose `event_free` its cells must end with, if it scores curves."""
        return None

    def parts(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray) -> list[tuple[str, str, float]]:
        """Break the score down by cause and by asked time. Each part has a name, a title and a value."""
        return []

    @property
    def is_row_mean(self) -> bool:
        """Whether a table's score is the weighted mean of the scores of its blocks."""
        return self.is_named and self.name in _ROW_MEANS

    @property
    def needs_probabilities(self) -> bool:
        """Whether it may see more of a prediction of classes than the likeliest one."""
        return not self.is_named or any(part in self.name for part in _OF_PROBABILITIES)

    @property
    def is_of_labels(self) -> bool:
        """Whether it may score labels, as a user's scorer may. False if it scores probabilities."""
        return not _is_from_make_scorer(self.scorer) or self.scorer._response_method == "predict"

    @property
    def pools_rows(self) -> bool:
        """Whether rows that are alike may be scored as one row with their total weight."""
        return self.is_named and bool(self.task.classes) and self._takes_weights()

    def check_weights(self, weights: np.ndarray | None) -> None:
        if weights is not None and (weights != weights[0]).any() and not self._takes_weights():
            raise ValueError(f"The metric {self.name!r} takes no weights, but these rows have unequal ones.")

    def score(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> float:
        """The scorer's value: higher is better. NaN where it has none, as for the AUC of one class."""
        task = self._task_for_scorer()
        self.check_weights(weights)
        if not self._takes_weights():
            weights = None
        if task.classes and self.is_row_mean and self.needs_probabilities:
            cells, y, weights = _with_every_class(task, cells, y, weights)
        options = {} if weights is None else {"sample_weight": weights}
        try:
            return float(self.scorer(_stand_in(task, cells), _Rows(len(y)), task.decode(y), **options))
        except (ValueError, AttributeError) as error:
            raise self._unsuitable(str(error)) from error

    def loss(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> float:
        """The loss, lower being better: what a scorer such as "neg_log_loss" negates, or 1 - score."""
        is_negated = _is_from_make_scorer(self.scorer) and self.scorer._sign < 0
        return (0.0 if is_negated else 1.0) - self.score(cells, y, weights)

    def _task_for_scorer(self) -> Task:
        """A named scorer takes the label 1 as positive. Where there is none, the second class is."""
        if not self.is_named or not self.task.classes:
            return self.task
        labels = self.task.classes[0]
        has_one = self.task.n_outputs == 1 and labels.dtype.kind in "iuf" and 1 in labels
        return self.task if has_one else self.task.unlabelled()

    def _takes_weights(self) -> bool:
        if self.name.startswith("roc_auc_ovo") and self.task.n_cells > 2:
            return False  # It has the argument, but refuses any value for it.
        return takes_weights(self.scorer._score_func if _is_from_make_scorer(self.scorer) else self.scorer)

    def _try_out(self) -> None:
        """Score a few made-up rows, so that a refusal comes before the work and not after it."""
        task, widths = self.task, np.diff(self.task.cell_starts)
        rows = np.arange(max(widths.max(), 2))[:, None]
        if task.classes:
            y, cells = rows % widths, np.tile(np.repeat(1 / widths, widths), (len(rows), 1))
        else:
            y = cells = np.tile(rows + 1.0, task.n_outputs)
        with warnings.catch_warnings(action="ignore"):
            self.score(cells, y.astype(np.float64))

    def _unsuitable(self, reason: str) -> ValueError:
        task, subject = self.task, self.task.name
        if task.n_outputs > 1:
            subject += f" with {task.n_outputs} outputs"
        elif task.classes:
            subject += f" with {task.n_cells} class{'es' * (task.n_cells > 1)}"
            others = [name for name in metric_names(task.name) if name.startswith(f"{self.name}_")]
            if task.n_cells > 2 and others:
                reason = f"It is for two classes. Choose from: {', '.join(others)}."
        return ValueError(f"The metric {self.name!r} does not suit this {subject}. {reason}")


class _OwnScore(Metric):
    """Its `scorer` is the task's own `score`."""

    def score(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> float:
        return self.scorer(cells, y, weights)

    def _takes_weights(self) -> bool:
        return True


@dataclass(frozen=True, eq=False)
class _CurveScore(Metric):
    """Its `scorer` is a `Measure`. Usual times past the rows' follow-up are left out, and others give NaN."""

    task: Any
    place: int | None = None  # Of the one cause to score. Otherwise it takes the mean of them all.
    is_row_mean = False

    @classmethod
    def of_scorer(cls, scoring: CurveScoring, task: Any) -> "_CurveScore":
        if not task.has_horizons:
            raise ValueError(f"A survival_scorer needs times to an event: it does not suit {task.name}.")
        if scoring.cause is not None and task.has_curves:
            raise ValueError("cause is for competing risks, and this model has one kind of event.")
        place = None if scoring.cause is None else task.place_of(scoring.cause, "cause")
        task = task if scoring.times is None else task.at_times(scoring.times)
        return cls(scoring.name, task, MEASURES[scoring.name], is_named=True, place=place)

    @property
    def horizons(self) -> np.ndarray:
        return self.task.horizons

    def _by_cause(
        self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray | None
    ) -> Iterator[tuple[float, dict[float, float]]]:
        """Yield for each scored cause its integrated score, and its score at each time that has one."""
        horizons, n_causes, sign = self.horizons, self.task.n_outputs, self.scorer.sign
        curves = np.split(cells[:, -n_causes * len(horizons) :], n_causes, axis=1)
        causes = list(zip(curves, self.task.by_cause(y), strict=True))
        for event_free, lifetimes in causes if self.place is None else [causes[self.place]]:
            observed = Observed(lifetimes, weights)
            is_followed = observed.follows(horizons) & ~np.isnan(event_free[0, 0])
            times = horizons[is_followed]
            scores = self.scorer.by_time(observed, 1 - event_free[:, is_followed], times)
            is_whole = len(times) >= (1 if self.task.asked_times is None else len(horizons))
            integrated = self.scorer.integrate(scores, times, observed) if is_whole else np.nan
            yield sign * integrated, dict(zip(times.tolist(), (sign * scores).tolist(), strict=True))

    def score(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> float:
        return mean_of_causes([integrated for integrated, _ in self._by_cause(cells, y, weights)])

    def parts(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray) -> list[tuple[str, str, float]]:
        has_times = self.task.asked_times is not None and len(self.horizons) > 1
        if self.task.has_curves and not has_times:
            return []
        parts = []
        for place, (integrated, by_time) in enumerate(self._by_cause(cells, y, weights)):
            name, title = self.name, self.scorer.title
            if not self.task.has_curves:
                cause = self.task.causes[place]
                name, title = f"{name}_of_{cause}", f"{title} of cause {cause}"
                parts.append((name, title, integrated))
            for time, score in by_time.items() if has_times else ():
                parts.append((f"{name}_at_{exact(time)}", f"{title} at {exact(time)}", score))
        return parts

    def loss(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> float:
        return float(self.scorer.sign > 0) - self.score(cells, y, weights)

    def _takes_weights(self) -> bool:
        return True


def without_metric_warnings() -> AbstractContextManager[Any]:
    """Silence the warnings of a metric that has no value, as on some of many small samples."""
    return warnings.catch_warnings(action="ignore", category=UndefinedMetricWarning)


def metric_names(task_name: str | None = None) -> list[str]:
    """The scorers' names: all of them, or those for a kind of task."""
    tasks = [task.load() for task in TASKS.values() if task_name in (None, task.name)]
    return sorted({name for task in tasks for name in task.metric_names()})


def check_metric_name(name: Any, task_name: str | None = None) -> None:
    """Refuse what can be refused before the classes are known, and with no `task_name` before the task is."""
    if not isinstance(name, str):
        raise ValueError(
            f"A metric must be a scorer or its name, such as 'roc_auc'; got {name!r}. "
            "sklearn.metrics.make_scorer makes a scorer of a function of (y_true, y_pred)."
        )
    suitable = metric_names(task_name)
    choices = f"Choose from: {', '.join(suitable)}."
    if name not in metric_names():
        meant = [each for each in (_ALIASES.get(name.lower()), f"neg_{name}") if each in suitable]
        close = meant or get_close_matches(name.lower(), suitable, n=1, cutoff=0.7)
        raise ValueError(f"The metric {name!r} is unknown. " + (f"Try {close[0]!r}." if close else choices))
    if name not in suitable:
        own = next(task for task in TASKS if name in metric_names(task))
        raise ValueError(f"The metric {name!r} is for {own}, so it does not suit {task_name}. {choices}")


def is_scorer(function: Any) -> bool:
    """Whether it is a function of (estimator, X, y), rather than of (y_true, y_pred)."""
    required = [
        name
        for name, argument in arguments_of(function).items()
        if argument.default is argument.empty and argument.kind <= argument.POSITIONAL_OR_KEYWORD
    ]
    return len(required) == 3 and required[-1] != "sample_weight"


def arguments_of(function: Any) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters if callable(function) else {}
    except ValueError:  # Some compiled functions have no signature.
        return {}


def takes_weights(function: Callable[..., Any]) -> bool:
    arguments = arguments_of(function)
    return "sample_weight" in arguments or any(each.kind == each.VAR_KEYWORD for each in arguments.values())


def _with_every_class(
    task: Task, cells: np.ndarray, y: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Add a weightless row of each absent class, since scikit-learn takes the classes from y."""
    absent = np.flatnonzero(np.bincount(y[:, 0].astype(np.intp), minlength=task.n_cells) == 0)
    if task.n_outputs > 1 or not len(absent):
        return cells, y, weights
    return (
        np.vstack([cells, cells[np.zeros_like(absent)]]),
        np.vstack([y, absent[:, None]]),
        np.append(np.ones(len(y)) if weights is None else weights, np.zeros(len(absent))),
    )


def _is_from_make_scorer(scorer: Any) -> bool:
    """Tell whether a scorer is scikit-learn's. It must then have the private attributes that we read."""
    from sklearn.metrics import make_scorer

    return isinstance(scorer, type(make_scorer(len, response_method="predict")))


def _stand_in(task: Task, cells: np.ndarray) -> StandIn:
    """Make an estimator that answers with predictions that were made already."""
    if not task.classes:
        return StandIn(predict=lambda X: task.answers(cells))
    return StandIn(
        task.attributes()["classes_"],
        predict=lambda X: task.answers(cells),
        predict_proba=lambda X: task.shown(cells),
    )


class _Rows:
    """Stands for X. It holds no values, so a scorer that reads them fails rather than misleads."""

    def __init__(self, n_rows: int) -> None:
        self._n_rows = n_rows

    def __len__(self) -> int:
        return self._n_rows
