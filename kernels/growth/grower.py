"""The main loop: take a node, find its split, move its rows, and queue its children."""

from typing import Any

from fastforest.kernels.growth import dense, general, search, sparse
from fastforest.kernels.growth.categories import list_left_levels
from fastforest.kernels.growth.mixed import keep_present_left
from fastforest.kernels.growth.partition import other_half, partition
from fastforest.kernels.growth.queue import pop, push
from fastforest.kernels.growth.splitter import find_split
from fastforest.kernels.growth.state import NO_SCORE, Bag, Frontier, Limits, Outcome, Work
from fastforest.kernels.jit.compile import choose, inline, kernel
from fastforest.kernels.jit.pointers import Record, pointers


@inline
def _start_node(node: Record, start: int, size: int, depth: int, constants: int) -> None:
    node.start, node.size, node.depth, node.constants = start, size, depth, constants
    node.column = node.child = node.below = node.above = 0


@kernel
def grow(
    table: Any,
    outcome: Outcome,
    limits: Limits,
    bag: Bag,
    work: Work,
    frontier: Frontier,
    focus: Record,
    many: Any,
    sweep: Any,
    mixed: Any,
    values: Any,
    is_sparse: Any,
    queue: Any,
) -> int:
    """Grow a tree on the first `focus.size` rows of the bag. Returns its number of nodes.

    The arguments from `many` on are None when a fit does not need them, and then their code is not compiled.
    """
    table, outcome, bag, work = pointers(table), pointers(outcome), pointers(bag), pointers(work)
    frontier, general_state, levels = pointers(frontier), pointers(sweep), pointers(mixed)
    nodes, stack = frontier.nodes, frontier.stack
    for column in range(frontier.n_columns):
        frontier.columns[column] = frontier.places[column] = column
    _start_node(nodes[0], 0, focus.size, 0, 0)
    stack[0], stacked, queued, n_nodes = 0, int(focus.size >= limits.min_split), 0, 1
    while True:
        if stacked:
            stacked -= 1
            number = stack[stacked]
            node = nodes[number]
            focus.start, focus.size = node.start, node.size
            if not choose(sweep, search.prepare, general.prepare)(
                many, general_state, outcome, bag, work, focus
            ):
                continue
            find_split(
                table,
                outcome,
                limits,
                bag,
                work,
                frontier,
                focus,
                number,
                many,
                general_state,
                levels,
                pointers(values),
                is_sparse,
            )
            if focus.score == NO_SCORE or (focus.score + focus.tolerance) * focus.unit < limits.min_gain:
                continue
            keys = choose(is_sparse, dense.best_keys, sparse.best_keys)(table, work, focus)
            is_category = False
            if mixed is not None:
                is_category = levels.is_category[node.column]
                if is_category:
                    work.slots[0].column = node.column
                    choose(is_sparse, dense.read_keys, sparse.read_keys)(
                        table, bag, focus, work.slots[0], work.ranks
                    )
                    list_left_levels(levels, bag, focus, node, keys, work.ranks)
                else:
                    keep_present_left(focus, node, keys)
            if sweep is not None and outcome.is_monotonic:
                general.bound_children(general_state, outcome, bag, work, focus, keys, node.column, number)
            below, above = partition(bag, focus, node, keys)
            if not is_category:
                node.below, node.above = below, above
            if queue is not None:
                push(pointers(queue), queued, number, focus.score * focus.unit)
                queued += 1
                continue
        elif queue is not None and queued and n_nodes // 2 + 1 < queue.max_leaves:
            number = pop(pointers(queue), queued)
            node, queued = nodes[number], queued - 1
        else:
            return n_nodes
        node.child, start = n_nodes, other_half(bag, node.start)
        _start_node(nodes[n_nodes], start, node.left_size, node.depth + 1, node.constants)
        _start_node(
            nodes[n_nodes + 1],
            start + node.left_size,
            node.size - node.left_size,
            node.depth + 1,
            node.constants,
        )
        for child in (n_nodes + 1, n_nodes):
            stack[stacked] = child
            stacked += (nodes[child].size >= limits.min_split) & (node.depth + 1 < limits.max_depth)
            if queue is not None:  # Out of depth-first order, the list of constant columns does not last.
                nodes[child].constants = 0
            if sweep is not None and outcome.is_monotonic:
                bounds = general_state.bounds + 6 * number + 2 * (1 + child - n_nodes)
                general_state.bounds[6 * child], general_state.bounds[6 * child + 1] = bounds[0], bounds[1]
        n_nodes += 2
