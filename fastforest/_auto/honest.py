"""A whole blend's honest predictions for the rows of its training table."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from fastforest._auto.additive import fit_additive
from fastforest._auto.forests import bags_of, honest_sums
from fastforest._auto.targets import Targets
from fastforest._fit.training import Training
from fastforest._intake import Matrix
from fastforest._model.bags import Bags
from fastforest._model.blend import ADDITIVE, BlendedModel
from fastforest._model.out_of_bag import OutOfBag
from fastforest._oob.sums import make_record, measure_out_of_bag


def blend_record(
    model: BlendedModel, training: Training, honest: Mapping[str, np.ndarray], counts: np.ndarray
) -> OutOfBag:
    """Make the record, not yet scored, from each part's honest predictions and the guide's counts."""
    blend = model.ensemble
    means = blend.combine(honest[name] for name in blend.parts)
    spreads, noise = np.empty((2, training.n_rows, 0))
    if model.task.has_spreads:
        guide = measure_out_of_bag(replace(model.part(blend.guide), bags=_bags(model, blend.guide)), training)
        spreads, noise = guide.spreads, guide.noise
    return make_record(training, [means, counts * ~np.isnan(means[:, 0]), spreads, noise], votes_hard=False)


def measure_again(model: BlendedModel, training: Training) -> OutOfBag:
    """Make the record that the fit made. The additive part is fitted again, which needs no seed."""
    assert model.bags is not None
    honest, counts = {}, {}
    for name, part in model.ensemble.parts.items():
        if name == ADDITIVE:
            honest[name] = fit_additive(training, Targets.of(training, model.bags)).honest
        else:
            sums = honest_sums(part, training, _bags(model, name), model.n_jobs)
            honest[name], counts[name] = sums.means(), sums.counts
    return blend_record(model, training, honest, counts[model.ensemble.guide])


def predictor_without(
    model: BlendedModel, training: Training, targets: Targets, is_held: np.ndarray, rows: np.ndarray
) -> Callable[[Matrix], np.ndarray]:
    """Return the honest blend as a function of any values of `rows`, which are among some held-out units."""

    def predictor(name: str) -> Callable[[Matrix], np.ndarray]:
        part = model.ensemble.parts[name]
        if name == ADDITIVE:
            refit = fit_additive(training, replace(targets, weights=targets.weights * ~is_held)).ensemble
            zeros = np.zeros((len(rows), part.n_cells))
            return lambda X: zeros if refit is None else refit.mean(X, False, model.n_jobs)
        seen = np.array([_bags(model, name).seen(tree.seed)[rows] for tree in part.trees])
        in_bag, counts = np.packbits(seen, axis=1, bitorder="little"), (~seen).sum(axis=0)

        def predict(X: Matrix) -> np.ndarray:
            sums = np.zeros((len(rows), part.n_cells))
            part.add(X, sums, False, model.n_jobs, in_bag)
            return sums / np.where(counts, counts, np.nan)[:, None]

        return predict

    predictors = list(map(predictor, model.ensemble.parts))
    return lambda X: model.ensemble.combine(predict(X) for predict in predictors)


def _bags(model: BlendedModel, part: str) -> Bags:
    assert model.bags is not None
    return bags_of(part, model.bags, len(model.ensemble.parts[part].trees))
