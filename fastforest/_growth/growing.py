"""Growing a plan's trees in one workspace: several small ones at once, one tree, or one branch."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fastforest._fit.plan import Plan
from fastforest._fit.weights import balancing_factors, scale_weights
from fastforest._growth.packing import describe_splits, pack_tree, pack_trees
from fastforest._growth.workspace import Workspace
from fastforest._model.tree import Tree
from fastforest._plumbing.threads import check_wanted, read_only
from fastforest.kernels.growth.driver import fill_bag, fill_listed_bag
from fastforest.kernels.jit.structs import scratch
from fastforest.kernels.search.state import Bag

_GROWTH_STREAM = 0x5851F42D4C957F2D  # Sets a tree's own draws apart from its bag's.
VALUES_A_CALL = 1 << 24  # Rows x drawn columns. Compiled code does not see Ctrl-C until it returns.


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
    surveys: int = 0
    bounds: tuple[float, float] = (-math.inf, math.inf)  # On its predictions, under monotonic constraints.


class Fork(NamedTuple):
    node: np.ndarray  # One SPLIT.
    levels: np.ndarray
    children: list[Branch]


class DrawnBag(NamedTuple):
    seed: int
    rows: np.ndarray | None  # Those that `counts` are of; None for all the table's.
    counts: np.ndarray
    weights: np.ndarray
    unit: float

    def most_rows(self) -> int:
        return int(np.count_nonzero(self.counts))

    def fill(self, plan: Plan, bag: Bag, report: Callable[[float], None]) -> tuple[Growth, Branch]:
        given = self.counts, read_only(self.weights), _first_output(plan), bag
        size, weight = fill_bag(*given) if self.rows is None else fill_listed_bag(self.rows, *given)
        return Growth(self.seed, size, weight, self.unit, report), Branch(
            0, size, path=self.seed ^ _GROWTH_STREAM
        )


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


def _first_output(plan: Plan) -> np.ndarray:
    return read_only(np.ascontiguousarray(plan.y[:, 0]))


def grow_together(plan: Plan, space: Workspace, seeds: Sequence[int]) -> list[Tree]:
    """Grow some small trees in one compiled call. The workspace's bag has room for all their rows."""
    counts = (
        np.ones((len(seeds), len(plan.y)), np.int32) if plan.bags is None else plan.bags.many_counts(seeds)
    )
    paths, roots = np.array(seeds, np.int64) ^ _GROWTH_STREAM, np.zeros(len(seeds) + 1, np.int64)
    _clear(space, object(), Branch(0, 0).bounds, plan.settings.max_depth)
    space.driver.grow_trees(paths, counts, read_only(plan.weights), _first_output(plan), roots)
    return pack_trees(plan, space, seeds, roots, plan.weight_unit)


def grow_branch(plan: Plan, space: Workspace, growth: Growth, branch: Branch) -> Tree:
    """Grow a whole branch, as a tree of its own."""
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
    return pack_tree(plan, space, growth.seed, growth.weight_unit)


def split_branch(plan: Plan, space: Workspace, growth: Growth, branch: Branch) -> Fork | Tree:
    """Make a branch's first split alone. If it has none, return its one leaf as a tree."""
    _plant(plan, space, growth, branch, min(branch.depth + 1, plan.settings.max_depth))
    space.grower.grow(branch.size + 1)
    if space.tree.n_nodes == 1:
        growth.advance(_work(branch.size))
        return pack_tree(plan, space, growth.seed, growth.weight_unit)
    splits, levels = describe_splits(plan, space, n_leaves=2)
    bounds, children = space.search.bounds, []
    for node in space.tree.nodes[1:3]:
        child = Branch(*(node[name].item() for name in ("start", "size", "depth", "path", "surveys")))
        children.append(child if bounds is None else child._replace(bounds=tuple(bounds[node["branch"]])))
    growth.advance(_work(branch.size) - sum(_work(child.size) for child in children))
    return Fork(splits[:1].copy(), levels, children)


def _work(size: int) -> float:
    """Estimate the work of growing the whole branch below a node of so many rows."""
    return (size + 1) * math.log2(size + 2)


def _plant(plan: Plan, space: Workspace, growth: Growth, branch: Branch, max_depth: int) -> None:
    _clear(space, growth, branch.bounds, max_depth)
    space.driver.set_limits(growth.weight)
    surveys = branch.surveys | space.driver.surveys
    space.grower.plant(branch.start, branch.size, branch.depth, branch.path, surveys)


def _clear(space: Workspace, filling: object, bounds: tuple[float, float], max_depth: int) -> None:
    """Drop the workspace's nodes. Its known constant columns last until the bag is filled anew."""
    if filling is not space.filling:
        space.filling = filling
        space.constants.forget()
    space.strands.forget()
    if space.levels is not None:
        space.levels.n_listed = 0
    if space.search.bounds is not None:
        space.search.bounds[0] = bounds
    space.tree.n_nodes, space.tree.max_depth = 0, max_depth
