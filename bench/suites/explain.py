"""What explanations cost: the out-of-bag score, out-of-bag importance and Shapley values."""

from dataclasses import replace
from functools import partial

from fastforest.bench.datasets import catalogue
from fastforest.bench.engines import BASELINE, OURS
from fastforest.bench.engines.base import Task
from fastforest.bench.engines.ours import estimator, without_compiling
from fastforest.bench.engines.ranger import Ranger
from fastforest.bench.engines.scikit_learn import count_leaves
from fastforest.bench.isolate import run_isolated
from fastforest.bench.measure import median_seconds, medians_in_turn, ratio
from fastforest.bench.report import Column, Row, Section, figure, percent, repeats_note, times
from fastforest.bench.settings import Settings
from fastforest.inspection import oob_importance, shap_values

# Few, because the usual algorithm is slow on trees of full depth.
_SHAPLEY_TREES, _SHAPLEY_ROWS = 10, 64

_TABLE = [Column("table", "table"), Column("trees", "trees", "{:,}".format)]
_OUT_OF_BAG = [
    Column("fit_seconds", "fit s", figure),
    Column("scored_fit_seconds", "with oob_score s", figure),
    Column("score_share", "added", percent),
    Column("importance_seconds", "oob_importance s", figure),
    Column("importance_ratio", "/ fit", times),
    Column("ranger_fit_seconds", "ranger fit s", figure),
    Column("ranger_importance_seconds", "its importance s", figure),
    Column("ranger_ratio", "/ ours", times),
]
_SHAPLEY = [
    Column("rows", "rows", "{:,}".format),
    Column("leaves", "leaves", "{:,}".format),
    Column("all_jobs_seconds", "fastforest s", figure),
    Column("one_job_seconds", "on 1 core s", figure),
    Column("shap_leaves", "shap's leaves", "{:,}".format),
    Column("shap_seconds", "shap, 1 core s", figure),
    Column("shap_ratio", "/ ours on 1 core", times),
]


def run(settings: Settings) -> list[Section]:
    peers = settings.chosen_peers(["ranger", "shap"])
    isolated = partial(run_isolated, jobs=settings.jobs)
    bags, shapley = Section("Out of bag", _TABLE + _OUT_OF_BAG), Section("Shapley values", _TABLE + _SHAPLEY)
    with catalogue.tasks(settings, {name: catalogue.FULL[name] for name in ("casp", "letter")}) as tasks:
        for task in tasks:
            name = task.table.name
            row = bags.measure(f"out-of-bag results on {name}", settings.jobs, _out_of_bag, task)
            if row and "ranger" in peers and bags.has("ranger"):
                row |= bags.attempt(f"ranger on {name}", _ranger, task, ours=False) or {}
                row["ranger_ratio"] = ratio(row.get("ranger_importance_seconds"), row["importance_seconds"])
            small = replace(task, trees=settings.trees or _SHAPLEY_TREES)
            row = shapley.measure(f"Shapley values on {name}", settings.jobs, _shapley, small)
            if row and "shap" in peers and shapley.has("shap"):
                row |= shapley.attempt(f"shap on {name}", isolated, _shap, small, ours=False) or {}
                row["shap_ratio"] = ratio(row.get("shap_seconds"), row["one_job_seconds"])
    bags.notes += [repeats_note(settings), "ranger's time for importance is what it adds to ranger's fit."]
    shapley.notes.append(
        "shap.TreeExplainer explains a scikit-learn forest with the same settings, on one core. "
        "Building the explainer is not timed; all of fastforest's work is."
    )
    return [bags, shapley]


def _out_of_bag(task: Task) -> Row:
    settings, table = task.settings, task.table.load()
    X, y = table.X, table.y
    OURS.warm_up(task, table)
    forest = estimator(task).set_params(oob_score=True).fit(X, y)
    oob_importance(forest, X, y)
    steps = [
        lambda: estimator(task).fit(X, y),
        lambda: estimator(task).set_params(oob_score=True).fit(X, y),
        lambda: oob_importance(forest, X, y),
    ]
    fit, scored, importance = without_compiling(medians_in_turn, steps, settings.repeats, settings.budget)
    return {
        "table": task.table.name,
        "trees": task.trees,
        "fit_seconds": fit,
        "scored_fit_seconds": scored,
        "score_share": scored / fit - 1,
        "importance_seconds": importance,
        "importance_ratio": importance / fit,
    }


def _ranger(task: Task) -> Row:
    plain, permuted = (Ranger().fit_seconds(task, importance) for importance in ("none", "permutation"))
    return {"ranger_fit_seconds": plain, "ranger_importance_seconds": permuted - plain}


def _shapley(task: Task) -> Row:
    settings, table = task.settings, task.table.load()
    forest, X = estimator(task).fit(table.X, table.y), table.X_test[:_SHAPLEY_ROWS]
    shap_values(forest, X[:1])
    steps = [
        lambda: shap_values(forest.set_params(n_jobs=settings.jobs), X),
        lambda: shap_values(forest.set_params(n_jobs=1), X),
    ]
    several, one = without_compiling(medians_in_turn, steps, settings.repeats, settings.budget)
    row = {"table": task.table.name, "trees": task.trees, "rows": len(X), "leaves": count_leaves(forest)}
    return row | {"all_jobs_seconds": several, "one_job_seconds": one}


def _shap(task: Task) -> Row:
    import shap

    settings, table = task.settings, task.table.load()
    forest = BASELINE.fit(task, table.X, table.y, 0)
    explain = partial(shap.TreeExplainer(forest).shap_values, check_additivity=False)
    explain(table.X_test[:1])
    seconds = median_seconds(
        partial(explain, table.X_test[:_SHAPLEY_ROWS]), settings.repeats, settings.budget
    )
    return {"shap_seconds": seconds, "shap_leaves": count_leaves(forest)}
