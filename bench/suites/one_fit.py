"""Fits and times the case in each file that its standard input names, and prints each result as JSON.

The versions suite runs this file as a script against any version of fastforest, so it uses only names that
release 0.2 had.
"""

import json
import pickle
import sys
import warnings
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

import fastforest
from fastforest.bench.measure import PeakMemory, timed


def measure(
    name: str, parameters: dict[str, Any], X: Any, y: Any, X_test: Any, y_test: Any
) -> dict[str, Any]:
    model = getattr(fastforest, name)(**parameters)
    # Watching memory hands freed pages back first, which would slow every repeat of a tiny fit.
    peak = PeakMemory()
    with peak if parameters.get("random_state") == 0 else nullcontext():
        fit_seconds, _ = timed(model.fit, X, y)
    predict_seconds, prediction = timed(model.predict, X_test)
    if y_test.dtype.names:
        error = 1 - model.score(X_test, y_test)
    elif y_test.dtype.kind == "i":
        error = np.mean(prediction != y_test)
    else:
        error = np.sqrt(np.mean((prediction - y_test) ** 2))
    return {"fit": fit_seconds, "predict": predict_seconds, "peak": peak.bytes, "error": float(error)}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for line in sys.stdin:
        path, changes = json.loads(line)
        name, parameters, table = pickle.loads(Path(path).read_bytes())
        print(json.dumps(measure(name, parameters | changes, *table)), flush=True)
