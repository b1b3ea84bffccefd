"""Fitting a causal forest: centre the targets, grow honest trees in pairs, and predict out of bag."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from fastforest._causal.centring import Centring, Known, is_binary
from fastforest._fit.bags import plan_bags
from fastforest._fit.settings import Settings, is_integer
from fastforest._fit.training import Training
from fastforest._growth.dispatch import grow_trees
from fastforest._learners.forest import plan_forest
from fastforest._learners.progress import tree_progress
from fastforest._learners.seeds import draw_seeds
from fastforest._model.bag_parts import PairedBags
from fastforest._model.effects import probed_rows
from fastforest._model.ensemble import Ensemble
from fastforest._model.fitted import FittedModel, Shaping, Usage
from fastforest._model.out_of_bag import OutOfBag
from fastforest._oob.scoring import with_score
from fastforest._oob.sums import OutOfBagSums, make_record
from fastforest._plumbing.warnings import warn
from fastforest._tasks.causal import Causal, constant_effect

_FEWEST_UNITS = 4  # Half of them must give one to choose the splits and one to fill the leaves.
_WEIGHT_RATIO = 1e6  # The search rounds a node's weights to one grid.
_NO_RESIDUAL = 1e-10  # Of the treatment's range.
_FAR_SHARE, _FAR_ERRORS = 0.05, 5  # A propensity is doubted if it misses the treated share by both.


def fit_causal_forest(parameters: Any, training: Training, known: Known) -> FittedModel:
    _check_weights(training)
    settings, bags, n_jobs = (
        resolve(parameters, training),
        plan_pairs(parameters, training),
        parameters.n_jobs,
    )
    shared = draw_seeds(parameters.random_state, parameters.n_estimators // 2)
    seeds = [seed & ~1 | member for seed in shared for member in (0, 1)]
    centring = Centring(training, settings, bags, known, len(seeds), n_jobs)
    with tree_progress(parameters.verbose, centring.n_trees + len(seeds)) as report:
        kept = centring.centre(seeds[0], report)
        _check_varies(training, kept[:, 1])
        if known.propensity is not None and is_binary(training):
            _check_plausible(training, known.propensity, kept[:, 3])
        centred = replace(training, y=kept[:, :2].copy())
        trees = grow_trees(
            plan_forest(centred, settings, training.weights, bags, n_jobs), seeds, n_jobs, report
        )
    assert isinstance(training.task, Causal)
    model = FittedModel(
        training.schema,
        Ensemble(trees, Causal(training.task.arms, constant_effect(kept, training.weights))),
        settings.max_features,
        Shaping.of(parameters),
        is_forest=True,
        fingerprint=training.fingerprint(n_jobs),
        bags=bags,
        usage=Usage.of(parameters),
    )
    return replace(model, out_of_bag=measure_effects(model, training, kept))


def resolve(parameters: Any, training: Training) -> Settings:
    """Return how the causal trees grow. A child needs `min_samples_leaf` rows on each of two sides."""
    settings = Settings.resolve(parameters, training)
    return replace(settings, min_leaf=2 * settings.min_leaf, min_split=4 * settings.min_leaf)


def plan_pairs(parameters: Any, training: Training) -> PairedBags:
    """Plan bags of whole units, which are groups, or else rows with their copies."""
    everything = {"bootstrap": True, "replace": False, "sampling": "uniform", "max_samples": 1.0}
    whole = plan_bags(SimpleNamespace(**everything, n_jobs=parameters.n_jobs), training, training.weights)
    assert whole is not None
    n_units, wanted, noun = (
        whole.n_units,
        parameters.max_samples,
        "rows" if training.groups is None else "groups",
    )
    if n_units < _FEWEST_UNITS:
        raise ValueError(
            f"A causal forest needs at least {_FEWEST_UNITS} {noun} of weight, but has {n_units}."
        )
    n_draws = int(wanted) if is_integer(wanted) else max(int(wanted * n_units), 2)
    if n_draws > n_units // 2:
        raise ValueError(
            f"max_samples={wanted} is more than half of the {n_units:,} distinct {noun}. The variances need "
            "each pair of trees to draw from one half."
        )
    return PairedBags(whole.n_rows, n_units, n_draws, False, whole.units, n_units // 2)


def measure_effects(model: FittedModel, training: Training, kept: np.ndarray) -> OutOfBag:
    """Return the scored record of the training rows, given what `Centring` keeps of them."""
    assert model.bags is not None
    sums = OutOfBagSums(training.matrix, model.bags, model.task.n_leaf_cells, False, model.n_jobs)
    sums.add(model.ensemble)
    arrays = [model.task.from_leaves(sums.means()), sums.counts, *np.empty((2, training.n_rows, 0))]
    probes = model.predict_cells(training.matrix[probed_rows(training.n_rows)].copy())[:, 0]
    record = replace(make_record(replace(training, y=kept), arrays, False), probes=probes)
    return with_score(record, model.task, True)


def _check_weights(training: Training) -> None:
    if (weights := training.weights) is None:
        return
    least = weights.min(where=weights > 0, initial=np.inf)
    if weights.max() > _WEIGHT_RATIO * least:
        raise ValueError(
            f"The positive values of sample_weight run from {least:g} to {weights.max():g}. The limit for a "
            f"causal forest is a ratio of {_WEIGHT_RATIO:g}: set negligible weights to 0."
        )
    if np.ptp(training.y[weights > 0, 1]) == 0:
        raise ValueError("The treatment has one value in all the rows whose sample_weight is above 0.")


def _check_plausible(training: Training, chances: np.ndarray, clusters: np.ndarray) -> None:
    """Warn of a given propensity that the treatments belie, as that of the other arm would be."""
    assert isinstance(training.task, Causal) and training.task.arms is not None
    weights = np.ones(training.n_rows) if training.weights is None else training.weights
    shares, clusters, treated = weights / weights.sum(), clusters.astype(np.intp), training.y[:, 1]
    gap = shares @ (treated - chances)
    spreads = np.bincount(clusters, shares * np.sqrt(chances * (1 - chances)))  # As if each moved as one.
    if abs(gap) > max(_FAR_SHARE, _FAR_ERRORS * np.linalg.norm(spreads)):
        warn(
            f"propensity is the probability of the treatment {training.task.arms.item(1)!r:.60}. Its mean is "
            f"{shares @ chances:.3g}, but {shares @ treated:.1%} of the rows have that treatment. A wrong "
            "propensity biases the effects."
        )


def _check_varies(training: Training, treatments: np.ndarray) -> None:
    own = treatments if training.weights is None else treatments[training.weights > 0]
    if np.abs(own).max() <= _NO_RESIDUAL * (1.0 if is_binary(training) else np.ptp(training.y[:, 1])):
        raise ValueError(
            "The propensity equals the treatment in every row, so there is no overlap: no row could have had "
            "another treatment. Leave out any column that gives the treatment away."
        )
