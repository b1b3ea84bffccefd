"""Choosing a node's split: draw columns, turn each into slots, and search the slots in batches.

The options `many`, `sweep`, `mixed`, `values` and `is_sparse` are None when a fit does not need
them, and then their code is not compiled.
"""

import math
from typing import Any

import numpy as np

from fastforest.kernels.growth import ceilings, dense, general, search, sparse
from fastforest.kernels.growth.columns import next_uniform, swap_columns
from fastforest.kernels.growth.mixed import add_mixed_slots
from fastforest.kernels.growth.random_cuts import cut_at_random, cut_by_value
from fastforest.kernels.growth.state import BATCH, HEAVIER, NO_SCORE, Bag, Frontier, Limits, Outcome, Work
from fastforest.kernels.jit.compile import choose, inline
from fastforest.kernels.jit.pointers import Record
from fastforest.kernels.jit.vectors import LANES, higher

_CONSTANT = -1
_COLUMNS_WORTH_STOPPING = 5  # With fewer, taking draws back costs more than stopping saves.


@inline
def find_split(
    table: Any,
    outcome: Outcome,
    limits: Limits,
    bag: Bag,
    work: Work,
    frontier: Frontier,
    focus: Record,
    number: int,
    many: Any,
    sweep: Any,
    mixed: Any,
    values: Any,
    is_sparse: Any,
) -> None:
    """Leave the best cut in `focus`, and its column in the node. The score is NO_SCORE if there is none."""
    node = frontier.nodes[number]
    # columns[:constants] do not vary, columns[constants:undrawn] are left to draw, and the rest are drawn.
    constants = choose(is_sparse, dense.enter, sparse.enter)(table, bag, frontier, focus, node.constants + 0)
    undrawn, wanted, varying, n_swaps = frontier.n_columns, limits.max_features, 0, 0
    uncounted = constants if limits.count_constants else 0
    batch, ceiling = _batch_size(work, focus), math.inf
    may_stop = is_sparse is None and focus.has_terms != 0 and wanted >= _COLUMNS_WORTH_STOPPING
    if may_stop and focus.size <= LANES and focus.size < wanted:
        batch, ceiling = higher(focus.size - 2, 1), ceilings.node_ceiling(focus, work.terms, work.scores)
    focus.score, focus.best_set, focus.draws, is_done = NO_SCORE, NO_SCORE, number << 32, constants == undrawn
    while not is_done:
        n_slots = 0
        while n_slots < batch and not is_done:
            place = constants - uncounted + int(next_uniform(focus) * (uncounted + undrawn - constants))
            if place < constants:
                uncounted, wanted = uncounted - 1, wanted - 1
            else:
                work.slots[n_slots].column = frontier.columns[place]
                added = _fill_slots(table, outcome, bag, work, focus, n_slots, mixed, values, is_sparse)
                if added == _CONSTANT:
                    target, constants, wanted = constants, constants + 1, wanted - limits.count_constants
                else:
                    undrawn, wanted, varying, n_slots = undrawn - 1, wanted - 1, varying + 1, n_slots + added
                    target = undrawn
                swap_columns(frontier, place, target)
                frontier.swaps[2 * n_swaps], frontier.swaps[2 * n_swaps + 1] = place, target
                n_swaps += 1
            is_done = constants == undrawn or (wanted <= 0 and varying > 0)
        focus.slot = -1
        fast_search = choose(is_sparse, search.search_slots, sparse.search_slots)
        search_slots = choose(sweep, fast_search, general.search_slots)
        search_slots(many, sweep, outcome, bag, work, focus, n_slots, number)
        if focus.slot >= 0:
            is_done |= focus.score >= ceiling
            _keep_best(work, focus, node, is_done)
    if may_stop and focus.score > NO_SCORE and ceilings.separates_targets(bag, focus, work.keys + focus.keys):
        ceilings.take_back(frontier, n_swaps)
    else:
        node.constants = constants


@inline
def _batch_size(work: Work, focus: Record) -> int:
    if focus.stride * (BATCH + 1) <= work.key_room:
        return BATCH
    return higher(work.key_room // focus.stride - 1, 1)


@inline
def _fill_slots(
    table: Any,
    outcome: Outcome,
    bag: Bag,
    work: Work,
    focus: Record,
    slot: int,
    mixed: Any,
    values: Any,
    is_sparse: Any,
) -> int:
    """Read a slot's column, into as many slots as it needs. Returns their number, or _CONSTANT."""
    entry, keys = work.slots[slot], work.keys + (slot + 1) * focus.stride
    entry.missing_side, entry.threshold = HEAVIER, np.nan
    if values is not None and focus.size <= values.direct_rows[entry.column]:
        return 1 if cut_by_value(values, bag, work, focus, entry, keys) else _CONSTANT
    choose(is_sparse, dense.read_keys, sparse.read_keys)(table, bag, focus, entry, keys)
    if entry.low == entry.high:
        return _CONSTANT
    if mixed is not None:
        added = add_mixed_slots(mixed, values, outcome, bag, work, focus, slot)
        if added >= 0:
            return added
    if values is not None:
        cut_at_random(values, focus, entry, keys)
    return 1


@inline
def _keep_best(work: Work, focus: Record, node: Record, is_last_batch: bool) -> None:
    entry = work.slots[focus.slot]
    node.column, node.missing_side, node.threshold = entry.column, entry.missing_side, entry.threshold
    focus.keys, focus.n_keys = (focus.slot + 1) * focus.stride, entry.size
    if not is_last_batch:
        keys = work.keys + focus.keys
        for i in range(focus.stride):
            work.keys[i] = keys[i]
        focus.keys = 0
