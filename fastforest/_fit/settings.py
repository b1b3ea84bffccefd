"""An estimator's parameters as the numbers that growth needs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from fastforest._fit.training import Training
from fastforest._intake import Schema
from fastforest._intake.choices import chosen_columns, column_index
from fastforest.kernels.criteria import Criterion
from fastforest.kernels.search.state import AUTOMATIC

UNLIMITED = 2**31 - 1


def is_integer(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


@dataclass(frozen=True, eq=False)
class Settings:
    """How each tree of a fit is grown."""

    criterion: Criterion
    is_random: bool
    shrinks_levels: bool
    max_features: int
    count_constants: bool
    column_weights: np.ndarray | None  # Their chances of being drawn. None if all are equal.
    always_columns: tuple[int, ...]
    max_depth: int
    min_split: int
    min_leaf: int
    min_weight_share: float
    min_impurity_decrease: float
    max_leaves: int | None
    ccp_alpha: float
    is_pruned: bool  # By `ccp_alpha`, or afterwards.
    directions: np.ndarray | None  # Of the monotonic constraints.
    balances_bags: bool
    honest_fraction: float | None = None  # None unless the trees are honest.
    method: int = AUTOMATIC

    @property
    def is_divisible(self) -> bool:
        """Whether branches can be grown apart: not best first, nor if inner nodes need rows or may go."""
        return not self.max_leaves and self.criterion.pools_children and self.honest_fraction is None

    @classmethod
    def resolve(cls, estimator: Any, training: Training) -> "Settings":
        criterion = training.task.criterion_for(estimator)
        criterion.check_targets(training.y)
        leaf = estimator.min_samples_leaf
        min_leaf = (
            estimator._auto_leaf_rows(training) if isinstance(leaf, str) else _rows(leaf, training.n_rows)
        )
        always = _always_columns(estimator.always_features, training.schema)
        return cls(
            criterion=criterion,
            is_random=estimator.splitter == "random",
            shrinks_levels=estimator.categorical_splits == "shrunk",
            max_features=_columns(estimator.max_features, training.schema.n_columns),
            count_constants=bool(estimator.count_constant_features),
            column_weights=_column_weights(estimator.feature_weights, training.schema, always),
            always_columns=always,
            max_depth=int(min(estimator.max_depth or UNLIMITED, UNLIMITED)),
            min_split=max(_rows(estimator.min_samples_split, training.n_rows), 2 * min_leaf),
            min_leaf=min_leaf,
            min_weight_share=float(estimator.min_weight_fraction_leaf),
            min_impurity_decrease=float(estimator.min_impurity_decrease),
            max_leaves=estimator.max_leaf_nodes and int(min(estimator.max_leaf_nodes, UNLIMITED)),
            ccp_alpha=float(estimator.ccp_alpha),
            is_pruned=estimator.ccp_alpha > 0,
            directions=_directions(estimator.monotonic_cst, training),
            balances_bags=getattr(estimator, "class_weight", None) == "balanced_subsample",
            honest_fraction=float(estimator.honest_fraction) if getattr(estimator, "honest", False) else None,
        )


def _rows(size: Any, n_rows: int) -> int:
    return int(min(size, UNLIMITED)) if is_integer(size) else math.ceil(size * n_rows)


def _columns(max_features: Any, n_columns: int) -> int:
    if max_features is None:
        return n_columns
    if is_integer(max_features):
        return int(min(max_features, n_columns))
    if max_features == "third_or_10":  # A third of few columns too often misses the one that matters.
        return max(n_columns // 3, min(n_columns, 10))
    if max_features == "sqrt_plus_20":
        return min(math.ceil(math.sqrt(n_columns)) + 20, n_columns)
    if isinstance(max_features, str):
        return max(1, int(math.sqrt(n_columns) if max_features == "sqrt" else math.log2(n_columns)))
    return max(1, int(max_features * n_columns))


def _always_columns(choice: Any, schema: Schema) -> tuple[int, ...]:
    if choice is None:
        return ()
    is_one = isinstance(choice, str) or not np.iterable(choice)
    return tuple(sorted(chosen_columns([choice] if is_one else choice, schema, "always_features")))


def _column_weights(given: Any, schema: Schema, always: tuple[int, ...]) -> np.ndarray | None:
    if given is None:
        return None
    if hasattr(given, "keys"):  # A pandas Series too, which may be in any order.
        named, given = given, [1.0] * schema.n_columns
        for key, weight in named.items():
            given[column_index(key, schema, "feature_weights")] = weight
    rule = f"feature_weights needs a finite number of at least 0 for each of the {schema.n_columns} columns."
    try:
        weights = np.array(given, np.float64)
    except (TypeError, ValueError):
        raise ValueError(rule) from None
    if weights.shape != (schema.n_columns,) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(rule)
    if not weights.any() and not always:
        raise ValueError("feature_weights are all 0, so no column could be split on.")
    if weights.min() == weights.max() > 0:
        return None
    weights[list(always)] = 0
    return weights / (weights.max() or 1.0)


def _directions(constraints: Any, training: Training) -> np.ndarray | None:
    if constraints is None:
        return None
    schema = training.schema
    if isinstance(constraints, Mapping):
        if unknown := set(constraints) - set(schema.names or ()):
            raise ValueError(f"monotonic_cst names {sorted(map(str, unknown))}, which X has no column for.")
        constraints = [constraints.get(name, 0) for name in schema.labels]
    directions = np.asarray(constraints)
    if directions.shape != (schema.n_columns,) or not np.isin(directions, (-1, 0, 1)).all():
        raise ValueError(
            f"monotonic_cst must hold -1, 0 or 1 for each of the {schema.n_columns} columns of X."
        )
    if training.y.shape[1] > 1 or (training.task.classes and len(training.task.classes[0]) > 2):
        raise ValueError("monotonic_cst needs one output, and at most two classes.")
    for column in schema.unordered:
        if directions[column]:
            raise ValueError(
                f"monotonic_cst constrains {schema.label(column)!r}, a category, whose levels have no order."
            )
    # With one class, every prediction is the same.
    is_constant = bool(training.task.classes) and len(training.task.classes[0]) == 1
    return directions.astype(np.int8) if directions.any() and not is_constant else None
