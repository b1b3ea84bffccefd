"""An afternoon's usual calls. It prints, as JSON, how long each compiled and a digest of its result.

The start-up suite runs this file as a script against any version of fastforest, so it uses only names that
the first release had.
"""

import hashlib
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numba.core import event

import fastforest as ff


def calls(jobs: int, folder: Path) -> dict[str, Callable[[], Any]]:
    generator = np.random.default_rng(0)
    X = generator.normal(size=(1_000, 8))
    y = X[:, 0] + X[:, 1] * X[:, 2] + generator.normal(size=len(X))
    two, three = y > 0, np.digitize(y, [-1, 1])
    levels = pl.Series(generator.choice(list("abcdefghijkl"), len(X)))
    frame = pl.DataFrame(np.where(X > 2, np.nan, X)).with_columns(level=levels)
    usual: dict[str, Any] = {"n_estimators": 30, "n_jobs": jobs, "random_state": 0}
    forest = ff.RandomForestRegressor(oob_score=True, **usual)

    def shares(model: Any, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        return model.fit(X, y).predict_proba(X)

    def reloaded() -> np.ndarray:
        forest.save(folder / "forest.ff")
        return ff.load(folder / "forest.ff").predict(frame)

    monotonic = ff.RandomForestRegressor(monotonic_cst=[1] + [0] * 7, **usual)
    return {
        "regression on a frame": lambda: forest.fit(frame, y).predict(frame),
        "intervals": lambda: forest.predict_interval(frame),
        "importance": lambda: ff.inspection.oob_importance(forest, frame, y).importances_mean,
        "Shapley values": lambda: ff.inspection.shap_values(forest, frame[:10]).values,
        "save and load": reloaded,
        "monotonic_cst": lambda: monotonic.fit(X, y).predict(X),
        "two classes": lambda: shares(ff.RandomForestClassifier(**usual), X, two),
        "three classes": lambda: shares(ff.RandomForestClassifier(**usual), X, three),
        "entropy": lambda: shares(ff.RandomForestClassifier(criterion="entropy", **usual), X, three),
        "extra trees": lambda: shares(ff.ExtraTreesClassifier(**usual), X, two),
        "max_leaf_nodes": lambda: shares(ff.RandomForestClassifier(max_leaf_nodes=16, **usual), X, two),
        "pruned tree": lambda: shares(ff.PrunedTreeClassifier(random_state=0), X, two),
        "float32": lambda: shares(ff.RandomForestClassifier(**usual), X.astype(np.float32), two),
        "LassoCV": lambda: ff.linear.LassoCV(random_state=0).fit(X, y).predict(X),
    }


def measure(call: Callable[[], Any]) -> dict[str, Any]:
    spans: list[float] = []
    with event.install_timer("numba:compile", spans.append):
        result = np.ascontiguousarray(call())
    return {"seconds": sum(spans), "digest": hashlib.sha256(result.tobytes()).hexdigest()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="fastforest-bench-") as scratch:
        print(
            json.dumps({name: measure(call) for name, call in calls(int(sys.argv[1]), Path(scratch)).items()})
        )
