"""Joining branches that were grown apart into the very tree that growing them together gives.

Depth-first growth numbers a node's children when it splits, so each node's descendants are one run.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastforest._model.tree import Tree
from fastforest.kernels.criteria.leaves import LeafLists
from fastforest.kernels.trees.nodes import LEAF, PACKED, SPECIAL, pack_nodes, unpack_nodes


class Split(NamedTuple):
    node: np.ndarray  # One SPLIT.
    levels: np.ndarray


@dataclass(eq=False)
class Piece:
    """A node of the top of a tree. It is a split with two more pieces, or a branch that was grown whole."""

    split: Split | None = None
    children: tuple["Piece", ...] = ()
    tree: Tree | None = None


class _Run(NamedTuple):
    """Nodes that follow one another: a split and its left child's number, or a branch from a node on."""

    split: Split | None = None
    child: int = 0
    tree: Tree | None = None
    first: int = 0


def splice(root: Piece, n_pure: int) -> Tree:
    """Join the pieces under `root` into one tree. `n_pure` is the task's number of pure payloads."""
    if root.tree is not None:
        return root.tree
    runs, n_nodes = _number_runs(root)
    branches = [run.tree for _, run in runs if run.tree is not None]
    joined = _Joined(n_nodes, branches[0].column_bits, n_pure)
    for number, run in runs:
        if run.split is not None:
            joined.add_split(number, run.split, run.child)
        elif run.tree is not None:
            joined.add_branch(number, run.tree, run.first)
    lists = [tree.lists for tree in branches if tree.lists is not None]
    return replace(
        branches[0],
        nodes=joined.nodes,
        specials=np.concatenate(joined.specials),
        levels=np.concatenate(joined.levels),
        lists=LeafLists(*map(np.concatenate, zip(*lists, strict=True))) if lists else None,
        values=np.concatenate([tree.values for tree in branches]),
        rows=np.concatenate([tree.rows for tree in branches]),
        weights=np.concatenate([tree.weights for tree in branches]),
        impurities=np.concatenate([tree.impurities for tree in branches]),
    )


def _number_runs(root: Piece) -> tuple[list[tuple[int, _Run]], int]:
    """List the runs in order, each with its first node's number. Also returns the number of nodes."""
    runs, waiting, n_nodes = {}, [(0, root)], 1
    while waiting:
        number, piece = waiting.pop()
        if piece.tree is None:
            runs[number] = _Run(piece.split, n_nodes)
            waiting += [(n_nodes + 1, piece.children[1]), (n_nodes, piece.children[0])]
            n_nodes += 2
        elif len(piece.tree.nodes) == 1:
            runs[number] = _Run(tree=piece.tree)
        else:
            runs[number] = _Run(_root_split(piece.tree), n_nodes)
            runs[n_nodes] = _Run(tree=piece.tree, first=1)
            n_nodes += len(piece.tree.nodes) - 1
    return sorted(runs.items()), n_nodes


def _root_split(tree: Tree) -> Split:
    node = unpack_nodes(tree.nodes[:1], tree.column_bits, tree.specials)
    return Split(node, tree.levels[: node["end_level"][0]])


class _Joined:
    def __init__(self, n_nodes: int, column_bits: int, n_pure: int) -> None:
        self.nodes, self._bits, self._n_pure = np.empty(n_nodes, np.int64), column_bits, n_pure
        self.specials: list[np.ndarray] = []
        self.levels: list[np.ndarray] = []
        self._n_specials = self._n_levels = self._n_values = 0

    def add_split(self, number: int, split: Split, child: int) -> None:
        """Add a split, packed anew, as its children may now be too far away for a plain node."""
        node, packed, unused = split.node.copy(), self.nodes[number : number + 1], np.empty(1, np.int32)
        node["child"] = child - number
        n_specials = pack_nodes(node, unused, self._bits, packed, unused)
        self._renumber(packed, node[:n_specials], split.levels, number, skipped=(0, 0))

    def add_branch(self, number: int, tree: Tree, first: int) -> None:
        packed = self.nodes[number : number + len(tree.nodes) - first]
        packed[:] = tree.nodes[first:]
        n_specials = int((tree.nodes[:first].view(PACKED)["tag"] == SPECIAL).sum())
        n_levels = int(tree.specials["end_level"][:n_specials].sum())
        specials, levels = tree.specials[n_specials:].copy(), tree.levels[n_levels:]
        self._renumber(packed, specials, levels, number - first, skipped=(n_specials, n_levels))
        payloads = packed.view(PACKED)["payload"]
        is_leaf = packed.view(PACKED)["tag"] == LEAF
        payloads[is_leaf] += self._n_values * (tree.payloads() >= self._n_pure)
        self._n_values += len(tree.values)

    def _renumber(
        self,
        packed: np.ndarray,
        specials: np.ndarray,
        levels: np.ndarray,
        shift: int,
        skipped: tuple[int, int],
    ) -> None:
        """Renumber and append special nodes and levels. `skipped` counts those before them in their tree."""
        fields = packed.view(PACKED)
        fields["payload"][fields["tag"] == SPECIAL] += self._n_specials - skipped[0]
        specials["child"] += shift
        for name in ("first_level", "end_level"):
            specials[name] += self._n_levels - skipped[1]
        self.specials.append(specials)
        self.levels.append(levels)
        self._n_specials += len(specials)
        self._n_levels += len(levels)
