"""AutoForest and its peers, each at its own defaults, scored on their probabilities."""

import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

import fastforest
from fastforest.bench.datasets.catalogue import to_array
from fastforest.bench.datasets.splits import Split
from fastforest.bench.engines.defaults import is_text
from fastforest.bench.engines.ours import without_compiling
from fastforest.bench.measure import PeakMemory
from fastforest.bench.report import Row, progress
from fastforest.bench.settings import Settings

AUTO, FOREST = "auto-forest", "random-forest"
COVERAGE = 0.9
_LEAST_PROBABILITY = 1e-3  # For the log loss, or one forest's probability of 0 would decide it.

Prepared = tuple[Any, Any, Any, dict[str, Any]]  # A model, X, the test's X, and further arguments of `fit`.


def _model(module: Any, stem: str, split: Split, **parameters: Any) -> Any:
    kind = getattr(module, stem + ("Classifier" if split.n_classes else "Regressor"))
    return kind(random_state=split.seed, **parameters)


def _forest_parameters(settings: Settings) -> dict[str, int]:
    return {"n_jobs": settings.jobs} | ({"n_estimators": settings.trees} if settings.trees else {})


def _ours(stem: str) -> Callable[[Split, Settings], Prepared]:
    return lambda split, settings: (
        _model(fastforest, stem, split, **_forest_parameters(settings)),
        split.table.X,
        split.table.X_test,
        {},
    )


def _codes(split: Split) -> list[np.ndarray]:
    return np.split(to_array(pl.concat([split.table.X, split.table.X_test])), [len(split.table.y)])


def _texts(split: Split) -> list[int]:
    return [place for place, column in enumerate(split.table.X) if is_text(column)]


def _scikit_learn(split: Split, settings: Settings) -> Prepared:
    from sklearn import ensemble

    X, X_test = _codes(split)
    return _model(ensemble, "RandomForest", split, **_forest_parameters(settings)), X, X_test, {}


def _lightgbm(split: Split, settings: Settings) -> Prepared:
    import lightgbm

    X, X_test = _codes(split)
    model = _model(lightgbm, "LGBM", split, n_jobs=settings.jobs, verbose=-1)
    return model, X, X_test, {"categorical_feature": _texts(split)}


def _catboost(split: Split, settings: Settings) -> Prepared:
    import catboost
    import pandas as pd

    texts = _texts(split)
    X, X_test = (
        pd.DataFrame(part).fillna(dict.fromkeys(texts, -1)).astype(dict.fromkeys(texts, int))
        for part in _codes(split)
    )
    quiet = {"verbose": False, "allow_writing_files": False}
    model = _model(catboost, "CatBoost", split, thread_count=settings.jobs, **quiet)
    return model, X, X_test, {"cat_features": texts}


PEERS = {"scikit-learn": _scikit_learn, "lightgbm": _lightgbm, "catboost": _catboost}  # By package.
_ENGINES = {AUTO: _ours("AutoForest"), FOREST: _ours("RandomForest"), **PEERS}


def measure_splits(engine: str, splits: Sequence[Split], settings: Settings) -> list[Row]:
    """Fit and score one engine on each split."""
    rows = []
    with warnings.catch_warnings(action="ignore"):  # Of IDs and new levels, which tables as they are have.
        for turn, split in enumerate(splits):
            if turn == 0 or (engine in (AUTO, FOREST) and split.name != splits[turn - 1].name):
                _warm_up(engine, split, settings)
            rows.append(without_compiling(_measure, engine, split, settings))
            progress(f"  {split.name}: {rows[-1]['error']:.4g}")
    return rows


def _warm_up(engine: str, split: Split, settings: Settings) -> None:
    """Load the library, and the kernels that this kind of table needs."""
    X, y = split.table.sample(200)
    model, X, _, options = _ENGINES[engine](split._replace(table=split.table._replace(X=X, y=y)), settings)
    model.set_params(n_estimators=10).fit(X, y, **options)


def _measure(engine: str, split: Split, settings: Settings) -> Row:
    model, X, X_test, options = _ENGINES[engine](split, settings)
    y, y_test = split.table.y, split.table.y_test
    with PeakMemory() as peak:
        wall, cpu = time.perf_counter(), time.process_time()
        model.fit(X, y, **options)
        row: Row = {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
    predicted = model.predict_proba(X_test) if split.n_classes else model.predict(X_test)
    row |= {"table": split.name, "seed": split.seed, "engine": engine, "peak_bytes": peak.bytes}
    row |= _errors(model, predicted, y_test, split.n_classes)
    if engine != AUTO:
        return row
    honest = model.oob_decision_function_ if split.n_classes else model.oob_prediction_
    row |= {
        "members": model.members_,
        "out_of_bag_error": _errors(model, honest, y, split.n_classes)["error"],
    }
    if not split.n_classes:
        lower, upper = model.predict_interval(X_test, COVERAGE).T
        row["coverage"] = float(np.mean((lower <= y_test) & (y_test <= upper)))
    return row


def _errors(model: Any, predicted: np.ndarray, y: np.ndarray, n_classes: int) -> Row:
    if not n_classes:
        return {"error": float(np.sqrt(np.nanmean((predicted - y) ** 2)))}
    shares = np.zeros((len(y), n_classes))
    shares[:, model.classes_] = predicted  # The training rows may lack a class.
    return {
        "error": float(np.sqrt(np.nanmean((shares - np.eye(n_classes)[y]) ** 2))),
        "log_loss": float(-np.log(shares[np.arange(len(y)), y].clip(_LEAST_PROBABILITY)).mean()),
        "error_rate": float(np.mean(shares.argmax(axis=1) != y)),
    }
