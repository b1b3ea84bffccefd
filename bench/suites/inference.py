"""Standard errors and p-values against the truth, which only a simulation with fresh tables can show."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import fastforest
from fastforest import inspection
from fastforest.bench.report import Column, Row, Section, progress
from fastforest.bench.settings import Settings

Table = tuple[np.ndarray, np.ndarray]
_ROWS, _POINTS, _SMALL_FOREST = 300, 50, 100
_NOISE_VALUES = 2, 10, 100, 1000
_NOISE_ROWS, _NOISE_TREES = 1000, 30


def _friedman(random: np.random.Generator, n_rows: int) -> Table:
    X = random.random((n_rows, 10))
    mean = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]
    return X, mean + random.normal(size=n_rows)


def _noisy_plane(random: np.random.Generator, n_rows: int) -> Table:
    X = random.random((n_rows, 5))
    return X, 2 * X[:, 0] + X[:, 1] + random.normal(size=n_rows)


def _two_classes(random: np.random.Generator, n_rows: int) -> Table:
    X = random.random((n_rows, 6))
    return X, 4 * (X[:, 0] + X[:, 1] - 1.25) > random.logistic(size=n_rows)


_REGRESSOR, _CLASSIFIER = "RandomForestRegressor", "RandomForestClassifier"
_SPREAD_CASES: dict[str, tuple[Callable[..., Table], str, dict[str, Any]]] = {
    "friedman": (_friedman, _REGRESSOR, {}),
    "plane": (_noisy_plane, _REGRESSOR, {}),
    "plane-large-leaves": (_noisy_plane, _REGRESSOR, {"min_samples_leaf": 10}),
    "plane-subsampled": (_noisy_plane, _REGRESSOR, {"replace": False}),
    "classes": (_two_classes, _CLASSIFIER, {}),
    "classes-balanced": (_two_classes, _CLASSIFIER, {"sampling": "balanced"}),
}
# The estimator, the noise columns of each size, whether they are categories, and the tables for each repeat.
_NOISE_CASES = {
    "few-columns": (_REGRESSOR, 1, False, 5),
    "few-categories": (_CLASSIFIER, 1, True, 5),
    "many-columns": (_CLASSIFIER, 25, False, 1),
}
_TWO_PLACES, _FOUR_PLACES = "{:.2f}".format, "{:.4f}".format
_SPREAD_COLUMNS = [
    Column("case", "case"),
    Column("true_spread", "true spread", "{:.3f}".format),
    Column("standard_error", "standard error", "{:.3f}".format),
    Column("ratio", "ratio", _TWO_PLACES),
    Column("lowest_ratio", "10% of points below", _TWO_PLACES),
    Column("highest_ratio", "10% above", _TWO_PLACES),
]
_NOISE_COLUMNS = [
    Column("case", "case"),
    Column("column", "column"),
    Column("tests", "tests", "{:,}".format),
    Column("plain", "feature_importances_", _FOUR_PLACES),
    Column("corrected", "corrected", _FOUR_PLACES),
    Column("significant", "p < 0.05", "{:.1%}".format),
]


def run(settings: Settings) -> list[Section]:
    spreads = Section("Standard errors", _SPREAD_COLUMNS)
    noise = Section("Corrected importance", _NOISE_COLUMNS)
    for case in settings.chosen_tables([*_SPREAD_CASES, *_NOISE_CASES]):
        progress(f"simulating {case}")
        if case in _SPREAD_CASES:
            spreads.rows.append({"case": case} | _compare_spreads(settings, *_SPREAD_CASES[case]))
        else:
            noise.rows += [{"case": case} | row for row in _test_noise(settings, *_NOISE_CASES[case])]
    spreads.notes.append(
        f"Means over {_POINTS} fixed points. The true spread is over {10 * settings.repeats} fresh tables of "
        f"{settings.rows or _ROWS:,} rows, and the standard error is the mean over {settings.repeats} more, "
        f"with {settings.trees:,} trees."
    )
    noise.notes.append(
        f"Fresh tables of {settings.rows or _NOISE_ROWS:,} rows, and {_NOISE_TREES} trees a round. Each has "
        "one strong column, one weak one of two values, and noise."
    )
    return [section for section in (spreads, noise) if section.rows]


def _forest(
    settings: Settings, name: str, n_trees: Any, random: np.random.Generator, **parameters: Any
) -> Any:
    seed = int(random.integers(2**32))
    return getattr(fastforest, name)(n_trees, n_jobs=settings.jobs, random_state=seed, **parameters)


def _compare_spreads(settings: Settings, make: Callable[..., Table], name: str, parameters: dict) -> Row:
    random, n_rows = np.random.default_rng(settings.seeds), settings.rows or _ROWS
    points, _ = make(random, _POINTS)
    halves, errors = [], []
    for _ in range(10 * settings.repeats):
        table = make(random, n_rows)
        pair = (
            _forest(settings, name, _SMALL_FOREST // 2, random, **parameters).fit(*table) for _ in range(2)
        )
        halves.append([_last_column(getattr(f, "predict_proba", f.predict)(points)) for f in pair])
    # Two small forests on one table share the table's part of the variance, and none of the seed's part.
    first, second = np.swapaxes(halves - np.mean(halves, axis=0), 0, 1)
    of_table = (first * second).sum(axis=0) / (len(halves) - 1)
    of_seed = np.mean((first - second) ** 2, axis=0) / 2 * (_SMALL_FOREST // 2) / (settings.trees or 1)
    truth = np.sqrt(of_table.clip(0) + of_seed)
    for _ in range(settings.repeats):
        forest = _forest(settings, name, settings.trees, random, **parameters).fit(*make(random, n_rows))
        errors.append(_last_column(inspection.standard_error(forest, points)))
    found = np.mean(errors, axis=0)
    lowest, highest = np.quantile(found / truth, [0.1, 0.9])
    return {
        "true_spread": truth.mean(),
        "standard_error": found.mean(),
        "ratio": found.mean() / truth.mean(),
        "lowest_ratio": lowest,
        "highest_ratio": highest,
    }


def _last_column(predictions: np.ndarray) -> np.ndarray:
    return predictions.reshape(len(predictions), -1)[:, -1]


def _test_noise(settings: Settings, name: str, n_each: int, are_categories: bool, n_tables: int) -> list[Row]:
    random, n_rows = np.random.default_rng(settings.seeds), settings.rows or _NOISE_ROWS
    sizes = np.repeat(_NOISE_VALUES, n_each)
    categories = list(range(2, 2 + len(sizes))) if are_categories else None
    found = []
    for _ in range(n_tables * settings.repeats):
        strong, weak = random.normal(size=n_rows), random.integers(2, size=n_rows)
        X = np.column_stack([strong, weak, random.integers(sizes, size=(n_rows, len(sizes)))])
        numbers = strong + 0.5 * weak + random.normal(size=n_rows)
        y = numbers > 0 if name == _CLASSIFIER else numbers
        forest = _forest(settings, name, _NOISE_TREES, random, categorical_features=categories)
        with warnings.catch_warnings(action="ignore"):  # A category of 1,000 levels looks like an ID.
            result = inspection.corrected_importance(forest, X, y, random_state=forest.random_state)
            plain = forest.fit(X, y).feature_importances_
        found.append([plain, result.importances_mean, result.p_values < 0.05])
    kinds = np.array(["strong", "weak", *(f"noise of {size:,} values" for size in sizes)])
    groups = {kind: kinds == kind for kind in kinds.tolist()} | {"all noise": np.arange(len(kinds)) >= 2}
    means = np.mean(found, axis=0)
    return [
        {"column": kind, "tests": len(found) * int(members.sum())}
        | dict(zip(("plain", "corrected", "significant"), means[:, members].mean(axis=1), strict=True))
        for kind, members in groups.items()
    ]
