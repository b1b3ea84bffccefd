"""Permutation importance on each tree's out-of-bag rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from fastforest._evaluation.metrics import Metric, without_metric_warnings
from fastforest._fit.training import Training
from fastforest._intake import Matrix, Schema
from fastforest._intake.alignment import aligned
from fastforest._model.blend import BlendedModel
from fastforest._model.ensemble import Ensemble, csr_arrays
from fastforest._model.fitted import FittedModel
from fastforest._model.task import RowLossTask, Task
from fastforest._model.tree import Tree
from fastforest._plumbing.threads import count_threads, each_in_threads, read_only
from fastforest.inspection._arguments import (
    draw_stream,
    fitted_table,
    forest_model,
    no_rows_left_out,
    scoring_weights,
)
from fastforest.inspection._importance.blended import FOLDS, fold_rises
from fastforest.inspection._importance.metric_rises import MetricRises
from fastforest.inspection._progress import shows_progress, tracked
from fastforest.inspection._tables import Columns, Tabular, highest_first
from fastforest.kernels.explain.losses import SQUARED
from fastforest.kernels.explain.permutation import (
    BLOCK,
    ColumnGroups,
    Scoring,
    Shuffle,
    add_rises,
    add_sparse_rises,
    add_wide_rises,
    draw_donors,
)

_BLOCK_VALUES = 1 << 17  # Of a wide table, fewer rows are taken at once.
_FEWEST_ROWS = 64  # A block takes a step for every column. Fewer rows than this cannot share its cost.


@dataclass(frozen=True, eq=False)
class Importances(Tabular):
    """The result of `oob_importance`.

    Attributes
    ----------
    importances : ndarray of shape (features, trees)
        The rise in each tree's out-of-bag error. NaN for a tree that left no row out, or on
        whose rows the metric has no value. An AutoForest has a column for each fold in place of each tree.
    feature_names : list of str
        Of the columns, or of the groups.
    importances_mean, importances_std : ndarray of shape (features,)
        Over the trees.
    importances_stderr : ndarray of shape (features,)
        The standard error of the mean: how much it would move with the seed, on this same table.
    """

    importances: np.ndarray
    feature_names: list[str]
    importances_mean: np.ndarray
    importances_std: np.ndarray
    importances_stderr: np.ndarray

    def _columns(self) -> Columns:
        columns = {"feature": self.feature_names, "importance": self.importances_mean}
        columns |= {"std": self.importances_std, "stderr": self.importances_stderr}
        return highest_first(columns, "importance")


@aligned
@shows_progress
def oob_importance(
    forest: Any,
    X: Any,
    y: Any = None,
    feature_groups: Mapping[str, Any] | None = None,
    *,
    scoring: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    random_state: Any = 0,
) -> Importances:
    """For each tree, the rise in its out-of-bag error when a column is shuffled among those rows.

    The error is the weighted mean squared error, or the weighted share of rows with a wrong class. For
    survival it is 1 - C. An AutoForest is judged whole, on each of five folds of its rows.

    Parameters
    ----------
    forest : a fitted forest with bags
    X, y, sample_weight, groups
        What the forest was fitted on.
    feature_groups : dict of name to columns, optional
        Columns, by name or index, to shuffle together. Only these groups are scored. They may overlap.
    scoring : a scorer or its name, default=None
        The error is then that metric's loss, as in `oob_curve`, of one tree on all its out-of-bag rows. The
        scorer is called for each tree and column, which takes far longer than the default.
    random_state : int, RandomState or None, default=0
        For the shuffles.

    Returns
    -------
    Importances
    """
    model = forest_model(forest, "oob_importance", takes_blend=True)
    model, training = fitted_table(model, X, y, sample_weight, groups, "oob_importance")
    return measure_importances(model, training, feature_groups, random_state, scoring)


def measure_importances(
    forest: FittedModel,
    training: Training,
    feature_groups: Any,
    random_state: Any,
    scoring: Any = None,
    seen: Callable[[int], np.ndarray] | None = None,
) -> Importances:
    """Measure the importances. If `training` has only some rows, `seen` stands for that of the bags."""
    names, members = _read_feature_groups(feature_groups, training.schema)
    metric, stream = Metric.for_errors(scoring, forest.task), draw_stream(random_state)
    with without_metric_warnings():
        if isinstance(forest, BlendedModel):
            each = tracked(fold_rises(forest, training, members, metric, stream), FOLDS)
        else:
            by_tree = _tree_rises(forest, training, members, metric, stream, scoring, seen)
            each = tracked(by_tree, len(forest.trees))
        rises = np.column_stack(list(each))
    known = rises[:, ~np.isnan(rises[0])]
    if known.size == 0:
        raise no_rows_left_out(metric and metric.name)
    unit = np.abs(known).max() or 1.0  # The square of a squared error can overflow.
    spread = (known / unit).std(axis=1) * unit
    return Importances(rises, names, known.mean(axis=1), spread, spread / np.sqrt(max(known.shape[1] - 1, 1)))


def _tree_rises(
    forest: FittedModel,
    training: Training,
    members: Any,
    metric: Metric | None,
    stream: int,
    scoring: Any,
    seen: Callable[[int], np.ndarray] | None,
) -> Iterator[np.ndarray]:
    """Yield for each tree the rise in its out-of-bag error when each group of columns is shuffled."""
    ensemble, bags, weights = forest.ensemble, forest.bags, scoring_weights(training)
    assert bags is not None
    add, is_scored = _rise_adder(training.matrix, members, ensemble), weights > 0
    listed = members.indptr.astype(np.int64), members.indices.astype(np.int64)
    task = forest.task
    by_metric = None if metric is None else MetricRises(forest, training, members, metric)

    def rises_of(index: int) -> np.ndarray:
        tree, rises = ensemble.trees[index], np.zeros(members.shape[0])
        rows = np.flatnonzero(~(seen or bags.seen)(tree.seed) & is_scored)
        if len(rows) == 0:
            return rises + np.nan
        donors = np.empty_like(rows)
        draw_donors(tree.seed ^ stream, rows, donors)
        if by_metric is not None:
            return by_metric(index, rows, donors)
        assert isinstance(task, RowLossTask)  # Any other goes by its metric.
        n_terms = task.n_outputs if task.loss == SQUARED else 1  # The kernel sums the outputs' squares.
        losses = Scoring(_answers(tree, task), training.y, weights, task.n_outputs, task.loss)
        add(index, Shuffle(rows, donors, *listed), losses, rises)
        return rises / (weights[rows].sum() * n_terms)

    n_threads = count_threads(forest.n_jobs, training.n_rows * len(ensemble.trees))
    if scoring is not None:
        n_threads = 1  # A scorer holds the interpreter's lock, and need not be safe in threads.
    return each_in_threads(rises_of, range(len(ensemble.trees)), n_threads)


def _rise_adder(X: Matrix, members: Any, ensemble: Ensemble) -> Callable[..., None]:
    """The kernel for this kind of table, as a function of a tree's index, shuffle, scoring and rises."""
    bits, n_columns, by_column = ensemble.trees[0].column_bits, X.shape[1], members.tocsc()
    listed = by_column.indptr.astype(np.int64), by_column.indices.astype(np.int64)
    block_shape = min(_BLOCK_VALUES // n_columns, BLOCK), n_columns
    table = read_only(X) if isinstance(X, np.ndarray) else csr_arrays(X)

    def add(index: int, shuffle: Shuffle, scoring: Scoring, rises: np.ndarray) -> None:
        tree = ensemble.table[index : index + 1]
        groups = ColumnGroups(*listed, np.full(len(rises), -1), rises)
        if not isinstance(table, np.ndarray):
            add_sparse_rises(tree, bits, table, shuffle, scoring, groups, np.zeros((2, n_columns)))
        elif block_shape[0] < _FEWEST_ROWS:
            add_wide_rises(tree, bits, table, shuffle, scoring, groups)
        else:
            room = np.empty(block_shape, table.dtype), np.empty(block_shape, np.int64)
            add_rises(tree, bits, table, shuffle, scoring, *room, rises)

    return add


def _answers(tree: Tree, task: Task) -> np.ndarray:
    """Payloads x outputs: the number, or the code of the class, that a leaf predicts."""
    pure = np.arange(task.n_pure, dtype=np.float64).reshape(-1, task.n_outputs)
    return np.vstack([pure, task.decide(tree.values)])


def _read_feature_groups(feature_groups: Any, schema: Schema) -> tuple[list[str], sparse.csr_array]:
    """The groups' names, and groups x columns with an entry for each member."""
    if feature_groups is None:
        return list(schema.labels), sparse.eye_array(schema.n_columns, format="csr")
    if not isinstance(feature_groups, Mapping) or not feature_groups:
        raise ValueError("feature_groups must be a dict from names to lists of columns, and not empty.")
    pairs = []
    for group, (name, listed) in enumerate(feature_groups.items()):
        columns = list(listed) if isinstance(listed, Iterable) and not isinstance(listed, str) else [listed]
        if not columns:
            raise ValueError(f"feature_groups[{name!r}] has no columns.")
        pairs += [(group, schema.place(column, f"feature_groups[{name!r}]")) for column in columns]
    shape = len(feature_groups), schema.n_columns
    members = sparse.csr_array((np.ones(len(pairs)), tuple(np.transpose(pairs))), shape=shape)
    return list(map(str, feature_groups)), members
