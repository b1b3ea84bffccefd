"""A tree's nodes, in the plain form that is easy to work on and the packed form that prediction walks.

In both, node 0 is the root, children come after their parent, and the right child follows the left.

A packed node is 8 bytes. Its first half is a float32 threshold and its second the link:

    bit 0                   1
    bit 1                   missing values go right
    the next column_bits    the column
    the rest                the distance to the left child

Any other node has a link of LEAF or SPECIAL, and PAYLOAD_BASE + a number as its first half. A leaf's number
says what it predicts. A special node's is its place among the tree's few plain nodes: splits on a category,
on a threshold that float32 cannot hold, or with a distance or column too large for the link.

Only this module knows the bits. Its functions of a link take one link, or a vector of them.
"""

from inspect import unwrap
from typing import Any

import numpy as np

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import pointer_at, pointers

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
    {"names": ["threshold", "payload", "link"], "formats": ["f4", "i4", "u4"], "offsets": [0, 0, 4]}
)
LEAF, SPECIAL = 0, 2
PAYLOAD_BASE = 1 << 30  # Read as a float, a small number would be subnormal, and slow on some processors.


def column_bits(n_columns: int) -> int:
    return min((n_columns - 1).bit_length(), 20)


@inline
def is_plain(link: Any) -> Any:
    """1 for a split that the link describes; 0 for a leaf or a special node."""
    return link & 1


@inline
def missing_goes_right(link: Any) -> Any:
    """1 or 0. For a special node it is 1, and means nothing."""
    return link >> 1 & 1


@inline
def column_of(link: Any, bits: int) -> Any:
    """0 for a leaf or a special node."""
    return link >> 2 & (1 << bits) - 1


@inline
def distance_of(link: Any, bits: int) -> Any:
    """To the left child. 0 for a leaf or a special node."""
    return link >> (bits + 2 & 31)  # The mask changes nothing, but lets the compiler shift 32 bits.


@inline
def column_mask(bits: int) -> int:
    """`link & mask` is four times the column: its place in a row of float32, in bytes."""
    return ((1 << bits) - 1) << 2


@kernel
def pack_nodes(plain: Any, payloads: Any, bits: int, packed: Any, special_nodes: Any) -> int:
    """Pack a tree, given each leaf's payload. Lists the special nodes and returns their number."""
    splits, nodes = pointers(plain), pointer_at(packed.ctypes.data, len(packed), PACKED)
    n_leaves = n_special = 0
    for number in range(len(plain)):
        split, node = splits[number], nodes[number]
        distance = split.child - number
        if split.child == 0:
            node.payload, node.link = PAYLOAD_BASE + pointers(payloads)[n_leaves], LEAF
            n_leaves += 1
        elif (
            np.float32(split.threshold) == split.threshold
            and split.column >> bits == 0
            and distance >> 30 - bits == 0
        ):
            node.threshold = split.threshold
            node.link = (distance << bits | split.column) << 2 | split.missing_right << 1 | 1
        else:
            node.payload, node.link = PAYLOAD_BASE + n_special, SPECIAL
            pointers(special_nodes)[n_special] = number
            n_special += 1
    return n_special


def unpack_nodes(nodes: np.ndarray, bits: int, specials: np.ndarray) -> np.ndarray:
    """The plain form of packed nodes. The functions above run unwrapped, as NumPy, so nothing compiles."""
    packed = nodes.view(PACKED)
    links, splits = packed["link"].astype(np.int64), np.zeros(len(packed), SPLIT)
    plain = np.flatnonzero(unwrap(is_plain)(links))
    splits["threshold"][plain] = packed["threshold"][plain]
    splits["column"] = unwrap(column_of)(links, bits)
    splits["child"][plain] = plain + unwrap(distance_of)(links[plain], bits)
    splits["missing_right"] = unwrap(missing_goes_right)(links)
    splits[links == SPECIAL] = specials[packed["payload"][links == SPECIAL] - PAYLOAD_BASE]
    return splits
