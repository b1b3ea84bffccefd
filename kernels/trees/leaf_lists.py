"""Predictions from what leaves list: curves from their hazards, and quantiles from their targets."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer, pointers
from fastforest.kernels.jit.vectors import LANES, load, store, where

BLOCK_BITS = 5  # A tally has three layers, each 32 times shorter than the last.
LEAVES_WEIGHT = 2.0**61  # Of a row's leaves together, as an integer.
_ROUNDING = 1e-12  # Ten shares of 0.1 must reach 0.3 at the third.


class JoinedLists(NamedTuple):
    """The lists of all the trees, end to end."""

    roots: Any  # Of each tree, among the nodes of all.
    starts: Any  # Of each node's list, and the end of the last. An inner node's is empty.
    places: Any  # Among the event times, or the distinct targets.
    amounts: Any  # This and the last have a vector to spare at their end.
    most_entries: int  # In all the lists of one row.


@kernel
def list_starts(is_leaf: Any, sizes: Any, starts: Any) -> None:
    """Given where one tree's lists start, in `starts[0]`, fill in the starts of its nodes' and their end."""
    own, leaf = pointers(starts), 0
    for node in range(len(is_leaf)):  # The last node is a leaf, so no size is read past the end.
        own[node + 1] = own[node] + pointers(sizes)[leaf] * is_leaf[node]
        leaf += is_leaf[node]


@kernel
def fill_curves(listed: JoinedLists, leaves: Any, first_columns: Any, is_survival: bool, curves: Any) -> None:
    """Fill rows x ascending times, given as zeros, with the trees' mean Kaplan-Meier or Nelson-Aalen curve.

    `leaves` is rows x trees, with -1 where a tree has no say. A row that has no leaf gets NaN.
    `first_columns` has, for each event time, the first column that it counts in.
    """
    hazards, columns = pointers(listed), pointers(first_columns)
    n_trees, width = leaves.shape[1], curves.shape[1]
    for row in range(len(leaves)):
        steps, own = pointers(curves) + row * width, pointers(leaves) + row * n_trees
        n_leaves = 0
        for tree in range(n_trees):
            if own[tree] < 0:
                continue
            n_leaves += 1
            node, alive = hazards.roots[tree] + own[tree], 1.0
            for jump in range(hazards.starts[node], hazards.starts[node + 1]):
                column, step = columns[hazards.places[jump]], alive * hazards.amounts[jump]
                if column == width:
                    break
                steps[column] += step
                if is_survival:
                    alive -= step
        total = 0.0
        for column in range(width):
            total += steps[column]
            if n_leaves == 0:
                steps[column] = math.nan
            else:
                steps[column] = max(1.0 - total / n_leaves, 0.0) if is_survival else total / n_leaves


@kernel
def list_falls(listed: JoinedLists, n_times: int, found: JoinedLists) -> None:
    """List how far each node's Kaplan-Meier curve falls at its event times, and the rest at `n_times`.

    So each of the lists that are found has one entry more than that of the hazards.
    """
    hazards, falls = pointers(listed), pointers(found)
    for node in range(len(listed.starts) - 1):
        alive, end = 1.0, hazards.starts[node + 1]
        for jump in range(hazards.starts[node], end):
            fall = alive * hazards.amounts[jump]
            falls.places[jump + node], falls.amounts[jump + node] = hazards.places[jump], fall
            alive -= fall
        falls.places[end + node], falls.amounts[end + node] = n_times, alive


class Tally(NamedTuple):
    """One row's weight at each place, and the sums of its blocks. Integers make the layers agree exactly."""

    places: Any  # int64 zeros, as are the next two, before and after each row.
    blocks: Any
    regions: Any
    entry_places: Any  # This and the next are room for a row's lists, end to end, and a vector more.
    entry_amounts: Any
    spans: Any  # Room for the start and the end of a list in each tree.


@kernel
def fill_quantiles(
    listed: JoinedLists, leaves: Any, values: Any, shares: Any, room: Tally, quantiles: Any
) -> None:
    """Fill rows x ascending shares with the first of `values` at which a row's leaves reach each share.

    `leaves` is rows x trees, with -1 where a tree has no say. A row that has no leaf gets NaN.
    """
    lists, tally, n_trees = pointers(listed), pointers(room), leaves.shape[1]
    for row in range(len(leaves)):
        n_entries = _gather_lists(lists, pointers(leaves) + row * n_trees, n_trees, tally)
        total = _add_up(tally, n_entries, LEAVES_WEIGHT / n_trees)
        out, region, passed = pointers(quantiles) + row * len(shares), 0, 0
        for column in range(len(shares)):
            if total == 0:
                out[column] = math.nan
                continue
            wanted = _wanted(pointers(shares)[column], total)
            region, passed = _reach(tally.regions, region, passed, wanted)
            block, before = _reach(tally.blocks, region << BLOCK_BITS, passed, wanted)
            place, _ = _reach(tally.places, block << BLOCK_BITS, before, wanted)
            out[column] = pointers(values)[place]
        for i in range(n_entries):
            place = tally.entry_places[i]
            tally.places[place] = tally.blocks[place >> BLOCK_BITS] = 0
            tally.regions[place >> 2 * BLOCK_BITS] = 0


@kernel
def search_quantiles(
    listed: JoinedLists, running: Any, leaves: Any, values: Any, shares: Any, room: Any, quantiles: Any
) -> None:
    """Find what `fill_quantiles` finds by bisection, which for long lists is quicker than adding them up.

    Each list must ascend. `running` has the weight before each entry, modulo 2**64, and `room` is 4 x trees.
    Every row needs a leaf.
    """
    lists, before, n_trees = pointers(listed), pointers(running), leaves.shape[1]
    starts = pointers(room)
    lows, highs, cuts = starts + n_trees, starts + 2 * n_trees, starts + 3 * n_trees
    for row in range(len(leaves)):
        own = pointers(leaves) + row * n_trees
        for column in range(len(shares)):
            n_lists = total = 0
            for tree in range(n_trees):
                if own[tree] >= 0:
                    node = lists.roots[tree] + own[tree]
                    starts[n_lists] = lows[n_lists] = lists.starts[node]
                    highs[n_lists] = lists.starts[node + 1]
                    total += _between(before, starts[n_lists], highs[n_lists])
                    n_lists += 1
            wanted, low, high = _wanted(pointers(shares)[column], total), 0, len(values) - 1
            while low < high:  # The entries lows[i]..highs[i] of a list have the places low..high.
                middle, below = (low + high) >> 1, 0
                for i in range(n_lists):
                    cuts[i] = _first_above(lists.places, lows[i], highs[i], middle)
                    below += _between(before, starts[i], cuts[i])
                if below >= wanted:
                    high = middle
                    for i in range(n_lists):
                        highs[i] = cuts[i]
                else:
                    low = middle + 1
                    for i in range(n_lists):
                        lows[i] = cuts[i]
            pointers(quantiles)[row * len(shares) + column] = pointers(values)[low]


@inline
def _between(running: Pointer, first: int, end: int) -> Any:
    """Return the weight of the entries first..end. The sums wrap around, but a difference is right."""
    return np.int64(running[end] - running[first])


@inline
def _first_above(places: Pointer, first: int, end: int, place: int) -> int:
    while first < end:
        middle = (first + end) >> 1
        is_above = places[middle] > place
        first, end = where(is_above, first, middle + 1), where(is_above, middle, end)
    return first


@inline
def _wanted(share: float, total: int) -> int:
    return total if share == 1 else max(int(share * total * (1 - _ROUNDING)), 1)


@inline
def _gather_lists(lists: JoinedLists, leaves: Pointer, n_trees: int, tally: Tally) -> int:
    """Copy one row's lists to the tally, and return their total length."""
    n_lists = n_entries = 0
    for tree in range(n_trees):
        node = lists.roots[tree] + max(leaves[tree], 0)
        tally.spans[2 * n_lists], tally.spans[2 * n_lists + 1] = lists.starts[node], lists.starts[node + 1]
        n_lists += leaves[tree] >= 0
    # Most lists fit in one vector. With no length to guess, the waits for their memory overlap.
    for own in range(n_lists):
        first, end = tally.spans[2 * own], tally.spans[2 * own + 1]
        for entry in range(first, end, LANES):
            store(tally.entry_places, n_entries + entry - first, load(lists.places, entry))
            store(tally.entry_amounts, n_entries + entry - first, load(lists.amounts, entry))
        n_entries += end - first
    return n_entries


@inline
def _add_up(tally: Tally, n_entries: int, unit: float) -> int:
    """Add up the tally and return its total. No weight is 0, so the quantiles 0 and 1 are the extremes."""
    total = 0
    for i in range(n_entries):
        place, weight = tally.entry_places[i], int(tally.entry_amounts[i] * unit) + 1
        tally.places[place] += weight
        tally.blocks[place >> BLOCK_BITS] += weight
        tally.regions[place >> 2 * BLOCK_BITS] += weight
        total += weight
    return total


@inline
def _reach(weights: Pointer, index: int, passed: int, wanted: int) -> tuple[int, int]:
    """The first index, from this one on, at which the sum reaches `wanted`; and the sum before it."""
    while passed + weights[index] < wanted:
        passed += weights[index]
        index += 1
    return index, passed
