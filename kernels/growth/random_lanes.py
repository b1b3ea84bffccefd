"""Extra trees in a small node: one pass finds each lane's range, and a second each row's side of its cut."""

import math
from typing import Self

import numpy as np

from fastforest.kernels.growth.draws import column_share
from fastforest.kernels.growth.lane_columns import LaneColumns
from fastforest.kernels.growth.random_cuts import between, random_cut
from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.row_reads import float32_at, float64_at
from fastforest.kernels.jit.structs import Struct, scratch
from fastforest.kernels.jit.vectors import LANES, higher, load, lower, splat, store, where
from fastforest.kernels.search.state import Node
from fastforest.kernels.table.values import RankValues
from fastforest.kernels.trees.grown import GrownTree


class RandomLanes(Struct):
    """Random cuts in lanes. The raw table gives the same cuts as keys, without finding a threshold's key."""

    tree: GrownTree
    node: Node
    columns: LaneColumns
    values: RankValues
    raw: Pointer  # Bytes.
    value_bytes: int
    row_bytes: int
    lane_values: Pointer  # A vector for each row.
    keys: Pointer  # Vectors of the lanes' lowest keys, their highest and their cuts.
    shares: Pointer

    @classmethod
    def allocate(
        cls, tree: GrownTree, node: Node, columns: LaneColumns, values: RankValues, raw: np.ndarray | None
    ) -> Self:
        raw = np.empty((0, 0)) if raw is None else raw
        return cls(
            tree=tree,
            node=node,
            columns=columns,
            values=values,
            raw=raw.view(np.uint8),
            value_bytes=raw.itemsize,
            row_bytes=raw.shape[1] * raw.itemsize,
            lane_values=scratch(LANES * columns.lanes.most_rows),
            keys=scratch(3 * LANES, np.int32),
            shares=scratch(LANES),
        )

    @kernel
    def read_sides(self, first: int, n_lanes: int) -> None:
        """Draw a cut for each lane from `first` on, and put each row's side of it in hand."""
        lanes = self.columns.lanes
        for lane in range(n_lanes):
            path = self.tree.nodes[lanes.bundle.numbers[lanes.seats[lane]]].path
            self.shares[lane] = column_share(path, self.columns.codes[first + lane])
        if self.row_bytes:
            self._cut_values(first)
        else:
            self._cut_keys(first, n_lanes)
        if self.node.min_rows > 1:
            self._drop_lopsided_cuts()

    @inline
    def _drop_lopsided_cuts(self) -> None:
        """Where a side has too few rows, put all on the left, which no search takes for a cut."""
        lanes, words, n_right = self.columns.lanes, self.columns.lanes.in_hand(), splat(np.int32(0))
        sizes = lanes.by_lane(load(lanes.bundle.sizes, 0))
        for i in range(lanes.bundle.size):
            n_right += where(sizes > i, load(words, LANES * i), 0)
        is_allowed = lower(n_right, sizes - n_right) >= self.node.min_rows
        for i in range(0, LANES * lanes.bundle.size, LANES):
            store(words, i, where(is_allowed, load(words, i), 0))

    @inline
    def _cut_keys(self, first: int, n_lanes: int) -> None:
        columns, size, words = self.columns, self.columns.lanes.bundle.size, self.columns.lanes.in_hand()
        ups, downs = columns.read_words(first, n_lanes)
        low, high = splat(np.int32(2**31 - 1)), splat(np.int32(0))
        for i in range(size):
            keys = load(words, LANES * i) << ups >> downs
            store(words, LANES * i, keys)
            low, high = lower(low, keys), higher(high, keys)
        store(self.keys, 0, low)
        store(self.keys, LANES, high)
        for lane in range(n_lanes):
            column, own = columns.codes[first + lane], self.keys + lane
            columns.lanes.thresholds[lane], own[2 * LANES] = random_cut(
                self.values, column, own[0], own[LANES], self.shares[lane]
            )
        cuts = load(self.keys, 2 * LANES)
        for i in range(0, LANES * size, LANES):
            store(words, i, where(load(words, i) > cuts, splat(np.int32(1)), 0))

    @inline
    def _cut_values(self, first: int) -> None:
        columns, size, words = self.columns, self.columns.lanes.bundle.size, self.columns.lanes.in_hand()
        columns.locate_cells(self.row_bytes, load(columns.codes, first) * self.value_bytes)
        low, high = splat(math.inf), splat(-math.inf)
        for i in range(size):
            cells = columns.cells + LANES * i
            values = float32_at(self.raw, cells) if self.value_bytes == 4 else float64_at(self.raw, cells)
            store(self.lane_values, LANES * i, values)
            low, high = lower(low, values), higher(high, values)
        # Adding zero makes -0 into 0, as ranking does.
        thresholds = between(low + 0.0, high + 0.0, load(self.shares, 0))
        store(columns.lanes.thresholds, 0, thresholds)
        for i in range(0, LANES * size, LANES):
            store(words, i, where(load(self.lane_values, i) > thresholds, splat(np.int32(1)), 0))
