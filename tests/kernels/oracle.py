"""The slow twin of the split search: try every split of a node, in extended precision."""

import itertools

import numpy as np

EXTENDED = np.longdouble


def cost(criterion, y, weights):
    """Weight x impurity of some rows, summed over the outputs."""
    return sum(_cost(criterion, column, weights.astype(EXTENDED)) for column in y.reshape(len(y), -1).T)


def _cost(criterion, y, weights):
    total = weights.sum()
    if criterion in ("gini", "entropy", "misclassification"):
        sums = np.sort([weights[y == label].sum() for label in np.unique(y)])
        others = np.array([np.delete(sums, place).sum() for place in range(len(sums))])
        if criterion == "gini":
            return sums @ others / total
        return others[-1] if criterion == "misclassification" else sums @ np.log1p(others / sums) / np.log(2)
    y = y.astype(EXTENDED)
    if criterion == "absolute_error":
        return (np.abs(y[:, None] - y) @ weights).min()
    if criterion == "poisson":
        mean = weights @ y / total
        return np.inf if mean == 0 else weights[y > 0] @ (y[y > 0] * np.log(y[y > 0] / mean))
    y = y - y[weights.argmax()]
    return weights @ (y - weights @ y / total) ** 2


def left_sides(column, is_category):
    """Each way to split a column, as a mask."""
    is_missing = np.isnan(column)
    if is_category:
        levels, codes = np.unique(column, return_inverse=True)
        for sides in itertools.product([False, True], repeat=len(levels) - 1):
            yield np.array([*sides, False])[codes]
        return
    for value in np.unique(column[~is_missing]):
        yield column <= value
        if is_missing.any():
            yield (column <= value) | is_missing


def split_cost(criterion, y, weights, left):
    return cost(criterion, y[left], weights[left]) + cost(criterion, y[~left], weights[~left])


def least_cost(criterion, X, y, weights, categories, min_rows, min_weight):
    """Of the best allowed split; infinite if there is none."""
    costs = [
        split_cost(criterion, y, weights, left)
        for number, column in enumerate(X.T)
        for left in left_sides(column, number in categories)
        if min(left.sum(), (~left).sum()) >= min_rows
        and min(weights[left].sum(), weights[~left].sum()) >= min_weight
    ]
    return min(costs, default=np.inf)


def assert_every_split_is_best(tree, X, y, weights=None, categories=()):
    """Each split is as good as the oracle's, each leaf has to be one, and `tree_` describes its rows."""
    weights = np.ones(len(y)) if weights is None else weights
    X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    nodes, passes = tree.tree_, tree.decision_path(X).toarray().T > 0
    limits = tree.min_samples_leaf, tree.min_weight_fraction_leaf * weights.sum()
    for node, rows in enumerate(passes):
        own = cost(tree.criterion, y[rows], weights[rows])
        assert nodes.n_node_samples[node] == rows.sum()
        np.testing.assert_allclose(nodes.weighted_n_node_samples[node], weights[rows].sum(), rtol=1e-12)
        if nodes.depth[node] == tree.max_depth:
            continue
        best = least_cost(tree.criterion, X[rows], y[rows], weights[rows], categories, *limits)
        if nodes.children_left[node] < 0:
            assert best == np.inf or (y[rows] == y[rows][0]).all(), f"leaf {node} could be split"
            continue
        left = passes[nodes.children_left[node]][rows]
        assert min(left.sum(), (~left).sum()) >= limits[0]
        assert min(weights[rows][left].sum(), weights[rows][~left].sum()) >= limits[1] * (1 - 1e-12)
        found = split_cost(tree.criterion, y[rows], weights[rows], left)
        assert found <= best + 1e-11 * own, f"node {node}: {found} against {best} of {own}"
