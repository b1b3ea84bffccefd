"""The private attributes of release 0.1, as a subclass with its own `__getstate__` pickled them."""

from typing import Any

import numpy as np

from fastforest._model.ensemble import Ensemble
from fastforest._model.fitted import FittedModel, Pruning, Shaping, assign_model
from fastforest._model.out_of_bag import OutOfBag
from fastforest._model.task import Task


def gather_model(estimator: Any) -> None:
    """Replace the private attributes that release 0.1 gave a tree or forest by a model."""
    state = vars(estimator)
    classes = state.pop("_classes")
    task = estimator._task(state["n_outputs_"] if classes is None else classes)
    model = FittedModel(
        state.pop("_schema"),
        Ensemble(state.pop("_ensemble"), task),
        state["max_features_"],
        Shaping.of(estimator),
        is_forest="n_estimators_" in state,
        fingerprint=state.pop("_fingerprint", None),
        bags=state.pop("_bags", None),
        out_of_bag=_gather_record(state, task) if "_oob_counts" in state else None,
        pruning=Pruning(state["ccp_alpha_"], state["cv_results_"]) if "cv_results_" in state else None,
    )
    assign_model(estimator, model)


def _gather_record(state: dict[str, Any], task: Task) -> OutOfBag:
    shown = state["oob_prediction_" if task.has_spreads else "oob_decision_function_"]
    padded = shown.reshape(len(shown), -1, task.n_outputs)
    widths = np.diff(task.cell_starts)
    weights = state.pop("_oob_weights")
    return OutOfBag(
        means=np.hstack([padded[:, :width, output] for output, width in enumerate(widths)]),
        counts=state.pop("_oob_counts"),
        targets=state.pop("_oob_targets"),
        weights=weights if len(weights) else None,
        spreads=state.pop("_oob_spreads"),
        noise=state.pop("_oob_noise"),
        unit_weight=float(state.pop("_oob_unit_weight")[0]),
        votes_hard=bool(state.pop("_oob_is_hard")[0]),
        score=state["oob_score_"],
    )
