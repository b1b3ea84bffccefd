"""The definitions, worked out one time at a time and in extended precision; and tables to try them on."""

import numpy as np

from tests.kernels.oracle import EXTENDED, left_sides


def lifetimes(event, time):
    return np.rec.fromarrays([np.asarray(event, bool), np.asarray(time, float)], names="event,time").view(
        np.ndarray
    )


def table(seed, n_rows, n_times=None, n_columns=3):
    """Columns of many, few and two values. With `n_times`, the times tie, and some are 0."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_columns))
    X[:, 1], X[:, 2] = X[:, 1].round(), X[:, 2] > 0.5
    ends, exits = random.exponential(np.exp(-X[:, 0] - X[:, 2])), random.exponential(2, n_rows)
    time = np.minimum(ends, exits)
    if n_times:
        time = time.argsort().argsort() * n_times // n_rows
    return X, lifetimes(ends <= exits, time)


def risk_sets(y, weights):
    """The event times; and for each, every row's weight if it is at risk, and if it fails."""
    times = np.unique(y["time"][y["event"]])[:, None]
    weights = weights.astype(EXTENDED)
    return times[:, 0], (y["time"] >= times) * weights, ((y["time"] == times) & y["event"]) * weights


def log_rank(y, weights, lefts, subject=1.0):
    """The statistic of each mask of left rows; -inf where it has no variance."""
    _, at_risk, failing = risk_sets(y, weights)
    lefts = np.atleast_2d(lefts)
    left, right, total = lefts @ at_risk.T, ~lefts @ at_risk.T, at_risk.sum(axis=1)
    excess = ((lefts @ failing.T * right - ~lefts @ failing.T * left) / total).sum(axis=1)
    survivors = (at_risk - failing).sum(axis=1)
    factors = failing.sum(axis=1) * survivors / total**2 / np.where(survivors > 0, total - subject, 1)
    variance = (left * right) @ factors
    return np.where(variance > 0, excess**2 / np.where(variance > 0, variance, 1), -np.inf)


def assert_every_split_is_best(tree, X, y, weights=None):
    weights = np.ones(len(y)) if weights is None else weights
    X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    nodes, passes, subject = tree.tree_, tree.decision_path(X).toarray().T > 0, min(weights.min(), 1)
    for node, rows in enumerate(passes):
        assert nodes.n_node_samples[node] == rows.sum()
        if nodes.depth[node] == tree.max_depth or rows.sum() < tree.min_samples_split:
            continue
        lefts = np.array([left for column in X[rows].T for left in left_sides(column, False)])
        lighter = np.minimum(lefts @ weights[rows], ~lefts @ weights[rows])
        has_room = np.minimum(lefts.sum(axis=1), (~lefts).sum(axis=1)) >= tree.min_samples_leaf
        has_room &= lighter >= tree.min_weight_fraction_leaf * weights.sum()
        best = log_rank(y[rows], weights[rows], lefts[has_room], subject).max(initial=-np.inf)
        if nodes.children_left[node] < 0:
            assert best == -np.inf, f"leaf {node} could be split"
            continue
        left = passes[nodes.children_left[node]][rows]
        assert (lefts[has_room] == left).all(axis=1).any() or (lefts[has_room] != left).all(axis=1).any()
        (found,) = log_rank(y[rows], weights[rows], left, subject)
        assert found >= best - 1e-10 * best - 1e-13 * weights[rows].sum(), (
            f"node {node}: {found} against {best}"
        )


def curves(y, weights, times):
    """Kaplan-Meier and Nelson-Aalen."""
    event_times, at_risk, failing = risk_sets(y, weights)
    hazards = (failing.sum(axis=1) / at_risk.sum(axis=1)).astype(float) * (event_times <= times[:, None])
    return (1 - hazards).prod(axis=1), hazards.sum(axis=1)


def concordance(y, risks, weights):
    time, event = y["time"], y["event"]
    is_comparable = event[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~event))
    pairs = is_comparable * np.outer(weights, weights)
    return (pairs * (np.sign(risks[:, None] - risks) + 1) / 2).sum() / pairs.sum()
