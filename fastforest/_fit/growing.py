"""Growing one tree of a plan."""

import numpy as np

from fastforest._fit.leaves import summarise_leaves
from fastforest._fit.plan import Plan
from fastforest._fit.weights import balancing_factors, scale_weights
from fastforest._fit.workspace import Workspace
from fastforest._model.tree import Tree
from fastforest._threads import read_only
from fastforest.kernels.growth.grower import grow
from fastforest.kernels.growth.leaves import collect_levels, describe_splits, read_neighbours
from fastforest.kernels.growth.state import Limits
from fastforest.kernels.random import fill_bag
from fastforest.kernels.trees.nodes import column_bits

_GROWTH_STREAM = 0x5851F42D4C957F2D  # Sets a tree's own draws apart from its bag's.


def grow_tree(plan: Plan, seed: int) -> Tree:
    if not hasattr(plan.per_thread, "workspace"):
        plan.per_thread.workspace = Workspace(plan)
    space = plan.per_thread.workspace
    grown, weight_unit = _grow_nodes(plan, space, seed)
    while not space.has_kept_levels():
        grown, weight_unit = _grow_nodes(plan, space, seed)
    splits, leaves = space.splits[: len(grown)], np.empty(len(grown) // 2 + 1, np.int32)
    describe_splits(grown, _neighbours(plan, space, grown), space.is_category, splits, leaves)
    levels = _sorted_levels(space, splits) if space.is_category.any() else np.empty(0, np.int32)
    payloads, statistics = summarise_leaves(plan, space, grown, leaves)
    statistics["weights"] = statistics["weights"] * weight_unit
    bits, criterion = column_bits(plan.matrix.shape[1]), plan.settings.criterion
    tree = Tree.pack(
        splits, payloads, column_bits=bits, levels=levels, criterion=criterion, seed=seed, **statistics
    )
    if plan.settings.ccp_alpha > 0:
        from fastforest._model.pruning import prune  # A plain fit does without its kernels.

        return prune(tree, plan.task, plan.settings.ccp_alpha)
    return tree


def _grow_nodes(plan: Plan, space: Workspace, seed: int) -> tuple[np.ndarray, float]:
    """The grower's nodes, and the user's weight for each unit of the bag's."""
    settings, focus, weights, unit = plan.settings, space.focus, plan.weights, plan.weight_unit
    counts = np.ones(len(plan.y), np.int32) if plan.bags is None else plan.bags.counts(seed)
    if settings.balances_bags:
        weights = (counts > 0) * (weights if len(weights) else 1.0)
        weights, bag_unit = scale_weights(weights * balancing_factors(plan.y, counts * weights))
        unit *= bag_unit
    focus["size"], weight = fill_bag(counts, read_only(weights), space.first_target, space.bag)
    del counts
    focus["min_rows"], focus["min_weight"] = settings.min_leaf, max(settings.min_weight_share * weight, 0.5)
    focus["seed"], focus["method"] = seed ^ _GROWTH_STREAM, settings.method
    min_gain = settings.min_impurity_decrease * weight
    limits = Limits(
        settings.max_features, settings.count_constants, settings.max_depth, settings.min_split, min_gain
    )
    if space.mixed is not None:
        space.mixed.left_levels[0] = 0
    options = space.many, space.sweep, space.mixed, space.values, plan.is_sparse or None, space.queue
    n_nodes = grow(space.table, space.outcome, limits, space.bag, space.work, space.frontier, focus, *options)
    return space.frontier.nodes[:n_nodes], unit


def _neighbours(plan: Plan, space: Workspace, grown: np.ndarray) -> np.ndarray:
    """For each node, the values below and above its cut."""
    neighbours = space.neighbours[: len(grown)]
    if plan.is_sparse:
        for side, rows in enumerate((grown["below"], grown["above"])):
            neighbours[:, side] = plan.matrix[rows, grown["column"]]
    elif not plan.settings.is_random:
        read_neighbours(read_only(plan.matrix), space.is_category, grown, neighbours)
    return neighbours


def _sorted_levels(space: Workspace, splits: np.ndarray) -> np.ndarray:
    """The splits' sets of levels, each ascending. The splits are changed to point into them."""
    assert space.mixed is not None
    words = np.empty(space.mixed.left_levels[0], np.int64)
    words = words[: collect_levels(splits, space.mixed.left_levels, words)]
    words.sort()
    return words.astype(np.int32)
