"""Joining fitted forests into one."""

import copy
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from fastforest._estimators.forest import Forest
from fastforest._fit.training import Training
from fastforest._intake import Schema, limits
from fastforest._intake.columns import from_numpy
from fastforest._intake.table import KIND_WORDS
from fastforest._model.tree import Tree
from fastforest._oob.record import OutOfBag

AnyForest = TypeVar("AnyForest", bound=Forest)
Recoding = dict[int, np.ndarray]  # For a category column, the merged code of each of one forest's levels.


def merge(forests: Iterable[AnyForest]) -> AnyForest:
    """One forest with the trees of several, in order. Each tree predicts as it did, and counts the same.

    The forests need the same columns, outputs, classes and `voting`. They may have been fitted on different
    rows, with different levels: a tree treats a level that its own table lacked as unseen.

    Parameters
    ----------
    forests : fitted forests
        They are left as they are, and share their trees' memory with the result.

    Returns
    -------
    A forest of the first one's class and parameters, with `n_estimators` set to the total.
        It has out-of-bag results, and so intervals or sets, if all the forests have them, from one table
        with the same weights, groups and way of drawing bags. Otherwise its `oob_score` is False.
    """
    if isinstance(forests, Forest):
        raise TypeError("merge takes a list of forests, but was given one forest.")
    members = list(forests)
    _check_alike(members)
    first = members[0]
    schema, recodings = _merge_schemas(members)
    pairs = zip(members, recodings, strict=True)
    trees = [_recode(tree, recoding) for forest, recoding in pairs for tree in forest._ensemble.trees]
    _warn_of_repeats(members)
    merged = type(first)(**copy.deepcopy(first.get_params(deep=False)))
    merged._keep(schema, first._classes, first._ensemble.with_trees(trees))
    merged.n_estimators = merged.n_estimators_ = len(trees)
    merged.max_features_ = first.max_features_
    # A fingerprint is of the levels' codes, so the levels themselves must agree too.
    drawn = [(forest._fingerprint, forest._bags, forest._schema) for forest in members]
    is_one_table = all(each == drawn[0] for each in drawn)
    merged._fingerprint, merged._bags = drawn[0][:2] if is_one_table else (None, None)
    if is_one_table and all("oob_score_" in vars(forest) for forest in members):
        _pool_out_of_bag(merged, [OutOfBag.of(forest) for forest in members])
    else:
        merged.oob_score = False
    return merged


def _check_alike(forests: list[AnyForest]) -> None:
    if not forests:
        raise ValueError("merge needs at least one forest.")
    for index, forest in enumerate(forests):
        if not isinstance(forest, Forest):
            raise TypeError(f"merge joins forests, but item {index} is a {type(forest).__name__}.")
        forest._fitted()
        for (subject, own), expected in zip(
            _traits(forest).items(), _traits(forests[0]).values(), strict=True
        ):
            if own != expected:
                if isinstance(own, list) and isinstance(expected, list):
                    place = next(i for i in range(len(own) + 1) if own[i : i + 1] != expected[i : i + 1])
                    own, expected = own[place : place + 3], expected[place : place + 3]
                    subject += f", from place {place} on"
                raise ValueError(
                    f"Forests 0 and {index} cannot be merged. They differ in {subject}: {expected} and {own}."
                )


def _traits(forest: Forest) -> dict[str, object]:
    """What forests must share. Each trait settles which ones follow it."""
    schema, classes = forest._schema, forest._classes or []
    return {
        "their task": "classification" if forest._has_classes else "regression",
        "their number of columns (features)": schema.n_columns,
        "their column names": schema.names and list(schema.names),
        "their number of outputs": forest.n_outputs_,
        "voting": vars(forest).get("voting"),
    } | {
        "their classes" + f" of output {output}" * (len(classes) > 1): _comparable(labels)
        for output, labels in enumerate(classes)
    }


def _comparable(labels: np.ndarray) -> list[object]:
    return list(labels) if labels.dtype.kind in "mM" else labels.tolist()


def _merge_schemas(forests: list[AnyForest]) -> tuple[Schema, list[Recoding]]:
    schemas = [forest._schema for forest in forests]
    merged = Schema(schemas[0].n_columns, schemas[0].names)
    recodings: list[Recoding] = [{} for _ in forests]
    for column in sorted({column for schema in schemas for column in (*schema.kinds, *schema.levels)}):
        owners = _agreeing_forests(forests, column)
        kinds = {schemas[index].kind(column) for index in owners}
        if len(kinds) == 1 and kinds != {"number"}:
            merged.kinds[column] = kinds.pop()
        if column in schemas[owners[0]].levels:
            known = [schemas[index].levels[column] for index in owners]
            merged.levels[column], codes = _unite(known, merged.label(column))
            for index, own in zip(owners, codes, strict=True):
                if not np.array_equal(own, np.arange(len(own))):
                    recodings[index][column] = own
    return merged, recodings


def _agreeing_forests(forests: list[AnyForest], column: int) -> list[int]:
    """Those that say what a column holds.

    In a shard where it was all missing it may have been read as anything, and no tree splits on it.
    """
    owners = [i for i, forest in enumerate(forests) if forest._schema.kind(column) != "empty"] or [0]
    contents = {index: _contents(forests[index]._schema, column) for index in owners}
    if len(set(contents.values())) > 1:
        owners = [index for index in owners if _splits_on(forests[index], column)] or [
            max(owners, key=lambda index: column in forests[index]._schema.levels)
        ]
    for index in owners:
        if contents[index] != contents[owners[0]]:
            raise ValueError(
                f"Column {forests[0]._schema.label(column)!r} holds {contents[owners[0]]} in forest "
                f"{owners[0]} and {contents[index]} in forest {index}, so they cannot be merged."
            )
    return owners


def _contents(schema: Schema, column: int) -> str:
    kind = schema.kind(column)
    words = KIND_WORDS["number" if kind in ("boolean", "empty") else kind]
    return f"categories of {words}" if column in schema.levels else words


def _splits_on(forest: Forest, column: int) -> bool:
    all_splits = (tree.splits() for tree in forest._ensemble.trees)
    return any((splits["column"][splits["child"] > 0] == column).any() for splits in all_splits)


def _unite(known: list[np.ndarray], name: str) -> tuple[np.ndarray, list[np.ndarray]]:
    """All the levels in order, and the places of each array's among them."""
    is_mixed = len({levels.dtype for levels in known}) > 1  # NumPy would round large integers to floats.
    together = np.concatenate(known, dtype=object if is_mixed else None)
    if not len(together):
        return known[0], known
    levels, codes = from_numpy(together).distinct()
    if len(levels) > limits.MAX_LEVELS:
        raise ValueError(f"Column {name!r} has {len(levels):,} levels; the limit is {limits.MAX_LEVELS:,}.")
    return levels, np.split(codes, np.cumsum([len(levels) for levels in known[:-1]], dtype=np.intp))


def _recode(tree: Tree, recoding: Recoding) -> Tree:
    """Codes keep their order, so each set stays ascending. A new level is in none, as an unseen one is."""
    if not recoding:
        return tree
    sizes = tree.specials["end_level"] - tree.specials["first_level"]
    places = np.arange(sizes.sum()) + np.repeat(tree.specials["end_level"] - sizes.cumsum(), sizes)
    columns, levels = np.repeat(tree.specials["column"], sizes), tree.levels.copy()
    for column in recoding.keys() & set(tree.specials["column"].tolist()):
        own = places[columns == column]
        levels[own] = recoding[column][tree.levels[own]]
    return replace(tree, levels=levels)


def _warn_of_repeats(forests: list[AnyForest]) -> None:
    seeds = [
        (tree.seed, forest._fingerprint["X"], forest._fingerprint["y"])
        for forest in forests
        if forest._fingerprint
        for tree in forest._ensemble.trees
    ]
    if n_repeats := len(seeds) - len(set(seeds)):
        warnings.warn(
            f"{n_repeats:,} of the merged trees repeat another's table and seed, so they add little. "
            "Give each forest its own random_state.",
            stacklevel=3,
        )


def _pool_out_of_bag(merged: Forest, records: list[OutOfBag]) -> None:
    if any(record.is_hard[0] != merged._votes_hard for record in records):
        raise ValueError("voting was changed after a fit, so the out-of-bag results are not of one kind.")
    record = OutOfBag.pool(records)
    weights = record.weights if len(record.weights) else None
    targets = Training(merged._schema, np.empty((0, 0)), record.targets, merged._classes, weights)
    for name, result in merged._report_out_of_bag(record, merged._ensemble, targets).items():
        setattr(merged, name, result)
