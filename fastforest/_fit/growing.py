"""Growing one tree of a plan, or one branch of it, in one workspace."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastforest._disk import relieve_memory
from fastforest._fit.plan import Plan
from fastforest._fit.weights import balancing_factors, scale_weights
from fastforest._fit.workspace import Workspace
from fastforest._model.tree import Tree
from fastforest._threads import check_wanted, read_only
from fastforest.kernels.criteria.leaves import Leaves
from fastforest.kernels.criteria.shares import list_shares
from fastforest.kernels.jit.structs import scratch
from fastforest.kernels.random import fill_bag, fill_listed_bag
from fastforest.kernels.search.state import Bag
from fastforest.kernels.trees.nodes import column_bits

_GROWTH_STREAM = 0x5851F42D4C957F2D  # Sets a tree's own draws apart from its bag's.
VALUES_A_CALL = 1 << 24  # Rows x drawn columns. Compiled code does not see Ctrl-C until it returns.
_VALUES_AT_ONCE = 1 << 23


class Growth(NamedTuple):
    """What all the branches of one tree share."""

    seed: int
    n_rows: int  # The bag's distinct rows, and its weight.
    weight: float
    weight_unit: float  # The user's weight for each unit of the bag's.
    report: Callable[[float], None]  # Takes each further share of the tree that is done.

    def advance(self, work: float) -> None:
        self.report(work / _work(self.n_rows))


class Branch(NamedTuple):
    """A node that has not been searched, with all that its ancestors pass down to it."""

    start: int
    size: int
    depth: int = 0
    path: int = 0
    constants: np.ndarray = np.empty(0, np.int32)  # Columns that are known not to vary in it.
    bounds: tuple[float, float] = (-math.inf, math.inf)  # On its predictions, under monotonic constraints.


class Fork(NamedTuple):
    node: np.ndarray  # One SPLIT.
    levels: np.ndarray
    children: list[Branch]


class LevelRoomError(Exception):
    """The splits list more levels than the workspace has room for. Its argument is their number."""


class DrawnBag(NamedTuple):
    seed: int
    rows: np.ndarray | None  # Those that `counts` are of; None for all the table's.
    counts: np.ndarray
    weights: np.ndarray
    unit: float

    def most_rows(self) -> int:
        return int(np.count_nonzero(self.counts))

    def fill(self, plan: Plan, bag: Bag, report: Callable[[float], None]) -> tuple[Growth, Branch]:
        given = self.counts, read_only(self.weights), read_only(np.ascontiguousarray(plan.y[:, 0])), bag
        size, weight = fill_bag(*given) if self.rows is None else fill_listed_bag(self.rows, *given)
        return Growth(self.seed, size, weight, self.unit, report), Branch(0, size)


def draw_bag(plan: Plan, seed: int) -> DrawnBag:
    bags, weights, unit = plan.bags, plan.weights, plan.weight_unit
    if bags is not None and not plan.settings.balances_bags and (listed := bags.listed(seed)):
        return DrawnBag(seed, *listed, weights, unit)
    if bags is None:
        counts = scratch(len(plan.y), np.int32)
        counts[:] = 1
    else:
        counts = bags.counts(seed)
    if plan.settings.balances_bags:
        weights = (counts > 0) * (weights if len(weights) else 1.0)
        weights, bag_unit = scale_weights(weights * balancing_factors(plan.y, counts * weights))
        unit *= bag_unit
    return DrawnBag(seed, None, counts, weights, unit)


def grow_branch(plan: Plan, space: Workspace, growth: Growth, branch: Branch) -> Tree:
    """All of it, as a tree of its own."""
    _plant(plan, space, growth, branch, plan.settings.max_depth)
    grower, left = space.grower, _work(branch.size)
    while not grower.grow(VALUES_A_CALL // plan.settings.max_features + 1):
        check_wanted()
        if grower.max_leaves:
            now = _work(branch.size) * (1 - space.tree.n_nodes / (2 * grower.max_leaves))
        else:
            now = sum(map(_work, space.tree.nodes["size"][grower.stack[: grower.n_stacked]].tolist()))
        growth.advance(left - now)
        left = now
    if branch.depth:  # Whoever grows a whole tree reports its end.
        growth.advance(left)
    return _pack_tree(plan, space, growth)


def split_branch(plan: Plan, space: Workspace, growth: Growth, branch: Branch) -> Fork | Tree:
    """Its first split alone; or, if it has none, its one leaf. It must be large enough to restart."""
    _plant(plan, space, growth, branch, min(branch.depth + 1, plan.settings.max_depth))
    space.grower.grow(branch.size + 1)
    if space.tree.n_nodes == 1:
        growth.advance(_work(branch.size))
        return _pack_tree(plan, space, growth)
    splits, levels = _describe_splits(plan, space)
    bounds, children = space.search.bounds, []
    for node in space.tree.nodes[1:3]:
        own = (int(node[name]) for name in ("start", "size", "depth", "path"))
        child = Branch(*own, space.draws.columns[: node["n_constant"]].copy())  # type: ignore[call-arg, arg-type]
        children.append(child if bounds is None else child._replace(bounds=tuple(bounds[node["branch"]])))
    growth.advance(_work(branch.size) - sum(_work(child.size) for child in children))
    return Fork(splits[:1].copy(), levels, children)


def _work(size: int) -> float:
    """About that of growing a node's whole branch."""
    return (size + 1) * math.log2(size + 2)


def _plant(plan: Plan, space: Workspace, growth: Growth, branch: Branch, max_depth: int) -> None:
    space.shared.node.min_weight = max(plan.settings.min_weight_share * growth.weight, 0.5)
    space.splitter.min_gain = plan.settings.min_impurity_decrease * growth.weight
    space.draws.begin_branch(growth.seed ^ _GROWTH_STREAM, branch.constants)
    if space.levels is not None:
        space.levels.n_listed = 0
    if space.search.bounds is not None:
        space.search.bounds[0] = branch.bounds
    space.grower.max_depth = max_depth
    space.grower.plant(branch.start, branch.size, branch.depth, branch.path, len(branch.constants))


def _describe_splits(plan: Plan, space: Workspace) -> tuple[np.ndarray, np.ndarray]:
    """The nodes in plain form, and their levels."""
    if space.levels is not None and space.levels.n_listed > space.levels.room:
        raise LevelRoomError(space.levels.n_listed)
    n_cuts, n_columns = space.thresholds.describe_splits(), plan.ranks.n_columns
    # Look-ups are scattered, so all of a file's values at once would map many pages in an instant.
    step = n_columns if plan.budget is None else max(_VALUES_AT_ONCE // plan.budget.n_rows, 1)
    for first in range(0, n_columns, step):
        space.thresholds.place_thresholds(n_cuts, first, first + step)
        relieve_memory()
    splits = space.thresholds.splits[: space.tree.n_nodes]
    return splits, np.empty(0, np.int32) if space.levels is None else space.levels.sorted_levels(splits)


def _pack_tree(plan: Plan, space: Workspace, growth: Growth) -> Tree:
    n_nodes, shared = space.tree.n_nodes, space.shared
    splits, levels = _describe_splits(plan, space)
    numbers = space.thresholds.leaves[: n_nodes // 2 + 1]
    leaves = Leaves(space.tree.nodes[:n_nodes], numbers, shared.bag, shared.targets, space.search.bounds)
    summary = plan.criterion.summarise_leaves(leaves)
    if plan.row_places is not None:
        summary = summary._replace(lists=list_shares(leaves, read_only(plan.row_places), plan.task.n_places))
    return Tree.pack(
        splits,
        column_bits=column_bits(plan.ranks.n_columns),
        levels=levels,
        criterion=plan.criterion.number,
        seed=growth.seed,
        **summary._replace(weights=summary.weights * growth.weight_unit)._asdict(),
    )
