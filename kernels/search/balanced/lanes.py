"""Balanced cuts of a small node: each lane's run of allowed cuts is found from its ends, and then scored."""

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.lanes import HALF, half_lane_pairs, load_half, splat_half
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct
from fastforest.kernels.jit.vectors import LANES, higher, lower, store, where
from fastforest.kernels.search.balanced.terms import Terms
from fastforest.kernels.search.lanes import Lanes
from fastforest.kernels.search.state import NO_SCORE


class BalancedLanes(Struct):
    terms: Terms
    lanes: Lanes
    limits: Pointer  # For each of HALF lanes the fewest rows on its left, and then for each the most.

    @kernel
    def scan_lanes(self, n_lanes: int) -> None:
        """Find the best balanced cut of each sorted lane."""
        size = self.terms.node.size
        for first in range(0, n_lanes, HALF):
            words, fewest, most = self.lanes.in_hand() + first, size, 0
            for lane in range(HALF):
                own_fewest, own_most = size, 0
                if first + lane < n_lanes:
                    own_fewest = self._rows_needed(words + lane, LANES)
                    own_most = size - self._rows_needed(words + (lane + LANES * (size - 1)), -LANES)
                self.limits[lane], self.limits[HALF + lane] = own_fewest, own_most
                fewest, most = lower(fewest, own_fewest), higher(most, own_most)
            self._score_cuts(first, fewest, most)

    @inline
    def _rows_needed(self, words: Pointer, step: int) -> int:
        """Count the rows from one end of a lane that make a balanced side; all, if too few would be left."""
        terms, size = self.terms, self.terms.node.size
        weight = moment = squares = below = 0.0
        for count in range(1, size - 2 * terms.side_rows + 1):
            pair = 2 * (words[(count - 1) * step] & self.lanes.position_mask)
            weight, below = weight + terms.terms[pair + 1], below + terms.sides[pair]
            moment, squares = moment + terms.moments[pair], squares + terms.moments[pair + 1]
            if count >= 2 * terms.side_rows and terms.is_balanced(
                weight, moment, squares, below, count - below
            ):
                return count
        return size

    @inline
    def _score_cuts(self, first: int, fewest: int, most: int) -> None:
        """Score HALF lanes' cuts with `fewest` to `most` rows on the left. The right side grows."""
        terms, lanes, best, mask = self.terms, self.lanes, self.terms.best, self.lanes.position_mask
        words, left_size = lanes.in_hand() + first, splat_half(float(terms.node.size))
        own_fewest, own_most = load_half(self.limits, 0), load_half(self.limits, HALF)
        right_sum = right_weight = left_sizes = splat_half(0.0)
        tops = splat_half(NO_SCORE)
        for i in range(terms.node.size - 1, fewest - 1, -1):
            term, weight = half_lane_pairs(terms.terms, words + LANES * i, mask)
            right_sum, right_weight, left_size = right_sum + term, right_weight + weight, left_size - 1.0
            if i > most:
                continue
            scores = terms.score(right_sum, right_weight)
            is_cut = load_half(words, LANES * i) ^ load_half(words, LANES * (i - 1)) | mask != mask
            is_allowed = (
                is_cut & (left_size >= own_fewest) & (left_size <= own_most) & (scores > best.tolerance)
            )
            tops, left_sizes = best.keep_lowest(
                where(is_allowed, scores, NO_SCORE), left_size, tops, left_sizes
            )
        store(lanes.tops, first, tops)
        store(lanes.left_sizes, first, left_sizes)
