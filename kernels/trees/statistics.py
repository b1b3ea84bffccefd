"""What follows from a tree's leaves: the statistics of its inner nodes, its depths, and rows' paths."""

from typing import Any

from fastforest.kernels.jit.compile import kernel


@kernel
def fill_inner_nodes(children: Any, rows: Any, weights: Any, values: Any) -> None:
    """Pool each pair of children."""
    for node in range(len(children) - 1, -1, -1):
        left = children[node]
        if left == 0:
            continue
        rows[node], weights[node] = rows[left] + rows[left + 1], weights[left] + weights[left + 1]
        heavier = left + (weights[left + 1] > weights[left])
        lighter = 2 * left + 1 - heavier
        for cell in range(values.shape[1]):
            step = weights[lighter] / weights[node] * (values[lighter, cell] - values[heavier, cell])
            values[node, cell] = values[heavier, cell] + step


@kernel
def fill_pooling_order(children: Any, sizes: Any, places: Any) -> None:
    """Give each split a place after those of all the splits below it. `sizes` is scratch.

    The larger subtree of two comes first, so at most log2(n) finished subtrees ever wait for their parents.
    """
    for node in range(len(children) - 1, -1, -1):
        left = children[node]
        sizes[node] = 1 + sizes[left] + sizes[left + 1] if left else 0
    places[0] = sizes[0] - 1
    for node in range(len(children)):
        left = children[node]
        if left:
            smaller = left + (sizes[left + 1] < sizes[left])
            larger = 2 * left + 1 - smaller
            places[smaller] = places[node] - 1
            places[larger] = places[smaller] - sizes[smaller]


@kernel
def pool_impurities(criterion: Any, children: Any, weights: Any, means: Any, impurities: Any) -> None:
    """For a `MeanCriterion`: a node's impurity is that within its children and that between them."""
    n_outputs = means.shape[1]
    for node in range(len(children) - 1, -1, -1):
        left = children[node]
        if left == 0:
            continue
        impurities[node] = 0.0
        for child in range(left, left + 2):
            between = 0.0
            for output in range(n_outputs):
                between += criterion.loss(means[child, output], means[node, output])
            impurities[node] += weights[child] / weights[node] * (impurities[child] + between / n_outputs)


@kernel
def fill_ancestry(children: Any, parents: Any, depths: Any) -> None:
    parents[0], depths[0] = -1, 0
    for node in range(len(children)):
        if children[node]:
            for child in range(children[node], children[node] + 2):
                parents[child], depths[child] = node, depths[node] + 1


@kernel
def fill_paths(leaves: Any, parents: Any, ends: Any, paths: Any) -> None:
    """Write the nodes from the root to each leaf, ending before paths[ends[row]]."""
    for row in range(len(leaves)):
        node, place = leaves[row], ends[row]
        while node >= 0:
            place -= 1
            paths[place], node = node, parents[node]
