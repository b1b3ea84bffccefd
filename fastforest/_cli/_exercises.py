"""Tiny fits that between them call each compiled form of each kernel.

The grower is compiled once for each mix of: numbers or two classes, more classes, or the general search;
dense or sparse; categories and gaps or none; random cuts or the best; and a limit on leaves or none.
"""

import pickle
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

import fastforest
from fastforest import inspection, linear

_ROWS = 60
_X = np.random.default_rng(0).normal(size=(_ROWS, 4))
_WIDE = np.random.default_rng(0).normal(size=(_ROWS, 2 * _ROWS))
_GAPPY = np.where(_X > 1.5, np.nan, _X)
_NUMBERS = _X[:, 0] + _X[:, 1] ** 2
_TARGETS = (_NUMBERS, np.arange(_ROWS) % 2, np.arange(_ROWS) % 3)
_PLAIN = (_X, _X.astype(np.float32))
_MIXED = tuple(
    pl.DataFrame(_GAPPY.astype(dtype)).with_columns(level=pl.Series(list("abcd") * (_ROWS // 4)))
    for dtype in (np.float64, np.float32)
)
_SPARSE = (sparse.csr_array(_X), sparse.csr_array(_GAPPY))
_FAMILIES = ("RandomForest", "ExtraTrees")


def _model(family: str, y: np.ndarray, **parameters: Any) -> Any:
    kind = "Regressor" if y.dtype.kind == "f" else "Classifier"
    return getattr(fastforest, family + kind)(random_state=0, **parameters)


def _forest(family: str, X: Any, y: np.ndarray, **parameters: Any) -> Any:
    return _model(family, y, n_estimators=20, bootstrap=True, oob_score=True, **parameters).fit(X, y)


def _forests(family: str, tables: tuple[Any, ...]) -> None:
    for X, y, leaf in product(tables, _TARGETS, (1, 5)):
        forest = _forest(family, X, y, min_samples_leaf=leaf)
        inspection.oob_importance(forest, X, y)
        for model in (forest, pickle.loads(pickle.dumps(forest))):
            _ = model.predict(X), model.feature_importances_
            (model.predict_interval if y is _NUMBERS else model.predict_set)(X, 0.5)


def _pruned_trees() -> None:
    for X, y in product(_PLAIN, _TARGETS):
        _model("PrunedTree", y, cv=2).fit(X, y).decision_path(X)


def _linear_models(tables: tuple[Any, ...]) -> None:
    models = [linear.LinearRegression(), linear.RidgeCV(), linear.BayesianRidge(), linear.Lasso(0.01)]
    models += [linear.ElasticNetCV(alphas=5, cv=2), linear.PolynomialRegression(1), linear.RBFRegression()]
    for X, model in product(tables, models):
        if model.__sklearn_tags__().input_tags.sparse or not sparse.issparse(X):
            model.fit(X, _NUMBERS).predict(X)


def _other_criteria() -> None:
    cases = [(_NUMBERS, "absolute_error"), (_TARGETS[2], "entropy"), (_X[:, :2], "squared_error")]
    for family, X, (y, criterion), limit in product(_FAMILIES, _PLAIN + _MIXED, cases, (None, 4)):
        _forest(family, X, y, criterion=criterion, max_leaf_nodes=limit).predict(X)


def _limited_leaves() -> None:
    for family, X, y in product(_FAMILIES, (_X, _GAPPY), _TARGETS):
        _forest(family, X, y, max_leaf_nodes=4)


def _sparse_tables() -> None:
    for family, X, y, limit in product(_FAMILIES, _SPARSE, _TARGETS, (None, 4)):
        _forest(family, X, y, max_leaf_nodes=limit).predict(X)
    _linear_models(_SPARSE[:1])


def _inspection() -> None:
    for X, y in product(_PLAIN + _MIXED, _TARGETS):
        forest = _forest("RandomForest", X, y)
        inspection.oob_curve(forest, X, y)
        inspection.shap_values(forest, X)
        inspection.proximity(forest, X)
        neighbours = inspection.ForestNeighbors(forest).fit(X, y)
        _ = neighbours.weights(X), neighbours.kneighbors(X, 2)
        if y is _NUMBERS:
            neighbours.quantiles(X, [0.5])


COMMON: dict[str, Callable[[], None]] = {
    "forests and trees": partial(_forests, "RandomForest", _PLAIN),
    "with categories and gaps": partial(_forests, "RandomForest", _MIXED),
    "extra trees": partial(_forests, "ExtraTrees", _PLAIN + _MIXED),
    "pruned trees": _pruned_trees,
    "linear models": partial(_linear_models, (*_PLAIN, _WIDE)),
}
RARE: dict[str, Callable[[], None]] = {
    "other criteria, and several outputs": _other_criteria,
    "max_leaf_nodes": _limited_leaves,
    "sparse tables": _sparse_tables,
    "inspection": _inspection,
}
EVERY = COMMON | RARE
