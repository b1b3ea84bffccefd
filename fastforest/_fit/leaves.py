"""What a grown tree's leaves predict, and their statistics."""

from typing import Any

import numpy as np
from scipy.special import xlogy

from fastforest._fit.plan import Plan
from fastforest._fit.workspace import Workspace
from fastforest.kernels.growth import leaves as kernels
from fastforest.kernels.growth import state


def summarise_leaves(
    plan: Plan, space: Workspace, grown: np.ndarray, leaves: np.ndarray
) -> tuple[np.ndarray, dict[str, Any]]:
    """Each leaf's payload, and the fields of a `Tree` from `values` to `inner`."""
    summary = np.empty((4, len(leaves)))
    if plan.y.shape[1] > 1 or plan.settings.criterion in (state.POISSON, state.ABSOLUTE_ERROR):
        kernels.join_halves(grown, leaves, space.bag)
    summarise = _classes if plan.has_classes else _numbers
    payloads, fields = summarise(plan, space, grown, leaves, summary)
    return payloads, {"rows": summary[0], "weights": summary[1], "inner": np.empty((0, 0))} | fields


def _load_output(plan: Plan, space: Workspace, size: int, output: int) -> None:
    if plan.y.shape[1] > 1:
        space.bag.targets[:size] = plan.y[space.bag.rows[:size], output]


def _bounds(space: Workspace, nodes: np.ndarray) -> np.ndarray:
    """The lowest and the highest that monotonic constraints let each node predict."""
    assert space.sweep is not None
    return space.sweep.bounds[nodes, :2].T


def _classes(
    plan: Plan, space: Workspace, grown: np.ndarray, leaves: np.ndarray, summary: np.ndarray
) -> tuple[np.ndarray, dict[str, Any]]:
    n_cells, n_outputs = int(plan.cell_starts[-1]), plan.y.shape[1]
    payloads = np.empty(len(leaves), np.int32)
    n_mixed = kernels.summarise_classes(grown, leaves, space.bag, n_cells, summary, payloads)
    weights = summary[1]
    if n_outputs > 1:
        payloads = np.arange(len(leaves), dtype=np.int32)
    elif plan.settings.directions is not None:  # Clipping can mix a pure leaf.
        payloads = n_cells + np.arange(len(leaves), dtype=np.int32)
    elif n_mixed:
        leaves, weights = leaves[payloads >= n_cells], weights[payloads >= n_cells]
    else:
        return payloads, {"values": np.empty((0, n_cells)), "impurities": np.empty(0)}
    shares = np.zeros((len(leaves), n_cells))
    for output in range(n_outputs):
        _load_output(plan, space, grown["size"][0], output)
        kernels.add_class_weights(grown, leaves, space.bag, shares)
    shares /= weights[:, None]
    if plan.settings.directions is not None:
        shares[:, 1] = np.clip(shares[:, 1], *_bounds(space, leaves))
        shares[:, 0] = 1 - shares[:, 1]
    return payloads, {"values": shares, "impurities": np.empty(0)}


def _numbers(
    plan: Plan, space: Workspace, grown: np.ndarray, leaves: np.ndarray, summary: np.ndarray
) -> tuple[np.ndarray, dict[str, Any]]:
    criterion, n_outputs = plan.settings.criterion, plan.y.shape[1]
    values, impurities = np.empty((len(leaves), n_outputs)), np.zeros(len(leaves))
    every_node = np.zeros((len(grown) * (criterion == state.ABSOLUTE_ERROR), n_outputs + 1))
    for output in range(n_outputs):
        _load_output(plan, space, grown["size"][0], output)
        kernels.summarise_numbers(grown, leaves, space.bag, summary)
        if criterion == state.POISSON:
            summary[3] = _poisson_impurities(space.bag, grown[leaves], summary)
        elif criterion == state.ABSOLUTE_ERROR:
            medians = np.empty((len(grown), 2))
            kernels.summarise_medians(grown, space.bag, space.work.order, medians)
            every_node[:, output] = medians[:, 0]
            every_node[:, -1] += medians[:, 1] / n_outputs
            summary[2:] = medians[leaves].T
        values[:, output] = summary[2]
        impurities += summary[3] / n_outputs
    if plan.settings.directions is not None:
        values[:, 0] = np.clip(values[:, 0], *_bounds(space, leaves))
        every_node[:, 0] = np.clip(every_node[:, 0], *_bounds(space, np.arange(len(every_node))))
    fields = {"values": values, "impurities": impurities}
    if len(every_node):
        fields["inner"] = np.delete(every_node, leaves, axis=0)
    return np.arange(len(leaves), dtype=np.int32), fields


def _poisson_impurities(bag: state.Bag, leaves: np.ndarray, summary: np.ndarray) -> np.ndarray:
    """Half the mean deviance of each leaf."""
    by_start = np.argsort(leaves["start"])
    owners = np.repeat(by_start, leaves["size"][by_start])
    targets, means = bag.targets[: len(owners)], summary[2][owners]
    deviances = bag.weights[: len(owners)] * xlogy(targets, targets / np.where(means > 0, means, 1))
    return np.maximum(np.bincount(owners, deviances) / summary[1], 0)
