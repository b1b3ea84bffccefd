"""Planning how a forest's bags are drawn."""

from numbers import Integral
from typing import Any

import numpy as np

from fastforest._fit.training import Training
from fastforest._model.bags import Bags

_SUBSAMPLE_SHARE = 0.632  # As many distinct rows as a bootstrap has.
_MOST_DRAWS = 2**31 - 1


def plan_bags(parameters: Any, training: Training, weights: np.ndarray | None) -> Bags | None:
    """The bags that a forest's parameters ask for. None if every tree gets every row."""
    if not parameters.bootstrap:
        _check_needs_no_bags(parameters, training)
        return None
    n_units, units = _units(training, weights)
    max_samples, replace = parameters.max_samples, bool(parameters.replace)
    if max_samples is None:
        max_samples = 1.0 if replace else _SUBSAMPLE_SHARE
    n_draws = int(max_samples) if isinstance(max_samples, Integral) else max(int(max_samples * n_units), 1)
    if n_draws > (most := _MOST_DRAWS if replace else n_units):
        noun = "rows" if training.groups is None else "groups"
        raise ValueError(
            f"max_samples={max_samples} asks for {n_draws:,} {noun}, but at most {most:,} can be drawn "
            f"with replace={replace}."
        )
    return Bags(training.n_rows, n_units, n_draws, replace, units)


def _units(training: Training, weights: np.ndarray | None) -> tuple[int, np.ndarray | None]:
    if training.groups is None and (weights is None or weights.all()):
        return training.n_rows, None
    owners = np.arange(training.n_rows) if training.groups is None else training.groups
    is_drawn = np.bincount(owners, weights) > 0
    n_units = int(is_drawn.sum())
    units = np.where(is_drawn, is_drawn.cumsum() - 1, n_units)[owners]
    return n_units, units.astype(np.min_scalar_type(n_units))


def _check_needs_no_bags(parameters: Any, training: Training) -> None:
    needs_bags = {
        "oob_score": parameters.oob_score,
        "max_samples": parameters.max_samples is not None,
        "replace=False": not parameters.replace,
        "n_estimators='auto'": parameters.n_estimators == "auto",
        "groups": training.groups is not None,
    }
    for name, is_set in needs_bags.items():
        if is_set:
            raise ValueError(
                f"{name} needs bags, and with bootstrap=False there are none. Set bootstrap=True."
            )
