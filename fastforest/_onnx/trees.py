"""The trees as one `TreeEnsemble` node, whose leaves each add one number to one target."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from onnx import TensorProto, helper
from scipy import sparse
from scipy.sparse.csgraph import depth_first_order

from fastforest._model.ensemble import Ensemble
from fastforest._model.tree import Tree
from fastforest._onnx.graph import ML, Graph, describe
from fastforest.kernels.trees.nodes import SPLIT

MOST_BYTES = 2**31 - 1  # Of a protocol buffer, and so of an ONNX model.
_SPLIT_BYTES = 42  # At most, for a split and a leaf.
_AT_MOST, _MEMBER, _SUM = 0, 6, 1  # The operator's codes.
# Listed in every set, and never a code. onnxruntime turns a set of only small codes into a chain of tests
# for equality, then joins chains whose branches look alike; this keeps each set as it is.
_NO_LEVEL = -2.0
FIRST_CODE = 1  # Of a column's levels. onnx.reference takes a 0 for the end of a set.
_TENSORS = ("nodes_modes", "nodes_splits", "leaf_weights", "membership_values")

Leaves = tuple[np.ndarray | int, np.ndarray | float]  # The targets and weights of one tree's leaves.


def add_sums(graph: Graph, matrix: str, places: np.ndarray, ensemble: Ensemble, is_hard: bool) -> str:
    """Rows x cells: the sums of the trees' predictions."""
    trees = ensemble.trees
    check_size([ensemble], is_hard)
    if _is_direct(ensemble, is_hard):
        return _add_walk(graph, matrix, places, trees, _direct_leaves(ensemble), ensemble.n_cells)
    # A leaf of several numbers names a row of a table instead, and each tree is a target of its own.
    table = np.concatenate([np.eye(ensemble.n_pure, ensemble.n_cells), *(tree.values for tree in trees)])
    if is_hard:
        table = ensemble.task.votes(table)
    return _add_lookup(
        graph, _add_walk(graph, matrix, places, trees, _table_rows(ensemble), len(trees)), table
    )


def _is_direct(ensemble: Ensemble, is_hard: bool) -> bool:
    """Tell whether each leaf adds one number to one cell."""
    is_mixed = not is_hard and any(len(tree.values) for tree in ensemble.trees)
    return ensemble.task.n_outputs == 1 and not (ensemble.n_pure and is_mixed)


def check_size(ensembles: Iterable[Ensemble], is_hard: bool) -> None:
    size = 0
    for ensemble in ensembles:
        if not _is_direct(ensemble, is_hard):
            size += 8 * (ensemble.n_pure**2 + sum(tree.values.size for tree in ensemble.trees))
        for tree in ensemble.trees:
            n_sets = int(np.isnan(tree.specials["threshold"]).sum())
            size += _SPLIT_BYTES * len(tree.rows) + 8 * (len(tree.levels) + 2 * n_sets)
    if size > MOST_BYTES:
        raise ValueError(
            f"This model would take about {size / 2**30:.1f} GiB as ONNX, whose limit is 2 GiB. "
            "Fit fewer trees, or smaller ones with min_samples_leaf."
        )


def _direct_leaves(ensemble: Ensemble) -> Iterator[Leaves]:
    for tree in ensemble.trees:
        if ensemble.n_pure:
            winners = np.concatenate([np.arange(ensemble.n_pure), tree.values.argmax(axis=1)])
            yield winners[tree.payloads()], 1.0
        else:
            yield 0, tree.values[tree.payloads(), 0]


def _table_rows(ensemble: Ensemble) -> Iterator[Leaves]:
    offset = 0
    for number, tree in enumerate(ensemble.trees):
        payloads = tree.payloads()
        yield number, payloads + offset * (payloads >= ensemble.n_pure)
        offset += len(tree.values)


def _add_lookup(graph: Graph, rows: str, table: np.ndarray) -> str:
    """Add up the table's rows tree by tree, as `predict` does, so that the same classes tie."""
    width, table_name = table.shape[1], graph.constant(table)
    step = helper.make_graph(
        [
            helper.make_node("Gather", [table_name, "leaves"], ["cells"]),
            helper.make_node("Add", ["before", "cells"], ["after"]),
        ],
        "add_one_tree",
        [describe("before", np.float64, width), describe("leaves", np.int64)],
        [describe("after", np.float64, width)],
    )
    shape = graph.apply("Concat", graph.apply("Shape", rows, end=1), graph.constant([width]), axis=0)
    zeros = graph.apply("ConstantOfShape", shape, value=np.zeros(1))
    by_tree = graph.apply("Transpose", graph.apply("Cast", rows, to=TensorProto.INT64))
    return graph.apply("Scan", zeros, by_tree, body=step, num_scan_inputs=1)


def _add_walk(
    graph: Graph, matrix: str, places: np.ndarray, trees: Iterable[Tree], leaves: Iterable[Leaves], width: int
) -> str:
    parts, n_nodes, n_leaves = [], 0, 0
    for tree, (targets, weights) in zip(trees, leaves, strict=True):
        parts.append(_attributes(tree, places, targets, weights, n_nodes, n_leaves))
        n_nodes += len(parts[-1]["nodes_modes"])
        n_leaves += len(parts[-1]["leaf_weights"])
    arrays = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    tensors: dict[str, Any] = {name: array for name in _TENSORS if len(array := arrays.pop(name))}
    sums = graph.apply("TreeEnsemble", matrix, domain=ML, n_targets=width, aggregate_function=_SUM, **tensors)
    for name, integers in arrays.items():
        graph.attach_integers(name, integers)
    return sums


def _attributes(
    tree: Tree,
    places: np.ndarray,
    targets: np.ndarray | int,
    weights: np.ndarray | float,
    first_node: int,
    first_leaf: int,
) -> dict[str, np.ndarray]:
    """One tree's part of each attribute. Inner nodes and leaves are numbered apart, and true is left."""
    splits = tree.splits()
    if len(splits) == 1:  # onnxruntime misreads the specification's lone leaf. Two equal ones are safe.
        splits = np.zeros(3, SPLIT)
        splits["child"][0] = 1
    is_leaf = splits["child"] == 0
    # onnxruntime 1.23 takes a root for a leaf if its children have one number, even as a node and a leaf. So
    # leaves are numbered from the last, which gives a root's leaf a higher number than any node of its tree.
    order, numbers = _inner_nodes_depth_first(splits["child"]), first_leaf + is_leaf.sum() - is_leaf.cumsum()
    inner, numbers[order] = splits[order], first_node + np.arange(len(order))
    left, is_set = inner["child"], np.isnan(inner["threshold"])
    return {
        "tree_roots": np.array([first_node]),
        "nodes_modes": np.where(is_set, _MEMBER, _AT_MOST).astype(np.uint8),
        "nodes_featureids": places[inner["column"]],
        "nodes_splits": np.where(is_set, 0.0, inner["threshold"]),
        "nodes_missing_value_tracks_true": inner["missing_right"] == 0,
        "nodes_truenodeids": numbers[left],
        "nodes_trueleafs": is_leaf[left],
        "nodes_falsenodeids": numbers[left + 1],
        "nodes_falseleafs": is_leaf[left + 1],
        "leaf_targetids": np.full(len(inner) + 1, targets, np.int64)[::-1],
        "leaf_weights": np.full(len(inner) + 1, weights, np.float64)[::-1],
        "membership_values": _members(inner[is_set], tree.levels),
    }


def _inner_nodes_depth_first(children: np.ndarray) -> np.ndarray:
    """List the inner nodes depth first, the order in which onnx.reference reads their sets."""
    inner = np.flatnonzero(children)
    edges = np.repeat(inner, 2), np.column_stack([children[inner], children[inner] + 1]).ravel()
    links = sparse.csr_array((np.ones(2 * len(inner)), edges), shape=(len(children),) * 2)
    order = depth_first_order(links, 0, return_predecessors=False)
    return order[children[order] > 0]


def _members(splits: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Each split's levels, then `_NO_LEVEL`, then the NaN that ends a set."""
    sizes = splits["end_level"].astype(np.int64) - splits["first_level"]
    ends = sizes.cumsum()
    listed = levels[np.repeat(splits["end_level"] - ends, sizes) + np.arange(sizes.sum())]
    return np.insert(listed + float(FIRST_CODE), np.repeat(ends, 2), np.tile([_NO_LEVEL, np.nan], len(ends)))
