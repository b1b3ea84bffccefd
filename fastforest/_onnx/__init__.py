"""`to_onnx()`: a graph that encodes the levels, walks the trees and names the classes."""

try:
    from fastforest._onnx.model import export
except ImportError as error:
    raise ImportError('to_onnx needs the onnx package: run pip install ".[onnx]" in your clone.') from error

__all__ = ["export"]
