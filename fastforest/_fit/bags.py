"""Planning how a forest's bags are drawn."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastforest._fit.chances import cap_chances
from fastforest._fit.copies import find_copies
from fastforest._fit.training import Training
from fastforest._fit.weights import balancing_factors, scale_weights
from fastforest._model.bag_parts import BagPart
from fastforest._model.bags import MOST_DRAWS, SUBSAMPLE_SHARE, Bags, StratifiedBags, WeightedBags

_PLAIN_SAMPLINGS = ("uniform", "weighted")
_MANY_COPIES = 0.2  # Of the rows. Fewer hardly tilt a tree, and are not worth slower ways of growing it.


class _Units(NamedTuple):
    """What bags are drawn among: the rows of positive weight, sets of copies of those, or groups."""

    n_units: int
    of_rows: np.ndarray | None  # As `Bags.units`.
    are_copies: bool = False


def plan_bags(
    parameters: Any, training: Training, weights: np.ndarray | None, *, as_in_0_2: bool = False
) -> Bags | None:
    """Return the bags that a forest's parameters ask for, or None if every tree gets every row.

    They are a function of the parameters and the table alone. With `as_in_0_2` they are those of a forest
    that release 0.2 fitted, which neither joined copies nor capped chances.
    """
    if not parameters.bootstrap:
        _check_needs_no_bags(parameters, training)
        return None
    units = _plain_units(training, weights) if as_in_0_2 else _units(training, weights, parameters.n_jobs)
    if parameters.sampling not in _PLAIN_SAMPLINGS:
        return _plan_stratified(parameters, training, weights, units)
    max_samples, with_replacement = parameters.max_samples, bool(parameters.replace)
    if max_samples is None:
        max_samples = 1.0 if with_replacement else SUBSAMPLE_SHARE
    n_asked = _count_weighted(training, weights) if units.are_copies else units.n_units
    n_draws = _count(max_samples, n_asked)
    _check_draws(f"max_samples={max_samples}", n_draws, n_asked, _noun(training), with_replacement)
    even = Bags(
        training.n_rows,
        units.n_units,
        _scaled(n_draws, units.n_units, n_asked),
        with_replacement,
        units.of_rows,
    )
    if parameters.sampling == "uniform":
        return even
    if as_in_0_2:
        return even if weights is None else _with_chances(even, _unit_weights(even, weights), even.n_draws)
    return _plan_weighted(parameters, training, weights, even)


def plan_parts(
    bags: Bags | None, fraction: float, training: Training, weights: np.ndarray | None, n_jobs: int | None
) -> tuple[BagPart, BagPart]:
    """Return the parts of the bags that choose splits and fill leaves. With no bags, of all the rows."""
    if bags is None:
        units = _units(training, weights, n_jobs)
        bags = Bags(training.n_rows, units.n_units, units.n_units, False, units.of_rows)
    return BagPart.both(bags, fraction)


def has_many_copies(training: Training, weights: np.ndarray | None, bags: Bags | None) -> bool:
    """Tell whether the units of the bags are sets of copies, and those are a large part of the table."""
    if bags is None or bags.units is None or training.groups is not None:
        return False
    return bags.n_units <= (1 - _MANY_COPIES) * _count_weighted(training, weights)


def _plan_weighted(parameters: Any, training: Training, weights: np.ndarray | None, even: Bags) -> Bags:
    counts_copies = has_many_copies(training, weights, even)
    balances = getattr(parameters, "class_weight", None) == "balanced_subsample"
    if weights is None and not (counts_copies or balances):
        return even
    weights = np.ones(training.n_rows) if weights is None else weights
    if balances:
        weights = weights * balancing_factors(training.y, weights)
    # A row with its copies is drawn as one row of their total weight would be.
    own = _unit_weights(even, weights, adds_up=counts_copies)
    if own.min() == own.max():
        return even
    return _with_chances(even, *cap_chances(own, even.n_draws, even.replace, parameters.max_samples is None))


def _unit_weights(bags: Bags, weights: np.ndarray, adds_up: bool = False) -> np.ndarray:
    """Return the mean, or else the sum, of the positive weights of each unit's rows."""
    scale_weights(weights)  # Refuses weights that are too far apart.
    if bags.units is None:
        return weights.copy()
    sums = np.bincount(bags.units, weights)[: bags.n_units]
    return sums if adds_up else sums / np.bincount(bags.units, weights > 0)[: bags.n_units]


def _with_chances(even: Bags, chances: np.ndarray, n_draws: int) -> WeightedBags:
    return WeightedBags(even.n_rows, even.n_units, n_draws, even.replace, even.units, chances)


def _plan_stratified(
    parameters: Any, training: Training, weights: np.ndarray | None, units: _Units
) -> StratifiedBags:
    if not training.task.classes or len(training.task.classes) > 1:
        raise ValueError(
            f"sampling={parameters.sampling!r} draws from each class, so it needs one output of classes. "
            "Pass weights instead."
        )
    labels, mixed_groups = training.task.classes[0].tolist(), None
    strata = _strata(training, weights, units.n_units, units.of_rows)
    if strata is None:
        assert training.groups is not None
        mixed_groups = training.groups.astype(np.min_scalar_type(training.groups.max()))
        training = replace(training, groups=None)
        units = _plain_units(training, weights)
        strata = _strata(training, weights, units.n_units, units.of_rows)
        assert strata is not None
    asked = sizes = np.bincount(strata, minlength=len(labels)).tolist()
    if units.are_copies:  # The parameters count rows.
        assert units.of_rows is not None
        asked = np.bincount(
            strata[units.of_rows[units.of_rows < units.n_units]], minlength=len(labels)
        ).tolist()
    draws, with_replacement = _stratum_draws(parameters, labels, asked), bool(parameters.replace)
    asker = f"sampling={parameters.sampling!r} with max_samples={parameters.max_samples}"
    for label, n_draws, size in zip(labels, draws, asked, strict=True):
        _check_draws(asker, n_draws, size, f"{_noun(training)} of the class {label!r}", with_replacement)
    _check_draws(asker, sum(draws), sum(asked), _noun(training), with_replacement)
    draws = list(map(_scaled, draws, sizes, asked))
    even = training.n_rows, units.n_units, sum(draws), with_replacement, units.of_rows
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


def _scaled(n_draws: int, n_units: int, n_rows: int) -> int:
    """Return the draws of units that bring about `n_draws` rows."""
    return n_draws and max(n_draws * n_units // n_rows, 1)


def _count_weighted(training: Training, weights: np.ndarray | None) -> int:
    return training.n_rows if weights is None else int(np.count_nonzero(weights))


def _units(training: Training, weights: np.ndarray | None, n_jobs: int | None) -> _Units:
    if training.groups is not None:
        return _plain_units(training, weights)
    copies = find_copies(replace(training, weights=weights), n_jobs)
    return _plain_units(training, weights) if copies is None else _Units(*copies, are_copies=True)


def _plain_units(training: Training, weights: np.ndarray | None) -> _Units:
    if training.groups is None and (weights is None or weights.all()):
        return _Units(training.n_rows, None)
    owners = np.arange(training.n_rows) if training.groups is None else training.groups
    is_drawn = np.bincount(owners, weights) > 0
    n_units = int(is_drawn.sum())
    units = np.where(is_drawn, is_drawn.cumsum() - 1, n_units)[owners]
    return _Units(n_units, units.astype(np.min_scalar_type(n_units)))


def _check_needs_no_bags(parameters: Any, training: Training) -> None:
    needs_bags = {
        "oob_score": parameters.oob_score,
        "max_samples": parameters.max_samples is not None,
        "replace=False": not parameters.replace,
        "sampling": parameters.sampling not in _PLAIN_SAMPLINGS,
        "n_estimators='auto'": parameters.n_estimators == "auto",
        "groups": training.groups is not None,
    }
    for name, is_set in needs_bags.items():
        if is_set:
            raise ValueError(
                f"{name} needs bags, and with bootstrap=False there are none. Set bootstrap=True."
            )
