"""Filling grown trees with the part of each bag that had no say in their splits."""

from collections.abc import Sequence

import numpy as np

from fastforest._fit.plan import Plan
from fastforest._growth.workspace import Workspace
from fastforest._plumbing.threads import read_only
from fastforest.kernels.criteria.honesty import Refiller, SparseRefiller
from fastforest.kernels.jit.structs import scratch


def refill(
    plan: Plan,
    space: Workspace,
    seeds: Sequence[int],
    roots: np.ndarray,
    splits: np.ndarray,
    levels: np.ndarray,
) -> None:
    """Give the workspace's trees the rows that fill them. `roots` follows as empty nodes are dropped."""
    assert plan.filling is not None
    refiller = plan.per_thread.refiller
    if refiller is None or refiller.tree is not space.tree:
        refiller = plan.per_thread.refiller = _allocate(plan, space)
    targets = read_only(np.ascontiguousarray(plan.y[:, 0]))
    refiller.refill(roots, splits, levels, plan.filling.many_counts(seeds), read_only(plan.weights), targets)


def _allocate(plan: Plan, space: Workspace) -> Refiller:
    return (SparseRefiller if space.shared.is_sparse else Refiller)(
        **space.shared.fields("bag", "slots"),
        tree=space.tree,
        table=plan.ranks.table(),
        values=plan.ranks.values(),
        missing_keys=plan.ranks.missing_keys,
        order=scratch(space.shared.bag.half, np.int32),
        numbers=scratch(len(space.tree.nodes) + 1, np.int32),
    )
