"""ranger, in R. The script beside this file follows the protocol of `PythonEngine`."""

from pathlib import Path
from typing import Any

import numpy as np

from fastforest.bench.engines import base
from fastforest.bench.engines.base import Engine, Measurement, Task
from fastforest.bench.isolate import run_command


class Ranger(Engine):
    name = package = "ranger"

    def measure(self, task: Task) -> Measurement:
        found = self._run(task, importance="none", predict=True)
        fits, errors = found.pop("fits_seconds"), found.pop("errors")
        figures: dict[str, Any] = {
            name: values[0] if name.endswith("_seconds") else int(values[0]) for name, values in found.items()
        }
        return Measurement(fits, errors, **figures)

    def fit_seconds(self, task: Task, importance: str) -> float:
        return float(np.median(self._run(task, importance, predict=False)["fits_seconds"]))

    def _run(self, task: Task, importance: str, predict: bool) -> dict[str, list[float]]:
        settings = task.settings
        arguments = {
            "columns": task.table.columns,
            "trees": task.trees,
            "max_features": task.max_features,
            "max_depth": task.max_depth or 0,
            "bootstrap": task.bootstrap,
            "random_cuts": task.random_cuts,
            "importance": importance,
            "predict": predict,
            "jobs": settings.jobs,
            "repeats": settings.repeats,
            "budget": settings.budget,
            "warm_up_rows": base.WARM_UP_ROWS,
            "batch_calls": base.BATCH_CALLS,
            "batch_seconds": base.BATCH_SECONDS,
            "one_row_calls": base.ONE_ROW_CALLS,
            "one_row_seconds": base.ONE_ROW_SECONDS,
        }
        script = Path(__file__).with_suffix(".R")
        pairs = [f"{name}={value}" for name, value in arguments.items()]
        output = run_command(["Rscript", script, task.table.folder, *pairs], jobs=settings.jobs)
        lines = [line.split() for line in output.splitlines() if line.startswith("result ")]
        return {name: [float(value) for value in values] for _, name, *values in lines if values}
