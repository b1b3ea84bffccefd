"""Generated tables whose effects are known: one design after Wager and Athey, three after Nie and Wager."""

from typing import NamedTuple

import numpy as np

DESIGNS = ("wa", "nw-a", "nw-b", "nw-c")


class Trial(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    treatment: np.ndarray
    effects: np.ndarray

    def take(self, rows: slice) -> "Trial":
        return Trial._make(part[rows] for part in self)


def trial(design: str, seed: int, n_rows: int, n_columns: int = 10, strength: float = 1.0) -> Trial:
    """Draw y = baseline + (treatment - 1/2) x effect + normal noise. `strength` scales the effects."""
    random, shape = np.random.default_rng(seed), (n_rows, n_columns)
    X = random.random(shape) if design in ("wa", "nw-a") else random.standard_normal(shape)
    effects, propensities, baselines = _functions(design, *X.T[:5])
    treatment, effects = (random.random(n_rows) < propensities).astype(float), strength * effects
    return Trial(
        X, baselines + (treatment - 0.5) * effects + random.standard_normal(n_rows), treatment, effects
    )


def _functions(design: str, *columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's effect, propensity and baseline."""
    a, b, c, d, e = columns
    if design == "wa":
        first, second = (1 + 1 / (1 + np.exp(-20 * (x - 1 / 3))) for x in (a, b))
        return first * second, (1 + 20 * a * (1 - a) ** 3) / 4, 2 * a - 1
    if design == "nw-a":
        wave = np.sin(np.pi * a * b)
        return (a + b) / 2, wave.clip(0.1, 0.9), wave + 2 * (c - 0.5) ** 2 + d + 0.5 * e
    if design == "nw-b":
        return a + np.logaddexp(0, b), np.full(len(a), 0.5), np.maximum(a + b, c).clip(0) + (d + e).clip(0)
    return np.ones(len(a)), 1 / (1 + np.exp(b + c)), 2 * np.logaddexp(0, a + b + c)
