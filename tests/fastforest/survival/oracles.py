"""The definitions, worked out one time at a time and in extended precision; and tables to try them on."""

import numpy as np

from tests.kernels.oracle import EXTENDED, left_sides


def lifetimes(event, time, entry=None, kind=bool):
    columns = {"event": np.asarray(event, kind), "time": np.asarray(time, float)}
    columns |= {} if entry is None else {"entry": np.asarray(entry, float)}
    return np.rec.fromarrays([*columns.values()], names=",".join(columns)).view(np.ndarray)


def entries(y):
    return y["entry"] if "entry" in y.dtype.names else np.full(len(y), -1.0)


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


def varied_table(seed, n_rows, n_times=None, is_late=True, n_causes=None):
    """A `table` with late entries, or causes, or both. With `n_times`, entries tie with times too."""
    (X, y), random = table(seed, n_rows, n_times), np.random.default_rng(seed + 1)
    time, event = y["time"] + bool(n_times), y["event"]
    entry = time * random.random(n_rows) * (random.random(n_rows) < 0.8)
    if n_causes:
        event = event * (1 + (random.integers(0, 3, n_rows) // 2 + X[:, 1].astype(int)) % n_causes)
    return X, lifetimes(
        event, time, (np.floor(entry) if n_times else entry) if is_late else None, event.dtype
    )


def risk_sets(y, weights, cause=1):
    """The event times; and for each, every row's weight if it is at risk, and if it fails of the cause."""
    times = np.unique(y["time"][y["event"] != 0])[:, None]
    weights = weights.astype(EXTENDED)
    is_at_risk, is_failing = (entries(y) < times) & (y["time"] >= times), y["time"] == times
    return times[:, 0], is_at_risk * weights, (is_failing & (y["event"] == cause)) * weights


def log_rank(y, weights, lefts, subject=1.0, cause_weights=None):
    """The weighted sum of the causes' statistics, for each mask of left rows; -inf if none has a variance."""
    shares = {cause: (cause_weights or {}).get(cause, 1) for cause in {1, *y["event"].tolist()} - {0}}
    each = np.array(
        [share * _statistic(y, weights, lefts, subject, c) for c, share in shares.items() if share]
    )
    each = each.reshape(len(each), len(np.atleast_2d(lefts)))
    return np.where((each > -np.inf).any(axis=0), each.clip(0).sum(axis=0), -np.inf)


def _statistic(y, weights, lefts, subject, cause):
    _, at_risk, failing = risk_sets(y, weights, cause)
    lefts = np.atleast_2d(lefts)
    left, right, total = lefts @ at_risk.T, ~lefts @ at_risk.T, at_risk.sum(axis=1)
    excess = ((lefts @ failing.T * right - ~lefts @ failing.T * left) / total).sum(axis=1)
    survivors = (at_risk - failing).sum(axis=1)
    products = failing.sum(axis=1) * survivors
    factors = products / total**2 / np.where(products > 0, total - subject, 1)
    variance = (left * right) @ factors
    return np.where(variance > 0, excess**2 / np.where(variance > 0, variance, 1), -np.inf)


def assert_every_split_is_best(tree, X, y, weights=None):
    weights = np.ones(len(y)) if weights is None else weights
    X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    nodes, passes, subject = tree.tree_, tree.decision_path(X).toarray().T > 0, min(weights.min(), 1)
    scoring = subject, getattr(tree, "cause_weights", None)
    for node, rows in enumerate(passes):
        assert nodes.n_node_samples[node] == rows.sum()
        if nodes.depth[node] == tree.max_depth or rows.sum() < tree.min_samples_split:
            continue
        lefts = np.array([left for column in X[rows].T for left in left_sides(column, False)])
        lighter = np.minimum(lefts @ weights[rows], ~lefts @ weights[rows])
        has_room = np.minimum(lefts.sum(axis=1), (~lefts).sum(axis=1)) >= tree.min_samples_leaf
        has_room &= lighter >= tree.min_weight_fraction_leaf * weights.sum()
        best = log_rank(y[rows], weights[rows], lefts[has_room], *scoring).max(initial=-np.inf)
        if nodes.children_left[node] < 0:
            assert best == -np.inf, f"leaf {node} could be split"
            continue
        left = passes[nodes.children_left[node]][rows]
        assert (lefts[has_room] == left).all(axis=1).any() or (lefts[has_room] != left).all(axis=1).any()
        (found,) = log_rank(y[rows], weights[rows], left, *scoring)
        assert found >= best - 1e-10 * best - 1e-13 * weights[rows].sum(), (
            f"node {node}: {found} against {best}"
        )


def curves(y, weights, times):
    """Kaplan-Meier and Nelson-Aalen."""
    event_times, at_risk, failing = risk_sets(y, weights)
    hazards = (failing.sum(axis=1) / at_risk.sum(axis=1)).astype(float) * (event_times <= times[:, None])
    return (1 - hazards).prod(axis=1), hazards.sum(axis=1)


def incidences(y, weights, times, causes):
    """Aalen-Johansen, as causes x times: the product of the matrices of transitions."""
    event_times, at_risk, _ = risk_sets(y, weights)
    hazards = np.array(
        [risk_sets(y, weights, cause)[2].sum(axis=1) / at_risk.sum(axis=1) for cause in causes]
    )
    states = [np.eye(len(causes) + 1)[0]]
    for own in hazards.T.astype(float):
        transitions = np.eye(len(causes) + 1)
        transitions[0] = 1 - own.sum(), *own
        states.append(states[-1] @ transitions)
    return np.array(states)[np.searchsorted(event_times, times, side="right"), 1:].T


def concordance(y, risks, weights, cause=1):
    time, event = y["time"], y["event"] == cause
    outlives = (time[:, None] < time) | ((time[:, None] == time) & ~event) | ((y["event"] != 0) & ~event)
    is_comparable = event[:, None] & outlives & (entries(y) < time[:, None])
    pairs = is_comparable * np.outer(weights, weights)
    return (pairs * (np.sign(risks[:, None] - risks) + 1) / 2).sum() / pairs.sum()
