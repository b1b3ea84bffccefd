"""The whole ONNX model: inputs, trees, outputs, and the names that go with them."""

import json
from typing import Any

import numpy as np
import onnx
from onnx import helper

from fastforest import __version__
from fastforest._model.blend import Blend
from fastforest._model.fitted import FittedModel
from fastforest._model.summaries import ProbabilityMaps
from fastforest._model.task import Task
from fastforest._model.withholding import withhold_levels
from fastforest._onnx.blend import add_blend
from fastforest._onnx.decision import add_choice, add_map
from fastforest._onnx.graph import ML, Graph, describe
from fastforest._onnx.inputs import MATCHING, add_inputs, input_columns
from fastforest._onnx.trees import add_sums
from fastforest._oob.calibration import probability_maps

# The oldest versions that have TreeEnsemble, so that the most runtimes read the file.
_IR_VERSION, _OPSETS = 10, {"": 21, ML: 5}
_LABEL_TYPES = {bool: np.bool_, int: np.int64, float: np.float64, str: object}


def export(model: FittedModel, missing_text: str) -> onnx.ModelProto:
    if not isinstance(missing_text, str):
        raise TypeError(f"missing_text must be a string; got {missing_text!r}.")
    if not model.task.is_exportable:
        raise ValueError(
            f"A {model.usage.owner} cannot be exported: ONNX's trees give only the mean of the leaves' "
            "values, and it predicts more than that. Use save() and fastforest.load()."
        )
    task, maps = model.deciding_task, probability_maps(model) if model.is_calibrated else None
    model = withhold_levels(model, also_needed=[missing_text])
    ensemble, schema = model.ensemble, model.schema
    proto = onnx.ModelProto(
        ir_version=_IR_VERSION,
        opset_import=[helper.make_opsetid(*pair) for pair in _OPSETS.items()],
        producer_name="fastforest",
        producer_version=__version__,
    )
    graph = Graph(proto.graph)
    graph.proto.name = model.usage.owner
    matrix, places = add_inputs(graph, schema, missing_text)
    if isinstance(ensemble, Blend):
        means = add_blend(graph, matrix, places, ensemble)
    else:
        sums = add_sums(graph, matrix, places, ensemble, model.votes_hard)
        means = graph.apply("Div", sums, graph.constant(float(len(ensemble.trees))))
    inputs = {name: list(map(schema.label, columns)) for name, columns in input_columns(schema).items()}
    facts: dict[str, Any] = {"inputs": inputs}
    if schema.levels:
        facts["levels"] = {name: _portable(levels) for name, levels in model.categories().items()}
    if "text" in inputs:
        facts |= {"missing_text": missing_text, "matching": MATCHING}
    facts |= _add_classes(graph, means, task, maps) if task.classes else _add_numbers(graph, means, task)
    helper.set_model_props(proto, {name: json.dumps(fact) for name, fact in facts.items()})
    return proto


def _add_numbers(graph: Graph, means: str, task: Task) -> dict[str, Any]:
    if task.n_outputs == 1:
        _add_output(graph, graph.columns(means, 0), "prediction", np.float64)
    else:
        _add_output(graph, means, "prediction", np.float64, task.n_outputs)
    return {}


def _add_classes(graph: Graph, means: str, task: Task, maps: ProbabilityMaps | None = None) -> dict[str, Any]:
    classes, cell_starts = [_exact_labels(labels) for labels in task.classes], task.cell_starts
    for output, labels in enumerate(classes):
        suffix, shares = "", means
        if len(classes) > 1:
            suffix, shares = f"_{output}", graph.columns(means, np.arange(*cell_starts[output : output + 2]))
        if maps is not None:
            shares = add_map(graph, shares, task.by_output(maps.coefficients)[output], maps.offset)
        winners = add_choice(graph, shares, task.threshold, maps is not None)
        predicted = graph.apply("Gather", graph.constant(labels), winners)
        _add_output(graph, predicted, "prediction" + suffix, labels.dtype)
        _add_output(graph, shares, "probabilities" + suffix, np.float64, len(labels))
    listed = classes[0].tolist() if len(classes) == 1 else [part.tolist() for part in classes]
    decision = {"calibrated": maps is not None, "threshold": task.threshold}
    return {"classes": listed} | ({} if maps is None and task.threshold is None else decision)


def _add_output(graph: Graph, source: str, name: str, dtype: Any, *widths: int) -> None:
    graph.proto.output.append(describe(graph.apply("Identity", source, result=name), dtype, *widths))


def _exact_labels(labels: np.ndarray) -> np.ndarray:
    items = labels.tolist()
    kind = type(items[0])
    is_too_large = kind is int and not -(2**63) <= min(items) <= max(items) < 2**63
    if labels.dtype.kind in "mM" or kind not in _LABEL_TYPES or is_too_large:
        raise ValueError(
            f"ONNX cannot hold the class {labels[-1]!r} exactly. It takes strings, booleans, int64 and "
            "doubles: fit with one of those."
        )
    return np.array(items, _LABEL_TYPES[kind])


def _portable(levels: np.ndarray) -> list[Any]:
    """The value in a form that suits JSON, which has no infinity."""
    return [str(level) if level in (np.inf, -np.inf) else level for level in levels.tolist()]
