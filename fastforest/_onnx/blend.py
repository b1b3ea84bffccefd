"""A blend's prediction: its parts' weighted means, and for classes their sharpening."""

import numpy as np

from fastforest._model.blend import Blend
from fastforest._onnx.graph import Graph
from fastforest._onnx.trees import add_sums, check_size


def add_blend(graph: Graph, matrix: str, places: np.ndarray, blend: Blend) -> str:
    """Add rows x cells, by the steps of `Blend.combine`."""
    check_size(blend.parts.values(), is_hard=False)
    scores = graph.constant(blend.constant)
    for name, part in blend.parts.items():
        sums = add_sums(graph, matrix, places, part, False)
        means = graph.apply("Div", sums, graph.constant(float(len(part.trees))))
        scores = graph.apply("Add", scores, graph.apply("Mul", graph.constant(blend.factors(name)), means))
    if blend.sharpening is None:
        return scores
    floor, power = map(graph.constant, blend.sharpening)
    clipped = graph.apply("Min", graph.apply("Max", scores, graph.constant(0.0)), graph.constant(1.0))
    shares = graph.apply("Pow", graph.apply("Add", clipped, floor), power)
    return graph.apply(
        "Div", shares, graph.apply("ReduceSum", shares, graph.constant(np.array([1], np.int64)))
    )
