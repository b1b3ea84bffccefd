"""The vector steps of a bitonic sorting network, on blocks of int32 keys."""

from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from fastforest.kernels.jit.vectors import VectorType, extreme, read, shuffle

BLOCK = 16  # Keys in one vector of the network.

_BLOCK_TYPE = VectorType(types.int32, BLOCK)


@intrinsic
def load_block(_: Any, keys: Any, start: Any) -> Any:
    sig = _BLOCK_TYPE(keys, types.int64)
    return sig, lambda context, builder, _, args: read(context, builder, args[0], args[1], BLOCK)


@intrinsic
def join(_: Any, first: Any, second: Any) -> Any:
    sig = _BLOCK_TYPE(first, second)
    return sig, lambda context, builder, _, args: shuffle(builder, args[0], args[1], range(BLOCK))


@intrinsic
def reverse(_: Any, block: Any) -> Any:
    lanes = range(BLOCK - 1, -1, -1)
    return block(block), lambda context, builder, _, args: shuffle(builder, args[0], args[0], lanes)


def _network(*flips: int) -> Any:
    """Make an intrinsic from stages that each put lane i and lane i ^ flip in order."""

    @intrinsic
    def run_stages(_: Any, block: Any) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, _: Any, args: Any) -> Any:
            keys = args[0]
            for flip in flips:
                partners = shuffle(builder, keys, keys, [lane ^ flip for lane in range(BLOCK)])
                low, high = (extreme(builder, symbol, keys, partners) for symbol in "<>")
                keys = shuffle(
                    builder, low, high, [lane + BLOCK * (lane > lane ^ flip) for lane in range(BLOCK)]
                )
            return keys

        return block(block), generate

    return run_stages


sort_block = _network(1, 3, 1, 7, 2, 1, 15, 4, 2, 1)
finish_block = _network(8, 4, 2, 1)
