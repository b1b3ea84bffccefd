"""A faster sum for trees of few splits whose leaves hold multiples of `UNIT`, as isolation trees do.

Sums of such values are exact in any order, so the result is that of `Ensemble.mean`, bit for bit.
"""

from typing import NamedTuple

import numpy as np

from fastforest._intake import Matrix
from fastforest._model.ensemble import Ensemble
from fastforest._model.tree import Tree
from fastforest._plumbing.threads import count_threads, in_threads, read_only, row_ranges
from fastforest.kernels.trees.nodes import unpack_nodes
from fastforest.kernels.trees.small_trees import BLOCK, SLOT_WORDS, STEP, Program, sum_small_trees

UNIT = 2.0**-20
_MOST_NODES = 511  # So that a leaf's number fits a byte.
_FEWEST_ROWS = 1024  # Fewer do not repay the making of a program.
_LINE_BYTES = 64
_STEPS_A_CALL = 1 << 27  # Rows x splits: some milliseconds.


class _Parts(NamedTuple):
    program: Program | None
    others: Ensemble | None  # The trees that it leaves out.


def mean_of_small_trees(ensemble: Ensemble, X: Matrix, n_jobs: int | None) -> np.ndarray:
    """Return each row's mean over the trees, which must have one cell."""
    is_worthwhile = isinstance(X, np.ndarray) and len(X) >= _FEWEST_ROWS
    if is_worthwhile and "small trees" not in ensemble.views:
        ensemble.views["small trees"] = _divide(ensemble)
    program, others = ensemble.views["small trees"] if is_worthwhile else (None, None)
    if program is None:
        return ensemble.mean(X, False, n_jobs)[:, 0]
    sums, n_threads = np.empty(X.shape[0]), count_threads(n_jobs, X.shape[0] * len(ensemble.trees) / 4)

    def add(rows: tuple[int, int]) -> None:
        own = Program(program.steps, program.columns, program.values, *map(_aligned_copy, program[3:]))
        part = X[rows[0] : rows[1]]
        sum_small_trees(read_only(X), *rows, own, sums)
        found = sums[rows[0] : rows[1]]
        if others is not None:
            others.add(part, found[:, None], False, 1)
        found /= len(ensemble.trees)
        if (has_missing := np.isnan(found)).any():
            found[has_missing] = ensemble.mean(part[has_missing], False, 1)[:, 0]

    in_threads(
        add, row_ranges(len(sums), n_threads, max(_STEPS_A_CALL // len(program.steps), BLOCK)), n_threads
    )
    return sums


def _aligned_copy(array: np.ndarray) -> np.ndarray:
    """Copy an array to the start of a cache line, so that no vector of it lies across two."""
    room = np.empty(array.nbytes + _LINE_BYTES, np.uint8)
    copy = room[-room.ctypes.data % _LINE_BYTES :][: array.nbytes].view(array.dtype)
    copy[:] = array
    return copy


def _divide(ensemble: Ensemble) -> _Parts:
    def is_suited(tree: Tree) -> bool:
        return 1 < len(tree.nodes) <= _MOST_NODES and not len(tree.specials)

    units = np.concatenate([tree.values[:, 0] for tree in ensemble.trees]) / UNIT
    small = list(filter(is_suited, ensemble.trees))
    if 2 * len(small) < len(ensemble.trees) or (units != units.round()).any():
        return _Parts(None, None)
    others = [tree for tree in ensemble.trees if not is_suited(tree)]
    return _Parts(_write_program(small), ensemble.with_trees(others) if others else None)


def _write_program(trees: list[Tree]) -> Program:
    nodes = unpack_nodes(np.concatenate([t.nodes for t in trees]), trees[0].column_bits, trees[0].specials)
    is_split, n_splits = nodes["child"] > 0, np.array([len(tree.nodes) // 2 for tree in trees])
    n_leaves, slots = n_splits + 1, np.empty(len(nodes), np.int64)
    slots[is_split] = SLOT_WORDS * _places_in_runs(n_splits)
    slots[~is_split] = SLOT_WORDS * (n_splits.max() + _places_in_runs(n_leaves))
    splits, steps = nodes[is_split], np.empty(n_splits.sum(), STEP)
    columns, column_places = np.unique(splits["column"].astype(np.int64), return_inverse=True)
    bits = (splits["threshold"] + 0.0).astype(np.float32).view(np.int32)
    steps["column"], steps["threshold"] = BLOCK * column_places, bits ^ (bits >> 31 & 0x7FFFFFFF)
    steps["left"], steps["right"] = slots[splits["child"]], slots[splits["child"] + 1]
    steps["own"], steps["values"] = slots[is_split], np.repeat(n_leaves.cumsum() - n_leaves, n_splits)
    values = np.concatenate([tree.values[:, 0] for tree in trees])  # The leaves take them in order.
    leaves = np.append(np.zeros(n_splits.max()), np.arange(n_leaves.max())).astype(np.uint8)
    scratch = np.zeros(len(columns) * BLOCK, np.int32), np.zeros(BLOCK)
    return Program(steps[::-1].copy(), columns, values, leaves.repeat(BLOCK).view(np.int32), *scratch)


def _places_in_runs(sizes: np.ndarray) -> np.ndarray:
    return np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)
