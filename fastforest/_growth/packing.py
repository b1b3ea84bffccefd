"""From a workspace's grown nodes to fitted trees: thresholds, leaves and the packed form."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from fastforest._fit.plan import Plan
from fastforest._growth.honesty import refill
from fastforest._growth.workspace import Workspace
from fastforest._model.tree import Tree, narrow_each
from fastforest._plumbing.disk import relieve_memory
from fastforest._plumbing.threads import read_only
from fastforest.kernels.criteria.base import LeafSummary
from fastforest.kernels.criteria.leaves import LeafLists, Leaves
from fastforest.kernels.criteria.shares import list_shares
from fastforest.kernels.trees.nodes import column_bits, pack_forest

_VALUES_AT_ONCE = 1 << 23


class LevelRoomError(Exception):
    """The splits list more levels than the workspace has room for. Its argument is their number."""


def describe_splits(plan: Plan, space: Workspace, n_leaves: int) -> tuple[np.ndarray, np.ndarray]:
    """Give the workspace's nodes in plain form, and their levels."""
    if space.levels is not None and space.levels.n_listed > space.levels.room:
        raise LevelRoomError(space.levels.n_listed)
    n_cuts, n_columns = space.thresholds.describe_splits(n_leaves), plan.ranks.n_columns
    # Look-ups are scattered, so all of a file's values at once would map many pages in an instant.
    step = n_columns if plan.budget is None else max(_VALUES_AT_ONCE // plan.budget.n_rows, 1)
    for first in range(0, n_columns, step):
        space.thresholds.place_thresholds(n_leaves, n_cuts, first, first + step)
        relieve_memory()
    splits = space.thresholds.splits[: space.tree.n_nodes]
    return splits, np.empty(0, np.int32) if space.levels is None else space.levels.sorted_levels(splits)


def _fill_leaves(plan: Plan, space: Workspace, n_leaves: int, n_rows: int, weight_unit: float) -> LeafSummary:
    """Work out what the leaves hold. Call `describe_splits` first, as it lists them."""
    nodes, numbers = space.tree.nodes[: space.tree.n_nodes], space.thresholds.leaves[:n_leaves]
    leaves = Leaves(nodes, numbers, n_rows, space.shared.bag, space.shared.targets, space.search.bounds)
    summary = plan.criterion.summarise_leaves(leaves)
    if plan.row_places is not None:
        summary = summary._replace(lists=list_shares(leaves, read_only(plan.row_places), plan.task.n_places))
    return summary if weight_unit == 1 else summary._replace(weights=summary.weights * weight_unit)


def pack_tree(plan: Plan, space: Workspace, seed: int, weight_unit: float) -> Tree:
    """Pack the workspace's one tree."""
    return pack_trees(plan, space, [seed], np.array([0, space.tree.n_nodes]), weight_unit)[0]


def pack_trees(
    plan: Plan, space: Workspace, seeds: Sequence[int], roots: np.ndarray, weight_unit: float
) -> list[Tree]:
    """Pack the workspace's trees, which begin at `roots`, as one, and cut them apart."""
    if plan.filling is not None:  # The rows that chose the splits give way to those that fill the leaves.
        refill(
            plan, space, seeds, roots, *describe_splits(plan, space, (space.tree.n_nodes + len(seeds)) // 2)
        )
    n_leaves, bits = (space.tree.n_nodes + len(seeds)) // 2, column_bits(plan.ranks.n_columns)
    splits, levels = describe_splits(plan, space, n_leaves)
    leaves = _fill_leaves(
        plan, space, n_leaves, sum(space.tree.nodes["size"][roots[:-1]].tolist()), weight_unit
    )
    nodes, starts = np.empty(len(splits), np.int64), np.zeros((5, len(roots)), np.int64)
    pack_forest(splits, roots, leaves.payloads, plan.task.n_pure, bits, nodes, starts)
    _, inner_starts, value_starts, special_starts, level_starts = starts.tolist()
    parts: dict[str, Sequence[Any]] = {
        "nodes": _cut(nodes, roots.tolist()),
        "specials": _cut(splits[: special_starts[-1]].copy(), special_starts),
        "levels": _cut(levels, level_starts),
        "values": _cut(leaves.values, value_starts),
        **{name: narrow_each(getattr(leaves, name), starts[0]) for name in ("rows", "weights", "impurities")},
        "inner": _cut(leaves.inner, inner_starts),
        "seed": seeds,
        "lists": [None] * len(seeds) if leaves.lists is None else _cut_lists(leaves.lists, starts[0]),
    }
    common: dict[str, Any] = {"column_bits": bits, "criterion": plan.criterion.number}
    return [Tree(**common, **dict(zip(parts, own, strict=True))) for own in zip(*parts.values(), strict=True)]


def _cut(array: np.ndarray, starts: list[int]) -> list[np.ndarray]:
    return [array[start:end] for start, end in pairwise(starts)]


def _cut_lists(lists: LeafLists, leaf_starts: np.ndarray) -> list[LeafLists]:
    starts = np.append(0, np.add.reduceat(lists.sizes, leaf_starts[:-1], dtype=np.int64).cumsum()).tolist()
    parts = narrow_each(lists.sizes, leaf_starts), _cut(lists.places, starts), _cut(lists.amounts, starts)
    return list(map(LeafLists, *parts))
