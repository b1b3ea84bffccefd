"""Fitting isolation trees. Each reads only its own few rows of the table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastforest._fit.stored import StoredTable
from fastforest._fit.training import Training
from fastforest._learners.progress import tree_progress
from fastforest._model.small_trees import UNIT
from fastforest._model.tree import Tree
from fastforest._model.withholding import FEWEST_IDS
from fastforest._plumbing.threads import count_threads, each_in_threads, read_only
from fastforest.kernels.growth.isolation import IsolationTree, grow_isolation_tree
from fastforest.kernels.random import draw_from_strata, fill_uniform
from fastforest.kernels.trees.nodes import column_bits

_ROW_STREAM, _COLUMN_STREAM = 0x2545F4914F6CDD1D, 0x5851F42D4C957F2D  # Set these draws apart from a tree's.


def usual_length(n_rows: Any) -> np.ndarray:
    """Give the mean depth of a row in a random tree of so many: 2 H(n - 1) - 2 (n - 1) / n."""
    n = np.maximum(n_rows, 2.0)
    lengths = np.where(n_rows > 2, 2 * (np.log(n - 1) + np.euler_gamma) - 2 * (n - 1) / n, n_rows - 1.0)
    return np.round(lengths / UNIT) * UNIT  # So that sums over the trees are exact.


def draw_rows(
    seeds: Sequence[int], n_rows: int, n_draws: int, bootstrap: bool, weights: np.ndarray | None = None
) -> list[np.ndarray]:
    """Draw each tree's rows, ascending. Without weights, a tree's work is that of its draws alone."""
    if weights is None:
        return _draw_evenly(seeds, n_rows, n_draws, bootstrap)
    rows = np.flatnonzero(weights)
    chances = weights[rows] / weights.max()
    if bootstrap:
        ends = chances.cumsum()
        places = (_uniform(seed ^ _ROW_STREAM, n_draws) * ends[-1] for seed in seeds)
        return [np.sort(rows[ends[:-1].searchsorted(own, "right")]) for own in places]
    # Efraimidis and Spirakis: each row waits a random time, by its chance, and the first to come are drawn.
    waits = (-np.log1p(-_uniform(seed ^ _ROW_STREAM, len(rows))) / chances for seed in seeds)
    return [np.sort(rows[own.argpartition(n_draws - 1)[:n_draws]]) for own in waits]


def _draw_evenly(seeds: Sequence[int], n_rows: int, n_draws: int, bootstrap: bool) -> list[np.ndarray]:
    members, counts = read_only(np.arange(n_rows)), np.zeros(n_rows, np.int32)
    stratum, drawn, bags = (np.array([n_rows]), np.array([n_draws])), np.empty(n_draws + 1, np.int64), []
    for seed in seeds:
        rows = np.sort(
            drawn[: draw_from_strata(seed ^ _ROW_STREAM, members, *stratum, bootstrap, counts, drawn)]
        )
        bags.append(rows.repeat(counts[rows]))
        counts[rows] = 0
    return bags


def draw_columns(seed: int, n_columns: int, n_draws: int) -> np.ndarray:
    """Draw the columns that a tree may split on, ascending."""
    if n_draws == n_columns:
        return np.arange(n_columns)
    return np.sort(_uniform(seed ^ _COLUMN_STREAM, n_columns).argpartition(n_draws)[:n_draws])


def _uniform(seed: int, count: int) -> np.ndarray:
    numbers = np.empty(count)
    fill_uniform(seed, numbers)
    return numbers


def grow_isolation_trees(
    parameters: Any, training: Training, seeds: Sequence[int], max_samples: int, max_features: int
) -> list[Tree]:
    """Grow a tree from each seed."""
    schema, matrix, bootstrap = training.schema, training.matrix, bool(parameters.bootstrap)
    table = matrix if isinstance(matrix, np.ndarray | StoredTable) else matrix.tocsr()
    is_category, is_usable = np.zeros(schema.n_columns, bool), np.ones(schema.n_columns, bool)
    is_category[list(schema.unordered)], is_usable[_id_columns(training)] = True, False
    max_depth, criterion = max(max_samples - 1, 1).bit_length(), training.task.criteria()[0].number
    lengths = usual_length(np.arange(max_samples + 1))

    def grow(bag: tuple[int, np.ndarray]) -> Tree:
        seed, rows = bag[0], np.unique(bag[1]) if bootstrap else bag[1]
        columns = draw_columns(seed, schema.n_columns, max_features)
        columns, sample = _read_sample(table, rows, columns[is_usable[columns]])
        grown = IsolationTree.allocate(len(rows), len(columns), max_depth)
        n_nodes, n_levels = grow_isolation_tree(sample, is_category[columns], seed, max_depth, grown)
        splits = grown.splits[:n_nodes]
        leaves = grown.owned[:n_nodes][splits["child"] == 0]
        if n_nodes > 1:
            splits["column"] = columns[splits["column"]]
        return Tree.pack(
            splits,
            np.arange(len(leaves), dtype=np.int32),
            column_bits=column_bits(schema.n_columns),
            levels=grown.levels[:n_levels].copy(),
            values=(leaves["depth"] + lengths[leaves["size"]]).reshape(-1, 1),
            rows=leaves["size"],
            weights=leaves["size"],
            impurities=np.zeros(len(leaves)),
            inner=np.empty((0, 2)),
            criterion=criterion,
            seed=seed,
        )

    bags = zip(
        seeds, draw_rows(seeds, training.n_rows, max_samples, bootstrap, training.weights), strict=True
    )
    # Small trees are mostly Python's work, at which threads only wait for each other.
    n_threads, trees = count_threads(parameters.n_jobs, max_samples * max_depth * 2), []
    with tree_progress(parameters.verbose, len(seeds)) as report:
        for tree in each_in_threads(grow, bags, n_threads):
            trees.append(tree)
            report(1)
    return trees


def _id_columns(training: Training) -> list[int]:
    """List the categories with about a level for each row. Splits on those would only copy them out."""
    schema, baseline = training.schema, training.schema.baseline
    assert baseline is not None
    return [
        column
        for column, levels in schema.unordered.items()
        if len(levels) >= FEWEST_IDS
        and 2 * len(levels) > baseline.n_rows * (1 - baseline.levels[column][-1] / baseline.n_sampled)
    ]


def _read_sample(table: Any, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return those of `columns` that are not all 0 in some rows, and their values as columns x rows."""
    if isinstance(table, np.ndarray | StoredTable):
        sample = table.take(rows) if isinstance(table, StoredTable) else table[rows]
        columns = columns[(sample != 0).any(axis=0)[columns]]
        return columns, np.ascontiguousarray(sample.T[columns], np.float64)
    sample = table[rows]
    columns = np.intersect1d(columns, sample.indices[sample.data != 0])
    return columns, np.ascontiguousarray(sample[:, columns].toarray().T, np.float64)
