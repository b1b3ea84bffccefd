"""Sending rows down packed trees: predictions, leaves and out-of-bag sums.

A *lane* is one row on its way down one tree. A block of lanes steps down together with no branch, so
that their cache misses overlap. A row's trees are always added in order, however the rows are shared out.
"""

from typing import Any, NamedTuple

import numpy as np

from fastforest.kernels.jit.compile import helper, inline, kernel, wide
from fastforest.kernels.jit.lanes import truncated
from fastforest.kernels.jit.node_reads import gather_nodes, touch
from fastforest.kernels.jit.pointers import Pointer, Record, pointer_at, pointers, stack_buffer
from fastforest.kernels.jit.vectors import LANES, higher, load, lower, splat, store, total, where, widen
from fastforest.kernels.trees.nodes import (
    LEAF,
    PACKED,
    PAYLOAD_BASE,
    SET_LEVELS,
    SPECIAL,
    SPLIT,
    column_mask,
    column_of,
    distance_of,
    is_plain,
    is_plain_or_set,
    missing_goes_right,
)

# Where a tree's arrays lie, and how many elements each has.
TREE = np.dtype(
    [(name + part, "i8") for name in ("nodes", "specials", "levels", "values") for part in ("", "_size")],
    align=True,
)
ADD_VALUES, ADD_VOTES, NOTE_LEAVES, ADD_SPREADS = range(4)

BLOCK = 256  # Lanes: enough to hide memory latency, few enough to stay in the first-level cache.
_PADDED_BLOCK = BLOCK + LANES
_WORDS_A_LANE = 16  # One lane's misses take about as long as streaming so many 8-byte words.
_LANE_WORDS = 5 * BLOCK
_INT32, _FLOAT64 = np.dtype("i4"), np.dtype("f8")


class Output(NamedTuple):
    mode: int
    sums: Any  # Rows x cells.
    leaves: Any  # Rows x trees.
    n_pure: int  # A payload below this is a class; the others, less this, are rows of the tree's values.
    cell_starts: Any  # Of each output.
    variances: Any = np.empty((0, 2), np.int64)  # For ADD_SPREADS: the address and size of each tree's.


class _Lanes(NamedTuple):
    rows: Pointer
    starts: Pointer  # Of each lane's row, in the table.
    places: Pointer  # The address of its node.
    live: Pointer  # The lanes that are still on their way.
    ends: Pointer  # For each tree of the block, where its lanes end.


@inline
def goes_right(value: float, threshold: float, missing_right: int) -> int:
    return (value > threshold) | (value != value) & missing_right


@inline
def is_listed(levels: Pointer, split: Record, level: float) -> bool:
    """Whether a level is among those that a split sends left."""
    start, size = wide(split.first_level), split.end_level - split.first_level
    if size == 0:
        return False
    code = int(lower(higher(level, -1.0), 2.0**30))
    while True:
        for _ in range(3):  # A fixed number of steps, enough for most sets, leaves no branch to mispredict.
            start = where(levels[start + (size >> 1)] <= code, start + (size >> 1), start)
            size -= size >> 1
        if size == 1:
            return levels[start] == code


@inline
def split_sends_right(split: Record, levels: Pointer, value: float) -> int:
    """1 if a plain node sends a value right, else 0."""
    if split.threshold == split.threshold or value != value:
        return goes_right(value, split.threshold, split.missing_right)
    return 1 - is_listed(levels, split, value)


@helper
def walk(tree: Record, bits: int, row: Pointer, number: int) -> int:
    """The leaf that one row reaches from node `number`."""
    nodes, specials = (
        pointer_at(tree.nodes, tree.nodes_size, PACKED),
        pointer_at(tree.specials, tree.specials_size, SPLIT),
    )
    while nodes[number].tag != LEAF:
        tag = wide(nodes[number].tag)
        if tag == SPECIAL:
            split = specials[nodes[number].payload - PAYLOAD_BASE]
            levels = pointer_at(tree.levels, tree.levels_size, _INT32)
            number = split.child + split_sends_right(split, levels, row[split.column])
        else:
            value = row[column_of(tag, bits)]
            side = goes_right(value, nodes[number].threshold, missing_goes_right(tag))
            number += distance_of(tag, bits) + side
    return number


@inline
def _step(table: Pointer, bits: int, has_sets: bool, size: int, offsets: Pointer, places: Pointer) -> int:
    """Move the lanes one node down. Returns how many could not, being at a leaf or a special node."""
    mask, moved, ones = column_mask(bits), splat(np.int32(0)), splat(np.int32(1))
    for i in range(0, size, LANES):
        values, thresholds, payloads, tags = gather_nodes(table, offsets, places, i, mask)
        moves = at_plain = is_plain(tags)
        right = where(values > thresholds, moves, 0)
        if has_sets:
            # An unseen level, -1, and all high ones read one of the two top bits, which are clear.
            levels = truncated(lower(higher(values, -1.0), float(SET_LEVELS))) & 31
            unlisted = ones - (payloads - PAYLOAD_BASE >> levels & 1)
            moves = where(is_plain_or_set(tags), ones, 0)
            right = right | (unlisted & (moves - at_plain))
        right = where(values == values, right, missing_goes_right(tags) & moves)
        store(places, i, load(places, i) + (widen(distance_of(tags, bits) + right) << 3))
        moved = moved + moves
    return size - total(moved)


@helper
def descend(
    table: Pointer, bits: int, has_sets: bool, n_lanes: int, starts: Pointer, places: Pointer, live: Pointer
) -> None:
    """Move each live lane, a row's start in `table` and a node's address, on to a leaf or a special node."""
    live_offsets, live_places = stack_buffer(_PADDED_BLOCK), stack_buffer(_PADDED_BLOCK)
    for i in range(n_lanes):
        live_offsets[i], live_places[i] = 4 * starts[live[i]], places[live[i]]
    while n_lanes:
        store(live_offsets, n_lanes, splat(live_offsets[n_lanes - 1]))
        store(live_places, n_lanes, splat(live_places[n_lanes - 1]))
        size, idle_steps, kept = (n_lanes + LANES - 1) & -LANES, 0, 0
        while idle_steps < size:  # Dropping the finished lanes costs about as much as one step of all.
            if has_sets:  # Two loops, so that the one for numbers holds nothing of the other.
                idle_steps += _step(table, bits, True, size, live_offsets, live_places)
            else:
                idle_steps += _step(table, bits, False, size, live_offsets, live_places)
        for i in range(n_lanes):
            lane, place = live[i], live_places[i]
            places[lane] = live_places[kept] = place
            live[kept], live_offsets[kept] = lane, live_offsets[i]
            kept += is_plain_or_set(pointer_at(place, 1, PACKED)[0].tag)
        n_lanes = kept


@helper
def _pass_specials(
    tree: Record, root: int, table: Pointer, bits: int, n_lanes: int, starts: Pointer, places: Pointer
) -> None:
    """Take one tree's lanes on to their leaves: all past a special node, then down the others, in turn."""
    specials, levels = (
        pointer_at(tree.specials, tree.specials_size, SPLIT),
        pointer_at(tree.levels, tree.levels_size, _INT32),
    )
    waiting, live = stack_buffer(BLOCK), stack_buffer(BLOCK)
    for lane in range(n_lanes):
        waiting[lane] = lane
    while n_lanes:
        kept = n_live = 0
        for i in range(n_lanes):
            waiting[kept] = waiting[i]
            kept += pointer_at(places[waiting[i]], 1, PACKED)[0].tag == SPECIAL
        for i in range(kept):
            lane = waiting[i]
            split = specials[pointer_at(places[lane], 1, PACKED)[0].payload - PAYLOAD_BASE]
            child = split.child + split_sends_right(split, levels, table[starts[lane] + split.column])
            places[lane], live[n_live] = root + 8 * child, lane
            n_live += is_plain_or_set(pointer_at(places[lane], 1, PACKED)[0].tag)
        descend(table, bits, root != tree.nodes, n_live, starts, places, live)
        n_lanes = kept


@inline
def fetch_ahead(place: int, n_words: int, n_lanes: int) -> None:
    """Stream an array into the cache if the lanes would read much of it: faster than missing at random."""
    if n_lanes * _WORDS_A_LANE >= n_words:
        for line in range(place, place + 8 * n_words, 64):
            touch(line)


@inline
def deposit(output: Output, width: int, tree: Record, payload: int, row: int) -> None:
    sums = output.sums + row * width
    if payload < output.n_pure:
        sums[payload] += 1.0
        return
    values = pointer_at(tree.values, tree.values_size, _FLOAT64) + (payload - output.n_pure) * width
    if width == 1:
        sums[0] += values[0]
    elif output.mode == ADD_VALUES:
        for cell in range(width):
            sums[cell] += values[cell]
    else:
        _vote(output.cell_starts, width, values, sums)


@helper
def _vote(cell_starts: Pointer, width: int, shares: Pointer, votes: Pointer) -> None:
    output = 0
    while cell_starts[output] < width:
        winner = cell_starts[output]
        for cell in range(winner, cell_starts[output + 1]):
            if shares[cell] > shares[winner]:
                winner = cell
        votes[winner] += 1.0
        output += 1


@inline
def _deposit_spread(output: Output, width: int, trees: Pointer, tree: int, payload: int, row: int) -> None:
    """A row of sums is each output's sum, then its anchor, then its sum of squares; last, leaf variances.

    The anchor, NaN at first, is the first tree's value. Squares about it do not cancel.
    """
    sums, n_outputs = output.sums + row * width, width // 3
    values = pointer_at(trees[tree].values, trees[tree].values_size, _FLOAT64) + payload * n_outputs
    anchors, squares = sums + n_outputs, sums + 2 * n_outputs
    for cell in range(n_outputs):
        value, anchor = values[cell], anchors[cell]
        anchor = anchor if anchor == anchor else value
        sums[cell] += value
        anchors[cell] = anchor
        squares[cell] += (value - anchor) * (value - anchor)
    if payload < output.variances[2 * tree + 1]:
        variances = pointer_at(output.variances[2 * tree], output.variances[2 * tree + 1], _FLOAT64)
        sums[width - 1] += variances[payload]


@inline
def is_out(bags: Pointer, bag_bytes: int, tree: int, row: int) -> int:
    return 1 if bag_bytes == 0 else 1 - (bags[tree * bag_bytes + (row >> 3)] >> (row & 7) & 1)


@inline
def _finish(output: Output, width: int, trees: Pointer, n_trees: int, tree: int, leaf: int, row: int) -> None:
    if output.mode == NOTE_LEAVES:
        output.leaves[row * n_trees + tree] = leaf
    else:
        payload = pointer_at(trees[tree].nodes, trees[tree].nodes_size, PACKED)[leaf].payload
        if output.mode == ADD_SPREADS:
            _deposit_spread(output, width, trees, tree, payload - PAYLOAD_BASE, row)
        else:
            deposit(output, width, trees[tree], payload - PAYLOAD_BASE, row)


@helper
def _add_leaves(
    output: Output, width: int, tree: Record, n_lanes: int, rows: Pointer, leaves: Pointer
) -> None:
    """Add the leaves of one tree's lanes, at the addresses `leaves`, to the sums of values or votes."""
    values = pointer_at(tree.values, tree.values_size, _FLOAT64)
    if width == 1 and output.n_pure == 0:
        for lane in range(n_lanes):
            output.sums[rows[lane]] += values[pointer_at(leaves[lane], 1, PACKED)[0].payload - PAYLOAD_BASE]
        return
    for lane in range(n_lanes):
        payload = pointer_at(leaves[lane], 1, PACKED)[0].payload - PAYLOAD_BASE
        deposit(output, width, tree, payload, rows[lane])


@kernel
def traverse(forest: Any, roots: Any, bits: int, X: Any, span: Any, in_bag: Any, output: Output) -> None:
    """Send rows down each tree, except where `in_bag`, trees x bits, has them. It may be empty.

    `span` is the first row, the end, and how many rows pass down all the trees together.
    `roots` are the addresses of the trees' nodes, or of their copies with set nodes.
    """
    for first in range(span[0], span[1], span[2]):
        _send_rows(forest, roots, bits, X, (first, lower(first + span[2], span[1])), in_bag, output)


@helper
def _send_rows(forest: Any, roots: Any, bits: int, X: Any, span: Any, in_bag: Any, output: Output) -> None:
    """Send the rows of `span` down every tree, a block of lanes at a time."""
    trees, root_of, table, out = pointers(forest), pointers(roots), pointers(X), pointers(output)
    (first, end), n_trees, width = span, len(forest), output.sums.shape[1]
    room, row_bytes = stack_buffer(_LANE_WORDS), X.shape[1] * X.itemsize
    lanes = _Lanes(room, room + BLOCK, room + 2 * BLOCK, room + 3 * BLOCK, room + 4 * BLOCK)
    n_words = (end - first) * row_bytes >> 3
    fetch_ahead(np.int64(X.ctypes.data) + first * row_bytes, n_words, (end - first) * n_trees)
    together = higher(BLOCK // (end - first), 1)  # With few rows, several trees fill the block.
    for first_tree in range(0, n_trees, together):
        group, tree = (first_tree, lower(first_tree + together, n_trees)), trees[first_tree]
        fetch_ahead(tree.values, tree.values_size, end - first)
        fetch_ahead(root_of[first_tree], tree.nodes_size, end - first)
        for first_row in range(first, end, BLOCK):
            rows = first_row, lower(first_row + BLOCK, end)
            n_lanes, has_sets = _start_lanes(
                lanes, trees, root_of, group, rows, X.shape[1], pointers(in_bag), in_bag.shape[1]
            )
            descend(table, bits, has_sets, n_lanes, lanes.starts, lanes.places, lanes.live)
            if together == 1 and tree.specials_size:
                _pass_specials(tree, root_of[first_tree], table, bits, n_lanes, lanes.starts, lanes.places)
            if together == 1 and output.mode <= ADD_VOTES:
                _add_leaves(out, width, tree, n_lanes, lanes.rows, lanes.places)
            else:
                _finish_lanes(lanes, trees, root_of, group, table, bits, out, width, n_trees)


@inline
def _start_lanes(
    lanes: _Lanes, trees: Any, roots: Any, group: Any, rows: Any, n_columns: int, bags: Any, bag_bytes: int
) -> tuple[int, bool]:
    """Put a lane at each root for each row outside its bag. Return their number, and whether sets occur."""
    n_lanes, has_sets = 0, False
    for tree in range(group[0], group[1]):
        root = roots[tree]
        has_sets |= root != trees[tree].nodes
        for row in range(rows[0], rows[1]):
            lanes.rows[n_lanes], lanes.starts[n_lanes] = row, row * n_columns
            lanes.places[n_lanes], lanes.live[n_lanes] = root, n_lanes
            n_lanes += is_out(bags, bag_bytes, tree, row)  # The next lane overwrites one that is in the bag.
        lanes.ends[tree - group[0]] = n_lanes
    return n_lanes, has_sets


@inline
def _finish_lanes(
    lanes: _Lanes,
    trees: Any,
    roots: Any,
    group: Any,
    table: Any,
    bits: int,
    out: Any,
    width: int,
    n_trees: int,
) -> None:
    """Walk each lane that stopped at a special node on to its leaf, and give every leaf to the output."""
    first_lane = 0
    for tree in range(group[0], group[1]):
        for lane in range(first_lane, lanes.ends[tree - group[0]]):
            leaf = (lanes.places[lane] - roots[tree]) >> 3
            if pointer_at(lanes.places[lane], 1, PACKED)[0].tag == SPECIAL:
                leaf = walk(trees[tree], bits, table + lanes.starts[lane], leaf)
            _finish(out, width, trees, n_trees, tree, leaf, lanes.rows[lane])
        first_lane = lanes.ends[tree - group[0]]


@kernel
def traverse_sparse(
    forest: Any, bits: int, X: Any, zeros: Any, first: int, end: int, in_bag: Any, output: Output
) -> None:
    """Send the rows of the CSR arrays X = (starts, columns, values) down each tree, by way of `zeros`."""
    trees, n_trees, out, width = pointers(forest), len(forest), pointers(output), output.sums.shape[1]
    starts, columns, values, dense = pointers(X[0]), pointers(X[1]), pointers(X[2]), pointers(zeros)
    for row in range(first, end):
        for stored in range(starts[row], starts[row + 1]):
            dense[columns[stored]] = values[stored]
        for tree in range(n_trees):
            if is_out(pointers(in_bag), in_bag.shape[1], tree, row):
                _finish(out, width, trees, n_trees, tree, walk(trees[tree], bits, dense, 0), row)
        for stored in range(starts[row], starts[row + 1]):
            dense[columns[stored]] = 0.0
