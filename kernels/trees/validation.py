"""Whether packed nodes from a file are a tree that the other kernels can walk. No number is trusted."""

from typing import Any

from fastforest.kernels.jit.compile import helper, kernel, wide
from fastforest.kernels.trees.nodes import LEAF, PAYLOAD_BASE, SPECIAL, column_of, distance_of, is_plain

SOUND, BAD_TAG, BAD_CHILD, BAD_COLUMN, BAD_THRESHOLD, BAD_LEVELS, BAD_PAYLOAD, BAD_SPECIALS = range(8)
_INFINITY = 0x7F800000  # As a float32. Any greater magnitude is NaN.


@helper
def _special_fault(split: Any, levels: Any, n_levels: Any) -> int:
    if not 0 <= split.column < len(n_levels):
        return BAD_COLUMN
    if not 0 <= split.missing_right <= 1:
        return BAD_TAG
    if not 0 <= split.first_level <= split.end_level <= len(levels):
        return BAD_LEVELS
    is_category = n_levels[split.column] >= 0
    if split.threshold != float("inf") and is_category != (split.threshold != split.threshold):
        return BAD_THRESHOLD
    previous = -1
    for place in range(split.first_level, split.end_level):
        if not previous < levels[place] < n_levels[split.column]:
            return BAD_LEVELS
        previous = levels[place]
    return SOUND


@kernel
def find_fault(
    nodes: Any,
    bits: int,
    specials: Any,
    levels: Any,
    n_levels: Any,
    n_pure: int,
    n_values: int,
    has_parent: Any,
) -> int:
    """The first fault of one tree, in time linear in its size.

    `nodes` are int64. `n_levels` is -1 for a column that is no category. `has_parent` starts as zeros.
    """
    n_special = n_listed = n_valued = 0
    for number in range(len(nodes)):
        first_half, tag = nodes[number] & 0xFFFFFFFF, nodes[number] >> 32 & 0xFFFFFFFF
        if number and not has_parent[number]:
            return BAD_CHILD
        if tag == LEAF:
            payload = first_half - PAYLOAD_BASE
            if payload == n_pure + n_valued:  # The leaves take the rows of values in order.
                n_valued += 1
            elif not 0 <= payload < n_pure:
                return BAD_PAYLOAD
            continue
        if is_plain(tag):
            child, column = number + distance_of(tag, bits), column_of(tag, bits)
            if column >= len(n_levels):
                return BAD_COLUMN
            if first_half & 0x7FFFFFFF > _INFINITY or (n_levels[column] >= 0 and first_half != _INFINITY):
                return BAD_THRESHOLD
        elif tag == SPECIAL:
            if first_half - PAYLOAD_BASE != n_special or n_special == len(specials):
                return BAD_SPECIALS
            split = specials[n_special]
            fault = _special_fault(split, levels, n_levels)
            if fault != SOUND:
                return fault
            n_listed += split.end_level - split.first_level
            if n_listed > len(levels):  # Splits share no levels, so checking them cannot take long.
                return BAD_LEVELS
            child = wide(split.child)
            n_special += 1
        else:
            return BAD_TAG
        if not number < child < len(nodes) - 1 or has_parent[child] or has_parent[child + 1]:
            return BAD_CHILD
        has_parent[child] = has_parent[child + 1] = 1
    if n_valued != n_values:
        return BAD_PAYLOAD
    return SOUND if n_special == len(specials) else BAD_SPECIALS
