"""Permutation importance of a whole blend, whose trees mean nothing one by one."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from fastforest._auto.honest import predictor_without
from fastforest._auto.targets import Targets
from fastforest._evaluation.metrics import Metric
from fastforest._fit.training import Training
from fastforest._model.blend import BlendedModel
from fastforest.inspection._importance.metric_rises import shuffled_columns

FOLDS = 5
_SHUFFLED_ROWS, _FEWEST_ROWS = 40_000, 400  # In a fold: over all the groups of columns, and for each.


def fold_rises(
    model: BlendedModel, training: Training, members: sparse.csr_array, metric: Metric | None, stream: int
) -> Iterator[np.ndarray]:
    """Yield for each fold the rise in its honest error when each group of columns is shuffled."""
    assert model.bags is not None
    targets, random = Targets.of(training, model.bags), np.random.default_rng(stream)
    table = training.matrix if isinstance(training.matrix, np.ndarray) else training.matrix.tocsr()
    is_used = np.zeros(training.schema.n_columns, bool)
    for splits in (tree.splits() for tree in model.trees):
        is_used[splits["column"][splits["child"] > 0]] = True
    groups, folds = np.flatnonzero(members @ is_used), targets.folds(FOLDS)
    scored, loss = np.flatnonzero(targets.weights), model.task.mean_loss if metric is None else metric.loss
    most = max(_SHUFFLED_ROWS // max(len(groups), 1), _FEWEST_ROWS)

    def rises_of(fold: int) -> np.ndarray:
        rows, rises = random.permutation(scored[folds[scored] == fold])[:most], np.zeros(members.shape[0])
        if len(rows) in (0, len(scored)):
            return rises + np.nan
        predict = predictor_without(model, training, targets, folds == fold, rows)
        # Donors come from the whole table, since a fold of few groups has few of a group's values.
        X, donated = table[rows], table[random.choice(scored, len(rows), replace=False)]
        cells = predict(X)
        if not (is_known := ~np.isnan(cells[:, 0])).any():
            return rises + np.nan
        truth = (
            training.y[rows[is_known]],
            None if training.weights is None else targets.weights[rows[is_known]],
        )
        before = loss(cells[is_known], *truth)
        for group in groups:
            columns = members.indices[members.indptr[group] : members.indptr[group + 1]]
            with shuffled_columns(X, donated, columns) as shuffled:
                rises[group] = loss(predict(shuffled)[is_known], *truth) - before
        return rises if np.isfinite(before + rises).all() else rises + np.nan

    return map(rises_of, range(FOLDS))
