"""The state of a task: for each kind, what to write and how to read it back."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastforest._model.tasks import Classification, Quantiles, Regression, Survival, Task
from fastforest._storage.checks import array, entry, integer, require
from fastforest._storage.columns import restore_classes


class _Codec(NamedTuple):
    describe: Callable[[Any], dict[str, Any]]
    restore: Callable[[dict[str, Any]], Task]


def describe_task(task: Task) -> dict[str, Any]:
    return {"outputs": task.n_outputs} | _CODECS[type(task)].describe(task)


def restore_task(kind: type[Task], fitted: dict[str, Any]) -> Task:
    return _CODECS[kind].restore(fitted)


def _restore_classification(fitted: dict[str, Any]) -> Task:
    classes = restore_classes(entry(fitted, "classes", list))
    integer(fitted, "outputs", max(len(classes), 1), len(classes))
    return Classification(classes)


def _restore_regression(fitted: dict[str, Any]) -> Task:
    n_leaves, n_cells = array(entry(fitted, "trees", dict), "values", "f8", (None, None)).shape
    require(n_leaves, "its leaves have no values")  # So the file's size bounds the outputs.
    entry(fitted, "classes", type(None))
    return Regression(integer(fitted, "outputs", max(n_cells, 1), n_cells))


def _restore_quantiles(fitted: dict[str, Any]) -> Task:
    targets = array(fitted, "targets", "f8", (None, _restore_regression(fitted).n_outputs))
    require(len(targets) and np.isfinite(targets).all(), "'targets' is empty or not finite")
    require((targets[1:, 0] >= targets[:-1, 0]).all(), "'targets' does not ascend")
    return Quantiles(targets)


def _describe_survival(task: Survival) -> dict[str, Any]:
    return {"times": task.times, "is_event_time": task.is_event_time}


def _restore_survival(fitted: dict[str, Any]) -> Task:
    times = array(fitted, "times", "f8", (None,))
    is_event_time = array(fitted, "is_event_time", "?", times.shape) != 0
    require(is_event_time.any(), "it has no event time")
    require(times[0] >= 0 and np.isfinite(times).all(), "'times' is out of range")
    require((np.diff(times) > 0).all(), "'times' does not ascend")
    integer(fitted, "outputs", 1, 1)
    return Survival(times, is_event_time)


_CODECS: dict[type[Task], _Codec] = {
    Classification: _Codec(lambda task: {"classes": list(task.classes)}, _restore_classification),
    Regression: _Codec(lambda task: {"classes": None}, _restore_regression),
    Quantiles: _Codec(lambda task: {"classes": None, "targets": task.targets}, _restore_quantiles),
    Survival: _Codec(_describe_survival, _restore_survival),
}
