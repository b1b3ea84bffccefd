"""The state of the counts by which drift is measured."""

from typing import Any

import numpy as np

from fastforest._intake import Schema, limits
from fastforest._intake.baseline import N_EDGES, Baseline
from fastforest._storage.checks import array, integer, require


def describe_baseline(baseline: Baseline) -> dict[str, Any]:
    counts = [baseline.levels[column] for column in sorted(baseline.levels)]
    return {
        "rows": baseline.n_rows,
        "columns": baseline.columns,
        "edges": baseline.edges,
        "below": baseline.below,
        "levels": np.concatenate([np.empty(0, np.uint16), *counts]),
    }


def restore_baseline(section: Any, schema: Schema) -> Baseline:
    columns, categories = array(section, "columns", "i4", (None,)), sorted(schema.levels)
    is_ascending = (np.diff(columns, prepend=-1, append=schema.n_columns) > 0).all()
    require(is_ascending and not np.isin(columns, categories).any(), "the baseline's 'columns' are wrong")
    edges = array(section, "edges", "f4", (len(columns), N_EDGES))
    require(np.isfinite(edges).all() and (edges[:, 1:] >= edges[:, :-1]).all(), "'edges' do not ascend")
    below = array(section, "below", "u2", (len(columns), 2 * N_EDGES + 1))
    starts = np.cumsum([0, *(len(schema.levels[column]) + 1 for column in categories)]).tolist()
    counts = array(section, "levels", "u2", (starts[-1],))
    levels = {column: counts[starts[i] : starts[i + 1]] for i, column in enumerate(categories)}
    baseline = Baseline(integer(section, "rows", 1, limits.MAX_ROWS), columns, edges, below, levels)
    most = max([below.max(initial=0), *(own.sum() for own in levels.values())])
    is_counted = most <= baseline.n_sampled and (below[:, 1:] >= below[:, :-1]).all()
    require(is_counted, "the baseline's counts are out of range")
    return baseline
