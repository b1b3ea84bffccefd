"""The out-of-bag error after each tree."""

from typing import Any, NamedTuple

from fastforest.kernels.explain.losses import ZERO_ONE
from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer, pointer_at, pointers
from fastforest.kernels.trees.nodes import PACKED, PAYLOAD_BASE
from fastforest.kernels.trees.traversal import Output, deposit, is_out


class Progress(NamedTuple):
    """How far the out-of-bag curve has come, for each training row."""

    y: Any
    weights: Any
    counts: Any  # Of its out-of-bag trees so far.
    losses: Any  # Of their mean; 0 until there is one.


@inline
def _is_wrong(sums: Pointer, count: int, cell_starts: Pointer, y: Pointer, n_outputs: int) -> float:
    for output in range(n_outputs):
        winner = cell_starts[output]
        for cell in range(winner + 1, cell_starts[output + 1]):
            # Sums that differ can have one mean, and then the forest answers with the first.
            if sums[cell] > sums[winner] and sums[cell] / count > sums[winner] / count:
                winner = cell
        if winner - cell_starts[output] != y[output]:
            return 1.0
    return 0.0


@inline
def _squared_error(sums: Pointer, count: int, y: Pointer, n_outputs: int) -> float:
    squares = 0.0
    for output in range(n_outputs):
        squares += (sums[output] / count - y[output]) ** 2
    return squares / n_outputs


@kernel
def add_stages(
    forest: Any, in_bag: Any, output: Output, so_far: Progress, loss_kind: int, span: Any, totals: Any
) -> None:
    """Take the rows of `span` on through more trees, given their out-of-bag leaves in `output`.

    `totals`, trees x 2, gains their weighted loss after each tree, and the weight of those that have one.
    """
    trees, out, progress, total = pointers(forest), pointers(output), pointers(so_far), pointers(totals)
    n_trees, width, n_outputs = len(forest), output.sums.shape[1], so_far.y.shape[1]
    for row in range(span[0], span[1]):
        sums, y = out.sums + row * width, progress.y + row * n_outputs
        count, loss, weight = progress.counts[row], progress.losses[row], progress.weights[row]
        for tree in range(n_trees):
            if is_out(pointers(in_bag), in_bag.shape[1], tree, row):
                nodes = pointer_at(trees[tree].nodes, trees[tree].nodes_size, PACKED)
                payload = nodes[out.leaves[row * n_trees + tree]].payload - PAYLOAD_BASE
                deposit(out, width, trees[tree], payload, row)
                count += 1
                if loss_kind == ZERO_ONE:
                    loss = _is_wrong(sums, count, out.cell_starts, y, n_outputs)
                else:
                    loss = _squared_error(sums, count, y, n_outputs)
            total[2 * tree] += weight * loss
            total[2 * tree + 1] += weight * (count > 0)
        progress.counts[row], progress.losses[row] = count, loss
