"""Drawing again, from the training table, the bags that a model file withheld."""

from dataclasses import replace
from types import SimpleNamespace

from fastforest._fit.bags import plan_bags
from fastforest._fit.training import Training
from fastforest._fit.weights import row_weights
from fastforest._model.bags import WithheldBags
from fastforest._model.fitted import FittedModel


def with_bags(model: FittedModel, training: Training) -> FittedModel:
    """The model with bags that can be laid over the rows. `training` must be its own table."""
    if not isinstance(kept := model.bags, WithheldBags):
        return model
    parameters = SimpleNamespace(
        **model.shaping._asdict(), bootstrap=True, replace=kept.replace, n_jobs=model.n_jobs
    )
    weights = row_weights(training, model.shaping.class_weight)
    if (bags := plan_bags(parameters, training, weights)) != kept:
        bags = plan_bags(parameters, training, weights, as_in_0_2=True)
    if bags != kept:
        raise ValueError(
            "This forest's bags cannot be drawn again from its table: its sampling, max_samples or "
            "class_weight was changed between the fit and the save. Fit it again."
        )
    return replace(model, bags=bags)
