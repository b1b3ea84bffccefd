"""A table read for training. It is checked and ranked once, however many models are fitted on it."""

from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fastforest._estimators.base import TreeModel, check_estimator_parameters, fit_training
from fastforest._fit.training import Training
from fastforest._model.tasks import TASKS, Classification
from fastforest._reader.files import naming_file, read_blocks
from fastforest._reader.training import read_file
from fastforest._workflow.gaps import NO_GAPS, require_finite
from fastforest._workflow.source import Source
from fastforest._workflow.target import as_target, infer_task

_LOSSES = {"error rate": "error rate", "absolute_error": "mean absolute error", "poisson": "Poisson loss"}


class Score(NamedTuple):
    metric: str
    value: float


def check_header(source: Source) -> None:
    """Refuse a file that lacks a named column, without reading all of it."""
    with naming_file(source.path), closing(read_blocks(source.path, source.reading, source.wanted)) as blocks:
        next(blocks)


class Table:
    def __init__(self, source: Source) -> None:
        self.path = source.path
        self.training: Training | None = None
        self.extras: dict[str, pl.Series] = {}  # Further arguments of `fit`.
        with naming_file(self.path):
            self.X, self.places, self.n_left_out = read_file(
                self.path, source.reading, source.wanted, source.target
            )
            y = self.X.drop_in_place(source.target)
            require_finite(y.to_frame(), self.places, "A target must be finite.")
            self.task, self.reason = (source.task, "it was asked for") if source.task else infer_task(y)
            self.y = as_target(y, self.task)
            if source.weights is not None:
                self.extras["sample_weight"] = self._checked_weights(self._take(source.weights, "weights"))
            if source.groups is not None:
                self.extras["groups"] = self._take(source.groups, "groups")
            if not self.X.width:
                raise ValueError("it has no columns left to learn from.")

    def _take(self, name: str, role: str) -> pl.Series:
        column = self.X.drop_in_place(name)
        require_finite(column.to_frame(), self.places, f"The {role} need a value in every row.")
        return column

    def _checked_weights(self, weights: pl.Series) -> pl.Series:
        is_number = weights.dtype.is_numeric() or weights.dtype == pl.Boolean
        if (bad := weights.cast(pl.Float64) < 0 if is_number else weights.is_not_null()).any():
            raise ValueError(f"{self.places.first(weights, bad)}, but a weight is a number, 0 or more.")
        return weights

    def rank(self, n_jobs: int | None) -> Training:
        """Do the work that all tree models share."""
        if self.training is None:
            with naming_file(self.path):
                training = Training.read(
                    self.X,
                    self.y,
                    self.extras.get("sample_weight"),
                    self.extras.get("groups"),
                    categorical_features="auto",
                    task=TASKS[self.task],
                    owner="a tree model",
                )
            training.ranks(n_jobs)
            training.fingerprint(n_jobs)
            self.training = training
        return self.training

    def fit(self, model: Any, **for_now: Any) -> Score:
        """Fit and score. Parameters in `for_now`, such as `n_jobs`, are not kept for the model's file."""
        kept = {name: value for name, value in model.get_params(deep=False).items() if name in for_now}
        model.set_params(**{name: for_now[name] for name in kept})
        if isinstance(model, TreeModel):
            self._fit_trees(model)
        else:
            with naming_file(self.path):
                if not (self.y.dtype.is_numeric() or self.y.dtype == pl.Boolean):
                    raise ValueError(f"a linear model needs numbers, but the target holds {self.y[0]!r}.")
                require_finite(self.X, self.places, NO_GAPS)
            model.fit(self.X, self.y, **self.extras)
        score = self._score(model)
        model.set_params(**kept)
        return score

    def _fit_trees(self, model: Any) -> None:
        check_estimator_parameters(model)
        training = self.rank(getattr(model, "n_jobs", 1))
        if isinstance(training.task, Classification) and isinstance(
            weights := model.class_weight, dict
        ):  # TOML's keys are all text.
            labels = {str(label): label for label in training.task.classes[0].tolist()}
            model.class_weight = {labels.get(str(key), key): weight for key, weight in weights.items()}
        fit_training(model, training)

    def _score(self, model: Any) -> Score:
        """On held-out rows if the fit held any out, and otherwise on the training rows."""
        metric = "accuracy" if hasattr(model, "classes_") else "R2"
        if hasattr(model, "oob_score_"):
            return Score(f"out-of-bag {metric}", model.oob_score_)
        if (error := _validation_error(model)) is not None:
            criterion = "error rate" if hasattr(model, "classes_") else getattr(model, "criterion", "")
            loss = _LOSSES.get(criterion, "mean squared error")
            return Score(f"cross-validated {loss}", error)
        return Score(
            f"training {metric}", float(model.score(self.X, self.y, self.extras.get("sample_weight")))
        )


def _validation_error(model: Any) -> float | None:
    """That of the candidate that the model chose."""
    if hasattr(model, "cv_results_"):
        return float(model.cv_results_["mean_error"][model.cv_results_["ccp_alpha"] == model.ccp_alpha_][0])
    if not hasattr(model, "cv_mean_"):
        return None
    if model.rule == "min":
        return float(np.nanmin(model.cv_mean_))
    return float(model.cv_mean_[model.alphas_ == model.alpha_].min()) if hasattr(model, "alphas_") else None
