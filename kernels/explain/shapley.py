"""Path-dependent Shapley values of one tree, by quadrature.

Let each column be known with probability t. A split on a known column sends a row its own way, and one on
an unknown column sends it each way in proportion to the training weight. The chance of reaching a node is a
product, its *reach*, with a factor for each distinct column on the path:

    f = (1 - t) z + t o     z: the product of the shares of that column's edges
                            o: 1 if the row *follows* all those edges, else 0

A column's Shapley value is the integral over t in (0, 1) of the sum over leaves of value * reach * g, where
g = (o - z) / f. With d distinct columns on a path that is a polynomial of degree d - 1, which
Gauss-Legendre quadrature on d / 2 points integrates exactly. Each edge is credited with its own change in g,
times the sum of value * reach below it, so a tree takes one pass. Reaches are probabilities and no divisor
is less than t or 1 - t, so depth costs no accuracy.

Vector lanes are rows, and never mix: a row's result does not depend on the rows beside it.
"""

from typing import Any, NamedTuple

import numpy as np

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer, Record, pointers
from fastforest.kernels.jit.vectors import LANES, load, splat, store, where
from fastforest.kernels.trees.traversal import split_sends_right

EDGE = np.dtype(
    [
        ("share", "f8"),  # Of the parent's weight.
        ("before", "f8"),  # z above this edge.
        ("parent", "i4"),
        ("is_right", "i4"),
        ("depth", "i4"),  # The root's edges have depth 1.
        ("earlier", "i4"),  # The depth of the nearest edge above on the same column, or 0.
        ("n_distinct", "i4"),  # Columns on the path, down to and with this edge.
        ("payload", "i4"),  # Of the leaf that it leads to, or -1.
    ],
    align=True,
)
# A sum of value * reach over the leaves of a subtree, for one cell. It is kept only for the cells that are
# not zero there, so a class costs nothing where it is absent. `twin` is the cell's next sum down the stack.
SUM = np.dtype([("cell", "i8"), ("twin", "i8"), ("slot", "i8")], align=True)


# One pass over one tree, for up to LANES points: where its parts begin in a walk's arrays, and its rule.
PASS = np.dtype(
    [(name, "i8") for name in ("edge", "n_edges", "split", "level", "value", "rule", "n_points")], align=True
)


class Walk(NamedTuple):
    """A tree, laid out to be explained; or several, with their arrays end to end."""

    edges: Any  # Depth first, the larger subtree first: at most log2(leaves) subtrees then wait to be joined.
    splits: Any
    levels: Any
    values: Any
    n_pure: int


class Block(NamedTuple):
    """Some rows, and room to work on them. A *sheet* is a number for each row and point."""

    width: int  # Rows: a multiple of LANES.
    n_cells: int
    X: Any  # Columns x rows.
    credits: Any  # Columns x cells x rows: the Shapley values so far.
    follows: Any  # Depths x rows: o.
    reaches: Any  # A sheet for each depth.
    slots: Any  # A sheet for each sum.
    sums: Any  # A stack of SUM. Their slots are a permutation, so those past the top are free.
    newest: Any  # Each cell's highest sum, or -1.
    path: Any  # The edge at each depth.
    first_sums: Any  # Where the sums below that edge start.
    factors: Any  # Two vectors, with a lane for each point.


@kernel
def list_edges(splits: Any, leaf_weights: Any, payloads: Any, scratch: Any, edges: Any) -> None:
    """Fill a walk's edges. `scratch` is zeros: a float for each node, 4 integers, and one for each column."""
    weights, sizes, node_payloads = scratch[0], scratch[1][0], scratch[1][1]
    path, waiting = scratch[1][2], scratch[1][3]  # At each depth: the edge, and if its sibling is to come.
    deepest = scratch[2]  # The depth of each column's last edge on the path.
    leaf = len(payloads)
    for node in range(len(splits) - 1, -1, -1):
        left = splits[node].child
        if left == 0:
            leaf -= 1
            weights[node], sizes[node], node_payloads[node] = leaf_weights[leaf], 1, payloads[leaf]
        else:
            weights[node], sizes[node] = weights[left] + weights[left + 1], sizes[left] + sizes[left + 1]
            node_payloads[node] = -1
    node = depth = 0
    for number in range(len(edges)):
        if splits[node].child:
            parent, is_right = node, int(sizes[splits[node].child + 1] > sizes[splits[node].child])
            depth += 1
            waiting[depth] = 1
        else:
            while not waiting[depth]:
                deepest[splits[edges[path[depth]].parent].column] = edges[path[depth]].earlier
                depth -= 1
            sibling = edges[path[depth]]
            parent, is_right, waiting[depth] = sibling.parent, 1 - sibling.is_right, 0
            deepest[splits[parent].column] = sibling.earlier
        edge, node, earlier = edges[number], splits[parent].child + is_right, deepest[splits[parent].column]
        edge.parent, edge.is_right, edge.depth, edge.earlier = parent, is_right, depth, earlier
        edge.share, edge.payload = weights[node] / weights[parent], node_payloads[node]
        edge.before = edges[path[earlier]].before * edges[path[earlier]].share if earlier else 1.0
        edge.n_distinct = (edges[path[depth - 1]].n_distinct if depth > 1 else 0) + (earlier == 0)
        path[depth], deepest[splits[parent].column] = number, depth


@inline
def _note_followers(block: Block, edge: Record, split: Record, levels: Pointer) -> None:
    cells, followed = block.X + split.column * block.width, block.follows + edge.earlier * block.width
    follows = block.follows + edge.depth * block.width
    if split.threshold != split.threshold:
        for row in range(block.width):
            follows[row] = followed[row] * (split_sends_right(split, levels, cells[row]) == edge.is_right)
        return
    threshold, if_right = split.threshold, splat(1.0 * edge.is_right)
    if_missing = 1.0 * (split.missing_right == edge.is_right)
    for row in range(0, block.width, LANES):
        values = load(cells, row)
        agrees = where(values > threshold, if_right, where(values <= threshold, 1.0 - if_right, if_missing))
        store(follows, row, load(followed, row) * agrees)


@inline
def _note_ratios(block: Block, edge: Record, rule: Pointer) -> None:
    """What the edge does to f, for a row that followed the column so far and now stays, or leaves."""
    t, rest = load(rule, 0), load(rule, LANES)
    above, unknown = rest * edge.before + t, rest * (edge.before * edge.share)
    store(block.factors, 0, (unknown + t) / above)
    store(block.factors, LANES, unknown / above)


@inline
def _reach(block: Block, edge: Record, n_points: int, scale: float, sheet: Pointer) -> None:
    """Fill a sheet with scale * the reach of the node below an edge."""
    share, above = edge.share, block.reaches + (edge.depth - 1) * n_points * block.width
    for row in range(0, block.width, LANES):
        followed = load(block.follows, edge.earlier * block.width + row) > 0.0
        follows = load(block.follows, edge.depth * block.width + row) > 0.0
        for point in range(n_points):
            otherwise = where(followed, splat(block.factors[LANES + point]), share)
            ratio, place = where(follows, block.factors[point], otherwise), row * n_points + point * LANES
            store(sheet, place, load(above, place) * ratio * scale)


@inline
def _push(block: Block, edge: Record, n_points: int, top: int, cell: int, value: float) -> None:
    entry = block.sums[top]
    entry.cell, entry.twin, block.newest[cell] = cell, block.newest[cell], top
    _reach(block, edge, n_points, value, block.slots + entry.slot * n_points * block.width)


@inline
def _credit(block: Block, edge: Record, column: int, rule: Pointer, n_points: int, top: int) -> None:
    """Integrate the sums below an edge against its change in g, which is 0 for rows that had left."""
    t, rest, weights = load(rule, 0), load(rule, LANES), load(rule, 2 * LANES)
    above, below = rest * edge.before + t, rest * (edge.before * edge.share) + t
    store(block.factors, 0, weights * (edge.before * (1.0 - edge.share)) / (above * below))
    store(block.factors, LANES, weights / (above * rest))
    for number in range(block.first_sums[edge.depth], top):
        sheet = block.slots + block.sums[number].slot * n_points * block.width
        credits = block.credits + (column * block.n_cells + block.sums[number].cell) * block.width
        for row in range(0, block.width, LANES):
            gain = loss = splat(0.0)
            for point in range(n_points):
                sums = load(sheet, row * n_points + point * LANES)
                gain += sums * block.factors[point]
                loss += sums * block.factors[LANES + point]
            followed = load(block.follows, edge.earlier * block.width + row)
            follows = load(block.follows, edge.depth * block.width + row)
            store(credits, row, load(credits, row) + (follows * gain - (followed - follows) * loss))


@inline
def _join(block: Block, depth: int, n_points: int, top: int) -> int:
    """Merge the sums below the edge at `depth` with its elder sibling's. Returns the new top."""
    kept, size = block.first_sums[depth], n_points * block.width
    for number in range(block.first_sums[depth], top):
        entry = block.sums[number]
        if entry.twin >= block.first_sums[depth - 1]:
            own, twin = block.slots + entry.slot * size, block.slots + block.sums[entry.twin].slot * size
            for place in range(0, size, LANES):
                store(twin, place, load(twin, place) + load(own, place))
            block.newest[entry.cell] = entry.twin
        else:
            free = block.sums[kept]
            free.cell, free.twin, free.slot, entry.slot = entry.cell, entry.twin, entry.slot, free.slot
            block.newest[entry.cell] = kept
            kept += 1
    return kept


@kernel
def add_credits(trees: Walk, passes: Any, rules: Any, rows: Block) -> None:
    """Add the terms of each pass. A rule is 3 x LANES: t, 1 - t and the weights."""
    every, block = pointers(trees), pointers(rows)
    for number in range(len(passes)):
        own = pointers(passes)[number]
        walk = Walk(
            every.edges + own.edge,
            every.splits + own.split,
            every.levels + own.level,
            every.values + own.value,
            every.n_pure,
        )
        _add_pass(walk, own.n_edges, pointers(rules) + own.rule * 3 * LANES, own.n_points, block)


@inline
def _add_pass(walk: Walk, n_edges: int, rule: Pointer, n_points: int, block: Block) -> None:
    for row in range(block.width):
        block.follows[row] = 1.0
    for place in range(n_points * block.width):
        block.reaches[place] = 1.0
    for cell in range(block.n_cells):
        block.newest[cell] = -1
    block.first_sums[0] = top = 0
    for number in range(n_edges):
        edge = walk.edges[number]
        block.path[edge.depth], block.first_sums[edge.depth] = number, top
        _note_followers(block, edge, walk.splits[edge.parent], walk.levels)
        _note_ratios(block, edge, rule)
        if edge.payload < 0:
            _reach(block, edge, n_points, 1.0, block.reaches + edge.depth * n_points * block.width)
            continue
        if edge.payload < walk.n_pure:
            _push(block, edge, n_points, top, edge.payload, 1.0)
            top += 1
        else:
            values = walk.values + (edge.payload - walk.n_pure) * block.n_cells
            for cell in range(block.n_cells):
                if values[cell] != 0.0:
                    _push(block, edge, n_points, top, cell, values[cell])
                    top += 1
        next_depth = walk.edges[number + 1].depth if number + 1 < n_edges else 1
        for depth in range(edge.depth, next_depth - 1, -1):
            finished = walk.edges[block.path[depth]]
            _credit(block, finished, walk.splits[finished.parent].column, rule, n_points, top)
            top = _join(block, depth, n_points, top)
