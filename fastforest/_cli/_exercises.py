"""Tiny fits that between them call each compiled form of each kernel. `warmup` and the wheel run them.

A fit whose kernels are compiled takes milliseconds, so each step tries every mix of its options.
"""

import pickle
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

import fastforest
from fastforest import inspection, linear
from fastforest.kernels import criteria

_ROWS = 60
_LONG_ROWS = 70_000  # Enough distinct values for the widest ranks.
_WIDE_COLUMNS = 2_500  # Enough for permutation importance to take a row at a time.
_MANY_CLASSES = 600


def _levels(count: int) -> pl.Series:
    return pl.Series(np.arange(_ROWS) % count).cast(pl.String)


_X = np.random.default_rng(0).normal(size=(_ROWS, 4))
_WIDE = np.random.default_rng(0).normal(size=(_ROWS, 2 * _ROWS))
_GAPPY = np.where(_X > 1.5, np.nan, _X)
_NUMBERS = np.exp(_X[:, 0]) + _X[:, 1] ** 2
_TARGETS = (_NUMBERS, np.arange(_ROWS) % 2, np.arange(_ROWS) % 3)
_LIFETIMES = {"event": _TARGETS[2] > 0, "time": _NUMBERS}
_PLAIN = (_X, _X.astype(np.float32))
_MIXED = tuple(
    pl.DataFrame(_GAPPY.astype(dtype)).with_columns(few=_levels(4), many=_levels(12))
    for dtype in (np.float64, np.float32)
)
_SPARSE = (sparse.csr_array(_X), sparse.csr_array(_GAPPY))
_EVERY_TABLE = _PLAIN + _MIXED + _SPARSE
_FAMILIES = ("RandomForest", "ExtraTrees")


def _model(family: str, y: np.ndarray, **parameters: Any) -> Any:
    kind = "Regressor" if y.dtype.kind == "f" else "Classifier"
    return getattr(fastforest, family + kind)(random_state=0, **parameters)


def _forest(family: str, X: Any, y: np.ndarray, **parameters: Any) -> Any:
    return _model(family, y, n_estimators=20, bootstrap=True, oob_score=True, **parameters).fit(X, y)


def _forests(family: str, tables: tuple[Any, ...], targets: tuple[np.ndarray, ...] = _TARGETS) -> None:
    for X, y, leaf in product(tables, targets, (1, 5)):
        forest = _forest(family, X, y, min_samples_leaf=leaf)
        inspection.oob_importance(forest, X, y)
        for model in (forest, pickle.loads(pickle.dumps(forest))):
            _ = model.predict(X), model.feature_importances_
            (model.predict_interval if y is _NUMBERS else model.predict_set)(X, 0.5)


def _pruned_trees() -> None:
    for X, y in product(_PLAIN + _MIXED, _TARGETS):
        _model("PrunedTree", y, cv=2).fit(X, y).decision_path(X)
        _model("DecisionTree", y, ccp_alpha=0.01).fit(X, y).to_text()


def _layouts() -> None:
    """Fit on every layout of ranks, which goes by a column's type and its number of values."""
    numbers = np.random.default_rng(0).normal(size=_LONG_ROWS)
    long = np.column_stack(
        [numbers, numbers.round(1), numbers.round(3), *np.round([numbers, 1000 * numbers])]
    )
    for dtype, order, rows in product((np.float64, np.float32), "CF", (_ROWS, _LONG_ROWS)):
        X = np.asarray(long[:rows], dtype, order=order)  # type: ignore[call-overload]
        _model("RandomForest", numbers, n_estimators=1, max_depth=1).fit(X, numbers[:rows]).predict(X)


def _linear_models(tables: tuple[Any, ...]) -> None:
    models = [linear.LinearRegression(), linear.RidgeCV(), linear.BayesianRidge(), linear.Lasso(0.01)]
    models += [linear.ElasticNetCV(alphas=5, cv=2), linear.PolynomialRegression(1), linear.RBFRegression()]
    for X, model in product(tables, models):
        if model.__sklearn_tags__().input_tags.sparse or not sparse.issparse(X):
            model.fit(X, _NUMBERS).predict(X)


def _likelihoods() -> None:
    for X in (*_PLAIN, _WIDE, _SPARSE[0]):
        linear.PoissonElasticNetCV(alphas=5, cv=2).fit(X, _NUMBERS).predict(X)
        for y in _TARGETS[1:]:
            linear.LogisticElasticNet().fit(X, y).predict(X)
        cox = linear.CoxElasticNetCV(alphas=5, cv=2, penalty_factor=np.arange(X.shape[1]))
        cox.fit(X, _LIFETIMES).predict(X)


def _fit_every_way(targets: tuple[np.ndarray, ...], is_monotonic: bool = False, **parameters: Any) -> None:
    weights = (None, np.linspace(0.5, 2, _ROWS), np.geomspace(1e-9, 1e9, _ROWS))
    for family, X, y, weight, leaf in product(_FAMILIES, _EVERY_TABLE, targets, weights, (1, 5)):
        forest = _model(family, y, n_estimators=4, bootstrap=True, oob_score=True, min_samples_leaf=leaf)
        directions = [1] + [0] * (X.shape[1] - 1) if is_monotonic else None
        forest.set_params(monotonic_cst=directions, **parameters).fit(X, y, sample_weight=weight)
        _ = forest.predict(X), forest.feature_importances_


def _criterion(name: str, targets: tuple[np.ndarray, ...]) -> None:
    several = np.column_stack([targets[-1], targets[-1][::-1]])
    _fit_every_way((*targets, several), criterion=name)
    _fit_every_way(targets[:1], criterion=name, is_monotonic=True)
    _fit_every_way(targets[:1], criterion=name, max_leaf_nodes=4, ccp_alpha=0.01)


def _sparse_tables() -> None:
    _forests("RandomForest", _SPARSE)
    _linear_models(_SPARSE[:1])


def _other_bags() -> None:
    weights, groups = np.linspace(0.5, 2, _ROWS), np.arange(_ROWS) // 2
    for sampling, y, replace in product(("uniform", "weighted", "balanced"), _TARGETS[1:], (True, False)):
        forest = _model(
            "RandomForest", y, n_estimators=4, sampling=sampling, replace=replace, max_samples=0.5
        )
        for options in ({}, {"sample_weight": weights}, {"sample_weight": weights, "groups": groups}):
            forest.fit(_X, y, **options)
        forest.set_params(n_estimators=1).fit(_X, y)  # A tree that is grown alone fills its own bag.


def _honest_forests() -> None:
    for X in _EVERY_TABLE:
        _forest("RandomForest", X, _NUMBERS, honest=True)


def _weighted_columns() -> None:
    _model("RandomForest", _NUMBERS, n_estimators=1, feature_weights={0: 2}).fit(_X, _NUMBERS)


def _tables_on_disk() -> None:
    long = np.random.default_rng(0).normal(size=(_LONG_ROWS, 8))
    for dtype, y in product((np.float64, np.float32), (long[:, 0], long[:, 0] > 0)):
        forest = _model("RandomForest", y, n_estimators=1, oob_score=True, memory_limit="8MB")
        forest.fit(long.astype(dtype), y)
    with tempfile.TemporaryDirectory(prefix="fastforest-", ignore_cleanup_errors=True) as folder:
        source = Path(folder, "table.parquet")
        _MIXED[0].with_columns(y=_NUMBERS).write_parquet(source)
        dataset = fastforest.Dataset.build(source, "y", Path(folder, "table.ffd"), verbose=False)
        _model("RandomForest", _NUMBERS, n_estimators=1).fit(dataset)


def _many_classes() -> None:
    """Fit enough classes for a tree's nodes to be pooled in pieces."""
    rows = np.arange(4 * _MANY_CLASSES)
    labels = rows // 2 % _MANY_CLASSES
    _ = _model("ExtraTree", labels).fit(rows[:, None] * 1.0, labels).feature_importances_


def _survival() -> None:
    y = pl.DataFrame(_LIFETIMES)
    for family, X in product((fastforest.RandomSurvivalForest, fastforest.ExtraSurvivalTrees), _EVERY_TABLE):
        forest = family(20, min_samples_leaf=3, bootstrap=True, oob_score=True, random_state=0).fit(X, y)
        inspection.oob_importance(forest, X, y)
        for model in (forest, pickle.loads(pickle.dumps(forest))):
            _ = model.score(X, y), model.predict_survival_function(X), model.predict_time(X)


def _competing_risks() -> None:
    y = pl.DataFrame({"event": _TARGETS[2], "time": _NUMBERS + 1, "entry": _NUMBERS / 2})
    for X in _MIXED:
        forest = fastforest.CompetingRisksForest(20, min_samples_leaf=3, oob_score=True, random_state=0)
        for model in (forest.fit(X, y), pickle.loads(pickle.dumps(forest))):
            _ = model.score(X, y), model.predict_cumulative_incidence(X), model.oob_cumulative_incidence()


def _isolation() -> None:
    for X in _EVERY_TABLE:
        fastforest.IsolationForest(n_estimators=2, max_features=3).fit(X).predict(X)
    for X in _PLAIN:
        fastforest.IsolationForest(n_estimators=9, random_state=0).fit(X).predict(np.tile(X, (20, 1)))


def _causal_forests() -> None:
    for X in _EVERY_TABLE:
        for groups in None, np.arange(_ROWS) // 2:
            forest = fastforest.CausalForest(60, min_samples_leaf=1, random_state=0)
            forest.fit(X, _NUMBERS, _WIDE[:, -1] > 0, groups=groups).predict(X, return_std=True)


def _quantiles() -> None:
    for X in _PLAIN:
        forest = fastforest.RandomForestQuantileRegressor(20, oob_score=True, random_state=0).fit(X, _NUMBERS)
        for model in (forest, pickle.loads(pickle.dumps(forest))):
            _ = model.predict(X), model.oob_quantiles([0.1, 0.9])
    long = np.arange(10.0 * _ROWS)  # Large leaves are searched.
    fastforest.RandomForestQuantileRegressor(2, max_depth=1).fit(long[:, None], long).predict(long[:, None])


def _wide_tables() -> None:
    wide = np.random.default_rng(0).normal(size=(_ROWS, _WIDE_COLUMNS))
    for X, y in product((wide, wide.astype(np.float32)), _TARGETS):
        inspection.oob_importance(_forest("RandomForest", X, y), X, y)


def _inspection() -> None:
    for X, y in product(_EVERY_TABLE, _TARGETS):
        forest = _forest("RandomForest", X, y)
        inspection.oob_curve(forest, X, y)
        inspection.shap_values(forest, X)
        inspection.proximity(forest, X)
        neighbours = inspection.ForestNeighbors(forest).fit(X, y)
        _ = neighbours.weights(X), neighbours.kneighbors(X, 2)
        if y is _NUMBERS:
            neighbours.quantiles(X, [0.5])


# Neighbours share few kernels, since they may compile at the same time.
COMMON: dict[str, Callable[[], None]] = {
    "regression forests": partial(_forests, "RandomForest", _PLAIN + _MIXED, _TARGETS[:1]),
    "linear models": partial(_linear_models, (*_PLAIN, _WIDE)),
    "forests of three or more classes": partial(_forests, "RandomForest", _PLAIN + _MIXED, _TARGETS[2:]),
    "long tables": _layouts,
    "forests of two classes": partial(_forests, "RandomForest", _PLAIN + _MIXED, _TARGETS[1:2]),
    "extra trees": partial(_forests, "ExtraTrees", _PLAIN + _MIXED),
    "pruned trees": _pruned_trees,
}
RARE: dict[str, Callable[[], None]] = {
    "sparse tables": _sparse_tables,
    "logistic, Poisson and Cox models": _likelihoods,
    "inspection": _inspection,
    "weighted and balanced bags": _other_bags,
    "honest forests": _honest_forests,
    "weighted columns": _weighted_columns,
    "tables on disk": _tables_on_disk,
    "survival": _survival,
    "competing risks": _competing_risks,
    "causal forests": _causal_forests,
    "quantile forests": _quantiles,
    "isolation forests": _isolation,
    "wide tables": _wide_tables,
    "many classes": _many_classes,
    **{
        f"{criterion.names[0]}, with every option": partial(_criterion, criterion.names[0], targets)
        for task, targets in (("regression", _TARGETS[:1]), ("classification", _TARGETS[1:]))
        for criterion in criteria.for_task(task)
    },
}
EVERY = COMMON | RARE
