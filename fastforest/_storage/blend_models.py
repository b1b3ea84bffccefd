"""The fitted state of an AutoForest: its blend, and what a forest keeps beside its trees."""

from typing import Any

import numpy as np

from fastforest._catalogue import TASKS
from fastforest._intake import Schema
from fastforest._model.blend import (
    ADDITIVE,
    EXTRA,
    FOREST,
    MEMBERS,
    Blend,
    BlendedModel,
    Sharpening,
    count_outputs,
    part_weights,
)
from fastforest._model.fitted import Shaping, assign_model, fitted_model
from fastforest._model.task import Task
from fastforest._storage.checks import array, entry, integer, require
from fastforest._storage.columns import describe_columns, restore_columns
from fastforest._storage.sampling import describe_sampling, restore_sampling
from fastforest._storage.summaries import describe_summaries, restore_summaries
from fastforest._storage.tree_models import attributes, check, check_has_rows, shareable
from fastforest._storage.trees import describe_trees, restore_trees

__all__ = ["attributes", "check", "check_has_rows", "describe", "restore", "shareable"]

_MOST_WEIGHT = 1e6


def describe(estimator: Any, kind: str) -> dict[str, Any]:
    model = fitted_model(estimator)
    assert isinstance(model, BlendedModel)
    blend = model.ensemble
    return {
        "columns": describe_columns(model.schema),
        **model.task.describe(),
        "max_features": model.max_features,
        "members": [[name, weight] for name, weight in blend.members.items()],
        "parts": {name: describe_trees(part) for name, part in blend.parts.items()},
        "constant": blend.constant,
        "sharpening": blend.sharpening and blend.sharpening._asdict(),
        **describe_sampling(model),
        **describe_summaries(model),
    }


def restore(estimator: Any, kind: str, fitted: dict[str, Any]) -> None:
    schema = restore_columns(entry(fitted, "columns", dict))
    task = _numbers(1) if TASKS[estimator._task.name].is_numeric else estimator._task.restore(fitted)
    require(task.n_outputs == 1, "a blend has one output")
    require(entry(fitted, "bags", dict), "it has no bags")
    max_features = integer(fitted, "max_features", 1, schema.n_columns)
    model = BlendedModel(schema, _restore_blend(fitted, schema, task), max_features, Shaping.of(estimator))
    assign_model(estimator, restore_summaries(restore_sampling(model, fitted), fitted))


def _numbers(n_outputs: int) -> Task:
    return TASKS["regression"].load()(n_outputs)


def _restore_blend(fitted: dict[str, Any], schema: Schema, task: Task) -> Blend:
    pairs = entry(fitted, "members", list)
    are_pairs = all(isinstance(pair, list) and [*map(type, pair)] == [str, float] for pair in pairs)
    require(are_pairs, "'members' is not pairs of a name and a weight")
    members = dict(pairs)
    require(members.keys() <= MEMBERS.keys(), "it has an unknown member")
    require(all(0 < weight < _MOST_WEIGHT for weight in members.values()), "a weight is out of range")
    names, sections = part_weights(members).keys(), entry(fitted, "parts", dict)
    require(names == sections.keys() and names - {ADDITIVE}, "its parts are not those of its members")
    tasks = {name: task if name in (FOREST, EXTRA) else _numbers(count_outputs(task)) for name in names}
    parts = {name: restore_trees(entry(sections, name, dict), schema, own) for name, own in tasks.items()}
    constant = array(fitted, "constant", "f8", (task.n_cells,))
    require(np.isfinite(constant).all(), "'constant' is not finite")
    if not task.classes:
        return Blend(parts, members, constant, None, task)
    section = entry(fitted, "sharpening", dict)
    floor, power = (entry(section, key, float) for key in Sharpening._fields)
    require(0 <= floor <= 1 and 0 < power <= 10, "'sharpening' is out of range")
    return Blend(parts, members, constant, Sharpening(floor, power), task)
