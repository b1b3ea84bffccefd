"""Rare classes: balanced and weighted bags, sets by class and calibrated probabilities, on held-out rows."""

import warnings
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from sklearn import metrics

from fastforest.bench.datasets import catalogue
from fastforest.bench.datasets.table import Table
from fastforest.bench.engines.base import Task
from fastforest.bench.isolate import run_isolated
from fastforest.bench.measure import median_seconds, ratio
from fastforest.bench.report import Column, Row, Section, figure, percent, repeats_note, times
from fastforest.bench.settings import Settings

_OURS, _IMBLEARN, _SKLEARN = "fastforest", "imbalanced-learn", "scikit-learn"
_WEIGHTED = {"class_weight": "balanced", "max_samples": 500}
# For each kind of bag: our parameters, the peer, and its parameters.
_BAGS: dict[str, tuple[dict[str, Any], str, dict[str, Any]]] = {
    "balanced": ({"sampling": "balanced"}, _IMBLEARN, {}),
    "weighted": ({"sampling": "weighted"} | _WEIGHTED, _SKLEARN, _WEIGHTED),
}
_CALIBRATION = "calibration"  # The case that times nothing, and takes longest.
_COVERAGES = 0.9, 0.95, 0.99
_METHODS = "sigmoid", "isotonic"

_KEYS, _FOUR_PLACES = [Column("table", "table"), Column("sampling", "sampling")], "{:.4f}".format
_BAG_COLUMNS = [
    Column("engine", "engine"),
    Column("recall", "recall", _FOUR_PLACES),
    Column("auc", "AUC", _FOUR_PLACES),
    Column("fit_seconds", "fit s", figure),
    Column("fit_ratio", "/ ours", times),
]
_SET_COLUMNS = [
    Column("label", "class"),
    Column("rows", "test rows", "{:,}".format),
    Column("asked", "asked", percent),
    Column("covered", "covered", "{:.2%}".format),
    Column("standard_error", "standard error", "{:.2%}".format),
    Column("without_by_class", "without by_class", "{:.2%}".format),
    Column("size", "mean size", "{:.2f}".format),
]
_LOSS_COLUMNS = [
    *(Column(name, name, "{:.5f}".format) for name in ("shares", "calibrated", *_METHODS)),
    Column("ratio", "calibrated / better peer", "{:.3f}".format),
]


def run(settings: Settings) -> list[Section]:
    peers, isolated = settings.chosen_peers([_IMBLEARN, _SKLEARN]), partial(run_isolated, jobs=settings.jobs)
    bags, sets = Section("Bags", _KEYS + _BAG_COLUMNS), Section("Sets by class", _KEYS + _SET_COLUMNS)
    losses = Section("Log loss", _KEYS + _LOSS_COLUMNS)
    cases = settings.chosen_variants([*_BAGS, _CALIBRATION])
    with catalogue.tasks(settings, catalogue.IMBALANCED) as tasks:
        for task, case in product(tasks, cases):
            if case in _BAGS:
                _compare_bags(bags, task, case, peers)
                continue
            for sampling in "uniform", "balanced":
                keys = {"table": task.table.name, "sampling": sampling}
                label = f"calibrating {sampling} bags on {task.table.name}"
                if found := losses.attempt(label, isolated, _calibration, task, sampling, _SKLEARN in peers):
                    losses.rows.append(keys | found[0])
                    sets.rows += [keys | row for row in found[1]]
    bags.notes += [
        "Weighted bags have class_weight='balanced' and max_samples=500. Every engine gets text as codes.",
        f"Recall and AUC are means over {len(settings.seeds)} seeds. {repeats_note(settings)}",
    ]
    sets.notes.append(
        "The standard error counts both the training and the test rows of the class. A set always holds the "
        "predicted class, so a class is covered at least as often as it is recalled."
    )
    losses.notes.append("The peers are CalibratedClassifierCV's two methods on 5 refits of the same forest.")
    return [section for section in (bags, sets, losses) if section.rows or section.failed]


def _compare_bags(section: Section, task: Task, sampling: str, peers: list[str]) -> None:
    our_parameters, peer, peer_parameters = _BAGS[sampling]
    engines, rows = {_OURS: our_parameters}, {}
    if peer in peers and section.has(peer):
        engines[peer] = peer_parameters
    for engine, parameters in engines.items():
        label = f"{engine}, {sampling} bags on {task.table.name}"
        measure = partial(run_isolated, _measure_bags, task, engine, parameters, jobs=task.settings.jobs)
        if row := section.attempt(label, measure, ours=engine == _OURS):
            rows[engine] = row
            row["fit_ratio"] = ratio(row["fit_seconds"], rows.get(_OURS, {}).get("fit_seconds"))
            section.rows.append({"table": task.table.name, "sampling": sampling, "engine": engine} | row)


def _forest(task: Task, engine: str, seed: int, **parameters: Any) -> Any:
    if engine == _IMBLEARN:
        from imblearn.ensemble import BalancedRandomForestClassifier as Forest
    elif engine == _SKLEARN:
        from sklearn.ensemble import RandomForestClassifier as Forest
    else:
        from fastforest import RandomForestClassifier as Forest
    return Forest(n_estimators=task.trees, n_jobs=task.settings.jobs, random_state=seed, **parameters)


def _measure_bags(task: Task, engine: str, parameters: dict[str, Any]) -> Row:
    settings, table, scores = task.settings, task.table.load(), []
    for seed in settings.seeds:  # These fits also warm the engine up for the timed ones.
        forest = _forest(task, engine, seed, **parameters).fit(table.X, table.y)
        shares = forest.predict_proba(table.X_test)
        recall = metrics.recall_score(table.y_test, shares.argmax(axis=1))
        scores.append([recall, metrics.roc_auc_score(table.y_test, shares[:, 1])])
    recall, auc = np.mean(scores, axis=0)
    seconds = median_seconds(lambda: forest.fit(table.X, table.y), settings.repeats, settings.budget)
    return {"recall": recall, "auc": auc, "fit_seconds": seconds}


def _calibration(task: Task, sampling: str, with_peers: bool) -> tuple[Row, list[Row]]:
    """The log losses, and the coverage of each class."""
    from sklearn.calibration import CalibratedClassifierCV

    table, make = task.table.load(), partial(_forest, task, _OURS, task.settings.seeds[0], sampling=sampling)
    forest = make(oob_score=True).fit(table.X, table.y)
    loss = partial(metrics.log_loss, table.y_test)
    losses = {
        "shares": loss(forest.predict_proba(table.X_test)),
        "calibrated": loss(forest.predict_proba(table.X_test, calibrated=True)),
    }
    if with_peers:
        for method in _METHODS:
            peer = CalibratedClassifierCV(make(), method=method).fit(table.X, table.y)
            losses[method] = loss(peer.predict_proba(table.X_test))
        losses["ratio"] = losses["calibrated"] / min(losses[method] for method in _METHODS)
    rarest = np.bincount(table.y).min()
    supported = [asked for asked in _COVERAGES if asked < rarest / (rarest + 2)]
    return losses, [row for asked in supported for row in _coverages(forest, table, asked)]


def _coverages(forest: Any, table: Table, asked: float) -> list[Row]:
    with warnings.catch_warnings(action="ignore"):  # The sizes show when every set holds a class.
        sets, plain = (forest.predict_set(table.X_test, asked, by_class) for by_class in (True, False))
    return [
        {
            "label": code,
            "rows": int(is_own.sum()),
            "asked": asked,
            "covered": sets[is_own, code].mean(),
            "standard_error": np.sqrt(asked * (1 - asked) * (1 / is_own.sum() + 1 / n_training)),
            "without_by_class": plain[is_own, code].mean(),
            "size": sets[is_own].sum(axis=1).mean(),
        }
        for code, n_training in enumerate(np.bincount(table.y))
        if (is_own := table.y_test == code).any()
    ]
