"""Leaving out of a model the levels that no tree needs, and taking them back from its table."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fastforest._intake import Schema
from fastforest._intake.categories import ID_LEVELS
from fastforest._model.fitted import FittedModel
from fastforest._model.tree import Tree

Recoding = dict[int, np.ndarray]  # For a category column, the new code of each of its levels.

FEWEST_IDS = 5  # Fewer levels are no list of IDs, however short the table.
_SPELLING = re.compile(r"[.,]0+\b|\W")


def withhold_levels(model: FittedModel, also_needed: Collection[Any] = ()) -> FittedModel:
    """The model without any long list of levels that no split names. It predicts as before.

    A level that is in no split's set goes where an unseen one does.
    """
    schema, n_rows, needed = model.schema, count_rows(model), {}
    for column, levels in schema.levels.items():
        is_id = len(levels) >= FEWEST_IDS and 2 * len(levels) > n_rows
        if not is_id and len(levels) < ID_LEVELS:
            continue
        if column in schema.ordered:  # A threshold on the codes needs them all.
            is_needed = np.full(len(levels), splits_on(model, column))
        else:
            is_named = _named_levels(model, column) | [level in also_needed for level in levels.tolist()]
            is_needed = with_lookalikes(levels, is_named)
        if np.count_nonzero(~is_needed) >= (1 if is_id else ID_LEVELS):
            needed[column] = is_needed
    recoding = {column: is_needed.cumsum() - 1 for column, is_needed in needed.items()}
    return _recoded(model, keep_levels(schema, needed), recoding) if needed else model


def count_rows(model: FittedModel) -> int:
    """The training table's rows, or where there were several tables, those of the first tree."""
    return model.fingerprint["rows"] if model.fingerprint else int(model.trees[0].rows.sum(dtype=np.int64))


def keep_levels(schema: Schema, needed: Mapping[int, np.ndarray]) -> Schema:
    """The schema with only those levels of some columns that their masks mark."""
    levels = schema.levels | {column: schema.levels[column][mask] for column, mask in needed.items()}
    counts = {column: schema.count_levels(column) - len(kept) for column, kept in levels.items()}
    withheld = tuple((column, n) for column, n in sorted(counts.items()) if n > 0)
    baseline = schema.baseline and schema.baseline.keeping(needed)
    return replace(schema, levels=levels, withheld=withheld, baseline=baseline)


def with_lookalikes(levels: np.ndarray, is_needed: np.ndarray) -> np.ndarray:
    """Also mark each level that a reader would take for a needed one, were it unknown: "a" beside "A"."""
    if is_needed.all() or not is_needed.any():
        return is_needed
    keys = [
        _SPELLING.sub("", unicodedata.normalize("NFKC", x).casefold()).lstrip("0")
        if isinstance(x, str)
        else float(x)
        for x in levels.tolist()
    ]
    wanted = {key for key, is_kept in zip(keys, is_needed.tolist(), strict=True) if is_kept}
    return np.array([key in wanted for key in keys])


def restore_levels(model: FittedModel, known: Mapping[int, np.ndarray]) -> FittedModel:
    """The model with the levels that it withheld, in each column where a table's `known` could be its own."""
    schema, recoding = model.schema, {}
    for column, _ in schema.withheld:
        if column in known and len(known[column]) == schema.count_levels(column):
            codes = {level: code for code, level in enumerate(known[column].tolist())}
            if all(level in codes for level in schema.levels[column].tolist()):
                recoding[column] = np.array([codes[x] for x in schema.levels[column].tolist()], np.intp)
    if not recoding:
        return model
    levels = schema.levels | {column: known[column] for column in recoding}
    withheld = tuple(pair for pair in schema.withheld if pair[0] not in recoding)
    # The baseline has no counts of those levels, so only the table can give one again.
    return _recoded(model, replace(schema, levels=levels, withheld=withheld, baseline=None), recoding)


def splits_on(model: FittedModel, column: int) -> bool:
    all_splits = (tree.splits() for tree in model.trees)
    return any((splits["column"][splits["child"] > 0] == column).any() for splits in all_splits)


def recode(tree: Tree, recoding: Recoding) -> Tree:
    """The tree with new codes in its sets. A new level is in no set, as an unseen one is."""
    if not recoding:
        return tree
    owners, places = _set_members(tree)
    columns, levels = tree.specials["column"][owners], tree.levels.copy()
    for column in recoding.keys() & set(tree.specials["column"].tolist()):
        own = places[columns == column]
        levels[own] = recoding[column][tree.levels[own]]
    levels[places] = levels[places][np.lexsort((levels[places], owners))]  # Each set must ascend.
    return replace(tree, levels=levels)


def _recoded(model: FittedModel, schema: Schema, recoding: Recoding) -> FittedModel:
    trees = (recode(tree, recoding) for tree in model.trees)
    return replace(model, schema=schema, ensemble=model.ensemble.with_trees(trees))


def _set_members(tree: Tree) -> tuple[np.ndarray, np.ndarray]:
    """For each member of each set, its split's place in `specials`, and its own in `levels`."""
    sizes = tree.specials["end_level"] - tree.specials["first_level"]
    places = np.arange(sizes.sum()) + np.repeat(tree.specials["end_level"] - sizes.cumsum(), sizes)
    return np.repeat(np.arange(len(sizes)), sizes), places


def _named_levels(model: FittedModel, column: int) -> np.ndarray:
    is_named = np.zeros(len(model.schema.levels[column]), bool)
    for tree in model.trees:
        owners, places = _set_members(tree)
        is_named[tree.levels[places[tree.specials["column"][owners] == column]]] = True
        if is_named.all():
            break
    return is_named
