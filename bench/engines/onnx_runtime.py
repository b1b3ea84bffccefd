"""onnxruntime, predicting with our own forest."""

from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from fastforest.bench.engines.base import Measurement, PythonEngine, Task
from fastforest.bench.engines.ours import estimator


class OnnxRuntime(PythonEngine):
    name = package = "onnxruntime"
    splits = "our trees"

    def objection(self, task: Task) -> str | None:
        return None if find_spec("onnx") else "exporting the forest needs the onnx package"

    def arrange(self, X: np.ndarray) -> np.ndarray:
        return X.astype(np.float64)

    def fit(self, task: Task, X: np.ndarray, y: np.ndarray, seed: int) -> bytes:
        return estimator(task, seed).fit(X, y).to_onnx().SerializeToString()

    def predictor(self, task: Task, model: bytes, jobs: int) -> Callable[[Any], np.ndarray]:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = jobs
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        (rows,), prediction = session.get_inputs(), session.get_outputs()[0]
        return lambda X: session.run([prediction.name], {rows.name: X})[0]

    def measure(self, task: Task) -> Measurement:
        result = super().measure(replace(task, settings=replace(task.settings, repeats=1)))
        return replace(result, fits_seconds=[], peak_bytes=None, process_peak_bytes=None)
