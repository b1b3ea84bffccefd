"""The exact search for squared error and Gini: the choice of method for each slot, and the tie rule.

A small node is sorted and scanned. A large one is counted into buckets, which scores the cuts between
them and gives a ceiling for the cuts inside each; when all slots of a batch have been counted, only
the buckets whose ceiling reaches the best score are sorted. Where a bucket is one key, counting is all.

`many` is None unless there are three or more classes, so that others do not compile that code.
"""

from typing import Any

from fastforest.kernels.growth import classes, squares
from fastforest.kernels.growth.state import AREA, AUTOMATIC, BY_BUCKETS, GINI, NO_SCORE, Bag, Outcome, Work
from fastforest.kernels.jit.compile import helper, inline
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.vectors import LANES, bit_length, first_true, higher, load, lower, splat, store
from fastforest.kernels.sorting import sort_keys

SORT_ROWS = 128  # Up to here a full sort costs less than buckets and their second pass.
CLASS_SORT_ROWS = 256  # The same for many classes, whose buckets cost more and prune less.
ROWS_PER_BUCKET = 4
MOST_BUCKETS = AREA // 8


@inline
def prepare(many: Any, sweep: None, outcome: Outcome, bag: Bag, work: Work, focus: Record) -> bool:
    """Ready the node in focus for the search. False if all its targets are equal."""
    mean, low, high = squares.survey(bag, focus)
    if low == high:
        return False
    focus.has_terms = False
    if many is not None:
        first = bag.targets[focus.start]
        if classes.has_third_class(bag, focus, first + low, first + high):
            classes.prepare(bag, work, focus, int(first + low), int(first + high))
            return True
    squares.prepare(bag, work, focus, mean, low, high)
    focus.has_terms = True
    if outcome.criterion == GINI:
        focus.unit = 2.0
    return True


@inline
def may_win(focus: Record, top: float, slot: int) -> bool:
    """Whether a score beats the best so far, or ties with it in a slot that was drawn no later."""
    is_tied = (top >= focus.score - focus.tolerance) & (slot <= focus.slot)
    return (top > focus.score + focus.tolerance) | is_tied


@inline
def first_tied(work: Work, focus: Record, top: float) -> int:
    """The first of `work.scores` that ties with their top: the lowest threshold."""
    start = 0
    while True:
        lane = first_true(load(work.scores, start) >= top - focus.tolerance)
        if lane < LANES:
            return start + lane
        start += LANES


@inline
def accept(focus: Record, top: float, slot: int, cut: int) -> None:
    """Take a cut that `may_win`, unless it only ties with a lower threshold of its own slot."""
    if (top > focus.score + focus.tolerance) | (slot < focus.slot) | (cut < focus.cut):
        focus.score, focus.slot, focus.cut = top, slot, cut


@inline
def _scan_sorted(
    many: Any, work: Work, focus: Record, slot: int, low: int, start: int, end: int, rows_before: int
) -> None:
    """Offer the best cut among the sorted rows start..end, which have `rows_before` others below them."""
    order, ranks = work.order + start, work.ranks + start
    first = focus.min_rows - 1 - rows_before
    last = lower(end - start - 1, focus.size - focus.min_rows - rows_before)
    if last <= 0:
        return
    if many is not None and focus.n_classes:
        top = classes.scan_sorted(work, focus, order, ranks, first, last)
    else:
        top = squares.scan_sorted(work, focus, order, ranks, first, last)
    if may_win(focus, top, slot):
        accept(focus, top, slot, low + ranks[first_tied(work, focus, top)])


@inline
def _bucket_shift(focus: Record, span: int) -> int:
    """How many low bits of a key its bucket ignores, or -1 if the slot should be sorted instead."""
    size, n_classes = focus.size, focus.n_classes
    room = lower(MOST_BUCKETS, AREA // (n_classes + 2)) - LANES if n_classes else MOST_BUCKETS - LANES
    if focus.method != AUTOMATIC:
        room = lower(room, higher(size >> 2, LANES))
        return bit_length(span // room) if focus.method == BY_BUCKETS and room > 0 else -1
    if span <= room and (span + LANES) * higher(n_classes, 4) <= 6 * size:
        return 0
    if size <= (CLASS_SORT_ROWS if n_classes else SORT_ROWS) or room < LANES:
        return -1
    wanted = lower(room, higher(size // higher(ROWS_PER_BUCKET, n_classes), LANES))
    return bit_length(span // wanted)


@inline
def _width(entry: Record) -> int:
    """A slot's buckets, in whole vectors. The lowest key, often a column's many zeros, has one to itself."""
    return ((entry.high - entry.low + (1 << entry.shift) - 1 >> entry.shift) + LANES) & -LANES


@inline
def _smaller_side(keys: Pointer, size: int, low: int) -> int:
    """Its rows, for the cut after `low`."""
    n_right = 0
    for i in range(size):
        n_right += keys[i] > low
    return lower(n_right, size - n_right)


@helper
def _finish_sort(many: Any, work: Work, focus: Record, slot: int) -> None:
    """Sort and scan the rows of the buckets in which the best cut could still hide."""
    entry, keys = work.slots[slot], work.keys + (slot + 1) * focus.stride
    area, width, shift, low = work.areas + entry.area, _width(entry), entry.shift, entry.low
    # Ceilings are rounded too, so the bar is lower by a second tolerance.
    bar, is_open, n_open = focus.score - 2.0 * focus.tolerance, work.spare, 0
    area[0] = NO_SCORE
    for bucket in range(width):
        is_open[bucket] = area[bucket] > bar
        n_open += is_open[bucket]
    if n_open == 0:
        return
    members, member_keys, size, before = work.members, work.members + focus.stride, 0, low - (1 << shift) + 1
    for i in range(focus.size):
        members[size] = i
        size += is_open[(keys[i] - before) >> shift]
    for i in range(size):
        member_keys[i] = keys[members[i]]
    sort_keys(member_keys, size, low, entry.high, work.ranks, work.order, work.spare)
    for i in range(size):
        work.order[i] = members[work.order[i]]
    start = 0
    while start < size:  # Each turn takes one run of open buckets.
        first_bucket = (work.ranks[start] + low - before) >> shift
        end_bucket, end = first_bucket + 1, start
        while end_bucket < width and area[end_bucket] > bar:
            end_bucket += 1
        while end < size and work.ranks[end] <= (end_bucket - 1) << shift:
            end += 1
        for cell in range(higher(focus.n_classes, 2)):
            work.left[cell] = area[(2 + cell) * width + first_bucket - 1]
        _scan_sorted(many, work, focus, slot, low, start, end, int(area[width + first_bucket - 1] + 0.5))
        start = end


@helper
def search_slots(
    many: Any, sweep: None, outcome: Outcome, bag: Bag, work: Work, focus: Record, n_slots: int, number: int
) -> None:
    """Find the best cut of a batch of slots, and put it in `focus` if it beats the one there."""
    used = 0
    if focus.size == 2:  # Every slot has the same cut, and the first drawn wins.
        n_slots = lower(n_slots, 1)
    for slot in range(n_slots):
        entry, keys = work.slots[slot], work.keys + (slot + 1) * focus.stride
        low, high = entry.low, entry.high
        if (high == low + 1 or focus.size == 2) and focus.method == AUTOMATIC:
            entry.shift = 0
            if focus.min_rows > 1 and _smaller_side(keys, focus.size, low) < focus.min_rows:
                continue
            if many is not None and focus.n_classes:
                top = classes.score_one_cut(work, focus, keys, low, work.areas + used)
            else:
                top = squares.score_one_cut(work, focus, keys, low)
            if may_win(focus, top, slot):
                accept(focus, top, slot, low)
            continue
        entry.shift = shift = _bucket_shift(focus, high - low)
        if shift < 0:
            sort_keys(keys, focus.size, low, high, work.ranks, work.order, work.spare)
            for cell in range(0, higher(focus.n_classes, 2), LANES):
                store(work.left, cell, splat(0.0))
            _scan_sorted(many, work, focus, slot, low, 0, focus.size, 0)
            continue
        entry.area, width = used, _width(entry)
        if many is not None and focus.n_classes:
            top = classes.scan_buckets(work, focus, keys, low, shift, width, work.areas + used)
        else:
            top = squares.scan_buckets(work, focus, keys, low, shift, width, work.areas + used)
        if may_win(focus, top, slot):
            accept(focus, top, slot, low + (first_tied(work, focus, top) << shift))
        if shift > 0:
            used += (2 + higher(focus.n_classes, 2)) * width
    if used:
        for slot in range(n_slots):
            if work.slots[slot].shift > 0:
                _finish_sort(many, work, focus, slot)
