"""Shapley values: each column's part in each prediction."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.special import eval_legendre, roots_legendre

from fastforest._estimators.base import TreeModel
from fastforest._intake import Matrix, Schema
from fastforest._model.blend import Blend
from fastforest._model.ensemble import Ensemble
from fastforest._model.fitted import fitted_model
from fastforest._model.tree import Tree
from fastforest._plumbing.threads import count_threads, each_in_threads, in_threads
from fastforest._tasks.regression import Regression
from fastforest.inspection._progress import progress, shows_progress, tracked
from fastforest.inspection._tables import Columns, Tabular, unused
from fastforest.kernels.explain.shapley import EDGE, PASS, SUM, Block, Walk, add_credits, list_edges
from fastforest.kernels.jit.vectors import LANES

_BLOCK_ROWS = 64  # Enough to share each node's divisions, few enough to work in the first-level cache.
_BATCH_NODES = 1 << 19  # Laid out at one time, at 64 bytes each. A block takes well under a second on them.
_KEPT_NODES = 1 << 21  # Their layout is kept after a call for a few rows, which it takes far longer than.
_NODES_A_STEP = 8  # For one row; `count_threads` counts in steps of some tens of nanoseconds.


@dataclass(frozen=True, eq=False)
class ShapleyValues(Tabular):
    """What `shap_values` returns. `base_values + values.sum(axis=1)` is the prediction.

    Attributes
    ----------
    values : ndarray of shape (rows, columns) or (rows, columns, outputs)
        The last axis is there for classes, even two, and for several outputs. With several outputs of
        classes it runs through the classes of each in turn.
    base_values : ndarray of shape (rows,) or (rows, outputs)
        The prediction when no column is known. It is the same in every row.
    feature_names : list of str
    output_names : list of str, or None if there is no last axis
    scale : "prediction", "probability", "risk" or "score"
        What the values add up to. A score is an `AutoForestClassifier`'s, before its `sharpening_`.
    """

    values: np.ndarray
    base_values: np.ndarray
    feature_names: list[str]
    output_names: list[str] | None
    _matrix: Matrix = field(repr=False)
    _schema: Schema = field(repr=False)
    scale: str = "prediction"

    def _columns(self) -> Columns:
        """Give a line to each row and output, with a column for each of X's and one for the base value."""
        names, columns = self.feature_names, dict[str, Any]()
        if self.output_names is not None:
            rows, outputs = np.indices(self.base_values.shape).reshape(2, -1)
            columns[unused("row", names)] = rows
            columns[unused("output", names)] = np.array(self.output_names, object)[outputs]
        columns |= {name: self.values[:, column].ravel() for column, name in enumerate(names)}
        return columns | {unused("base_value", names): self.base_values.ravel()}

    def to_shap(self) -> Any:
        """A `shap.Explanation` with the rows' values and names, for `shap.plots`. Needs `shap`."""
        import shap

        data = _dense(self._matrix)
        return shap.Explanation(
            self.values,
            self.base_values,
            data,
            display_data=_with_level_names(data, self._schema) if self._schema.levels else None,
            feature_names=self.feature_names,
            output_names=self.output_names,
        )


@shows_progress
def shap_values(forest: TreeModel, X: Any) -> ShapleyValues:
    """Exact path-dependent Shapley values of `predict`, or for classes of the uncalibrated `predict_proba`.

    A split on a column that is left out is averaged over both sides, by their training weight. A
    survival model's values explain its risk, and a quantile forest's its mean. An
    `AutoForestClassifier`'s explain its scores, which its `sharpening_` turns into probabilities.

    Parameters
    ----------
    forest : a fitted fastforest tree or forest
        Its `n_jobs` sets the threads, which do not change the result.
    X : array, sparse matrix or data frame of shape (rows, columns)

    Returns
    -------
    ShapleyValues
        With `values`, `base_values`, `feature_names`, `output_names` and `to_shap()`. The arrays are dense.
    """
    if not isinstance(forest, TreeModel):
        kind = f"{type(forest).__module__}.{type(forest).__name__}"
        raise TypeError(f"shap_values needs a fastforest tree or forest, not a {kind}.")
    model = fitted_model(forest)
    if model.task.n_leaf_cells != model.task.n_cells:
        raise TypeError(
            f"shap_values needs a prediction that is a mean over the trees, and a {model.usage.owner}'s is "
            "not. Use partial_dependence or effect_importance."
        )
    matrix, schema = model.read(X), model.schema
    matrix = matrix.copy() if isinstance(matrix, np.ndarray) else matrix.tocsr(copy=True)
    if isinstance(model.ensemble, Blend):
        values, base = _explain_blend(model.ensemble, matrix, model.n_jobs)
    else:
        values, base = _explain(model.ensemble, matrix, model.votes_hard, model.n_jobs)
    scale = "score" if isinstance(model.ensemble, Blend) and model.task.classes else model.task.cell_meaning
    base_values, names = np.tile(base, (len(values), 1)), model.task.cell_names()
    if names is None:
        values, base_values = values[:, :, 0], base_values[:, 0]
    return ShapleyValues(values, base_values, list(schema.labels), names, matrix, schema, scale)


class _Layout(NamedTuple):
    walk: Walk
    base: np.ndarray
    depth: int
    n_points: int


class _Batch(NamedTuple):
    """Some trees, laid out for one call of the kernel."""

    walk: Walk
    passes: np.ndarray
    rules: np.ndarray
    base: np.ndarray
    n_trees: int
    depth: int
    most_nodes: int  # Of one tree.


def _explain(ensemble: Ensemble, X: Matrix, is_hard: bool, n_jobs: int | None) -> tuple[np.ndarray, ...]:
    """Rows x columns x cells of Shapley values, and each cell's base value."""
    n_rows, n_columns = X.shape
    values, base = np.zeros((n_rows, n_columns, ensemble.n_cells)), np.zeros(ensemble.n_cells)
    with progress(n_rows * len(ensemble.trees)) as advance:
        for batch in _batches(ensemble, n_columns, is_hard, n_jobs, is_kept=n_rows <= _BLOCK_ROWS):
            base += batch.base
            n_threads = (
                count_threads(n_jobs, len(batch.walk.splits) * n_rows / _NODES_A_STEP)
                if n_rows > LANES
                else 1
            )
            width = min(_whole_vectors(-(-n_rows // n_threads)), _BLOCK_ROWS)
            blocks = [slice(first, first + width) for first in range(0, n_rows, width)]
            for n_done in each_in_threads(functools.partial(_add_block, batch, X, values), blocks, n_threads):
                advance(n_done * batch.n_trees)
    values /= len(ensemble.trees)
    return values, base / len(ensemble.trees)


def _explain_blend(blend: Blend, X: Matrix, n_jobs: int | None) -> tuple[np.ndarray, ...]:
    """Explain a blend's scores. The Shapley values of a weighted sum are the weighted sum of theirs."""
    values, base = np.zeros((*X.shape, blend.n_cells)), blend.constant.copy()
    for name, part in tracked(blend.parts.items(), len(blend.parts)):
        own_values, own_base = _explain(part, X, False, n_jobs)
        values += blend.factors(name) * own_values
        base += blend.factors(name) * own_base
    return values, base


def _batches(
    ensemble: Ensemble, n_columns: int, is_hard: bool, n_jobs: int | None, is_kept: bool
) -> Iterator[_Batch]:
    """Yield the trees in batches. If `is_kept`, the first of them stay with the ensemble for later calls."""
    kept, sizes = ensemble.views.setdefault("Shapley batches", {}), ensemble.table["nodes_size"]
    lay_out = functools.partial(_lay_out, ensemble=ensemble, n_columns=n_columns, is_hard=is_hard)
    step = max(_BATCH_NODES // int(sizes.max()), 1)
    for first in range(0, len(sizes), step):
        key, end = (first, is_hard), first + step
        if (batch := kept.get(key)) is None:
            n_threads = count_threads(n_jobs, sizes[first:end].sum())
            batch = _joined(in_threads(lay_out, ensemble.trees[first:end], n_threads))
            if is_kept and sizes[:end].sum() <= _KEPT_NODES:
                kept[key] = batch
        yield batch


def _joined(layouts: list[_Layout]) -> _Batch:
    rules, passes, starts = list[np.ndarray](), [], np.zeros(4, np.int64)
    for layout in layouts:
        edge, split, level, value = starts.tolist()
        for rule, n_points in _quadrature(layout.n_points):
            passes.append((edge, len(layout.walk.edges), split, level, value, len(rules), n_points))
            rules.append(rule)
        starts += [len(array) for array in layout.walk[:4]]
    edges, splits, levels, values = (
        _end_to_end([getattr(layout.walk, part) for layout in layouts]) for part in Walk._fields[:4]
    )
    return _Batch(
        Walk(edges, splits, levels, values, layouts[0].walk.n_pure),
        np.array(passes, PASS),
        np.array(rules).ravel(),
        base=np.sum([layout.base for layout in layouts], axis=0),
        n_trees=len(layouts),
        depth=max(layout.depth for layout in layouts),
        most_nodes=max(len(layout.walk.splits) for layout in layouts),
    )


def _end_to_end(arrays: list[np.ndarray]) -> np.ndarray:
    """Join arrays as bytes, since NumPy would copy records a field at a time."""
    return np.concatenate([array.view(np.uint8) for array in arrays]).view(arrays[0].dtype)


def _lay_out(tree: Tree, ensemble: Ensemble, n_columns: int, is_hard: bool) -> _Layout:
    splits, payloads, weights = tree.splits(), tree.payloads(), tree.weights.astype(np.float64)
    edges, n_nodes, n_pure = np.empty(len(splits) - 1, EDGE), len(splits), ensemble.n_pure
    scratch = np.zeros(n_nodes), np.zeros((4, n_nodes), np.int64), np.zeros(n_columns, np.int64)
    list_edges(splits, weights, payloads, scratch, edges)
    values = ensemble.task.votes(tree.values) if is_hard else tree.values
    shares = np.bincount(payloads, weights / weights.sum(), n_pure + len(values))
    base = (shares[n_pure:, None] * values).sum(axis=0)
    base[:n_pure] += shares[:n_pure]
    if isinstance(ensemble.task, Regression):
        values = values - base  # An offset changes no Shapley value, but would take their digits.
    walk = Walk(edges, splits, tree.levels, values.ravel(), n_pure)
    depth, n_distinct = (int(edges[name].max(initial=0)) for name in ("depth", "n_distinct"))
    return _Layout(walk, base, depth, n_points=(n_distinct + 1) // 2)


def _add_block(batch: _Batch, X: Matrix, values: np.ndarray, rows: slice) -> int:
    """Add some trees' terms to some rows' values, and return the number of those rows."""
    n_rows, n_columns, n_cells = values[rows].shape
    width, n_depths = _whole_vectors(n_rows), batch.depth + 1
    sums = np.zeros(batch.most_nodes.bit_length() * n_cells, SUM)
    sums["slot"] = np.arange(len(sums))
    block = Block(
        width,
        n_cells,
        X=np.zeros((n_columns, width)),
        credits=np.zeros((n_columns, n_cells, width)),
        follows=_aligned(n_depths * width),
        reaches=_aligned(n_depths * LANES * width),
        slots=_aligned(len(sums) * LANES * width),
        sums=sums,
        newest=np.empty(n_cells, np.int64),
        path=np.empty(n_depths, np.int64),
        first_sums=np.empty(n_depths, np.int64),
        factors=_aligned(2 * LANES),
    )
    block.X[:, :n_rows] = _dense(X[rows]).T
    add_credits(batch.walk, batch.passes, batch.rules, block)
    values[rows] += block.credits[:, :, :n_rows].transpose(2, 0, 1)
    return n_rows


@functools.lru_cache(maxsize=256)
def _quadrature(n_points: int) -> list[tuple[np.ndarray, int]]:
    """The Gauss-Legendre rule on (0, 1), in parts that fill a vector, each with its number of points."""
    if n_points == 0:
        return []
    roots = roots_legendre(n_points)[0]
    # SciPy's own weights are right to only 10 digits on 1,000 points; these to 12.
    slopes = n_points * (eval_legendre(n_points - 1, roots) - roots * eval_legendre(n_points, roots))
    weights = 2 * (1 - roots) * (1 + roots) / slopes**2
    rule = np.array([1 + roots, 1 - roots, weights]) / 2
    parts = np.array_split(rule, -(-n_points // LANES), axis=1)
    return [(np.pad(part, [(0, 0), (0, LANES - part.shape[1])], "edge"), part.shape[1]) for part in parts]


def _whole_vectors(n_rows: int) -> int:
    return -(-n_rows // LANES) * LANES


def _aligned(size: int) -> np.ndarray:
    """Room for float64 in which no vector straddles two cache lines."""
    room = np.empty(size + LANES)
    return room[-room.ctypes.data // 8 % LANES :][:size]


def _dense(X: Matrix) -> np.ndarray:
    return X if isinstance(X, np.ndarray) else X.toarray()


def _with_level_names(data: np.ndarray, schema: Schema) -> np.ndarray:
    shown = data.astype(object)
    for column, levels in schema.levels.items():
        names = np.array([*levels.tolist(), "(missing)", "(unseen)"], object)
        shown[:, column] = names[np.nan_to_num(data[:, column], nan=-2).astype(np.intp)]
    return shown
