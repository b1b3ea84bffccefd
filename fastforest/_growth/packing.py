"""From a workspace's grown nodes to fitted trees: thresholds, leaves and the packed form."""

from collections.abc import Sequence
from itertools import pairwise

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
from fastforest.kernels.trees.nodes import PACKED, column_bits, pack_nodes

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
    return summary._replace(weights=summary.weights * weight_unit)


def _make_honest(plan: Plan, space: Workspace, seeds: Sequence[int], roots: np.ndarray) -> None:
    """If the trees are honest, swap the rows that chose their splits for those that fill their leaves."""
    if plan.filling is not None:
        refill(plan, space, seeds, roots, *describe_splits(plan, space, (roots[-1] + len(seeds)) // 2))


def pack_tree(plan: Plan, space: Workspace, seed: int, weight_unit: float) -> Tree:
    """Pack the workspace's one tree."""
    _make_honest(plan, space, [seed], np.array([0, space.tree.n_nodes]))
    n_leaves = space.tree.n_nodes // 2 + 1
    splits, levels = describe_splits(plan, space, n_leaves)
    return Tree.pack(
        splits,
        column_bits=column_bits(plan.ranks.n_columns),
        levels=levels,
        criterion=plan.criterion.number,
        seed=seed,
        **_fill_leaves(plan, space, n_leaves, int(space.tree.nodes["size"][0]), weight_unit)._asdict(),
    )


def pack_trees(plan: Plan, space: Workspace, seeds: Sequence[int], roots: np.ndarray) -> list[Tree]:
    """Pack the workspace's trees as one, and cut them apart. Each is just what `pack_tree` would give."""
    _make_honest(plan, space, seeds, roots)
    leaf_starts = (roots + np.arange(len(roots))) // 2
    n_rows, bits = int(space.tree.nodes["size"][roots[:-1]].sum()), column_bits(plan.ranks.n_columns)
    splits, levels = describe_splits(plan, space, leaf_starts[-1])
    leaves = _fill_leaves(plan, space, leaf_starts[-1], n_rows, plan.weight_unit)
    payloads, value_starts = _own_payloads(leaves.payloads, leaf_starts, plan.task.n_pure)
    nodes, numbers = np.empty(len(splits), np.int64), np.empty(len(splits), np.int32)
    numbers = numbers[: pack_nodes(splits, payloads, bits, nodes, numbers)]
    level_starts = np.append(splits["first_level"][roots[:-1]], len(levels))
    specials, special_starts = splits.take(numbers), np.searchsorted(numbers, roots)
    if len(specials):
        owners = np.repeat(np.arange(len(seeds)), np.diff(special_starts))
        nodes.view(PACKED)["payload"][numbers] -= special_starts[owners]
        specials["child"] -= roots[owners]
        specials["first_level"] -= level_starts[owners]
        specials["end_level"] -= level_starts[owners]
    fields = zip(
        _cut(nodes, roots),
        [bits] * len(seeds),
        _cut(specials, special_starts),
        _cut(levels, level_starts),
        _cut(leaves.values, value_starts),
        *(narrow_each(own, leaf_starts) for own in (leaves.rows, leaves.weights, leaves.impurities)),
        _cut(leaves.inner, roots - leaf_starts),
        [plan.criterion.number] * len(seeds),
        seeds,
        [None] * len(seeds) if leaves.lists is None else _cut_lists(leaves.lists, leaf_starts),
        strict=True,
    )
    return [Tree(*own) for own in fields]


def _cut(array: np.ndarray, starts: np.ndarray) -> list[np.ndarray]:
    return [array[start:end] for start, end in pairwise(starts.tolist())]


def _own_payloads(
    payloads: np.ndarray, leaf_starts: np.ndarray, n_pure: int
) -> tuple[np.ndarray, np.ndarray]:
    """Count each tree's rows of values from its own first. Also returns where each tree's rows start."""
    has_values = payloads >= n_pure
    starts = np.append(0, np.add.reduceat(has_values, leaf_starts[:-1], dtype=np.int32).cumsum())
    return payloads - has_values * starts[:-1].astype(np.int32).repeat(np.diff(leaf_starts)), starts


def _cut_lists(lists: LeafLists, leaf_starts: np.ndarray) -> list[LeafLists]:
    starts = np.append(0, np.add.reduceat(lists.sizes, leaf_starts[:-1], dtype=np.int64).cumsum())
    parts = narrow_each(lists.sizes, leaf_starts), _cut(lists.places, starts), _cut(lists.amounts, starts)
    return list(map(LeafLists, *parts))
