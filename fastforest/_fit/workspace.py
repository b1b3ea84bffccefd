"""The parts of growth, allocated and linked for one plan. One thread keeps them for all its trees.

Linking a part compiles it, so a fit compiles only what its table and its options need.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastforest._fit.plan import Plan
from fastforest._fit.settings import UNLIMITED
from fastforest.kernels.growth import missing
from fastforest.kernels.growth.balance import Balancer
from fastforest.kernels.growth.categories import LeftLevels
from fastforest.kernels.growth.columns import ColumnReader
from fastforest.kernels.growth.draws import ColumnDraws
from fastforest.kernels.growth.grower import Grower, restart_size
from fastforest.kernels.growth.nodes import GrownTree
from fastforest.kernels.growth.queue import Queue
from fastforest.kernels.growth.random_cuts import RandomCutReader, RandomCuts
from fastforest.kernels.growth.splitter import Splitter
from fastforest.kernels.growth.thresholds import Thresholds
from fastforest.kernels.growth.tiny_nodes import TinyNodes
from fastforest.kernels.jit.linking import never_called
from fastforest.kernels.jit.structs import scratch
from fastforest.kernels.jit.vectors import LANES
from fastforest.kernels.levels import shrunk
from fastforest.kernels.search.levels import LevelNumbers
from fastforest.kernels.search.state import AUTOMATIC, Bag, BestCut, Node, Shared, Slots
from fastforest.kernels.sorting import Sorter
from fastforest.kernels.table.dense import DenseTable
from fastforest.kernels.trees.nodes import SPLIT


class Workspace:
    def __init__(self, plan: Plan, bag: Bag, level_room: int, most_leaves: int | None = None) -> None:
        """`level_room` is for the levels that a tree's splits list, if the usual room was too little."""
        settings, ranks, most_leaves = plan.settings, plan.ranks, most_leaves or bag.half
        self._table, self._values = ranks.table(), ranks.values()
        self._is_category = ranks.n_levels > 0
        self._has_missing = bool((ranks.missing_keys[~self._is_category] >= 0).any())
        self.shared = shared = self._share(plan, bag)
        self.tree = GrownTree.allocate(most_leaves)
        self.draws = ColumnDraws.allocate(
            ranks.n_columns,
            settings.max_features,
            settings.count_constants,
            settings.column_weights,
            settings.always_columns,
        )
        self._is_shrunk = ranks.n_levels > (shrunk.FEW_LEVELS if settings.shrinks_levels else UNLIMITED)
        self._has_sets = bool((self._is_category & ~self._is_shrunk).any())
        self.search = plan.criterion.search(shared, with_levels=self._has_sets and not settings.is_random)
        self.levels = None
        if shared.most_levels:
            self.levels = LeftLevels.allocate(shared, self._table, self.tree, ranks.missing_keys, level_room)
        self.splitter = self._link_splitter(plan)
        self.grower = Grower(
            **shared.fields("bag", "node", "slots", "best"),
            tree=self.tree,
            draws=self.draws,
            restart_size=restart_size(ranks.n_columns),
            is_category=self._is_category,
            find_split=self.splitter.find_split,
            max_depth=settings.max_depth,
            min_split=settings.min_split,
            max_leaves=settings.max_leaves or 0,
            queue=Queue.allocate(min(settings.max_leaves or 0, most_leaves)),
            stack=scratch(most_leaves + 1, np.int32),
        )
        self.thresholds = Thresholds(
            tree=self.tree,
            values=self._values,
            is_category=self._is_category,
            splits=scratch(2 * most_leaves, SPLIT),
            leaves=scratch(2 * most_leaves, np.int32),
        )

    def _share(self, plan: Plan, bag: Bag) -> Shared:
        is_sparse = self._table.is_sparse
        slots_per_column = max(
            missing.SLOTS_PER_COLUMN if self._has_missing else 1,
            plan.criterion.level_sets.slots_per_column if self._is_category.any() else 1,
        )
        targets = plan.criterion.targets(
            y=plan.y, n_outputs=plan.y.shape[1], n_sums=plan.sum_starts[-1], starts=plan.sum_starts
        )
        slots = Slots.allocate(bag.half * (1 + is_sparse), slots_per_column)
        return Shared(
            bag=bag,
            node=Node(min_rows=plan.settings.min_leaf),
            slots=slots,
            best=BestCut(entries=slots.entries),
            sorter=Sorter.allocate(bag.half),
            targets=targets,
            is_sparse=is_sparse,
            groups=plan.groups,
            most_levels=int(plan.ranks.n_levels.max()),
            directions=plan.settings.directions,
            has_wide_weights=plan.has_wide_weights,
            method=plan.settings.method,
        )

    def _link_splitter(self, plan: Plan) -> Splitter:
        shared, search = self.shared, self.search
        gaps = missing.MissingValues(**shared.fields("node", "slots", "best"), tree=self.tree)
        balancer = Balancer(
            **shared.fields("bag", "node", "slots", "best", "targets"),
            needs_positive_sums=plan.criterion.needs_positive_sums,
        )
        tiny = self._tiny_nodes(plan)
        return Splitter(
            **shared.fields("bag", "node", "slots", "best"),
            tree=self.tree,
            draws=self.draws,
            reader=self._reader(plan, gaps.add_slots),
            prepare=search.prepare,
            search_slots=search.search_slots,
            best_possible=search.best_possible,
            bound_children=search.bound_children,
            move_cut_to_middle=balancer.move_cut_to_middle,
            record_levels=never_called if self.levels is None else self.levels.record,
            settle_missing=gaps.settle_cut if self._has_missing else never_called,
            search_tiny=never_called if tiny is None else tiny.search,
            tiny_size=0 if tiny is None else LANES,
            is_monotonic=search.bounds is not None,
        )

    def _tiny_nodes(self, plan: Plan) -> TinyNodes | None:
        """Where every column is plain numbers, read by row, and every cut of it counts."""
        shared, table, squares, settings = self.shared, self._table, self.search.squares, plan.settings
        is_plain = not (self._has_missing or shared.most_levels)
        if not isinstance(table, DenseTable) or not table.row_bytes or not is_plain:
            return None
        if squares is None or settings.is_random or settings.min_leaf > 1 or shared.method != AUTOMATIC:
            return None
        fields = shared.fields("bag", "node", "slots", "best")
        return TinyNodes(**fields, table=table, draws=self.draws, squares=squares)

    def _shrunk_slots(self, plan: Plan) -> Callable[[int], int]:
        if not self._is_shrunk.any():
            return never_called
        tallies = plan.criterion.tallies(self.shared)
        return shrunk.ShrunkLevels.allocate(
            self.shared, tallies, self.draws.stream, plan.settings.is_random
        ).add_slots

    def _reader(self, plan: Plan, add_missing_slots: Callable[[int], int]) -> ColumnReader:
        shared = self.shared
        common: dict[str, Any] = {
            **shared.fields("bag", "node", "slots"),
            "table": self._table,
            "is_category": self._is_category,
            "missing_keys": plan.ranks.missing_keys,
            "is_shrunk": self._is_shrunk,
            "add_shrunk_slots": self._shrunk_slots(plan),
        }
        if not plan.settings.is_random:
            return ColumnReader(
                **common,
                add_missing_slots=add_missing_slots if self._has_missing else never_called,
                add_level_slots=self.search.add_level_slots,
            )
        numbering = LevelNumbers.allocate(shared)
        cuts = RandomCuts(
            stream=self.draws.stream, values=self._values, slots=shared.slots, numbering=numbering
        )
        raw = np.empty((0, 0)) if plan.raw is None else plan.raw
        return RandomCutReader(
            **common,
            add_missing_slots=cuts.add_missing_slots if self._has_missing else never_called,
            add_level_slots=cuts.add_level_slots if self._has_sets else never_called,
            cuts=cuts,
            raw=raw.view(np.uint8),
            value_bytes=raw.itemsize,
            row_bytes=raw.shape[1] * raw.itemsize,
            direct_rows=plan.ranks.direct_rows() * (plan.raw is not None),
            node_values=scratch(shared.bag.half),
        )
