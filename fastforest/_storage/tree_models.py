"""The fitted state of trees and forests."""

from typing import Any

import numpy as np

from fastforest._estimators.forest import Forest
from fastforest._estimators.parameters import check_parameters
from fastforest._storage import sampling
from fastforest._storage.checks import array, entry, integer, require
from fastforest._storage.columns import SCHEMA_ATTRIBUTES, describe_columns, restore_classes, restore_columns
from fastforest._storage.trees import describe_trees, restore_trees

_SHARED = ("_classes", "_ensemble", "n_outputs_", "classes_", "n_classes_", "max_features_")
_CV_RESULTS = {"ccp_alpha": "f8", "n_leaves": "i8", "train_error": "f8", "mean_error": "f8", "stderr": "f8"}


def _is_pruned(kind: str) -> bool:
    return kind.startswith("PrunedTree")


def attributes(kind: str) -> set[str]:
    """Those of an estimator that its fitted state stands for."""
    return {*SCHEMA_ATTRIBUTES, *_SHARED, *sampling.ATTRIBUTES, "ccp_alpha_", "cv_results_"}


def describe(estimator: Any, kind: str) -> dict[str, Any]:
    fitted = {
        "columns": describe_columns(estimator._schema),
        "outputs": estimator.n_outputs_,
        "classes": None if estimator._classes is None else list(estimator._classes),
        "max_features": estimator.max_features_,
        "trees": describe_trees(estimator._ensemble),
    }
    if isinstance(estimator, Forest):
        fitted |= sampling.describe_sampling(estimator)
    elif _is_pruned(kind):
        fitted["pruning"] = {"ccp_alpha": estimator.ccp_alpha_, "cv_results": dict(estimator.cv_results_)}
    return fitted


def check(estimator: Any, kind: str) -> None:
    """What a file must pass besides `restore`. A pickle keeps whatever parameters a user has set."""
    check_parameters(estimator, estimator._has_classes)


def restore(estimator: Any, kind: str, fitted: dict[str, Any]) -> None:
    schema, trees = restore_columns(entry(fitted, "columns", dict)), entry(fitted, "trees", dict)
    n_cells = array(trees, "values", "f8", (None, None)).shape[1]
    if estimator._has_classes:
        classes = restore_classes(entry(fitted, "classes", list))
        integer(fitted, "outputs", max(len(classes), 1), len(classes))
        cell_starts = np.cumsum([0, *map(len, classes)])
    else:
        require(len(trees["values"]), "its leaves have no values")  # So the file's size bounds the outputs.
        classes = entry(fitted, "classes", type(None))
        cell_starts = np.arange(integer(fitted, "outputs", max(n_cells, 1), n_cells) + 1)
    estimator._keep(schema, classes, restore_trees(trees, schema, cell_starts, estimator._has_classes))
    estimator.max_features_ = integer(fitted, "max_features", 1, schema.n_columns)
    if isinstance(estimator, Forest):
        sampling.restore_sampling(estimator, fitted)
    else:
        require(len(estimator._ensemble.trees) == 1, f"a {kind} has one tree")
    if _is_pruned(kind):
        _restore_pruning(estimator, entry(fitted, "pruning", dict))


def _restore_pruning(estimator: Any, section: dict[str, Any]) -> None:
    results = entry(section, "cv_results", dict)
    shape = array(results, "ccp_alpha", "f8", (None,)).shape
    estimator.cv_results_ = {key: array(results, key, types, shape) for key, types in _CV_RESULTS.items()}
    estimator.ccp_alpha_ = entry(section, "ccp_alpha", float)
    require(estimator.ccp_alpha_ in estimator.cv_results_["ccp_alpha"], "'ccp_alpha' is not a candidate")
