"""The columns that a small node has drawn for its lanes, and how their words are read from its rows."""

from typing import Self

import numpy as np

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.gathers import gather_words
from fastforest.kernels.jit.lanes import HALF, half_words_at, words_at
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, scratch, variable
from fastforest.kernels.jit.vectors import LANES, Vector, store
from fastforest.kernels.search.lanes import Lanes
from fastforest.kernels.search.state import CONSTANT, Bag, Node, Shared
from fastforest.kernels.table.dense import DenseTable

# A column's kind: it has no missing value; it has some; or it needs a slot, as most categories do.
COMPLETE, INCOMPLETE, FOR_SLOTS = range(3)
NEEDS_SLOT = -3  # What `add` gives for a column that no lane can take.

# The parts of a recipe: the key's first byte in a row; the shift that puts its bits highest in a word, and
# the one that then puts them lowest; their mask while they are highest; and what is added to them there.
OFFSET, RAISE, LOWER, MASK, ADDEND = range(5)
_RECIPE_WORDS = 8


class LaneColumns(Struct):
    """A node's lanes. The *code* of each is twice its column, plus 1 if missing values come first in it."""

    table: DenseTable
    bag: Bag
    node: Node
    lanes: Lanes
    kinds: Pointer
    missing_keys: Pointer
    takes_missing: bool
    recipes: Pointer  # For each code, as bytes.
    codes: Pointer  # This and the next are for each lane of the node, in the order of the draws.
    turns: Pointer
    count: int = variable()

    @classmethod
    def allocate(cls, shared: Shared, table: DenseTable, kinds: np.ndarray, missing_keys: np.ndarray) -> Self:
        return cls(
            **shared.fields("bag", "node", "lanes"),
            table=table,
            kinds=kinds.astype(np.int8),
            missing_keys=missing_keys,
            takes_missing=not shared.is_random,
            recipes=_recipes(table.fields, missing_keys[: len(table.fields)]).view(np.uint8),
            codes=scratch(2 * len(table.fields) + LANES, np.int32),
            turns=scratch(2 * len(table.fields), np.int32),
        )

    @inline
    def add(self, column: int, turn: int, is_varying: bool) -> int:
        """Give a column its lanes. Returns their number, or CONSTANT, or NEEDS_SLOT."""
        kind, n_lanes = self.kinds[column], 1
        if kind == FOR_SLOTS:
            return NEEDS_SLOT
        if not (is_varying or self._varies(column)):
            return CONSTANT
        if kind == INCOMPLETE and self._has_missing(column):
            if not self.takes_missing:
                return NEEDS_SLOT
            self.codes[self.count + 1], self.turns[self.count + 1] = 2 * column + 1, turn
            n_lanes = 2
        self.codes[self.count], self.turns[self.count] = 2 * column, turn
        self.count += n_lanes
        return n_lanes

    @inline
    def _varies(self, column: int) -> bool:
        rows, last = self.bag.rows + self.node.start, self.node.size - 1
        key, i = self.table.key(rows[last], column), 0
        while i < last and self.table.key(rows[i], column) == key:
            i += 1
        return i < last

    @inline
    def _has_missing(self, column: int) -> bool:
        rows, i = self.bag.rows + self.node.start, 0
        while i < self.node.size and self.table.key(rows[i], column) != self.missing_keys[column]:
            i += 1
        return i < self.node.size

    @inline
    def recipe(self, first: int, part: int) -> Vector:
        """Gather one part of the recipes of the lanes from `first` on."""
        return gather_words(self.recipes + 4 * part, 4 * _RECIPE_WORDS, self.codes, first)

    @inline
    def row_bytes(self, position: int) -> Pointer:
        return self.table.by_row + self.bag.rows[self.node.start + position] * self.table.row_bytes

    @kernel
    def read_sorted(self, first: int, n_lanes: int) -> None:
        """Put the words of the lanes from `first` on in hand, each lane in the order of its keys."""
        offsets, shifts = self.recipe(first, OFFSET), self.recipe(first, RAISE)
        masks, addends, words = self.recipe(first, MASK), self.recipe(first, ADDEND), self.lanes.in_hand()
        for i in range(self.node.size):
            row = self.row_bytes(i)
            keys = words_at(row, offsets) if n_lanes > HALF else half_words_at(row, offsets)
            store(words, LANES * i, (keys << shifts & masks) + addends)
            addends += 1
        self.lanes.sort(self.node.size)


def _recipes(fields: np.ndarray, missing_keys: np.ndarray) -> np.ndarray:
    """Make each code's recipe. Its addend flips the sign, as words are signed, and may wrap missing to 0."""
    masks = fields["mask"].astype(np.int64)
    below = 32 - np.frexp(masks)[1]
    recipes = np.zeros((len(fields), 2, _RECIPE_WORDS), np.uint32)
    recipes[:, :, OFFSET] = (fields["row_bit"] >> 3)[:, None]
    recipes[:, :, RAISE] = (below - (fields["row_bit"] & 7))[:, None]
    recipes[:, :, LOWER] = below[:, None]
    recipes[:, :, MASK] = (masks << below)[:, None]
    recipes[:, 0, ADDEND] = 1 << 31
    recipes[:, 1, ADDEND] = (1 << 31) + ((masks + 1 - missing_keys) << below) & 0xFFFFFFFF
    return recipes
