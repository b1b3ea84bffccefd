"""A tree's nodes, in the plain form that is easy to work on and the packed form that prediction walks.

In both, node 0 is the root, children come after their parent, and the right child follows the left.

A packed node is 8 bytes. Its first half is a float32 threshold and its second the tag:

    bit 0                   1
    bit 1                   missing values go right
    the next column_bits    the column
    the rest                the distance to the left child

Any other node has a tag of LEAF or SPECIAL, and PAYLOAD_BASE + a number as its first half. A leaf's number
says what it predicts. A special node's is its place among the tree's few plain nodes: splits on a category,
on a threshold that float32 cannot hold, or with a distance or column too large for the tag.

Prediction walks a copy, made by `with_set_nodes`, in which a split on a category's first levels is a *set
node*. That has a plain node's tag but for bit 0, and PAYLOAD_BASE + a bit for each level that goes left.

Only this module knows the bits. Its functions of a tag take one tag, or a vector of them.
"""

from inspect import unwrap
from typing import Any

import numpy as np

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Record, pointer_at, pointers

# A row goes left if its value is at most the threshold. If that is NaN, the column is a category, and a
# row goes left if its level is in the ascending levels[first_level:end_level]. In a leaf, child is 0.
SPLIT = np.dtype(
    [
        ("threshold", "<f8"),
        ("column", "<i4"),
        ("child", "<i4"),
        ("first_level", "<i4"),
        ("end_level", "<i4"),
        ("missing_right", "<i8"),
    ],
    align=True,
)
PACKED = np.dtype(
    {"names": ["threshold", "payload", "tag"], "formats": ["f4", "i4", "u4"], "offsets": [0, 0, 4]}
)
LEAF, SPECIAL = 0, 2
PAYLOAD_BASE = 1 << 30  # Read as a float, a small number would be subnormal, and slow on some processors.
SET_LEVELS = 30  # The bits below that of PAYLOAD_BASE.


def column_bits(n_columns: int) -> int:
    return min((n_columns - 1).bit_length(), 20)


@inline
def is_plain(tag: Any) -> Any:
    """1 for a split that the tag describes; 0 for a leaf or a special node."""
    return tag & 1


@inline
def is_plain_or_set(tag: Any) -> Any:
    return tag >> 2 != 0


@inline
def missing_goes_right(tag: Any) -> Any:
    """1 if missing values go right, else 0. For a special node it is 1, and means nothing."""
    return tag >> 1 & 1


@inline
def column_of(tag: Any, bits: int) -> Any:
    """The column of a split, or 0 for a leaf or a special node."""
    return tag >> 2 & (1 << bits) - 1


@inline
def distance_of(tag: Any, bits: int) -> Any:
    """The distance to the left child, or 0 for a leaf or a special node."""
    return tag >> (bits + 2 & 31)  # The mask changes nothing, but lets the compiler shift 32 bits.


@inline
def column_mask(bits: int) -> int:
    """`tag & mask` is four times the column: its place in a row of float32, in bytes."""
    return ((1 << bits) - 1) << 2


@inline
def _fits_tag(column: Any, distance: Any, bits: int) -> Any:
    return (column >> bits == 0) & (distance >> 30 - bits == 0)


@inline
def _set_tag(column: Any, distance: Any, missing_right: Any, bits: int) -> Any:
    return (distance << bits | column) << 2 | missing_right << 1


@inline
def _pack_split(split: Record, distance: int, bits: int, node: Record, n_special: int) -> bool:
    """Pack a split as a plain node, or else as the special node `n_special`. Returns whether it is that."""
    if np.float32(split.threshold) == split.threshold and _fits_tag(split.column, distance, bits):
        node.threshold, node.tag = (
            split.threshold,
            _set_tag(split.column, distance, split.missing_right, bits) | 1,
        )
        return False
    node.payload, node.tag = PAYLOAD_BASE + n_special, SPECIAL
    return True


@kernel
def pack_nodes(plain: Any, payloads: Any, bits: int, packed: Any, special_nodes: Any) -> int:
    """Pack a tree, given each leaf's payload. Lists the special nodes and returns their number."""
    splits, nodes = pointers(plain), pointer_at(packed.ctypes.data, len(packed), PACKED)
    n_leaves = n_special = 0
    for number in range(len(plain)):
        split, node = splits[number], nodes[number]
        if split.child == 0:
            node.payload, node.tag = PAYLOAD_BASE + pointers(payloads)[n_leaves], LEAF
            n_leaves += 1
        elif _pack_split(split, split.child - number, bits, node, n_special):
            pointers(special_nodes)[n_special] = number
            n_special += 1
    return n_special


@kernel
def pack_forest(
    plain: Any, roots: Any, payloads: Any, n_pure: int, bits: int, packed: Any, starts: Any
) -> None:
    """Pack trees that lie end to end, each counting from its own start. Special nodes move to the front.

    The rows of `starts` get where each tree's leaves, inner nodes, values, special nodes and levels begin.
    """
    splits, nodes = pointers(plain), pointer_at(packed.ctypes.data, len(packed), PACKED)
    n_leaves = n_values = n_special = n_levels = 0
    for tree in range(len(roots) - 1):
        root, end = pointers(roots)[tree], pointers(roots)[tree + 1]
        first_value, first_special, first_level = n_values, n_special, n_levels
        for number in range(root, end):
            split, node = splits[number], nodes[number]
            if split.child == 0:
                has_values = pointers(payloads)[n_leaves] >= n_pure
                node.payload, node.tag = (
                    PAYLOAD_BASE + pointers(payloads)[n_leaves] - has_values * first_value,
                    LEAF,
                )
                n_leaves, n_values = n_leaves + 1, n_values + has_values
            elif _pack_split(split, split.child - number, bits, node, n_special - first_special):
                special, n_own = splits[n_special], split.end_level - split.first_level
                special.threshold, special.column, special.child = (
                    split.threshold,
                    split.column,
                    split.child - root,
                )
                special.missing_right, special.first_level = split.missing_right, n_levels - first_level
                special.end_level = n_levels - first_level + n_own
                n_special, n_levels = n_special + 1, n_levels + n_own
        own = pointers(starts) + (tree + 1)
        own[0], own[len(roots)], own[2 * len(roots)] = n_leaves, end - n_leaves, n_values
        own[3 * len(roots)], own[4 * len(roots)] = n_special, n_levels


def unpack_nodes(nodes: np.ndarray, bits: int, specials: np.ndarray) -> np.ndarray:
    """The plain form of packed nodes. The functions above run unwrapped, as NumPy, so nothing compiles."""
    packed = nodes.view(PACKED)
    tags, splits = packed["tag"].astype(np.int64), np.zeros(len(packed), SPLIT)
    plain = np.flatnonzero(unwrap(is_plain)(tags))
    splits["threshold"][plain] = packed["threshold"][plain]
    splits["column"] = unwrap(column_of)(tags, bits)
    splits["child"][plain] = plain + unwrap(distance_of)(tags[plain], bits)
    splits["missing_right"] = unwrap(missing_goes_right)(tags)
    splits[tags == SPECIAL] = specials[packed["payload"][tags == SPECIAL] - PAYLOAD_BASE]
    return splits


def with_set_nodes(nodes: np.ndarray, bits: int, specials: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """A copy of packed nodes with a set node for each special one that can be; with none, `nodes` itself."""
    if not len(levels):
        return nodes
    copy = nodes.copy()
    packed = copy.view(PACKED)
    numbers = np.flatnonzero(packed["tag"] == SPECIAL)
    splits = specials.take(packed["payload"][numbers] - PAYLOAD_BASE)
    columns, distances = splits["column"].astype(np.int64), splits["child"] - numbers
    # A split's levels are distinct, so the sum of their bits is its mask. Any higher level overflows it.
    sums = np.append(0, np.cumsum(np.int64(1) << np.minimum(levels, SET_LEVELS)))
    masks = sums[splits["end_level"]] - sums[splits["first_level"]]
    fits = np.isnan(splits["threshold"]) & (masks < PAYLOAD_BASE)
    fits &= unwrap(_fits_tag)(columns, distances, bits)
    tags = unwrap(_set_tag)(columns, distances, splits["missing_right"], bits)
    packed["payload"][numbers[fits]] = PAYLOAD_BASE + masks[fits]
    packed["tag"][numbers[fits]] = tags[fits]
    return copy if fits.any() else nodes
