"""A classifier's calibration and threshold, as operators on doubles."""

import numpy as np
from onnx import TensorProto

from fastforest._onnx.graph import Graph
from fastforest._oob.probabilities import LEAST_PROBABILITY

# A runtime's logarithms and powers differ from NumPy's in the last digits, and many rows can share a
# probability that is the threshold itself. Lowering the threshold by this part of it keeps them positive.
_SLACK = 1e-12


def add_map(graph: Graph, shares: str, coefficients: np.ndarray, offset: float) -> str:
    """Calibrate one output's probabilities, as `apply_map` does."""

    def by(operator: str, left: str, right: float | np.ndarray) -> str:
        return graph.apply(operator, left, graph.constant(right))

    s = by("Min", shares, 1.0)
    rising = graph.apply("Log", by("Add", by("Div", s, offset), 1.0))
    falling = graph.apply("Log", by("Add", by("Div", s, -(1 + offset)), 1.0))
    a, b, c, d = coefficients
    scores = graph.apply("Add", by("Mul", rising, a), by("Mul", s, b))
    scores = by("Add", graph.apply("Sub", scores, by("Mul", falling, c)), d)
    probabilities = graph.apply("Softmax", scores, axis=1)
    # This is a vector because onnxruntime drops a product with one number that is 1 as a float32.
    room = np.full(len(d), 1 - len(d) * LEAST_PROBABILITY)
    return by("Add", by("Mul", probabilities, room), LEAST_PROBABILITY)


def add_choice(graph: Graph, probabilities: str, threshold: float | None, is_calibrated: bool) -> str:
    """Find the place of each row's class."""
    if threshold is None:
        return graph.apply("ArgMax", probabilities, axis=1, keepdims=0)
    least = graph.constant(threshold * (1 - _SLACK) if is_calibrated else threshold)
    is_second = graph.apply("GreaterOrEqual", graph.columns(probabilities, 1), least)
    return graph.apply("Cast", is_second, to=TensorProto.INT64)
