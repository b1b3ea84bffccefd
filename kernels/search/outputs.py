"""The search by buckets for squared error with several outputs, whose sums are a vector S.

Through a bucket, S follows a path that is no longer than the lengths of its rows' terms together. So it stays
inside an ellipse whose foci are the path's two ends, which bounds the scores of the cuts on the way.
"""

from typing import Any, Self

from fastforest.kernels.jit.arithmetic import square_root
from fastforest.kernels.jit.compile import inline
from fastforest.kernels.jit.gathers import load_pairs, load_quads
from fastforest.kernels.jit.lanes import HALF, copy_transposed, load_half
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.structs import scratch, variable
from fastforest.kernels.jit.vectors import LANES, higher, load, lower, splat, store
from fastforest.kernels.search.buckets import (
    BLOCK_ROWS,
    MOST_BUCKETS,
    bucket_count,
    bucket_origin,
)
from fastforest.kernels.search.divergences import NumberDivergences
from fastforest.kernels.search.state import Shared

# A row's parts: its loss, the length of its terms, and then its sums, of which the first is its weight.
_LOSS, _LENGTH, _SUMS = range(3)


class OutputSquares(NumberDivergences):
    """A row's parts lie in *quads* of four, so that one addition puts four of them in a bucket."""

    n_quads: int
    quads: Pointer  # For each position, all its quads.
    bucket_quads: Pointer  # For each quad of a row, one for each bucket.
    parts: Pointer  # A vector for each part.
    lengths: Pointer  # For each bucket.
    written: int = variable()  # The serial of the node that `quads` describe.
    rows_per_bucket: int = 10
    most_buckets: int = 256

    @classmethod
    def allocate(cls, shared: Shared, criterion: Any, **own: Any) -> Self:
        n_quads = (_SUMS + shared.targets.n_outputs + HALF) // HALF
        return super().allocate(
            shared,
            criterion,
            n_quads=n_quads,
            quads=scratch(HALF * n_quads * shared.bag.half),
            bucket_quads=scratch(HALF * MOST_BUCKETS * n_quads),
            parts=scratch(LANES * HALF * n_quads),
            lengths=scratch(MOST_BUCKETS),
        )

    @inline
    def _write_quads(self) -> None:
        parts, step = self.parts, HALF * self.n_quads
        for i in range(0, self.node.size, LANES):
            for output in range(self.targets.n_outputs):
                terms, weights = load_pairs(self.pairs_of(output), i)
                store(parts, LANES * _SUMS, weights)
                store(parts, LANES * (_SUMS + 1 + output), terms)
            store(parts, LANES * _LOSS, load(self.losses, i))
            store(parts, LANES * _LENGTH, square_root(load(self.losses, i) * load(parts, LANES * _SUMS)))
            for part in range(0, step, HALF):
                for half in range(0, LANES, HALF):
                    copy_transposed(
                        parts + (LANES * part + half), LANES, self.quads + ((i + half) * step + part), step
                    )

    @inline
    def sum_buckets(self, keys: Pointer, entry: Record, area: Pointer) -> None:
        if self.written != self.node.serial:
            self.written = self.node.serial
            self._write_quads()
        width, step = bucket_count(entry), HALF * self.n_quads
        for i in range(0, step * width, LANES):
            store(self.bucket_quads, i, splat(0.0))
        for block in range(0, self.node.size, BLOCK_ROWS):
            n_rows = lower(self.node.size - block, BLOCK_ROWS)
            for i in range(0, n_rows, LANES):
                store(self.places, i, (load(keys, block + i) - bucket_origin(entry)) >> entry.shift << 2)
            for part in range(0, step, LANES):
                self._add_rows(
                    self.quads + (block * step + part),
                    n_rows,
                    self.bucket_quads + part * width,
                    width,
                    part + HALF < step,
                )
        for i in range(0, width, LANES):
            for part in range(0, step, HALF):
                first, second, third, fourth = load_quads(self.bucket_quads + part * width, i)
                store(self.parts, LANES * part, first)
                store(self.parts, LANES * (part + 1), second)
                store(self.parts, LANES * (part + 2), third)
                store(self.parts, LANES * (part + 3), fourth)
            store(area, i, load(self.parts, LANES * _LOSS))
            store(self.lengths, i, load(self.parts, LANES * _LENGTH))
            for place in range(self.n_sums):
                store(area, (2 + place) * width + i, load(self.parts, LANES * (_SUMS + place)))

    @inline
    def _add_rows(self, quads: Pointer, n_rows: int, sums: Pointer, width: int, takes_two: bool) -> None:
        """Add one quad of some rows to their buckets, or two, which then do not wait for each other."""
        step, seconds = HALF * self.n_quads, sums + HALF * width
        for i in range(n_rows):
            at = self.places[i]
            store(sums, at, load_half(sums, at) + load_half(quads, step * i))
            if takes_two:
                store(seconds, at, load_half(seconds, at) + load_half(quads, step * i + HALF))

    @inline
    def bound_closer(self, area: Pointer, width: int) -> None:
        weight, running = self.node.weight, area + 2 * width
        for i in range(0, width, LANES):
            before, after = higher(load(running, i - 1), 0.0), load(running, i)
            # A left side's gain is |S|² over its weight.
            ends = square_root(load(self.left_gains, i) * before) + square_root(
                load(self.left_gains, i + 1) * after
            )
            reach = 0.500001 * (ends + load(self.lengths, i))
            edge = lower(before, weight - after) + 1.0
            store(area, i, lower(reach * reach * weight / (edge * (weight - edge)), load(area, i)))
