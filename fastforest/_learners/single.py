"""Fitting one tree."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sklearn.utils import Bunch

from fastforest._fit.plan import Plan
from fastforest._fit.settings import Settings
from fastforest._fit.training import Training
from fastforest._fit.weights import row_weights
from fastforest._growth.dispatch import grow_here
from fastforest._growth.routes import Report
from fastforest._learners.progress import tree_progress
from fastforest._learners.seeds import draw_seeds
from fastforest._model.ensemble import Ensemble
from fastforest._model.fitted import FittedModel, Shaping

if TYPE_CHECKING:
    from fastforest._model.nodes.pruning import Subtrees


def fit_tree(parameters: Any, training: Training) -> FittedModel:
    settings = Settings.resolve(parameters, training)
    (seed,) = draw_seeds(parameters.random_state, 1)
    with tree_progress(parameters.verbose, 1) as report:
        ensemble = _grow(parameters, training, settings, seed, parameters.n_jobs, report)
    return FittedModel(training.schema, ensemble, settings.max_features, Shaping.of(parameters))


def pruning_path(parameters: Any, training: Training) -> Bunch:
    settings = Settings.resolve(parameters, training)
    (seed,) = draw_seeds(parameters.random_state, 1)
    with tree_progress(parameters.verbose, 1) as report:
        return grow_subtrees(parameters, training, settings, seed, parameters.n_jobs, report).path()


def grow_subtrees(
    parameters: Any, training: Training, settings: Settings, seed: int, n_jobs: int | None, report: Report
) -> "Subtrees":
    from fastforest._model.nodes.pruning import Subtrees  # A plain fit does without its kernels.

    unpruned = _grow(
        parameters, training, replace(settings, ccp_alpha=0.0, is_pruned=True), seed, n_jobs, report
    )
    return Subtrees(unpruned, on_errors=getattr(parameters, "prune_on", None) == "misclassification")


def _grow(
    parameters: Any, training: Training, settings: Settings, seed: int, n_jobs: int | None, report: Report
) -> Ensemble:
    weights = row_weights(training, getattr(parameters, "class_weight", None))
    plan = Plan.prepare(training, settings, weights, None, n_jobs)
    return Ensemble(grow_here(plan, [seed], n_jobs, report), training.task)
