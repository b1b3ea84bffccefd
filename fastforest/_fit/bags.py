"""Planning how a forest's bags are drawn."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from fastforest._fit.training import Training
from fastforest._fit.weights import scale_weights
from fastforest._model.bags import MOST_DRAWS, SUBSAMPLE_SHARE, Bags, StratifiedBags, WeightedBags


def plan_bags(parameters: Any, training: Training, weights: np.ndarray | None) -> Bags | None:
    """The bags that a forest's parameters ask for. None if every tree gets every row."""
    if not parameters.bootstrap:
        _check_needs_no_bags(parameters, training)
        return None
    if parameters.sampling not in ("uniform", "weighted"):
        return _plan_stratified(parameters, training, weights)
    n_units, units = _units(training, weights)
    max_samples, with_replacement = parameters.max_samples, bool(parameters.replace)
    if max_samples is None:
        max_samples = 1.0 if with_replacement else SUBSAMPLE_SHARE
    n_draws = _count(max_samples, n_units)
    _check_draws(f"max_samples={max_samples}", n_draws, n_units, _noun(training), with_replacement)
    even = training.n_rows, n_units, n_draws, with_replacement, units
    if parameters.sampling == "uniform" or weights is None:
        return Bags(*even)
    scale_weights(weights)  # Refuses weights that are too far apart.
    if units is None:
        return WeightedBags(*even, weights.copy())
    sums, sizes = np.bincount(units, weights)[:n_units], np.bincount(units, weights > 0)[:n_units]
    return WeightedBags(*even, sums / sizes)


def _plan_stratified(parameters: Any, training: Training, weights: np.ndarray | None) -> StratifiedBags:
    if training.classes is None or len(training.classes) > 1:
        raise ValueError(
            f"sampling={parameters.sampling!r} draws from each class, so it needs one output of classes. "
            "Use sampling='weighted' with weights."
        )
    labels, mixed_groups = training.classes[0].tolist(), None
    n_units, units = _units(training, weights)
    strata = _strata(training, weights, n_units, units)
    if strata is None:
        assert training.groups is not None
        mixed_groups = training.groups.astype(np.min_scalar_type(training.groups.max()))
        training = replace(training, groups=None)
        n_units, units = _units(training, weights)
        strata = _strata(training, weights, n_units, units)
        assert strata is not None
    sizes, with_replacement = np.bincount(strata, minlength=len(labels)).tolist(), bool(parameters.replace)
    draws = _stratum_draws(parameters, labels, sizes)
    asker = f"sampling={parameters.sampling!r} with max_samples={parameters.max_samples}"
    for label, n_draws, size in zip(labels, draws, sizes, strict=True):
        _check_draws(asker, n_draws, size, f"{_noun(training)} of the class {label!r}", with_replacement)
    _check_draws(asker, sum(draws), n_units, _noun(training), with_replacement)
    even = training.n_rows, n_units, sum(draws), with_replacement, units
    return StratifiedBags(*even, strata, np.array(draws, np.int64), mixed_groups)


def _strata(
    training: Training, weights: np.ndarray | None, n_units: int, units: np.ndarray | None
) -> np.ndarray | None:
    """Each unit's class. None if a unit has rows of several."""
    codes = training.y[:, 0].astype(np.min_scalar_type(training.task.n_cells))
    if units is None:
        return codes
    rows = slice(None) if weights is None else weights > 0
    strata = np.empty(n_units, codes.dtype)
    strata[units[rows]] = codes[rows]
    return strata if np.array_equal(strata[units[rows]], codes[rows]) else None


def _stratum_draws(parameters: Any, labels: list[Any], sizes: list[int]) -> list[int]:
    """The draws from each class. `max_samples` is their total, or multiplies them."""
    sampling, scale = parameters.sampling, parameters.max_samples
    if isinstance(sampling, Mapping):
        if absent := [label for label in labels if label not in sampling]:
            raise ValueError(
                f"sampling needs a count or a share for every class of y, but it lacks {absent} and names "
                f"{list(sampling)}."
            )
        draws = [size and _count(sampling[label], size) for label, size in zip(labels, sizes, strict=True)]
    else:
        rarest = min(filter(None, sizes))
        draws = [size and rarest for size in sizes]
        if scale is None and not parameters.replace:
            scale = SUBSAMPLE_SHARE  # Or no row of the rarest class would ever be out of bag.
    if scale is None:
        return draws
    if isinstance(scale, Integral):
        return [n_draws and max(n_draws * int(scale) // sum(draws), 1) for n_draws in draws]
    return [n_draws and _count(scale, n_draws) for n_draws in draws]


def _count(count_or_share: Any, size: int) -> int:
    return int(count_or_share) if isinstance(count_or_share, Integral) else max(int(count_or_share * size), 1)


def _noun(training: Training) -> str:
    return "rows" if training.groups is None else "groups"


def _check_draws(asker: str, n_draws: int, n_units: int, noun: str, with_replacement: bool) -> None:
    if n_draws > (most := MOST_DRAWS if with_replacement else n_units):
        raise ValueError(
            f"{asker} asks for {n_draws:,} {noun}, but at most {most:,} can be drawn "
            f"with replace={with_replacement}."
        )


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
        "sampling": parameters.sampling != "uniform",
        "n_estimators='auto'": parameters.n_estimators == "auto",
        "groups": training.groups is not None,
    }
    for name, is_set in needs_bags.items():
        if is_set:
            raise ValueError(
                f"{name} needs bags, and with bootstrap=False there are none. Set bootstrap=True."
            )
