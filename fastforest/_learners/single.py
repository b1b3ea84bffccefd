"""Fitting one tree."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sklearn.utils import Bunch

from fastforest._fit.growing import grow_tree
from fastforest._fit.plan import Plan
from fastforest._fit.settings import Settings
from fastforest._fit.training import Training
from fastforest._fit.weights import row_weights
from fastforest._learners.seeds import draw_seeds
from fastforest._model.ensemble import Ensemble
from fastforest._model.fitted import FittedModel, Shaping

if TYPE_CHECKING:
    from fastforest._model.nodes.pruning import Subtrees


def fit_tree(parameters: Any, training: Training) -> FittedModel:
    settings = Settings.resolve(parameters, training)
    (seed,) = draw_seeds(parameters.random_state, 1)
    ensemble = _grow(parameters, training, settings, seed)
    return FittedModel(training.schema, ensemble, settings.max_features, Shaping.of(parameters))


def pruning_path(parameters: Any, training: Training) -> Bunch:
    settings = Settings.resolve(parameters, training)
    (seed,) = draw_seeds(parameters.random_state, 1)
    return grow_subtrees(parameters, training, settings, seed).path()


def grow_subtrees(parameters: Any, training: Training, settings: Settings, seed: int) -> "Subtrees":
    from fastforest._model.nodes.pruning import Subtrees  # A plain fit does without its kernels.

    unpruned = _grow(parameters, training, replace(settings, ccp_alpha=0.0), seed)
    return Subtrees(unpruned, on_errors=getattr(parameters, "prune_on", None) == "misclassification")


def _grow(parameters: Any, training: Training, settings: Settings, seed: int) -> Ensemble:
    weights = row_weights(training, getattr(parameters, "class_weight", None))
    plan = Plan.prepare(training, settings, weights, None, n_jobs=1)
    return Ensemble([grow_tree(plan, seed)], training.task)
