"""What the leaves of a survival tree hold: the hazard of each cause, at each of the leaf's event times."""

from typing import Any

import numpy as np

from fastforest.kernels.criteria.leaves import LeafLists, Leaves
from fastforest.kernels.jit.compile import helper, inline, kernel
from fastforest.kernels.jit.pointers import Pointer, pointers
from fastforest.kernels.jit.vectors import bit_length
from fastforest.kernels.search.state import Bag
from fastforest.kernels.search.sweeps.life_table import Lifetimes, round_weight
from fastforest.kernels.sorting import sort_by_value


def list_hazards(leaves: Leaves) -> tuple[LeafLists, np.ndarray]:
    """Return the lists, whose places are event time x causes + cause; and the leaves' rows and weights."""
    assert isinstance(leaves.targets, Lifetimes)
    n_leaves, n_rows = len(leaves.numbers), leaves.n_rows
    totals, sizes = np.empty((2, n_leaves)), np.empty(n_leaves, np.int32)
    found = LeafLists(sizes, np.empty(n_rows, np.int32), np.empty(n_rows))
    orders, entries = np.empty((2, n_rows), np.int32), np.empty(n_rows)
    given = leaves.nodes, leaves.numbers, leaves.bag, leaves.targets
    first = _list_hazards(*given, orders, entries, found, totals)
    return LeafLists(sizes, found.places[first:], found.amounts[first:].copy()), totals


@helper
def _sort(order: Pointer, size: int, values: Pointer) -> None:
    """Do as `sort_by_value` does. The search has left most leaves in order of time."""
    is_sorted = True
    for i in range(size):
        order[i] = i
        is_sorted &= values[i] >= values[max(i - 1, 0)]
    if not is_sorted:
        sort_by_value(order, size, values)


@inline
def _counted(weight: float, total: float, has_entries: bool) -> float:
    return round_weight(weight, total) if has_entries else weight


@kernel
def _list_hazards(
    grown: Any, leaves: Any, bag: Bag, targets: Lifetimes, orders: Any, room: Any, found: LeafLists, sums: Any
) -> int:
    """List each leaf's event times, with the share of those at risk that fail of each cause at each.

    Rows at risk add up from the last time, so the lists are written from their end: returns their start.
    """
    by_time, entries, lists, first = pointers(orders), pointers(room), pointers(found), len(room)
    by_entry, bits, has_entries = by_time + len(room), bit_length(targets.n_sums), targets.n_outputs > 1
    censored = (1 << bits) - 1
    for leaf in range(len(leaves) - 1, -1, -1):
        node, end = pointers(grown)[pointers(leaves)[leaf]], first
        codes, weights, total = bag.targets + node.start, bag.weights + node.start, 0.0
        _sort(by_time, node.size, codes)
        for i in range(node.size):
            total += weights[by_time[i]]
        n_entered = node.size * has_entries
        for i in range(n_entered):
            entries[i] = targets.entry(bag.rows[node.start + i])
        _sort(by_entry, n_entered, entries)
        at_risk, failures, undivided = 0.0, 0.0, first
        for i in range(node.size - 1, -1, -1):
            code, earlier = int(codes[by_time[i]]), int(codes[by_time[i - 1]]) if i else -1
            weight = _counted(weights[by_time[i]], total, has_entries)
            at_risk += weight
            if code & censored == censored:
                continue
            failures += weight
            if earlier != code:
                first -= 1
                lists.places[first] = ((code >> bits) - 1) * targets.n_sums + (code & censored)
                lists.amounts[first], failures = failures, 0.0
            if earlier >> bits != code >> bits:
                while n_entered and entries[by_entry[n_entered - 1]] >= code >> bits:
                    n_entered -= 1
                    at_risk -= round_weight(weights[by_entry[n_entered]], total)
                while undivided > first:
                    undivided -= 1
                    lists.amounts[undivided] /= at_risk
        lists.sizes[leaf] = end - first
        pointers(sums)[leaf], pointers(sums)[len(leaves) + leaf] = node.size, total
    return first


@kernel
def sum_hazards(found: LeafLists, n_times: int, risks: Any) -> None:
    """Add to each leaf's zero its Nelson-Aalen cumulative hazard, summed over the table's event times."""
    lists, out, end = pointers(found), pointers(risks), 0
    for leaf in range(len(risks)):
        start, end = end, end + lists.sizes[leaf]
        for i in range(end - 1, start - 1, -1):
            out[leaf] += lists.amounts[i] * (n_times - lists.places[i])


@kernel
def average_incidences(found: LeafLists, n_times: int, risks: Any) -> None:
    """Add to leaves x causes of zeros the Aalen-Johansen incidence, as a mean over the event times."""
    lists, n_causes, end = pointers(found), risks.shape[1], 0
    for leaf in range(len(risks)):
        start, end, out = end, end + lists.sizes[leaf], pointers(risks) + leaf * n_causes
        previous, alive, before = -1, 1.0, 1.0
        for i in range(start, end):
            time, cause = divmod(lists.places[i], n_causes)
            if time != previous:
                previous, before = time, max(alive, 0.0)
            step = before * lists.amounts[i]
            out[cause] += step * (n_times - time) / n_times
            alive -= step
