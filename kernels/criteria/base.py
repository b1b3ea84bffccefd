"""What every criterion says: how cuts are searched, what leaves hold, and what pruning weighs."""

from typing import ClassVar, NamedTuple, Self

import numpy as np

from fastforest.kernels.criteria.leaves import LeafLists, Leaves
from fastforest.kernels.jit.structs import Struct
from fastforest.kernels.levels.sets import LevelSets, SquaresLevelSets
from fastforest.kernels.levels.tallies import ManyTallies, Tallies
from fastforest.kernels.search.divergences import Divergences
from fastforest.kernels.search.lanes import BundleSearch
from fastforest.kernels.search.squares import SparseSquares, Squares
from fastforest.kernels.search.state import SMOOTH_ROUNDING, Search, Shared, Targets
from fastforest.kernels.search.sweeps.sides import Side, Sums
from fastforest.kernels.search.sweeps.sweep import Sweep


class LeafSummary(NamedTuple):
    """Each leaf's payload, and the fields of a fitted tree that have these names."""

    payloads: np.ndarray
    values: np.ndarray
    rows: np.ndarray
    weights: np.ndarray
    impurities: np.ndarray = np.empty(0)
    inner: np.ndarray = np.empty((0, 0))
    lists: LeafLists | None = None


class Nodes(NamedTuple):
    """Every node of a fitted tree, and two fields of its `LeafSummary`."""

    children: np.ndarray  # The left one; 0 in a leaf.
    weights: np.ndarray
    values: np.ndarray  # Nodes x outputs x classes.
    impurities: np.ndarray
    inner: np.ndarray

    def leaf_impurities(self) -> np.ndarray:
        """The leaves' impurities in an array over all the nodes, with zeros for the inner ones."""
        impurities = np.zeros(len(self.children))
        impurities[self.children == 0] = self.impurities
        return impurities


class Criterion(Struct):
    """A rule that scores splits. Most subclass `MeanCriterion` or `ClassCriterion`, and add little."""

    names: ClassVar[tuple[str, ...]]
    number: ClassVar[int]  # In model files, so it never changes.
    task: ClassVar[str]
    loss_name: ClassVar[str]  # Of the mean `loss`.
    targets: ClassVar[type[Targets]]

    by_buckets: ClassVar[type[Divergences] | None] = None  # It needs a `divergence`.
    side: ClassVar[type[Side]] = Sums
    level_sets: ClassVar[type[LevelSets]] = LevelSets
    is_shift_invariant = False  # Whether adding a number to all targets leaves every score as it was.
    degree = 1  # Doubling all targets multiplies every score by 2**degree.
    needs_positive_sums = False  # Whether a side's targets may not all be zero.
    rounding = SMOOTH_ROUNDING  # Of a score, as a share of the node's impurity.
    follows_means = True  # Whether the best set of levels is always in order of their means.
    pools_children = True  # Whether a node's prediction is the weighted mean of its children's.

    def check_targets(self, y: np.ndarray) -> None:
        """Refuse targets that this criterion cannot score."""

    def for_weights(self, weights: np.ndarray | None, unit: float, n_rows: int) -> Self:
        """Return the criterion, readied for the weights of one fit.

        The weights are the user's over `unit`. They are empty if all are 1, and None if they vary by bag.
        """
        return self

    def search(self, shared: Shared, with_levels: bool) -> Search:
        """Build the parts that find a node's best cut. `with_levels` adds the one for sets of levels."""
        if self.by_buckets is None or shared.is_sparse or shared.has_wide_weights:
            search = Sweep.search(shared, self.side.allocate(shared, self))
        else:
            search = self.by_buckets.search(shared, self)
        if not with_levels:
            return search
        return search._replace(add_level_slots=self.level_sets.allocate(shared, self).add_slots)

    def bundle_search(self, shared: Shared) -> BundleSearch | None:
        """Build the parts that search many small nodes at once, if there are any for this fit."""
        return None

    def tallies(self, shared: Shared) -> Tallies:
        """Build what shrunk splits count for each level."""
        has_one_sum = shared.targets.n_outputs == 1 and shared.targets.n_sums <= 2
        return (Tallies if has_one_sum else ManyTallies).allocate(shared)

    def summarise_leaves(self, leaves: Leaves) -> LeafSummary:
        raise NotImplementedError

    def node_impurities(self, nodes: Nodes) -> np.ndarray:
        """Compute each node's impurity, as a mean over the outputs."""
        raise NotImplementedError

    def leaf_variances(self, impurities: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Estimate the variance of y in regression leaves of one output. Intervals widen with it."""
        raise NotImplementedError


def suits_squares(shared: Shared) -> bool:
    """Whether squared error and Gini can take the search by buckets."""
    if shared.is_sparse and (shared.node.min_rows > 1 or shared.targets.n_sums > 2):
        return False
    return shared.directions is None and shared.targets.n_outputs == 1 and not shared.has_wide_weights


def allocate_squares(shared: Shared, has_classes: bool) -> Squares:
    return (SparseSquares if shared.is_sparse else Squares).allocate(shared, has_classes)


def squares_search(criterion: Criterion, shared: Shared, squares: Squares, with_levels: bool) -> Search:
    search = squares.links(shared)._replace(best_possible=squares.best_possible)
    if not with_levels:
        return search
    level_sets = SquaresLevelSets.allocate(squares, criterion.level_sets.allocate(shared, criterion))
    return search._replace(add_level_slots=level_sets.add_slots)
