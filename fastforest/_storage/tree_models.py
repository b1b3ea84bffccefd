"""The fitted state of trees and forests."""

import copy
from dataclasses import replace
from typing import Any

from fastforest._catalogue import KINDS
from fastforest._model.fitted import ATTRIBUTE, FittedModel, Pruning, Shaping, assign_model, fitted_model
from fastforest._oob.summarising import without_rows
from fastforest._storage import Saveable
from fastforest._storage.checks import array, entry, integer, require
from fastforest._storage.columns import describe_columns, restore_columns
from fastforest._storage.sampling import describe_sampling, restore_sampling
from fastforest._storage.summaries import describe_summaries, restore_summaries
from fastforest._storage.trees import describe_trees, restore_trees

_CV_RESULTS = {"ccp_alpha": "f8", "n_leaves": "i8", "train_error": "f8", "mean_error": "f8", "stderr": "f8"}


def attributes(estimator: Any, kind: str) -> set[str]:
    """The attributes of an estimator that its fitted state stands for."""
    return {ATTRIBUTE, *fitted_model(estimator).attributes()}


def shareable(estimator: Any, kind: str) -> Any:
    """A copy that knows no more of its training rows than its trees do."""
    twin = copy.copy(estimator)
    assign_model(twin, without_rows(fitted_model(twin), getattr(twin, "oob_score", True)))
    return twin


def check_has_rows(estimator: Any) -> None:
    if fitted_model(estimator).lacks_rows:
        raise ValueError(
            "training_rows=True needs the training rows, and this model came from a file without them. "
            "Call restore_training_rows with the arguments of its fit first."
        )


def describe(estimator: Any, kind: str) -> dict[str, Any]:
    model = fitted_model(estimator)
    fitted = {
        "columns": describe_columns(model.schema),
        "outputs": model.task.n_outputs,
        **model.task.describe(),
        "max_features": model.max_features,
        "trees": describe_trees(model.ensemble),
    }
    if model.is_forest:
        fitted |= describe_sampling(model) | describe_summaries(model)
    if model.pruning is not None:
        fitted["pruning"] = {
            "ccp_alpha": model.pruning.ccp_alpha,
            "cv_results": dict(model.pruning.cv_results),
        }
    return fitted


def check(estimator: Saveable, kind: str) -> None:
    """What a file must pass besides `restore`. A pickle keeps whatever parameters a user has set."""
    estimator._check_saved_parameters()
    model = fitted_model(estimator)
    model.usage.deciding(model.task)


def restore(estimator: Any, kind: str, fitted: dict[str, Any]) -> None:
    schema = restore_columns(entry(fitted, "columns", dict))
    task = estimator._task.restore(fitted)
    integer(fitted, "outputs", max(task.n_outputs, 1), task.n_outputs)
    ensemble = restore_trees(entry(fitted, "trees", dict), schema, task)
    max_features = integer(fitted, "max_features", 1, schema.n_columns)
    model = FittedModel(schema, ensemble, max_features, Shaping.of(estimator))
    if KINDS[kind].shape == "forest":
        model = restore_summaries(restore_sampling(model, fitted), fitted)
    else:
        require(len(model.trees) == 1, f"a {kind} has one tree")
    if KINDS[kind].shape == "pruned tree":
        model = replace(model, pruning=_restore_pruning(entry(fitted, "pruning", dict)))
    assign_model(estimator, model)


def _restore_pruning(section: dict[str, Any]) -> Pruning:
    found = entry(section, "cv_results", dict)
    shape = array(found, "ccp_alpha", "f8", (None,)).shape
    results = {key: array(found, key, types, shape) for key, types in _CV_RESULTS.items()}
    alpha = entry(section, "ccp_alpha", float)
    require(alpha in results["ccp_alpha"], "'ccp_alpha' is not a candidate")
    return Pruning(alpha, results)
