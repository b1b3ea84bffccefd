"""The state of a set of trees: each kind of array end to end, and how much of it each tree has."""

from typing import Any

import numpy as np

from fastforest._intake import Schema
from fastforest._model.ensemble import Ensemble
from fastforest._model.task import Task
from fastforest._model.tree import Tree
from fastforest._plumbing.threads import read_only
from fastforest._storage.checks import array, entry, integer, require
from fastforest._storage.container import Pieces
from fastforest._storage.leaf_lists import describe_lists, restore_lists
from fastforest.kernels.criteria import by_number
from fastforest.kernels.trees import validation
from fastforest.kernels.trees.nodes import SPLIT, column_bits

_COUNTED = ("nodes", "specials", "levels", "values")  # The columns of "sizes".
_NARROW = "u1 u2 u4 f8"
_SPECIAL_WORDS = SPLIT.itemsize // 8
_FAULTS = {
    validation.BAD_TAG: "has a malformed node",
    validation.BAD_CHILD: "has nodes that do not form a tree",
    validation.BAD_COLUMN: "splits on a column that does not exist",
    validation.BAD_THRESHOLD: "has a split that does not suit its column",
    validation.BAD_LEVELS: "has a malformed set of levels",
    validation.BAD_PAYLOAD: "has leaves that do not match its values",
    validation.BAD_SPECIALS: "has special nodes that do not match their list",
}


def describe_trees(ensemble: Ensemble) -> dict[str, Any]:
    trees = ensemble.trees
    section = {
        "column_bits": trees[0].column_bits,
        "sizes": np.array([[len(getattr(tree, name)) for name in _COUNTED] for tree in trees], np.int64),
        "seeds": np.array([tree.seed for tree in trees], np.int64),
        "criteria": np.array([tree.criterion for tree in trees], np.uint8),
        "nodes": Pieces([tree.nodes for tree in trees]),
        "specials": Pieces([tree.specials.view(np.int64).reshape(-1, _SPECIAL_WORDS) for tree in trees]),
        "levels": Pieces([tree.levels for tree in trees]),
        "values": Pieces([tree.values for tree in trees]),
        "rows": Pieces([tree.rows for tree in trees]),
        "weights": Pieces([tree.weights for tree in trees]),
        "impurities": Pieces([tree.impurities for tree in trees]),
        "inner": Pieces([tree.inner.reshape(-1, ensemble.n_cells + 1) for tree in trees]),
    }
    if ensemble.task.n_places:
        section["lists"] = describe_lists([tree.lists for tree in trees])
    return section


def restore_trees(section: Any, schema: Schema, task: Task) -> Ensemble:
    """Restore the trees, as views of the state's arrays."""
    bits = integer(section, "column_bits", *[column_bits(schema.n_columns)] * 2)
    sizes = array(section, "sizes", "i8", (None, len(_COUNTED)))
    require(len(sizes) and sizes.min() >= 0 and sizes.max() < 2**31, "'sizes' is out of range")
    require((sizes[:, 0] % 2).all(), "a tree has an even number of nodes")
    seeds, criteria = (
        array(section, "seeds", "i8", (len(sizes),)),
        array(section, "criteria", "u1", (len(sizes),)),
    )
    require(seeds.min() >= 0, "a seed is negative")
    is_suited = np.isin(criteria, [criterion.number for criterion in task.criteria()])
    require(is_suited.all(), "a tree's criterion does not suit the estimator")
    parts = _split_arrays(section, sizes, criteria, task)
    trees = [
        Tree(
            column_bits=bits,
            criterion=criterion,
            seed=seed,
            **{name: pieces[index] for name, pieces in parts.items()},
        )
        for index, (criterion, seed) in enumerate(zip(criteria.tolist(), seeds.tolist(), strict=True))
    ]
    ensemble = Ensemble(trees, task)
    _check_nodes(ensemble, schema)
    return ensemble


def _split_arrays(section: Any, sizes: np.ndarray, criteria: np.ndarray, task: Task) -> dict[str, list[Any]]:
    n_nodes, n_specials, n_levels, n_values = sizes.T
    n_leaves = n_nodes // 2 + 1
    has_inner = np.array([not by_number(number).pools_children for number in criteria.tolist()])
    # Each array's types, each tree's length, the other axis, and the range of its numbers.
    layouts: dict[str, tuple[str, np.ndarray, tuple[int, ...], tuple[float, float] | None]] = {
        "nodes": ("i8", n_nodes, (), None),
        "specials": ("i8", n_specials, (_SPECIAL_WORDS,), None),
        "levels": ("i4", n_levels, (), None),
        "values": ("f8", n_values, (task.n_leaf_cells,), task.cell_range),
        "rows": ("u1 u2 u4", n_leaves, (), (1, 2**31)),
        "weights": (_NARROW, n_leaves, (), (0, np.inf)),
        "impurities": (_NARROW, n_leaves * task.stores_impurities, (), (0, np.inf)),
        "inner": ("f8", (n_leaves - 1) * has_inner, (task.n_leaf_cells + 1,), (-1e300, 1e300)),
    }
    parts: dict[str, list[Any]] = {}
    for name, (types, lengths, width, bounds) in layouts.items():
        ends = np.cumsum(lengths).tolist()
        whole = array(section, name, types, (ends[-1], *width))
        if bounds and whole.size:
            require(
                bounds[0] <= whole.min().item() and whole.max().item() <= bounds[1],
                f"{name!r} is out of range",
            )
        if name == "specials":
            whole = whole.reshape(-1).view(SPLIT)
        parts[name] = [whole[start:end] for start, end in zip([0, *ends[:-1]], ends, strict=True)]
    if task.n_places:
        parts["lists"] = restore_lists(entry(section, "lists", dict), n_leaves, task)
    return parts


def _check_nodes(ensemble: Ensemble, schema: Schema) -> None:
    n_levels = np.full(schema.n_columns, -1, np.int32)
    for column, levels in schema.unordered.items():
        n_levels[column] = len(levels)
    for index, tree in enumerate(ensemble.trees):
        fault = validation.find_fault(
            read_only(tree.nodes),
            tree.column_bits,
            read_only(tree.specials),
            read_only(tree.levels),
            n_levels,
            ensemble.n_pure,
            len(tree.values),
            np.zeros(len(tree.nodes), np.uint8),
        )
        if fault != validation.SOUND:
            raise ValueError(f"tree {index} {_FAULTS[fault]}")
