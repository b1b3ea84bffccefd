"""Growing one tree of a plan."""

import numpy as np

from fastforest._fit.plan import Plan
from fastforest._fit.weights import balancing_factors, scale_weights
from fastforest._fit.workspace import Workspace
from fastforest._model.tree import Tree
from fastforest._threads import read_only
from fastforest.kernels.criteria.leaves import Leaves
from fastforest.kernels.criteria.shares import list_shares
from fastforest.kernels.random import fill_bag, fill_listed_bag
from fastforest.kernels.trees.nodes import column_bits

_GROWTH_STREAM = 0x5851F42D4C957F2D  # Sets a tree's own draws apart from its bag's.
_VALUES_A_CALL = 1 << 24  # Rows x drawn columns. Compiled code does not see Ctrl-C until it returns.


def grow_tree(plan: Plan, seed: int) -> Tree:
    if not hasattr(plan.per_thread, "workspace"):
        plan.per_thread.workspace = Workspace(plan)
    space = plan.per_thread.workspace
    weight_unit = _begin_tree(plan, space, seed)
    while not space.grower.grow(_VALUES_A_CALL // plan.settings.max_features + 1):
        pass
    if space.levels is not None and space.levels.n_listed > space.levels.room:
        plan.per_thread.workspace = Workspace(plan, level_room=2 * space.levels.n_listed)
        return grow_tree(plan, seed)
    tree = _pack_tree(plan, space, seed, weight_unit)
    if plan.settings.ccp_alpha > 0:
        from fastforest._model.nodes.pruning import prune  # A plain fit does without its kernels.

        return prune(tree, plan.task, plan.settings.ccp_alpha)
    return tree


def _begin_tree(plan: Plan, space: Workspace, seed: int) -> float:
    """Fill the bag and plant the root. Returns the user's weight for each unit of the bag's."""
    settings = plan.settings
    size, weight, unit = _fill_bag(plan, space, seed)
    space.shared.node.min_weight = max(settings.min_weight_share * weight, 0.5)
    space.splitter.min_gain = settings.min_impurity_decrease * weight
    space.draws.begin_tree(seed ^ _GROWTH_STREAM)
    if space.levels is not None:
        space.levels.n_listed = 0
    space.grower.plant(size)
    return unit


def _fill_bag(plan: Plan, space: Workspace, seed: int) -> tuple[int, float, float]:
    """Returns its number of distinct rows, its weight, and the user's weight for each unit of that."""
    bags, weights, unit = plan.bags, plan.weights, plan.weight_unit
    target, bag = space.first_target, space.shared.bag
    if bags is not None and not plan.settings.balances_bags and (listed := bags.listed(seed)):
        return *fill_listed_bag(*listed, read_only(weights), target, bag), unit
    counts = np.ones(len(plan.y), np.int32) if bags is None else bags.counts(seed)
    if plan.settings.balances_bags:
        weights = (counts > 0) * (weights if len(weights) else 1.0)
        weights, bag_unit = scale_weights(weights * balancing_factors(plan.y, counts * weights))
        unit *= bag_unit
    return *fill_bag(counts, read_only(weights), target, bag), unit


def _pack_tree(plan: Plan, space: Workspace, seed: int, weight_unit: float) -> Tree:
    n_nodes, shared = space.tree.n_nodes, space.shared
    space.thresholds.describe_splits()
    splits, numbers = space.thresholds.splits[:n_nodes], space.thresholds.leaves[: n_nodes // 2 + 1]
    levels = np.empty(0, np.int32) if space.levels is None else space.levels.sorted_levels(splits)
    leaves = Leaves(space.tree.nodes[:n_nodes], numbers, shared.bag, shared.targets, space.search.bounds)
    summary = plan.criterion.summarise_leaves(leaves)
    if plan.row_places is not None:
        summary = summary._replace(lists=list_shares(leaves, read_only(plan.row_places), plan.task.n_places))
    return Tree.pack(
        splits,
        column_bits=column_bits(plan.ranks.n_columns),
        levels=levels,
        criterion=plan.criterion.number,
        seed=seed,
        **summary._replace(weights=summary.weights * weight_unit)._asdict(),
    )
