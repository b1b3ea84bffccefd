"""The parts of a workspace that search small nodes in lanes, allocated and linked for one plan."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastforest._fit.plan import Plan
from fastforest._fit.settings import Settings
from fastforest.kernels.growth.bundles import BundleSplitter
from fastforest.kernels.growth.lane_columns import COMPLETE, INCOMPLETE, OTHER, LaneColumns
from fastforest.kernels.growth.lane_search import LaneSearch
from fastforest.kernels.growth.other_columns import SEAT, OtherColumns
from fastforest.kernels.growth.pairs import PairSplitter
from fastforest.kernels.growth.pool import MOST_POOLED_ROWS, Pool
from fastforest.kernels.growth.random_lanes import RandomLanes
from fastforest.kernels.growth.small_partition import LevelPartition, SmallPartition
from fastforest.kernels.growth.splitter import Splitter
from fastforest.kernels.growth.varying import VaryingColumns
from fastforest.kernels.jit.linking import never_called
from fastforest.kernels.jit.structs import scratch
from fastforest.kernels.jit.vectors import LANES
from fastforest.kernels.levels.left_levels import LeftLevels
from fastforest.kernels.search.lanes import BUNDLE_COLUMNS, BundleSearch
from fastforest.kernels.search.state import Search, Shared
from fastforest.kernels.trees.grown import GrownTree

_POOLED_BYTES = 1 << 19  # What a pooled branch reads and writes should stay in the second-level cache.
_BYTES_A_ROW = 128  # In the bag and the nodes, besides the table's.


def _n_drawn(settings: Settings) -> int:
    return settings.max_features + len(settings.always_columns)


def _n_seats(settings: Settings) -> int:
    return min(max(BUNDLE_COLUMNS // _n_drawn(settings), 1), LANES)


def most_lanes(settings: Settings) -> int:
    """Count the lanes that a bundle can have. A column with missing values takes two."""
    return 2 * _n_seats(settings) * _n_drawn(settings)


class SmallNodes:
    """What `Grower` and `Driver` need of small nodes. A fit with no lanes has none, and links nothing."""

    split_bundle: Callable[[int], int] = staticmethod(never_called)
    lane_rows = pooled_rows = 0

    def __init__(
        self,
        plan: Plan,
        shared: Shared,
        search: Search,
        splitter: Splitter,
        levels: LeftLevels | None,
        is_shrunk: np.ndarray,
        first_pooled: int,
    ) -> None:
        self.pool_links: dict[str, Any] = dict.fromkeys(
            ("add_to_pool", "grow_pool", "take_from_pool"), never_called
        )
        if not shared.lanes.most_rows:
            return
        self._plan, self._shared, self._splitter, self._is_shrunk = plan, shared, splitter, is_shrunk
        bundles = (
            None if splitter.relabels or shared.has_wide_weights else plan.criterion.bundle_search(shared)
        )
        self._is_bundled = bundles is not None
        self._search = bundles or BundleSearch(never_called, search.score_lanes, search.lane_rows)
        self.lane_rows = min(self._search.most_rows, shared.lanes.most_rows)
        if self.lane_rows:
            self.split_bundle = self._bundle_splitter(levels).split
        if self._is_bundled and not plan.settings.max_leaves:
            cached_rows = _POOLED_BYTES // (_BYTES_A_ROW + shared.table.row_bytes)
            self.pooled_rows = min(max(cached_rows, self.lane_rows), MOST_POOLED_ROWS)
            pool = self._pool(first_pooled)
            self.pool_links = {"add_to_pool": pool.add, "grow_pool": pool.grow, "take_from_pool": pool.take}

    def _pool(self, first: int) -> Pool:
        shared, splitter, nodes = self._shared, self._splitter, self._splitter.tree.nodes
        return Pool(
            tree=splitter.tree,
            pooled=GrownTree(nodes=nodes),
            first=first,
            node_words=nodes.view(np.int32),
            bag=shared.bag,
            bundle=shared.lanes.bundle,
            enter=splitter.enter,
            split=splitter.split,
            split_bundle=self.split_bundle,
            lane_rows=self.lane_rows,
            n_seats=_n_seats(self._plan.settings),
            has_one_output=shared.targets.n_outputs == 1,
            heads=scratch(self.lane_rows + 1, np.int32),
            nexts=scratch(len(nodes) - first, np.int32),
            stack=scratch(min(first, MOST_POOLED_ROWS) + 1, np.int32),
        )

    def _bundle_splitter(self, levels: LeftLevels | None) -> BundleSplitter:
        shared, splitter, ranks, kinds = self._shared, self._splitter, self._plan.ranks, self._kinds()
        partition = SmallPartition(
            **shared.fields("bag", "table"),
            missing_keys=ranks.missing_keys,
            position_mask=shared.lanes.position_mask,
            running_weights=scratch(self.lane_rows),
        )
        divide_by_levels: Any = never_called
        if levels is not None:
            sides = scratch(self.lane_rows, np.int32)
            divide_by_levels = LevelPartition(partition=partition, levels=levels, sides=sides).divide
        common: dict[str, Any] = {
            "tree": splitter.tree,
            "bag": shared.bag,
            "draws": splitter.draws,
            "varying": VaryingColumns.allocate(shared.bag, shared.table),
            "hand": scratch(LANES, np.int32),
            "is_category": ranks.n_levels > 0,
            "enter": splitter.enter,
            "split_in_slots": splitter.split,
            "divide_by_levels": divide_by_levels,
        }
        columns = LaneColumns.allocate(shared, kinds, ranks.missing_keys, most_lanes(self._plan.settings))
        others, is_plain, split_pair = self._others(divide_by_levels), not kinds.any(), self._pairs(common)
        return BundleSplitter(
            **common,
            **shared.fields("node", "best", "is_random"),
            bundle=shared.lanes.bundle,
            columns=columns,
            in_lanes=self._lane_search(columns),
            others=others,
            partition=partition,
            firsts=scratch(LANES + 1, np.int32),
            prepare_bundle=self._search.prepare,
            split_pair=split_pair,
            contest_others=never_called if is_plain else others.contest,
            divide_by_others=never_called if is_plain else others.divide,
            is_bundled=self._is_bundled,
            is_plain=is_plain,
            splits_pairs=split_pair is not never_called,
            most_weight=self._search.most_weight,
            most_constants=splitter.most_constants,
        )

    def _kinds(self) -> np.ndarray:
        ranks = self._plan.ranks
        # A category of two levels has one split, which is that of its keys.
        is_binary = (ranks.n_levels <= 2) & (not self._shared.is_random)
        kinds = np.where(ranks.missing_keys >= 0, INCOMPLETE, COMPLETE)
        kinds = np.where(ranks.n_levels > 0, np.where(is_binary, COMPLETE, OTHER), kinds)
        if self._plan.raw is not None:
            kinds[[math.inf in values[-2:] for values in ranks.distinct]] = OTHER
        return kinds

    def _pairs(self, common: dict[str, Any]) -> Callable[[int], bool]:
        """Link the split of two rows, if any whose targets differ have one, and its score is not needed."""
        plan, settings = self._plan, self._plan.settings
        has_limit = settings.max_leaves or settings.min_impurity_decrease or settings.min_weight_share
        if (
            has_limit
            or settings.min_split > 2
            or self._splitter.relabels
            or plan.criterion.needs_positive_sums
        ):
            return never_called
        return PairSplitter(
            **common,
            is_shrunk=self._is_shrunk,
            missing_keys=plan.ranks.missing_keys,
            has_one_output=self._shared.targets.n_outputs == 1,
        ).split

    def _lane_search(self, columns: LaneColumns) -> LaneSearch:
        shared, read_lanes = self._shared, columns.read_sorted
        if shared.is_random:
            values = self._plan.ranks.values()
            read_lanes = RandomLanes.allocate(
                self._splitter.tree, shared.node, columns, values, self._plan.raw
            ).read_sides
        tops, left_sizes, thresholds = scratch(3 * len(columns.codes)).reshape(3, -1)
        return LaneSearch(
            **shared.fields("lanes", "best"),
            columns=columns,
            read_lanes=read_lanes,
            score_lanes=self._search.score_lanes,
            tops=tops,
            left_sizes=left_sizes,
            thresholds=thresholds,
        )

    def _others(self, divide_by_levels: Callable[[int, int], None]) -> OtherColumns:
        splitter, n_levels, room = self._splitter, self._plan.ranks.n_levels, self.lane_rows + LANES
        scores_levels = self._search.score_levels is not never_called
        return OtherColumns(
            **self._shared.fields("node", "slots", "best", "lanes"),
            tree=splitter.tree,
            is_shrunk=self._is_shrunk,
            has_few_levels=(n_levels > 0) & (n_levels <= LANES) & scores_levels,
            is_bundled=self._is_bundled,
            enter=splitter.enter,
            add_to_slots=splitter.add_to_slots,
            finish_slots=splitter.finish_slots,
            divide_by_keys=splitter.divide_by_keys,
            score_levels=self._search.score_levels,
            divide_by_levels=divide_by_levels,
            seats=np.zeros(LANES, SEAT),
            keys=scratch(LANES * room, np.int32),
            room=room,
            waiting=scratch(most_lanes(self._plan.settings), np.int32),
        )
