"""The parts of growth, allocated and linked for one plan. One thread keeps them for all its trees.

Linking a part compiles it, so a fit compiles only what its table and its options need.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastforest._fit.plan import Plan
from fastforest._fit.settings import UNLIMITED
from fastforest._growth.small_nodes import SmallNodes, most_lanes
from fastforest.kernels.growth import missing
from fastforest.kernels.growth.balance import Balancer
from fastforest.kernels.growth.columns import ColumnReader
from fastforest.kernels.growth.draws import ColumnDraws, Stream
from fastforest.kernels.growth.driver import Driver
from fastforest.kernels.growth.grower import LEAST_DIVIDED, Grower
from fastforest.kernels.growth.lane_columns import MOST_ROW_BYTES
from fastforest.kernels.growth.partition import Partition
from fastforest.kernels.growth.pool import MOST_POOLED_ROWS
from fastforest.kernels.growth.queue import Queue
from fastforest.kernels.growth.random_cuts import RandomCutReader, RandomCuts
from fastforest.kernels.growth.slot_search import SlotSearch
from fastforest.kernels.growth.splitter import Splitter
from fastforest.kernels.growth.thresholds import Thresholds
from fastforest.kernels.growth.varying import KnownConstants, StoredColumns, SurveyedColumns
from fastforest.kernels.jit.linking import never_called
from fastforest.kernels.jit.structs import scratch
from fastforest.kernels.jit.vectors import LANES
from fastforest.kernels.levels import shrunk
from fastforest.kernels.levels.left_levels import LeftLevels
from fastforest.kernels.levels.numbering import LevelNumbers
from fastforest.kernels.search.lanes import Lanes
from fastforest.kernels.search.state import AUTOMATIC, Bag, BestCut, Node, Shared, Slots
from fastforest.kernels.search.strands import Strands
from fastforest.kernels.sorting import Sorter
from fastforest.kernels.table.dense import DenseTable
from fastforest.kernels.table.sparse import SparseTable
from fastforest.kernels.trees.grown import GrownTree
from fastforest.kernels.trees.nodes import SPLIT

_NARROW_ROW_BYTES = 64  # A survey of such rows costs less than drawing one column that is constant.
_DRAWS_WORTH_A_SURVEY = 5  # Or less than looking at so many, one by one.
_LIMIT_A_WINDOW = 128  # A budget does not count the strands, so they get only a sliver of its limit.
_FEW_VALUES = 128
_SLOTS_WORTH_STOPPING = 5  # A tiny node that draws fewer saves less by stopping than `best_possible` costs.


class Workspace:
    def __init__(self, plan: Plan, bag: Bag, level_room: int, most_leaves: int | None = None) -> None:
        """Build the parts. `level_room` is for the levels that splits list, if the usual is too little."""
        settings, ranks, most_leaves = plan.settings, plan.ranks, most_leaves or bag.half
        self._plan, self._table, self._values = plan, ranks.table(), ranks.values()
        self._rows = self._table if isinstance(self._table, DenseTable) else DenseTable.empty()
        is_narrow = self._rows.row_bytes <= _NARROW_ROW_BYTES
        self._is_category = ranks.n_levels > 0
        self._is_shrunk = ranks.n_levels > (shrunk.FEW_LEVELS if settings.shrinks_levels else UNLIMITED)
        self._has_sets = bool((self._is_category & ~self._is_shrunk).any())
        self._has_missing = bool((ranks.missing_keys[~self._is_category] >= 0).any())
        self.shared = shared = self._share(bag)
        n_pooled = min(most_leaves, MOST_POOLED_ROWS) * (shared.lanes.most_rows > 0)
        self.tree = GrownTree.allocate(most_leaves + n_pooled, settings.min_split)
        self.search = plan.criterion.search(shared, with_levels=self._has_sets and not settings.is_random)
        spare_bytes = UNLIMITED if plan.budget is None else plan.budget.limit // _LIMIT_A_WINDOW
        self.strands = Strands.allocate(shared, settings.max_features, spare_bytes)
        self.levels = None
        if shared.most_levels:
            self.levels = LeftLevels.allocate(
                shared, self._table, self.strands, self.tree, ranks.missing_keys, level_room
            )
        self.constants = KnownConstants(
            bag=bag, node=shared.node, ranges=scratch(2 * ranks.n_columns, np.int64)
        )
        self.filling: object = None  # Stands for what the bag held when `constants` were found.
        splitter = self._splitter(most_constants=0 if is_narrow else settings.max_features)
        small = SmallNodes(plan, shared, self.search, splitter, self.levels, self._is_shrunk, 2 * most_leaves)
        self.strands.least_rows = max(self.strands.least_rows, small.lane_rows + 1)
        self.grower = Grower(
            **shared.fields("bag", "best"),
            **small.pool_links,
            tree=self.tree,
            bundle=shared.lanes.bundle,
            enter=splitter.enter,
            split=splitter.split,
            split_bundle=small.split_bundle,
            lane_rows=small.lane_rows,
            pooled_rows=small.pooled_rows,
            max_leaves=settings.max_leaves or 0,
            queue=Queue.allocate(min(settings.max_leaves or 0, most_leaves)),
            stack=scratch(most_leaves + 1, np.int32),
        )
        has_shares = settings.min_weight_share or settings.min_impurity_decrease
        self.driver = Driver(
            **shared.fields("bag", "node"),
            **small.pool_links,
            tree=self.tree,
            plant=self.grower.plant,
            grow=self.grower.grow,
            pooled_rows=small.pooled_rows if small.pooled_rows and not has_shares else -1,
            min_weight_share=settings.min_weight_share,
            min_gain_share=settings.min_impurity_decrease,
            surveys=is_narrow and (shared.has_few_values or settings.max_features >= _DRAWS_WORTH_A_SURVEY),
        )
        self.thresholds = Thresholds(
            tree=self.tree,
            values=self._values,
            is_category=self._is_category,
            is_random=settings.is_random,
            splits=scratch(2 * most_leaves, SPLIT),
            leaves=scratch(2 * most_leaves + 1, np.int32),
        )
        del self._plan  # The plan keeps its workspaces, and a cycle would keep their memory after the fit.

    def _share(self, bag: Bag) -> Shared:
        plan, settings, is_sparse = self._plan, self._plan.settings, self._table.is_sparse
        slots_per_column = max(
            missing.SLOTS_PER_COLUMN if self._has_missing else 1,
            plan.criterion.level_sets.slots_per_column if self._is_category.any() else 1,
        )
        targets = plan.criterion.targets(
            y=plan.y, n_outputs=plan.y.shape[1], n_sums=plan.sum_starts[-1], starts=plan.sum_starts
        )
        slots = Slots.allocate(bag.half * (1 + is_sparse), slots_per_column)
        has_lanes = settings.directions is None and settings.method == AUTOMATIC
        has_lanes &= 0 < self._rows.row_bytes <= MOST_ROW_BYTES
        key_bits = int(self._rows.fields["mask"].max(initial=0)).bit_length()
        return Shared(
            bag=bag,
            node=Node(min_rows=settings.min_leaf),
            slots=slots,
            best=BestCut(entries=slots.entries),
            sorter=Sorter.allocate(bag.half),
            lanes=Lanes.allocate(min(bag.half, len(plan.y)) * has_lanes, key_bits, most_lanes(settings)),
            table=self._rows,
            targets=targets,
            is_sparse=is_sparse,
            is_random=settings.is_random,
            groups=plan.groups,
            most_levels=int(plan.ranks.n_levels.max()),
            directions=settings.directions,
            has_wide_weights=plan.has_wide_weights,
            has_small_counts=plan.has_small_counts,
            has_leaf_limit=settings.min_leaf > 1 or settings.min_weight_share > 0,
            has_few_values=2 * int((self._rows.fields["mask"] < _FEW_VALUES).sum()) > plan.ranks.n_columns,
            method=settings.method,
        )

    def _splitter(self, most_constants: int) -> Splitter:
        shared, search, settings, ranks = self.shared, self.search, self._plan.settings, self._plan.ranks
        draws = ColumnDraws.allocate(
            shared.node,
            ranks.n_columns,
            settings.max_features,
            settings.count_constants,
            settings.column_weights,
            settings.always_columns,
        )
        is_constrained = (
            np.zeros(ranks.n_columns, bool) if settings.directions is None else settings.directions != 0
        )
        missing_values = missing.MissingValues(
            **shared.fields("node", "slots", "best"), tree=self.tree, is_constrained=is_constrained
        )
        in_slots = SlotSearch(
            **shared.fields("node", "slots", "best"),
            tree=self.tree,
            reader=self._reader(missing_values.add_slots),
            constants=self.constants,
            search_slots=search.search_slots,
            turns=scratch(len(shared.slots.entries), np.int64),
        )
        stops_early = (
            settings.max_features > _SLOTS_WORTH_STOPPING and search.best_possible is not never_called
        )
        stops_early &= not shared.lanes.most_rows
        return Splitter(
            **shared.fields("node", "slots", "best", "is_sparse"),
            tree=self.tree,
            draws=draws,
            varying=SurveyedColumns.allocate(shared.bag, self._rows),
            strands=self.strands,
            enter_strands=self.strands.enter if self.strands.most_rows else never_called,
            hand=scratch(LANES, np.int32),
            relabel=search.relabel,
            prepare=search.prepare,
            best_possible=search.best_possible if stops_early else never_called,
            list_columns=self._column_lists(draws),
            add_to_slots=in_slots.add,
            finish_slots=in_slots.finish,
            divide_by_keys=self._partition(missing_values.settle_cut).divide,
            relabels=search.relabel is not never_called,
            stops_early=stops_early,
            surveyed_rows=LEAST_DIVIDED * (self._rows.row_bytes > 0),
            most_constants=most_constants,
        )

    def _column_lists(self, draws: ColumnDraws) -> Callable[[], int]:
        if not isinstance(self._table, SparseTable):
            return never_called
        marks = scratch(self._plan.ranks.n_columns, np.int64)
        return StoredColumns(
            **self.shared.fields("bag", "node"), table=self._table, draws=draws, marks=marks
        ).list_columns

    def _partition(self, settle_missing: Callable[[], None]) -> Partition:
        shared = self.shared
        balancer = Balancer(
            **shared.fields("bag", "node", "slots", "best", "targets"),
            needs_positive_sums=self._plan.criterion.needs_positive_sums,
        )
        return Partition(
            **shared.fields("bag", "node", "slots", "best", "is_sparse"),
            tree=self.tree,
            is_category=self._is_category,
            is_monotonic=self.search.bounds is not None,
            move_cut_to_middle=balancer.move_cut_to_middle,
            record_levels=never_called if self.levels is None else self.levels.record,
            settle_missing=settle_missing if self._has_missing else never_called,
            bound_children=self.search.bound_children,
            strands=self.strands,
        )

    def _shrunk_slots(self, stream: Stream) -> Callable[[int], int]:
        if not self._is_shrunk.any():
            return never_called
        tallies = self._plan.criterion.tallies(self.shared)
        return shrunk.ShrunkLevels.allocate(self.shared, tallies, stream, self.shared.is_random).add_slots

    def _reader(self, add_missing_slots: Callable[[int], int]) -> ColumnReader:
        shared, stream = self.shared, Stream(node=self.shared.node)
        common: dict[str, Any] = {
            **shared.fields("bag", "node", "slots"),
            "table": self._table,
            "strands": self.strands,
            "stream": stream,
            "is_category": self._is_category,
            "missing_keys": self._plan.ranks.missing_keys,
            "is_shrunk": self._is_shrunk,
            "add_shrunk_slots": self._shrunk_slots(stream),
        }
        if not shared.is_random:
            return ColumnReader(
                **common,
                add_missing_slots=add_missing_slots if self._has_missing else never_called,
                add_level_slots=self.search.add_level_slots,
            )
        numbering = LevelNumbers.allocate(shared)
        cuts = RandomCuts(stream=stream, values=self._values, slots=shared.slots, numbering=numbering)
        return RandomCutReader(
            **common,
            add_missing_slots=cuts.add_missing_slots if self._has_missing else never_called,
            add_level_slots=cuts.add_level_slots if self._has_sets else never_called,
            cuts=cuts,
        )
