"""After growth: thresholds from the rows next to each cut, and what each leaf predicts."""

import math
from typing import Any

import numpy as np

from fastforest.kernels.growth.state import RIGHT, Bag
from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import pointers
from fastforest.kernels.linalg import weighted_moments
from fastforest.kernels.sorting import sort_by_value


@kernel
def read_neighbours(X: Any, is_category: Any, grown: Any, neighbours: Any) -> None:
    """The values below and above each node's cut."""
    cells, nodes, out, width = pointers(X), pointers(grown), pointers(neighbours), X.shape[1]
    for number in range(len(grown)):
        node = nodes[number]
        step = width * (not is_category[node.column])
        out[2 * number] = cells[node.below * step + node.column]
        out[2 * number + 1] = cells[node.above * step + node.column]


@inline
def _threshold(below: float, above: float) -> float:
    """A value with below <= value < above: the float32 nearest the middle where that will do."""
    middle = 0.5 * below + 0.5 * above
    if below <= np.float32(middle) < above:
        return float(np.float32(middle))
    if math.isnan(above):  # Present against missing.
        return math.inf
    return middle if below <= middle < above and np.float32(below) != below else below


@kernel
def describe_splits(grown: Any, neighbours: Any, is_category: Any, described: Any, leaves: Any) -> None:
    """Write each node as a SPLIT, and list the leaves."""
    nodes, splits, values, n_leaves = pointers(grown), pointers(described), pointers(neighbours), 0
    for number in range(len(grown)):
        node, split = nodes[number], splits[number]
        split.child, split.column, split.first_level, split.end_level = node.child, 0, 0, 0
        split.threshold, split.missing_right = 0.0, 0
        if node.child == 0:
            pointers(leaves)[n_leaves] = number
            n_leaves += 1
            continue
        split.column, split.missing_right, split.threshold = (
            node.column,
            node.missing_side == RIGHT,
            node.threshold,
        )
        if is_category[node.column]:
            split.first_level, split.end_level = node.below, node.above
        elif math.isnan(node.threshold):
            split.threshold = _threshold(values[2 * number], values[2 * number + 1])


@kernel
def collect_levels(described: Any, left_levels: Any, words: Any) -> int:
    """List each split's levels as node << 32 | level, and point the split at them. Returns their number."""
    splits, levels, word, count = pointers(described), pointers(left_levels) + 1, pointers(words), 0
    for number in range(len(described)):
        split, first = splits[number], count
        for place in range(split.first_level, split.end_level):
            word[count], count = number << 32 | levels[place], count + 1
        split.first_level, split.end_level = first, count
    return count


@kernel
def summarise_numbers(grown: Any, leaves: Any, bag: Bag, summary: Any) -> None:
    """Fill the four rows of `summary` with each leaf's rows, weight, mean and variance."""
    nodes, out, rows, n_leaves = pointers(grown), pointers(summary), pointers(bag), len(leaves)
    for leaf in range(n_leaves):
        node = nodes[pointers(leaves)[leaf]]
        out[leaf] = node.size
        moments = weighted_moments(rows.targets, rows.weights, node.start + 0, node.start + node.size)
        out[n_leaves + leaf], out[2 * n_leaves + leaf], out[3 * n_leaves + leaf] = moments


@kernel
def summarise_classes(grown: Any, leaves: Any, bag: Bag, n_classes: int, summary: Any, labels: Any) -> int:
    """Each leaf's rows and weight, and its label: its class, or n_classes + its number among the mixed.

    Returns the number of mixed leaves.
    """
    nodes, out, rows, n_leaves, n_mixed = pointers(grown), pointers(summary), pointers(bag), len(leaves), 0
    for leaf in range(n_leaves):
        node = nodes[pointers(leaves)[leaf]]
        label, weight, is_mixed = rows.targets[node.start], 0.0, False
        for i in range(node.start, node.start + node.size):
            weight += rows.weights[i]
            is_mixed |= rows.targets[i] != label
        out[leaf], out[n_leaves + leaf] = node.size, weight
        pointers(labels)[leaf] = n_classes + n_mixed if is_mixed else int(label)
        n_mixed += is_mixed
    return n_mixed


@kernel
def add_class_weights(grown: Any, leaves: Any, bag: Bag, sums: Any) -> None:
    """Add to each leaf's row of `sums` the weight that each class has in it."""
    nodes, rows = pointers(grown), pointers(bag)
    for leaf in range(len(leaves)):
        node, out = nodes[pointers(leaves)[leaf]], pointers(sums) + leaf * sums.shape[1]
        for i in range(node.start, node.start + node.size):
            out[int(rows.targets[i])] += rows.weights[i]


@kernel
def join_halves(grown: Any, leaves: Any, bag: Bag) -> None:
    """Move every leaf's rows to the bag's first half, where each inner node's then lie together too."""
    nodes, rows = pointers(grown), pointers(bag)
    for leaf in range(len(leaves)):
        node = nodes[pointers(leaves)[leaf]]
        for i in range(node.start, node.start + node.size):
            place = i % bag.half
            rows.rows[place], rows.weights[place], rows.targets[place] = (
                rows.rows[i],
                rows.weights[i],
                rows.targets[i],
            )
    for number in range(len(grown)):
        nodes[number].start %= bag.half


@kernel
def summarise_medians(grown: Any, bag: Bag, scratch: Any, summary: Any) -> None:
    """Each node's weighted median and mean distance from it, after `join_halves`."""
    nodes, order, out = pointers(grown), pointers(scratch), pointers(summary)
    for number in range(len(grown)):
        size = nodes[number].size + 0
        targets, weights = (
            pointers(bag).targets + nodes[number].start,
            pointers(bag).weights + nodes[number].start,
        )
        sort_by_value(order, size, targets)
        weight = 0.0
        for i in range(size):
            weight += weights[order[i]]
        middle, below = 0, weights[order[0]]
        while below < 0.5 * weight:
            middle += 1
            below += weights[order[middle]]
        median, error = targets[order[middle]], 0.0
        if below == 0.5 * weight:
            median += 0.5 * (targets[order[middle + 1]] - median)
        for i in range(size):
            error += weights[i] / weight * abs(targets[i] - median)
        out[2 * number], out[2 * number + 1] = median, error
