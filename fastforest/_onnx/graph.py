"""An ONNX graph under construction."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

ML = "ai.onnx.ml"
ROWS = "rows"  # The name of the one free dimension.


def describe(name: str, dtype: Any, *widths: int) -> onnx.ValueInfoProto:
    """A tensor of shape (rows, *widths). Strings have the dtype `object`."""
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), [ROWS, *widths]
    )


@dataclass
class Graph:
    """An ONNX graph. It is built in place, since a copy of a forest's node can take gigabytes."""

    proto: onnx.GraphProto = field(default_factory=onnx.GraphProto)

    def constant(self, values: Any) -> str:
        name = f"constant_{len(self.proto.initializer)}"
        self.proto.initializer.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def apply(
        self, operator: str, *inputs: str, result: str = "", domain: str = "", **attributes: Any
    ) -> str:
        """Add a node and return the name of its result. An array becomes a tensor, a list stays one."""
        result = result or f"{operator}_{len(self.proto.node)}"
        node = self.proto.node.add(
            op_type=operator, domain=domain, name=result, input=inputs, output=[result]
        )
        for name, value in attributes.items():
            value = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            node.attribute.append(helper.make_attribute(name, value))
        return result

    def attach_integers(self, name: str, integers: np.ndarray) -> None:
        """Give the last node a long list, which `make_attribute` would check item by item."""
        attribute = self.proto.node[-1].attribute.add(name=name, type=onnx.AttributeProto.INTS)
        for part in np.array_split(integers, len(integers) // 2**20 + 1):
            attribute.ints.extend(part.astype(np.int64).tolist())

    def columns(self, matrix: str, places: Any) -> str:
        return self.apply("Gather", matrix, self.constant(np.asarray(places, np.int64)), axis=1)
