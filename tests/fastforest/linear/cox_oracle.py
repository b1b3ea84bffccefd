"""Cox's partial likelihood from its definition, one risk set at a time, and tables to try it on."""

import numpy as np
from scipy import special


def lifetimes(n_rows, n_columns, *, late=False, distinct=12, density=1.0, seed=0):
    """Make X, y and weights. With `distinct` times, events tie with events, censoring and entries."""
    random = np.random.default_rng(seed)
    X = random.normal(1, 1, (n_rows, n_columns)) * (random.random((n_rows, n_columns)) < density)
    times = random.exponential(np.exp(-X[:, :3] @ np.array([1.0, -0.7, 0.4])[:n_columns]))
    ranks = np.argsort(np.argsort(times))
    y = {"event": random.random(n_rows) < 0.7, "time": 1.0 + ranks * (distinct or n_rows) // n_rows}
    if late:
        y["entry"] = np.floor(y["time"] * random.random(n_rows))
    return X, y, random.uniform(0.2, 3, n_rows)


def terms(scores, y, weights, ties):
    """Yield each term's time, its weight, the logarithm of its sum, and each row's share of that sum."""
    events, times = np.asarray(y["event"], bool) & (weights > 0), np.asarray(y["time"])
    for time in np.unique(times[events]):
        is_tied, at_risk = events & (times == time), (y.get("entry", -1) < time) & (times >= time)
        count = is_tied.sum()
        for place in range(count):
            counted = weights * (at_risk - is_tied * (place / count if ties == "efron" else 0))
            logs = np.where(counted > 0, scores + np.log(np.where(counted > 0, counted, 1)), -np.inf)
            total = special.logsumexp(logs)
            yield time, weights[is_tied].mean(), total, np.exp(logs - total)


def loss_and_slopes(X, y, weights, coef, ties):
    """Return minus the mean log partial likelihood, and its gradient."""
    scores, observed = X @ coef, weights * y["event"]
    loss, expected = -observed @ scores, np.zeros(len(scores))
    for _, mass, total, shares in terms(scores, y, weights, ties):
        loss += mass * total
        expected += mass * shares
    return loss / weights.sum(), X.T @ (expected - observed) / weights.sum()


def violation(X, y, weights, coef, ties, l1, l2=0.0):
    """Measure how far the coefficients are from the optimality conditions."""
    slopes = loss_and_slopes(X, y, weights, coef, ties)[1] + l2 * coef
    return np.where(coef != 0, np.abs(slopes + l1 * np.sign(coef)), np.abs(slopes) - l1).max()


def cumulative_hazards(scores, y, weights, ties, at):
    hazards = np.zeros((len(scores), len(at)))
    for time, mass, total, _ in terms(scores, y, weights, ties):
        hazards[:, at >= time] += mass * np.exp(scores - total)[:, None]
    return hazards
