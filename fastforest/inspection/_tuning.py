"""Choosing a forest's parameters by its out-of-bag error."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid

from fastforest._estimators.base import check_estimator_parameters, fit_training, read_training
from fastforest._estimators.training_table import with_out_of_bag
from fastforest._evaluation.metrics import Metric
from fastforest._fit.bags import plan_bags
from fastforest._fit.settings import Settings
from fastforest._fit.training import Training
from fastforest._intake.alignment import aligned
from fastforest._model.bags import StratifiedBags
from fastforest._model.fitted import FittedModel, assign_model, fitted_model
from fastforest._oob.scoring import names_metric
from fastforest._plumbing.warnings import warn
from fastforest.inspection._arguments import check_forest, copy_with, draw_stream, no_bags, no_rows_left_out
from fastforest.inspection._curve import staged_errors, staged_losses
from fastforest.inspection._progress import shows_progress, tracked
from fastforest.inspection._tables import Columns, Tabular


@dataclass(frozen=True, eq=False)
class Tuning(Tabular):
    """The result of `tune_oob`.

    Attributes
    ----------
    best_estimator : a forest, fitted on the whole table
        It has out-of-bag results, and so intervals or sets: an `oob_score` of False becomes True.
    best_params : dict
    best_error : float
        Optimistic, since it was chosen as the least.
    results : dict of lists, with an element for each candidate
        Each parameter of the grid, and "oob_error". `to_frame()` has them, the best first.
    """

    best_estimator: Any
    best_params: dict[str, Any]
    best_error: float
    results: dict[str, list[Any]]

    def _columns(self) -> Columns:
        """Give a line to each candidate, the best first. A dict or a list is shown as its text."""
        order = np.argsort(self.results["oob_error"], kind="stable")
        return {
            name: [own[i] if own[i] is None or np.isscalar(own[i]) else repr(own[i]) for i in order]
            for name, own in self.results.items()
        }


@aligned
@shows_progress
def tune_oob(
    forest: Any,
    X: Any,
    y: Any = None,
    grid: Any = None,
    *,
    scoring: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
) -> Tuning:
    """Fit one forest for each candidate, and keep the first with the least out-of-bag error.

    The error is that of `oob_curve`. The table is read and ranked once, and all candidates share one seed.

    Parameters
    ----------
    forest : a forest with bags
        Only its parameters are used. It need not be fitted.
    X, y, sample_weight, groups
        As for `fit`.
    grid : dict of lists, or a list of such dicts, optional
        As for scikit-learn's `GridSearchCV`. By default up to 24 candidates, the forest's own settings among
        them: `max_features` times 1, 1/2, 2 and 4, or 1/4 and 1/8 where the columns run out;
        `min_samples_leaf` times 1, 3 and 10; and bags of the full
        and of half the size.
    scoring : a scorer or its name, default=None
        The error is that metric's loss, as in `oob_curve`. None is the forest's `oob_score` if that is a
        scorer or its name, and otherwise the error rate, the mean squared error or 1 - C.

    Returns
    -------
    Tuning
    """
    check_forest(forest, "tune_oob")
    training = read_training(forest, X, y, sample_weight, groups).decoded(forest.n_jobs)
    metric = _ranking_metric(forest, scoring, training)
    grids = list(ParameterGrid(_default_grid(forest, training) if grid is None else grid))
    if not grids:
        raise ValueError("grid has no candidates.")
    if forest.random_state is None:
        forest = copy_with(forest, random_state=draw_stream(None) % 2**32)
    names = list(dict.fromkeys(name for parameters in grids for name in parameters))
    if "categorical_features" in names:
        raise ValueError("grid cannot hold categorical_features, since the table is read only once.")
    for parameters in grids:  # A mistake in the last candidate should not wait for all the others.
        check_estimator_parameters(candidate := copy_with(forest, **parameters))
        if not candidate.bootstrap:
            raise no_bags("tune_oob")
    errors, least, best = [], np.inf, None
    for parameters in tracked(grids, len(grids)):
        candidate = fit_training(copy_with(forest, **parameters), training)
        errors.append(_error(fitted_model(candidate), training, metric))
        if errors[-1] < least:
            least, best = errors[-1], (candidate, parameters)
    if best is None:
        raise no_rows_left_out(metric and metric.name)
    _add_out_of_bag(best[0], training)
    columns = {name: [parameters.get(name, getattr(forest, name)) for parameters in grids] for name in names}
    return Tuning(*best, least, columns | {"oob_error": errors})


def _ranking_metric(forest: Any, scoring: Any, training: Training) -> Metric | None:
    if scoring is None and names_metric(forest.oob_score):
        scoring = forest.oob_score
    if scoring is not None:
        metric = Metric.of(scoring, training.task)
        metric.check_weights(training.weights)
        return metric
    if callable(forest.oob_score):
        warn(
            f"tune_oob ranks by {training.task.loss_name}, since a function as oob_score does not say "
            "whether higher is better. Pass a scorer, or its name, as scoring."
        )
    return Metric.for_errors(None, training.task)


def _error(model: FittedModel, training: Training, metric: Metric | None) -> float:
    if metric is None and not model.has_decision:
        return float(staged_errors(model, training)[-1])
    return float(staged_losses(model, training, metric, step=len(model.trees))[0])


def _add_out_of_bag(forest: Any, training: Training) -> None:
    """Make a fitted forest what it would be with `oob_score=True`, and so able to give intervals or sets."""
    if not forest.oob_score:
        model = fitted_model(forest.set_params(oob_score=True))
        assign_model(forest, with_out_of_bag(model, training, True))


def _default_grid(forest: Any, training: Training) -> dict[str, list[Any]]:
    if not forest.bootstrap:
        raise no_bags("tune_oob")
    settings, bags = Settings.resolve(forest, training), plan_bags(forest, training, training.weights)
    assert bags is not None
    half = float(f"{bags.n_draws / bags.n_units / 2:.2g}")
    if isinstance(bags, StratifiedBags):  # Their share is not one of the table.
        half = max(bags.n_draws // 2, 1)
    grid: dict[str, list[Any]] = {
        "min_samples_leaf": [settings.min_leaf * factor for factor in (1, 3, 10)],
        "max_samples": [forest.max_samples, half],
    }
    if "max_features" in forest.get_params():
        counts = (round(settings.max_features * factor) for factor in (1, 0.5, 2, 4, 0.25, 0.125))
        distinct = dict.fromkeys(min(max(n, 1), training.schema.n_columns) for n in counts)
        grid["max_features"] = list(distinct)[:4]
    return grid
