"""Slow, plain answers to check the linear models against."""

from fractions import Fraction

import numpy as np
from scipy import special
from sklearn.base import clone


def regression(rows, columns, seed=0, density=1.0):
    """X, y and whole-number weights, some of them zero."""
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(rows, columns)) + 1) * rng.uniform(0.5, 3, columns)
    X *= rng.random(X.shape) < density
    y = X[:, :3] @ [2.0, -1.0, 0.5][:columns] + rng.normal(size=rows) + 4
    return X, y, rng.integers(0, 4, rows)


def ridge(X, y, alpha, weights=None, intercept=True):
    """Coefficients and intercept, by least squares with a row added for each penalty."""
    weights = np.ones(len(y)) if weights is None else weights
    x_mean, y_mean = (np.average(each, axis=0, weights=weights) * intercept for each in (X, y))
    roots = np.sqrt(weights)
    stacked = np.vstack([(X - x_mean) * roots[:, None], np.sqrt(alpha) * np.eye(X.shape[1])])
    coef = np.linalg.lstsq(stacked, np.r_[(y - y_mean) * roots, np.zeros(X.shape[1])], rcond=1e-11)[0]
    return coef, y_mean - x_mean @ coef


def exact_ridge(X, y, alpha):
    """In rational arithmetic, with an intercept."""
    table = np.vectorize(Fraction, otypes=[object])(np.c_[X, y])
    table -= table.sum(axis=0) / len(y)
    system = table[:, :-1].T @ table
    for j in range(len(system)):
        system[j, j] += Fraction(alpha)
    for j in range(len(system)):
        system[j] /= system[j, j]
        for other in set(range(len(system))) - {j}:
            system[other] -= system[other, j] * system[j]
    return system[:, -1].astype(float)


def refitted_errors(model, X, y, weights=None):
    """Each row's squared error under a model that did not see it."""
    weights, errors = np.ones(len(y)) if weights is None else weights, []
    for row in range(len(y)):
        rest = np.arange(len(y)) != row
        fitted = clone(model).fit(X[rest], y[rest], weights[rest])
        errors.append(np.mean((fitted.predict(X[[row]]) - y[row]) ** 2))
    return np.array(errors)


def optimality_error(model, X, y, weights=None, l1_ratio=1.0, factors=1.0):
    """How far an elastic net is from its optimality conditions, relative to alpha."""
    weights = np.ones(len(y)) if weights is None else weights
    slope = X.T @ (weights * (y - model.predict(X))) / weights.sum() / model.alpha_
    slope -= factors * (1 - l1_ratio) * model.coef_
    bound = factors * l1_ratio
    return np.where(
        model.coef_ == 0, np.abs(slope) - bound, np.abs(slope - bound * np.sign(model.coef_))
    ).max()


def likelihood_case(family, rows, columns, seed=0, density=1.0):
    """X, y and whole-number weights for "binomial", "multinomial" (three classes) or "poisson"."""
    X, signal, weights = regression(rows, columns, seed, density)
    rng, signal = np.random.default_rng(seed + 1), (signal - signal.mean()) / signal.std()
    if family == "poisson":
        return X, rng.poisson(np.exp(1 + signal / 2)), weights
    cuts = [0] if family == "binomial" else [-0.7, 0.7]
    return X, np.digitize(signal + rng.normal(size=rows), cuts), weights


def likelihood_terms(family, scores, y):
    """Each row's negative log-likelihood, and y less its mean, from (rows, scores) scores."""
    if family == "poisson":
        return np.exp(scores[:, 0]) - y * scores[:, 0], y[:, None] - np.exp(scores)
    if family == "binomial":
        return np.logaddexp(0, scores[:, 0]) - y * scores[:, 0], y[:, None] - special.expit(scores)
    marks = np.eye(scores.shape[1])[y]
    return special.logsumexp(scores, axis=1) - (marks * scores).sum(axis=1), marks - special.softmax(
        scores, 1
    )


def violations(coef, slopes, l1, l2, lower=-np.inf, upper=np.inf):
    """How far each coefficient is from being optimal, which is being a fixed point of the proximal step."""
    step = 1e-3
    moved = coef + step * (slopes - l2 * coef)
    return (
        np.abs(np.clip(np.sign(moved) * np.maximum(np.abs(moved) - step * l1, 0), lower, upper) - coef) / step
    )
