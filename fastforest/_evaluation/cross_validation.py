"""Choosing by cross-validation: `cv` as checked folds, and the rule that picks from their errors."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import model_selection

Fold = tuple[np.ndarray, np.ndarray]
RULES = ("min", "1se")


def make_folds(
    cv: Any, X: Any, y: np.ndarray, *, groups: Any = None, stratify: bool = False, random_state: Any = None
) -> list[Fold]:
    """The (train, validation) row numbers that `cv` stands for: none empty, in range and disjoint.

    `cv` is a number of folds, a splitter, or pairs of row numbers or masks. A number shuffles by
    `random_state`, spreads the classes in `y` evenly if `stratify`, and keeps whole `groups` together.
    """
    if isinstance(cv, Integral) and not isinstance(cv, bool):
        cv = _shuffled_splitter(int(cv), y, groups, stratify, random_state)
    if isinstance(cv, str | bytes) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise ValueError(
            f"cv must be a number of folds, a splitter or a list of (train, validation) pairs; got {cv!r}."
        )
    pairs = cv.split(X, y, groups) if hasattr(cv, "split") else cv
    folds = [_checked_fold(pair, number, len(y), groups) for number, pair in enumerate(pairs)]
    if not folds:
        raise ValueError("cv gave no folds. A generator is used up by one fit: pass a list.")
    return folds


def _shuffled_splitter(count: int, y: np.ndarray, groups: Any, stratify: bool, random_state: Any) -> Any:
    if count < 2:
        raise ValueError(f"cv must be at least 2 folds; got {count}.")
    if count > len(y):
        raise ValueError(f"cv={count} needs at least {count} rows; got n_samples={len(y)}.")
    if groups is not None and count > (n_groups := len(np.unique(groups))):
        raise ValueError(f"cv={count} needs at least {count} groups; got {n_groups}.")
    # With fewer rows than folds in every class, there is nothing to spread.
    if stratify and y.ndim == 1 and np.unique(y, return_counts=True)[1].max() >= count:
        kind = model_selection.StratifiedKFold if groups is None else model_selection.StratifiedGroupKFold
    else:
        kind = model_selection.KFold if groups is None else model_selection.GroupKFold
    return kind(count, shuffle=True, random_state=random_state)


def _checked_fold(pair: Any, number: int, n_rows: int, groups: Any) -> Fold:
    try:
        train, validation = pair
    except (TypeError, ValueError):
        raise ValueError(f"cv: fold {number} is not a (train, validation) pair.") from None
    train = _row_numbers(train, n_rows, f"cv: the training rows of fold {number}")
    validation = _row_numbers(validation, n_rows, f"cv: the validation rows of fold {number}")
    if (shared := validation[np.isin(validation, train)]).size:
        raise ValueError(f"cv: fold {number} has row {shared[0]} in both training and validation.")
    if groups is not None and (shared := validation[np.isin(groups[validation], groups[train])]).size:
        raise ValueError(f"cv: fold {number} splits the group of row {shared[0]}.")
    return train, validation


def _row_numbers(given: Any, n_rows: int, what: str) -> np.ndarray:
    rows = np.asarray(given)
    if rows.dtype == bool and rows.shape == (n_rows,):
        rows = np.flatnonzero(rows)
    if rows.size == 0:
        raise ValueError(f"{what} are empty.")
    if rows.ndim != 1 or rows.dtype.kind not in "iu":
        raise ValueError(f"{what} must be a list of row numbers, or a mask of {n_rows} rows.")
    if rows.min() < 0 or rows.max() >= n_rows:
        raise ValueError(f"{what} must be from 0 to {n_rows - 1}; got {rows.min()} to {rows.max()}.")
    return rows.astype(np.intp)


def mean_and_stderr(errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each candidate's mean and standard error, from (folds, candidates) errors. One fold gives 0."""
    spread = errors.std(axis=0, ddof=min(1, len(errors) - 1))
    return errors.mean(axis=0), spread / np.sqrt(len(errors))


def check_rule(rule: Any) -> None:
    if not isinstance(rule, str) or rule not in RULES:
        raise ValueError(f"rule must be 'min' or '1se'; got {rule!r}.")


def choose(mean: Any, stderr: Any, simplicity: Any, rule: str) -> int:
    """The position of the simplest candidate whose error is lowest ("min") or within one standard
    error of the lowest ("1se"). A larger `simplicity`, such as a penalty, is a simpler model.
    """
    check_rule(rule)
    mean = np.asarray(mean)
    best = np.nanargmin(mean)
    good = np.flatnonzero(mean <= mean[best] + (stderr[best] if rule == "1se" else 0.0))
    return int(good[np.argmax(np.asarray(simplicity)[good])])
