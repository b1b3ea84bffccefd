"""The split of a node that fits in one vector, for squared error and two classes on plain numbers.

Most nodes are such, and their cost in the usual search is that of its many steps. Here each column is read
and scored in registers, with no sort and no slot. The draws, the scores and the ties are the usual ones.
"""

import math

import numpy as np

from fastforest.kernels.growth.draws import KNOWN_CONSTANT, ColumnDraws
from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct
from fastforest.kernels.jit.vectors import (
    LANES,
    Vector,
    count_from,
    first_true,
    highest,
    lower,
    lowest,
    splat,
    store,
    where,
)
from fastforest.kernels.search.squares import Squares, split_score
from fastforest.kernels.search.state import HEAVIER, NO_SCORE, Bag, BestCut, Node, Slots
from fastforest.kernels.table.dense import DenseTable


class TinyNodes(Struct):
    table: DenseTable
    bag: Bag
    node: Node
    slots: Slots
    best: BestCut
    draws: ColumnDraws
    squares: Squares

    @kernel
    def search(self, enough: float) -> None:
        """Draw the node's columns, up to a score above `enough`. The first slot gets the best."""
        draws, keys = self.draws, self.slots.keys_of(0)
        rows, inside = self.bag.rows + self.node.start, count_from(0) < self.node.size
        top = best_scores = splat(NO_SCORE)  # Vectors throughout, so that a better column takes no branch.
        best_keys = best_column = splat(np.int32(0))
        while not draws.is_done():
            place = draws.draw()
            if place == KNOWN_CONSTANT:
                continue
            column = draws.columns[place]
            own_keys = self.table.first_keys(rows, column)
            store(keys, 0, own_keys)
            if first_true(inside & (own_keys != keys[0])) == LANES:
                draws.note_constant(place)
                continue
            draws.note_varying(place)
            scores = where(inside, self._score_cuts(own_keys, keys), NO_SCORE)
            own_top = splat(highest(scores))
            wins = own_top > top + self.best.margin(top)
            top, best_scores = where(wins, own_top, top), where(wins, scores, best_scores)
            best_keys, best_column = where(wins, own_keys, best_keys), where(wins, column, best_column)
            if enough < math.inf and first_true(top > enough) == 0:
                break
        self._offer(highest(best_column), best_keys, best_scores, highest(top))

    @inline
    def _offer(self, column: int, keys: Vector, scores: Vector, top: float) -> None:
        best, entry = self.best, self.slots.entries[0]
        best.score, best.slot = top, 0
        best.cut = lowest(where(scores >= top - best.margin(top), keys, 2**31 - 1))
        store(self.slots.keys_of(0), 0, keys)
        entry.column, entry.size = column, self.node.size
        entry.missing_side, entry.threshold = HEAVIER, math.nan

    @inline
    def _score_cuts(self, cuts: Vector, keys: Pointer) -> Vector:
        """The cut after each row's key. Past the node's rows, terms and weights are zeros."""
        node, terms = self.node, self.squares.terms
        left_sum = left_weight = splat(0.0)
        for i in range(LANES):
            is_left = cuts >= keys[i]
            left_sum = where(is_left, left_sum + terms[2 * i], left_sum)
            left_weight = where(is_left, left_weight + terms[2 * i + 1], left_weight)
        allowed = lower(left_weight, node.weight - left_weight) >= node.min_weight
        return where(allowed, split_score(left_sum, left_weight, node.weight, self.squares.mean), NO_SCORE)
