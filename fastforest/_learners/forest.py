"""Fitting a forest: its bags, its trees and their out-of-bag results."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fastforest._fit.bags import has_many_copies, plan_bags, plan_parts
from fastforest._fit.copies import is_tally
from fastforest._fit.plan import Plan
from fastforest._fit.settings import Settings
from fastforest._fit.training import Training
from fastforest._fit.weights import row_weights
from fastforest._growth.dispatch import grow_trees
from fastforest._learners.progress import tree_progress
from fastforest._learners.seeds import draw_seeds
from fastforest._model.bags import Bags
from fastforest._model.ensemble import Ensemble
from fastforest._model.fitted import Fingerprint, FittedModel, Shaping, Usage
from fastforest._model.tree import Tree
from fastforest._oob import early_stopping
from fastforest._oob.scoring import check_oob_score, with_score
from fastforest._oob.sums import check_memory, measure_out_of_bag
from fastforest._plumbing.warnings import warn


def fit_forest(parameters: Any, training: Training, earlier: FittedModel | None) -> FittedModel:
    """Fit a forest. `earlier` is the model whose trees a warm start keeps."""
    settings, shaping = Settings.resolve(parameters, training), Shaping.of(parameters)
    check_oob_score(parameters.oob_score, training.task, training.weights)
    usage = Usage.of(parameters)
    usage.deciding(training.task)  # Refuses a threshold that does not suit the classes.
    calibrates = usage.calibrated and parameters.bootstrap  # Without bags, it waits for `recalibrate`.
    check_memory(training, parameters.oob_score or calibrates, parameters.n_estimators == "auto")
    weights = row_weights(training, shaping.class_weight)
    bags = plan_bags(parameters, training, weights)
    fingerprint = training.fingerprint(parameters.n_jobs)
    if earlier is not None and earlier.bags is not None and bags != earlier.bags:
        former = plan_bags(parameters, training, weights, as_in_0_2=True)
        bags = former if fingerprint == earlier.fingerprint and former == earlier.bags else bags
    is_one_table = earlier is None or _continues(earlier, parameters, training, bags, fingerprint)
    if earlier is not None and earlier.shaping.is_monotonic:
        shaping = shaping._replace(is_monotonic=True)
    plan = plan_forest(training, settings, weights, bags, parameters.n_jobs)
    trees = _grow(parameters, plan, training, bags, [] if earlier is None else list(earlier.trees))
    del plan  # Its workspaces would add to the memory of the out-of-bag sums.
    model = FittedModel(
        training.schema,
        Ensemble(trees, training.task),
        settings.max_features,
        shaping,
        is_forest=True,
        fingerprint=fingerprint if is_one_table else None,
        bags=bags if is_one_table else None,
        usage=usage,
    )
    if not (parameters.oob_score or (calibrates and is_one_table)):
        return model
    record = measure_out_of_bag(model, training)
    return replace(model, out_of_bag=with_score(record, model.task, parameters.oob_score, model))


def plan_forest(
    training: Training, settings: Settings, weights: np.ndarray | None, bags: Bags | None, n_jobs: int | None
) -> Plan:
    if settings.shrinks_levels and training.schema.unordered and is_tally(training, n_jobs):
        # Shrinking takes a row for one observation. In a tally it is many, and its level's mean is sure.
        settings = replace(settings, shrinks_levels=False)
    if bags is not None:
        if training.schema.unordered and has_many_copies(training, weights, bags):
            training = replace(training, groups=bags.units)  # A copy is no new evidence about its level.
        weights = bags.multipliers(weights)
    plan = Plan.prepare(training, settings, weights, bags, n_jobs)
    if settings.honest_fraction is None:
        return plan
    choosing, filling = plan_parts(bags, settings.honest_fraction, training, weights, n_jobs)
    return replace(plan, bags=choosing, filling=filling)


def _continues(
    earlier: FittedModel, parameters: Any, training: Training, bags: Bags | None, fingerprint: Fingerprint
) -> bool:
    """Check a warm start. Returns whether it has the same table and bags as the trees so far."""
    n_kept, n_wanted = len(earlier.trees), parameters.n_estimators
    if n_wanted != "auto" and n_wanted < n_kept:
        raise ValueError(f"n_estimators={n_wanted} is less than the {n_kept} trees that warm_start keeps.")
    if n_wanted == n_kept:
        warn("warm_start fits no new trees unless n_estimators is raised.")
    if training.schema != earlier.schema or training.task != earlier.task:
        raise ValueError(
            "warm_start needs the columns, levels, outputs and classes of the first fit. "
            "To join forests of tables with different levels, use fastforest.merge."
        )
    is_same = fingerprint == earlier.fingerprint and bags == earlier.bags
    if not is_same and (parameters.oob_score or n_wanted == "auto"):
        raise ValueError(
            "With warm_start, out-of-bag results need the table, weights and bags of the first fit."
        )
    return is_same


def _grow(parameters: Any, plan: Plan, training: Training, bags: Bags | None, kept: list[Tree]) -> list[Tree]:
    total = None if parameters.n_estimators == "auto" else int(parameters.n_estimators)
    seeds = draw_seeds(parameters.random_state, total or early_stopping.MOST_TREES)
    with tree_progress(parameters.verbose, total, len(kept)) as report:

        def grow(first: int, end: int) -> list[Tree]:
            return grow_trees(plan, seeds[first:end], parameters.n_jobs, report)

        if total is not None:
            return kept + grow(len(kept), total)
        assert bags is not None
        votes_hard = Usage.of(parameters).voting == "hard"
        noise = early_stopping.SeedNoise(training, bags, votes_hard, parameters.n_jobs)
        return _grow_until_steady(kept, grow, noise)


def _grow_until_steady(
    kept: list[Tree], grow: Callable[[int, int], list[Tree]], noise: early_stopping.SeedNoise
) -> list[Tree]:
    trees = list(kept)
    noise.add(kept)
    while not noise.is_small():
        if len(trees) >= early_stopping.MOST_TREES:
            warn(f"n_estimators='auto' stopped at its cap of {len(trees)}; pass a number.")
            break
        batch = grow(len(trees), len(trees) + early_stopping.BATCH)
        noise.add(batch)
        trees += batch
    return trees
