"""Recording a split on a category: the levels that go left."""

from typing import Any, Self

import numpy as np

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.permutes import count_bits, to_front, true_bits
from fastforest.kernels.jit.pointers import Pointer, Record, pointers
from fastforest.kernels.jit.structs import Struct, scratch, variable
from fastforest.kernels.jit.vectors import LANES, count_from, load, splat, store, total, where
from fastforest.kernels.levels.numbering import LevelNumbers
from fastforest.kernels.search.state import LEFT, RIGHT, Bag, BestCut, Node, Shared, Slots
from fastforest.kernels.search.strands import Strands
from fastforest.kernels.trees.grown import GrownTree

_LEVELS_PER_ROW = 4  # Enough for nearly every tree. One that lists more is grown again, with more room.


class LeftLevels(Struct):
    table: Any
    strands: Strands
    tree: GrownTree
    bag: Bag
    node: Node
    slots: Slots
    best: BestCut
    numbering: LevelNumbers
    missing_keys: Pointer
    listed: Pointer  # The levels of all the tree's splits, end to end.
    room: int
    n_listed: int = variable()  # It counts on past `room`.

    @classmethod
    def allocate(
        cls,
        shared: Shared,
        table: Any,
        strands: Strands,
        tree: GrownTree,
        missing_keys: np.ndarray,
        room: int,
    ) -> Self:
        room = max(room, _LEVELS_PER_ROW * shared.bag.half)
        return cls(
            **shared.fields("bag", "node", "slots", "best"),
            table=table,
            strands=strands,
            tree=tree,
            numbering=LevelNumbers.allocate(shared),
            missing_keys=missing_keys,
            listed=scratch(room, np.int32),
            room=room,
        )

    @kernel
    def record(self) -> None:
        """Make the lighter side the left one, and list its levels. Unseen levels go with the heavier."""
        node, grown, entry = self.node, self.tree.nodes[self.node.number], self.slots.entries[0]
        sides, levels = self.slots.keys + self.best.keys, self.slots.keys + self.slots.spare_start
        entry.column = grown.column
        if self.strands.holds_node():
            self.strands.read_keys(entry, levels)
        else:
            self.table.read_keys(self.bag.rows + node.start, node.size, entry, levels)
        self._put_lighter_left(sides, levels, entry.low)
        n_left = 0
        for i in range(0, node.size, LANES):
            lefts = true_bits((load(sides, i) == 0) & (count_from(i) < node.size))
            store(levels, n_left, to_front(load(levels, i), lefts))
            n_left += count_bits(lefts)
        self.begin(grown)
        for number in range(self.numbering.renumber(levels, n_left)):
            self.add(grown, self.numbering.levels[number])

    @inline
    def begin(self, grown: Record) -> None:
        grown.missing_side, grown.below, grown.above = RIGHT, self.n_listed, self.n_listed

    @inline
    def add(self, grown: Record, level: int) -> None:
        """Send one more level to the left."""
        if level == self.missing_keys[grown.column]:
            grown.missing_side = LEFT
            return
        if self.n_listed < self.room:
            self.listed[self.n_listed] = level
        self.n_listed = grown.above = self.n_listed + 1

    @inline
    def _put_lighter_left(self, keys: Pointer, levels: Pointer, lowest: int) -> None:
        """Turn the keys into 0 for the lighter side, or else the lowest level's, and 1 for the other."""
        size, cut, balances = self.node.size, self.best.cut, splat(0.0)
        for i in range(0, size, LANES):
            weights = where(count_from(i) < size, load(self.bag.weights, self.node.start + i), 0.0)
            balances += where(load(keys, i) <= cut, weights, 0.0 - weights)  # Vectors have no unary minus.
        is_swapped, position = total(balances) > 0, 0
        if total(balances) == 0:
            while levels[position] != lowest:
                position += 1
            is_swapped = keys[position] > cut
        for i in range(size):
            keys[i] = (keys[i] > cut) != is_swapped
        self.best.cut = 0

    def sorted_levels(self, splits: np.ndarray) -> np.ndarray:
        """List the splits' sets of levels, each ascending, and change the splits to point into the list."""
        words = np.empty(self.n_listed, np.int64)
        words = words[: _collect_levels(splits, self.listed, words)]
        words.sort()
        return words.astype(np.int32)


@kernel
def _collect_levels(described: Any, listed: Any, words: Any) -> int:
    """List each split's levels as node << 32 | level, and point the split at them. Returns their number."""
    splits, levels, word, count = pointers(described), pointers(listed), pointers(words), 0
    for number in range(len(described)):
        split, first = splits[number], count
        for place in range(split.first_level, split.end_level):
            word[count] = number << 32 | levels[place]
            count += 1
        split.first_level, split.end_level = first, count
    return count
