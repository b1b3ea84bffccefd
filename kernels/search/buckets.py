"""Branch and bound over buckets, and the choice of a method for each slot.

A slot of few rows is sorted and scanned. A large one is summed into buckets, which scores the cuts between
them and gives an upper bound for the cuts inside each. When all slots of a batch have been summed, only the
buckets whose bound reaches the best score are sorted. Where a bucket is one key, summing is all.
"""

import math
from typing import Any

import numpy as np

from fastforest.kernels.jit.compile import helper, inline, kernel
from fastforest.kernels.jit.lanes import add_at, list_true
from fastforest.kernels.jit.permutes import permute, true_bits
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.structs import Struct, scratch, variable
from fastforest.kernels.jit.vectors import (
    LANES,
    PADDING,
    Vector,
    bit_length,
    count_from,
    higher,
    load,
    lower,
    splat,
    store,
    total,
    where,
)
from fastforest.kernels.search.lanes import Lanes
from fastforest.kernels.search.state import (
    AUTOMATIC,
    BATCH,
    BY_BUCKETS,
    NO_SCORE,
    Bag,
    BestCut,
    Node,
    Search,
    Shared,
    Slots,
)
from fastforest.kernels.sorting import Sorter

AREA = 8192  # Numbers that one slot's buckets may hold: more buckets prune better, fewer stay in cache.
MOST_BUCKETS = AREA // 4
_MAPPED_BUCKETS = 32 * LANES  # A vector has a bit for so many.
BLOCK_ROWS = 256  # The places of so many rows are found first, and then the rows are added there.
_BUCKETS_A_ROOT = 4  # Of a very large node's rows.
_SORT = -1  # In place of a shift.


class BucketSearch(Struct):
    """Branch and bound over buckets. A subclass has `scan_sorted`, `score_one_cut` and `scan_buckets`.

    The last leaves these in a slot's area, each `width` long: the buckets' upper bounds, then running totals
    of their rows and of each of the `n_sums` sums. The two scans leave each cut's score in `scores`.
    """

    bag: Bag
    node: Node
    slots: Slots
    best: BestCut
    sorter: Sorter
    lanes: Lanes
    method: int
    areas: Pointer
    scores: Pointer
    left: Pointer  # The sums of the rows below those being scanned.
    open_bits: Pointer  # Bytes, with a bit for each bucket in which the best cut could hide.
    open_map: Pointer  # A vector of those bits, or of a bit for each of their bytes.
    members: Pointer  # The positions in open buckets, and their keys.
    member_keys: Pointer
    places: Pointer  # For a block of rows.
    one: Pointer  # The number 1, to count rows with.
    n_sums: int = variable(2)
    sort_rows: int = 128  # Up to here a full sort costs less than buckets and their second pass.
    rows_per_bucket: int = 12
    most_buckets: int = 384
    lane_rows: int = 256  # Up to here a node is quicker in lanes than in slots.

    @staticmethod
    def common_fields(shared: Shared) -> dict[str, Any]:
        n_rows, n_sums = shared.bag.half, shared.targets.n_sums
        return shared.fields("bag", "node", "slots", "best", "sorter", "lanes", "method") | {
            # A column with missing values can add two slots to a full batch. Past the last area, a scan has
            # one more for its own sums, or a vector for each class.
            "areas": scratch((BATCH + 3) * AREA + LANES * n_sums),
            "scores": scratch(max(n_rows, MOST_BUCKETS) + PADDING),
            "left": scratch(n_sums + 1 + PADDING),
            "open_bits": scratch(MOST_BUCKETS // 8 + PADDING, np.uint8),
            "open_map": scratch(LANES, np.int32),
            "members": scratch(n_rows, np.int32),
            "member_keys": scratch(n_rows, np.int32),
            "places": scratch(BLOCK_ROWS + LANES, np.int32),
            "one": np.ones(1),
        }

    def links(self, shared: Shared) -> Search:
        """Give the kernels that growth calls. A fit compiles only the kind of lanes that it has."""
        search = Search(self.prepare, self.search_slots)
        if not shared.lanes.most_rows:
            return search
        if shared.is_random:
            return search._replace(score_lanes=self.score_lane_sides, lane_rows=shared.lanes.most_rows)
        # Buckets soon pay where each of a column's values has one.
        lane_rows = self.lane_rows // 2 if shared.has_few_values else self.lane_rows
        return search._replace(score_lanes=self.scan_lanes, lane_rows=lane_rows)

    def prepare(self) -> bool:
        raise NotImplementedError

    def scan_lanes(self, n_lanes: int) -> None:
        """Find the best cut of each sorted lane."""
        raise NotImplementedError

    def score_lane_sides(self, n_lanes: int) -> None:
        """Score the one cut of each lane, whose words are its rows' sides."""
        raise NotImplementedError

    def scan_sorted(self, entry: Record, order: Pointer, ranks: Pointer, first: int, end: int) -> float:
        """Score the cut after each sorted row from `first` to `end`, on from `left`. Returns the top."""
        raise NotImplementedError

    def score_one_cut(self, entry: Record, keys: Pointer, room: Pointer) -> float:
        """Score the only cut of a slot whose keys are its lowest or one other."""
        raise NotImplementedError

    def scan_buckets(self, keys: Pointer, entry: Record, area: Pointer) -> float:
        """Score the cut after each bucket, and return the top."""
        raise NotImplementedError

    @inline
    def count_rows(self, keys: Pointer, entry: Record, counts: Pointer) -> int:
        """Add each bucket's rows to `counts`, if leaves have a least number. Returns that, or else 0."""
        if self.node.min_rows == 1:
            return 0
        size = self.node.size
        for i in range(0, size, LANES):
            add_at(counts, buckets_of(keys, i, size, bucket_origin(entry), entry.shift), self.one, 0)
        counts[0] -= -size & (LANES - 1)
        return self.node.min_rows

    @inline
    def list_above(self, keys: Pointer, cut: int, is_above: bool) -> int:
        """List in `members` the positions above a cut, or else the others. Returns their number."""
        flip, count = where(is_above, 0, -1), 0  # Flipping all bits reverses the order.
        for i in range(0, self.node.size, LANES):
            count = list_true(self.members, count, load(keys, i) ^ flip > (cut ^ flip) + flip, i)
        return self._drop_past_end(count)

    @inline
    def _drop_past_end(self, count: int) -> int:
        """Shorten a list of `members` by those that the last vector had past the node's end."""
        while count and self.members[count - 1] >= self.node.size:
            count -= 1
        return count

    @inline
    def is_mostly_at(self, keys: Pointer, low: int) -> bool:
        """Guess from a few rows whether most have the lowest key. Their sums then come by subtraction."""
        step, n_low = self.node.size >> 5 << 3, splat(np.int32(0))
        for part in range(4):
            n_low = where(load(keys, part * step) == low, n_low + 1, n_low)
        return total(n_low) > 2 * LANES

    @inline
    def tighten_bounds(self, area: Pointer, width: int, bar: float) -> None:
        """Let a subclass lower the bounds above the bar, where that costs too much to do for all."""

    @kernel
    def search_slots(self, n_slots: int) -> None:
        self.search_batch(n_slots)

    @inline
    def search_batch(self, n_slots: int) -> None:
        size, used = self.node.size, 0
        for slot in range(n_slots):
            entry = self.slots.entries[slot]
            if (entry.high == entry.low + 1 or size == 2) and self.method == AUTOMATIC:
                entry.shift = 0
                self._offer_only_cut(slot, self.areas + used)
                continue
            entry.shift = self._bucket_shift(entry.high - entry.low)
            if entry.shift == _SORT:
                self._sort_and_scan(slot)
                continue
            entry.area = used
            self._offer_bucket_ends(slot)
            if entry.shift > 0:
                used += (2 + self.n_sums) * bucket_count(entry)
        if used:
            leader = higher(self.best.slot, 0)  # It goes first, as it is the likeliest to raise the bar.
            for turn in range(n_slots):
                slot = where(turn == 0, leader, where(turn == leader, 0, turn))
                if self.slots.entries[slot].shift > 0:
                    self._search_open_buckets(slot)

    @inline
    def _bucket_shift(self, span: int) -> int:
        """Choose how many low bits of a key its bucket ignores, or return _SORT."""
        size, n_sums = self.node.size, self.n_sums
        room = lower(MOST_BUCKETS // 2, AREA // (n_sums + 2)) - LANES
        if self.method != AUTOMATIC:
            room = lower(room, higher(size >> 2, LANES))
            return bit_length(span // room) if self.method == BY_BUCKETS and room > 0 else _SORT
        if span <= room and (span + LANES) * higher(n_sums, 4) <= 6 * size:
            return 0
        if size <= self.sort_rows or room < LANES:
            return _SORT
        return bit_length(span // lower(higher(self.wanted_buckets(), LANES), room))

    @inline
    def wanted_buckets(self) -> int:
        """Choose how many buckets, weighing the cost of scoring them against sorting the open ones' rows."""
        return lower(self.node.size // higher(self.rows_per_bucket, self.n_sums), self.enough_buckets())

    @inline
    def enough_buckets(self) -> int:
        """Keep a bucket's sum small beside the noise of a side's, or a weak node would open them all."""
        return higher(self.most_buckets, int(_BUCKETS_A_ROOT * math.sqrt(self.node.size)))

    @inline
    def _offer_only_cut(self, slot: int, room: Pointer) -> None:
        keys, low, node = self.slots.keys_of(slot), self.slots.entries[slot].low, self.node
        if node.min_rows > 1 and _smaller_side(keys, node.size, low) < node.min_rows:
            return
        top = self.score_one_cut(self.slots.entries[slot], keys, room)
        if self.best.may_lose_to(top, slot):
            self.best.offer(top, slot, low)

    @inline
    def _sort_and_scan(self, slot: int) -> None:
        entry, size = self.slots.entries[slot], self.node.size
        self.sorter.sort(self.slots.keys_of(slot), size, entry.low, entry.high)
        for place in range(0, self.n_sums, LANES):
            store(self.left, place, splat(0.0))
        self._offer_sorted(slot, 0, size, 0)

    @inline
    def _offer_sorted(self, slot: int, start: int, end: int, rows_before: int) -> None:
        """Offer the best cut among the sorted rows start..end, which have `rows_before` others below them."""
        node, best, ranks = self.node, self.best, self.sorter.ranks + start
        first = node.min_rows - 1 - rows_before
        last = lower(end - start - 1, node.size - node.min_rows - rows_before)
        if last <= 0:
            return
        top = self.scan_sorted(self.slots.entries[slot], self.sorter.order + start, ranks, first, last)
        if best.may_lose_to(top, slot):
            best.offer(top, slot, self.slots.entries[slot].low + ranks[best.first_tied(self.scores, top)])

    @inline
    def _offer_bucket_ends(self, slot: int) -> None:
        entry, best = self.slots.entries[slot], self.best
        top = self.scan_buckets(self.slots.keys_of(slot), entry, self.areas + entry.area)
        if best.may_lose_to(top, slot):
            best.offer(top, slot, entry.low + (best.first_tied(self.scores, top) << entry.shift))

    @helper
    def _search_open_buckets(self, slot: int) -> None:
        """Sort the rows of the buckets in which the best cut could still hide, and scan each run of them."""
        entry = self.slots.entries[slot]
        area, width = self.areas + entry.area, bucket_count(entry)
        if not self._open_buckets(area, width):
            return
        n_members, start = self.sort_members(slot), 0
        while start < n_members:
            bucket, end = self.find_run(entry, start, n_members)
            totals_before = area + (width + bucket - 1)
            for place in range(self.n_sums):
                self.left[place] = totals_before[(1 + place) * width]
            self._offer_sorted(slot, start, end, int(totals_before[0] + 0.5))
            start = end

    @inline
    def _open_buckets(self, bounds: Pointer, width: int) -> bool:
        """Mark the buckets whose bound reaches the best score. Returns whether there is one."""
        # Bounds are rounded too.
        bar, has_open = (self.best.score - 2.0 * self.best.margin(self.best.score), 0)
        bounds[0] = NO_SCORE  # The first bucket is one key, so it has no cut inside.
        self.tighten_bounds(bounds, width, bar)
        for i in range(0, width, LANES):
            self.open_bits[i >> 3] = is_open = true_bits(load(bounds, i) > bar)
            has_open |= is_open
        return has_open != 0

    @inline
    def _is_open(self, bucket: int) -> int:
        return self.open_bits[bucket >> 3] >> (bucket & 7) & 1

    @inline
    def find_run(self, entry: Record, start: int, n_members: int) -> tuple[int, int]:
        """Find the run of open buckets from a sorted member on. Returns its first bucket, and its end."""
        ranks, end = self.sorter.ranks, start
        first = last = (entry.low + ranks[start] - bucket_origin(entry)) >> entry.shift
        while last + 1 < bucket_count(entry) and self._is_open(last + 1):
            last += 1
        while end < n_members and ranks[end] <= last << entry.shift:
            end += 1
        return first, end

    @inline
    def _list_members(self, keys: Pointer, entry: Record) -> int:
        """List the positions in open buckets, and return their number."""
        origin, size, width, n_near = bucket_origin(entry), self.node.size, bucket_count(entry), 0
        is_coarse = width > _MAPPED_BUCKETS
        store(self.open_map, 0, splat(np.int32(0)))
        for byte in range(width >> 3):
            place, bits = (
                (byte, int(self.open_bits[byte] > 0)) if is_coarse else (8 * byte, self.open_bits[byte])
            )
            self.open_map[place >> 5] |= bits << (place & 31)
        shift, open_map = entry.shift + 3 * is_coarse, load(self.open_map, 0)
        for i in range(0, size, LANES):
            places = (load(keys, i) - origin) >> shift
            is_near = permute(open_map, places >> 5 & LANES - 1) >> (places & 31) & 1 != 0
            n_near = list_true(self.members, n_near, is_near, i)
        n_near = self._drop_past_end(n_near)
        count = where(is_coarse, 0, n_near)
        for i in range(count, n_near):
            self.members[count] = position = self.members[i]
            count += self._is_open((keys[position] - origin) >> entry.shift)
        return count

    @inline
    def sort_members(self, slot: int) -> int:
        """Leave the positions in open buckets in the sorter, by key. Returns their number."""
        entry, keys, order = self.slots.entries[slot], self.slots.keys_of(slot), self.sorter.order
        count = self._list_members(keys, entry)
        for i in range(count):
            self.member_keys[i] = keys[self.members[i]]
        self.sorter.sort(self.member_keys, count, entry.low, entry.high)
        for i in range(count):
            order[i] = self.members[order[i]]
        return count


@inline
def is_cut_after(ranks: Pointer, start: int, first: int, end: int) -> Vector:
    """Tell for LANES sorted rows from `start` on whether each is in first..end and the next key differs."""
    return (
        (load(ranks, start) != load(ranks, start + 1))
        & (count_from(start) >= first)
        & (count_from(start) < end)
    )


@inline
def buckets_of(keys: Pointer, start: int, size: int, origin: int, shift: int) -> Vector:
    """Find the buckets of LANES rows from `start` on. Rows past the end get the first bucket."""
    return where(count_from(start) < size, (load(keys, start) - origin) >> shift, 0)


@inline
def bucket_origin(entry: Record) -> int:
    """The key at which the first bucket begins. The lowest key, often many zeros, has that bucket alone."""
    return entry.low - (1 << entry.shift) + 1


@inline
def bucket_count(entry: Record) -> int:
    """Count a slot's buckets, rounded up to whole vectors."""
    return (((entry.high - bucket_origin(entry)) >> entry.shift) + LANES) & -LANES


@inline
def _smaller_side(keys: Pointer, size: int, low: int) -> int:
    """Count the rows on the smaller side of the cut after `low`."""
    n_right = 0
    for i in range(size):
        n_right += keys[i] > low
    return lower(n_right, size - n_right)
