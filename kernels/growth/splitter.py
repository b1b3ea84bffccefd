"""Choosing a node's split: draw columns, turn each into slots, and search the slots in batches.

The options `many`, `sweep`, `mixed`, `values` and `is_sparse` are None when a fit does not need
them, and then their code is not compiled.
"""

from typing import Any

import numpy as np

from fastforest.kernels.compile import choose, inline
from fastforest.kernels.growth import dense, general, search, sparse
from fastforest.kernels.growth.columns import next_uniform, swap_columns
from fastforest.kernels.growth.mixed import add_mixed_slots
from fastforest.kernels.growth.random_cuts import cut_at_random
from fastforest.kernels.growth.state import BATCH, HEAVIER, NO_SCORE, Bag, Frontier, Limits, Outcome, Work
from fastforest.kernels.pointers import Record
from fastforest.kernels.vectors import higher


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
    undrawn, wanted, varying = frontier.n_columns, limits.max_features, 0
    uncounted = constants if limits.count_constants else 0
    batch = (
        BATCH if focus.stride * (BATCH + 1) <= work.key_room else higher(work.key_room // focus.stride - 1, 1)
    )
    focus.score, is_done = NO_SCORE, constants == undrawn
    while not is_done:
        n_slots = 0
        while n_slots < batch and not is_done:
            place = constants - uncounted + int(next_uniform(focus) * (uncounted + undrawn - constants))
            if place < constants:
                uncounted, wanted = uncounted - 1, wanted - 1
            else:
                entry, keys = work.slots[n_slots], work.keys + (n_slots + 1) * focus.stride
                entry.column, entry.missing_side, entry.threshold = frontier.columns[place], HEAVIER, np.nan
                choose(is_sparse, dense.read_keys, sparse.read_keys)(table, bag, focus, entry, keys)
                if entry.low == entry.high:
                    swap_columns(frontier, place, constants)
                    constants, wanted = constants + 1, wanted - limits.count_constants
                else:
                    undrawn, wanted, varying = undrawn - 1, wanted - 1, varying + 1
                    swap_columns(frontier, place, undrawn)
                    added = 0
                    if mixed is not None:
                        added = add_mixed_slots(mixed, values, outcome, bag, work, focus, n_slots)
                    if values is not None and added == 0:
                        cut_at_random(values, focus, entry, keys)
                    n_slots += higher(added, 1)
            is_done = constants == undrawn or (wanted <= 0 and varying > 0)
        focus.slot = -1
        search_slots = choose(sweep, search.search_slots, general.search_slots)
        search_slots(many, sweep, outcome, bag, work, focus, n_slots, number)
        if focus.slot >= 0:
            _keep_best(work, focus, node, is_done)
    node.constants = constants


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
