"""`oob_score_`: one number for a forest's out-of-bag predictions."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fastforest._model.out_of_bag import OutOfBag
from fastforest._model.tasks import Task
from fastforest._warnings import warn


def with_score(record: OutOfBag, task: Task, oob_score: Any, stacklevel: int) -> OutOfBag:
    """The record, scored as `oob_score` asks, on the rows that have a prediction and a weight."""
    is_known = record.counts > 0
    if not is_known.all():
        warn(
            f"{(~is_known).sum():,} of {len(is_known):,} rows were in every bag. Their out-of-bag "
            "predictions are NaN and oob_score_ leaves them out. Use more trees.",
            stacklevel=stacklevel + 1,
        )
    rows = is_known if record.weights is None else is_known & (record.weights > 0)
    if not rows.any():
        return record
    cells = record.means if rows.all() else record.means[rows]
    y = record.targets[rows]
    weights = None if record.weights is None else record.weights[rows]
    if not callable(oob_score):
        return replace(record, score=task.score(cells, y, weights))
    options = {"sample_weight": weights} if weights is not None and _takes_weights(oob_score) else {}
    return replace(record, score=float(oob_score(task.decode(y), task.answers(cells), **options)))


def _takes_weights(metric: Callable[..., Any]) -> bool:
    return any(
        parameter.name == "sample_weight" or parameter.kind == parameter.VAR_KEYWORD
        for parameter in inspect.signature(metric).parameters.values()
    )
