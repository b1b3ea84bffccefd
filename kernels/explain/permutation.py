"""How much one tree's error rises when columns are shuffled among its out-of-bag rows.

A shuffle gives each row a *donor*, whose values it takes for one group of columns at a time. The row then
keeps its path down to the first node that sends the donor's value the other way. That node's other child is
its *detour*: only rows that have one are walked again, and only from there.
"""

from typing import Any, NamedTuple

import numpy as np

from fastforest.kernels.explain.losses import ZERO_ONE
from fastforest.kernels.jit.compile import helper, inline, kernel, wide
from fastforest.kernels.jit.pointers import Pointer, Record, pointer_at, pointers, stack_buffer
from fastforest.kernels.jit.vectors import lower, where
from fastforest.kernels.random import uniform
from fastforest.kernels.trees.nodes import (
    LEAF,
    PACKED,
    PAYLOAD_BASE,
    SPECIAL,
    SPLIT,
    column_of,
    distance_of,
    is_plain,
    missing_goes_right,
)
from fastforest.kernels.trees.traversal import (
    BLOCK,
    descend,
    fetch_ahead,
    goes_right,
    split_sends_right,
    walk,
)

_STEPS = 4  # Taken before finished rows are dropped.
_LANE_WORDS = 5 * BLOCK
_NO_DETOUR = 2**63 - 1  # Above every address. Children follow parents, so the first detour is the lowest.
_INT32 = np.dtype("i4")


class Shuffle(NamedTuple):
    rows: Any
    donors: Any
    group_starts: Any  # Group g is group_columns[group_starts[g] : group_starts[g + 1]].
    group_columns: Any


class Scoring(NamedTuple):
    answers: Any  # Payloads x outputs: the number or the class that a leaf predicts.
    y: Any
    weights: Any
    n_outputs: int
    loss_kind: int


class ColumnGroups(NamedTuple):
    """The groups by column: column c is in numbers[starts[c] : starts[c + 1]]."""

    starts: Any
    numbers: Any
    last_rows: Any  # Of each group: the last row that took a detour for it. It starts as -1.
    rises: Any


class _Lanes(NamedTuple):
    starts: Pointer  # Of each lane's row, in the block.
    donor_starts: Pointer  # Of its donor, in the table.
    places: Pointer  # The address of its node.
    live: Pointer  # The lanes that are still on their way.


@kernel
def draw_donors(seed: int, rows: Any, donors: Any) -> None:
    """Fill `donors` with a random permutation of `rows`, by the inside-out Fisher-Yates shuffle."""
    row, donor = pointers(rows), pointers(donors)
    for i in range(len(rows)):
        other = int(uniform(seed, i) * (i + 1))
        donor[i] = donor[other]
        donor[other] = row[i]


@inline
def _loss(scoring: Scoring, leaf_place: int, row: int) -> float:
    payload = pointer_at(leaf_place, 1, PACKED)[0].payload - PAYLOAD_BASE
    squares = (scoring.answers[payload * scoring.n_outputs] - scoring.y[row * scoring.n_outputs]) ** 2
    for output in range(1, scoring.n_outputs):
        answer = scoring.answers[payload * scoring.n_outputs + output]
        squares += (answer - scoring.y[row * scoring.n_outputs + output]) ** 2
    return where(scoring.loss_kind == ZERO_ONE, np.float64(squares > 0), squares)


@inline
def _fork(tree: Record, bits: int, place: int, row: Pointer, donor: Pointer) -> tuple[int, int, int]:
    """An inner node's column, and the addresses of the children that a row and its donor go to."""
    node = pointer_at(place, 1, PACKED)[0]
    tag = wide(node.tag)
    if tag == SPECIAL:
        split = pointer_at(tree.specials, tree.specials_size, SPLIT)[node.payload - PAYLOAD_BASE]
        levels = pointer_at(tree.levels, tree.levels_size, _INT32)
        column, left = wide(split.column), tree.nodes + 8 * split.child
        own = split_sends_right(split, levels, row[column])
        other = split_sends_right(split, levels, donor[column])
    else:
        column, left = column_of(tag, bits), place + 8 * distance_of(tag, bits)
        own = goes_right(row[column], node.threshold, missing_goes_right(tag))
        other = goes_right(donor[column], node.threshold, missing_goes_right(tag))
    return column, left + 8 * own, left + 8 * other


@helper
def _find_detours(
    tree: Record, bits: int, size: int, copies: Pointer, X: Pointer, lanes: _Lanes, detours: Pointer
) -> None:
    """Move each lane's place from the root to its leaf, and lower `detours`, columns x lanes, on the way."""
    starts, donor_starts, places, live = lanes
    n_live = size
    while n_live:
        for _ in range(_STEPS):
            for i in range(n_live):
                lane = live[i]
                node = pointer_at(places[lane], 1, PACKED)[0]
                tag = wide(node.tag)
                column, left = column_of(tag, bits), places[lane] + 8 * distance_of(tag, bits)
                missing_right, moves = missing_goes_right(tag), is_plain(tag)
                own = goes_right(copies[starts[lane] + column], node.threshold, missing_right) & moves
                other = goes_right(X[donor_starts[lane] + column], node.threshold, missing_right) & moves
                places[lane], detour = left + 8 * own, detours + (column * size + lane)
                detour[0] = lower(detour[0], where(own != other, left + 8 * other, _NO_DETOUR))
        kept = 0
        for i in range(n_live):
            live[kept] = live[i]
            kept += is_plain(pointer_at(places[live[i]], 1, PACKED)[0].tag)
        n_live = kept
    for lane in range(size):  # Those that stopped at a special node go on alone.
        while pointer_at(places[lane], 1, PACKED)[0].tag != LEAF:
            column, own, other = _fork(
                tree, bits, places[lane], copies + starts[lane], X + donor_starts[lane]
            )
            places[lane], detour = own, detours + (column * size + lane)
            detour[0] = lower(detour[0], where(own != other, other, _NO_DETOUR))


@inline
def _list_detours(
    shuffle: Shuffle, group: int, size: int, detours: Pointer, places: Pointer, moved: Pointer
) -> int:
    """Put each lane at its first detour for a group of columns. Lists and counts the lanes that have one."""
    for lane in range(size):
        places[lane] = _NO_DETOUR
    for member in range(shuffle.group_starts[group], shuffle.group_starts[group + 1]):
        of_column = detours + shuffle.group_columns[member] * size
        for lane in range(size):
            places[lane] = lower(places[lane], of_column[lane])
    n_moved = 0
    for lane in range(size):
        moved[n_moved] = lane
        n_moved += places[lane] != _NO_DETOUR
    return n_moved


@inline
def _copy_group(shuffle: Shuffle, group: int, source: Pointer, target: Pointer) -> None:
    for member in range(shuffle.group_starts[group], shuffle.group_starts[group + 1]):
        target[shuffle.group_columns[member]] = source[shuffle.group_columns[member]]


@kernel
def add_rises(
    forest: Any, bits: int, X: Any, shuffled: Shuffle, scored: Scoring, block: Any, notes: Any, rises: Any
) -> None:
    """Add to each group's `rises` the change in the weighted loss of the one tree in `forest`.

    `block` is room for up to BLOCK rows of X, and `notes` for as many int64.
    """
    tree, table, copies, detours = pointers(forest)[0], pointers(X), pointers(block), pointers(notes)
    shuffle, scoring, n_columns = pointers(shuffled), pointers(scored), X.shape[1]
    starts = stack_buffer(_LANE_WORDS)
    donor_starts, places, live, moved = (
        starts + BLOCK,
        starts + 2 * BLOCK,
        starts + 3 * BLOCK,
        starts + 4 * BLOCK,
    )
    losses = np.empty(BLOCK)
    fetch_ahead(tree.nodes, tree.nodes_size, len(shuffled.rows))
    for first in range(0, len(shuffled.rows), len(block)):
        size, rows = lower(len(block), len(shuffled.rows) - first), shuffle.rows + first
        for lane in range(size):
            starts[lane], donor_starts[lane] = lane * n_columns, shuffle.donors[first + lane] * n_columns
            places[lane], live[lane] = tree.nodes, lane
            source, target = table + rows[lane] * n_columns, copies + starts[lane]
            for column in range(n_columns):
                target[column] = source[column]
        for note in range(size * n_columns):
            detours[note] = _NO_DETOUR
        _find_detours(tree, bits, size, copies, table, _Lanes(starts, donor_starts, places, live), detours)
        for lane in range(size):
            losses[lane] = _loss(scoring, places[lane], rows[lane])
        for group in range(len(rises)):
            n_moved, rise = _list_detours(shuffle, group, size, detours, places, moved), 0.0
            for i in range(n_moved):
                live[i] = moved[i]
                _copy_group(shuffle, group, table + donor_starts[moved[i]], copies + starts[moved[i]])
            descend(copies, bits, False, n_moved, starts, places, live)
            for i in range(n_moved):
                lane = moved[i]
                place, row = places[lane], rows[lane]
                if pointer_at(place, 1, PACKED)[0].tag == SPECIAL:
                    place = tree.nodes + 8 * walk(
                        tree, bits, copies + starts[lane], (place - tree.nodes) >> 3
                    )
                rise += scoring.weights[row] * (_loss(scoring, place, row) - losses[lane])
                _copy_group(shuffle, group, table + row * n_columns, copies + starts[lane])
            pointers(rises)[group] += rise


@inline
def _is_member(groups: ColumnGroups, column: int, group: int) -> bool:
    is_member = False
    for listed in range(groups.starts[column], groups.starts[column + 1]):
        is_member |= groups.numbers[listed] == group
    return is_member


@helper
def _add_row_rises(
    tree: Record, bits: int, scoring: Scoring, groups: ColumnGroups, row: int, own: Pointer, donor: Pointer
) -> None:
    """Add one row's rises, with no step for the columns off its path."""
    loss, place = _loss(scoring, tree.nodes + 8 * walk(tree, bits, own, 0), row), wide(tree.nodes)
    while pointer_at(place, 1, PACKED)[0].tag != LEAF:
        column, place, detour = _fork(tree, bits, place, own, donor)
        for listed in range(groups.starts[column], groups.starts[column + 1]):
            group = groups.numbers[listed]
            if detour == place or groups.last_rows[group] == row:
                continue
            groups.last_rows[group], end = row, detour
            while pointer_at(end, 1, PACKED)[0].tag != LEAF:
                later_column, by_own, by_donor = _fork(tree, bits, end, own, donor)
                end = by_donor if _is_member(groups, later_column, group) else by_own
            groups.rises[group] += scoring.weights[row] * (_loss(scoring, end, row) - loss)


@kernel
def add_wide_rises(
    forest: Any, bits: int, X: Any, shuffled: Shuffle, scored: Scoring, grouped: ColumnGroups
) -> None:
    """Add the rises a row at a time, for a table with far more columns than a path has nodes."""
    tree, shuffle, table, n_columns = pointers(forest)[0], pointers(shuffled), pointers(X), X.shape[1]
    for i in range(len(shuffled.rows)):
        own, donor = table + shuffle.rows[i] * n_columns, table + shuffle.donors[i] * n_columns
        _add_row_rises(tree, bits, pointers(scored), pointers(grouped), shuffle.rows[i], own, donor)


@inline
def _lay_out(X: Any, row: int, dense: Pointer, is_wiped: bool) -> None:
    starts, columns, values = pointers(X[0]), pointers(X[1]), pointers(X[2])
    for stored in range(starts[row], starts[row + 1]):
        dense[columns[stored]] = 0.0 if is_wiped else values[stored]


@kernel
def add_sparse_rises(
    forest: Any, bits: int, X: Any, shuffled: Shuffle, scored: Scoring, grouped: ColumnGroups, zeros: Any
) -> None:
    """Add the rises for the CSR arrays X. A row and its donor are laid out in `zeros`, 2 x columns."""
    tree, shuffle = pointers(forest)[0], pointers(shuffled)
    own, donor = pointers(zeros), pointers(zeros) + zeros.shape[1]
    for i in range(len(shuffled.rows)):
        _lay_out(X, shuffle.rows[i], own, False)
        _lay_out(X, shuffle.donors[i], donor, False)
        _add_row_rises(tree, bits, pointers(scored), pointers(grouped), shuffle.rows[i], own, donor)
        _lay_out(X, shuffle.rows[i], own, True)
        _lay_out(X, shuffle.donors[i], donor, True)
