"""Slow, plain answers to check the linear models against."""

from fractions import Fraction

import numpy as np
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
