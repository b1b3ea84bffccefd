"""What every kind of column shares while it is drawn: the random stream, the permutation, the slots."""

from fastforest.kernels.growth.state import Frontier, Work
from fastforest.kernels.jit.compile import helper, inline
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.random import uniform


@inline
def next_uniform(focus: Record) -> float:
    """The next number of the tree's random stream."""
    focus.draws += 1
    return uniform(focus.seed, focus.draws)


@inline
def swap_columns(frontier: Frontier, first: int, second: int) -> None:
    columns = frontier.columns
    columns[first], columns[second] = columns[second], columns[first]
    frontier.places[columns[first]], frontier.places[columns[second]] = first, second


@helper
def copy_slot(work: Work, focus: Record, source: int, target: int) -> Pointer:
    """Make one slot like another. Returns its keys."""
    old, new = work.slots[source], work.slots[target]
    old_keys, new_keys = work.keys + (source + 1) * focus.stride, work.keys + (target + 1) * focus.stride
    if source != target:
        new.column, new.size, new.threshold, new.missing_side = (
            old.column,
            old.size,
            old.threshold,
            old.missing_side,
        )
        for i in range(focus.stride):
            new_keys[i] = old_keys[i]
    return new_keys
