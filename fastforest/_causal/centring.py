"""Taking from the outcome and the treatment what honest forests predict of them out of bag."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastforest._fit.settings import Settings
from fastforest._fit.training import Training
from fastforest._growth.dispatch import grow_trees
from fastforest._intake.targets import read_column, to_floats
from fastforest._learners.forest import plan_forest
from fastforest._model.bags import Bags
from fastforest._model.ensemble import Ensemble
from fastforest._oob.sums import OutOfBagSums
from fastforest._tasks.causal import Causal, check_size
from fastforest._tasks.regression import Regression
from fastforest.kernels.criteria import by_name

_FEWEST_TREES, _FEWEST_GROUPS = 50, 100
_LEAF_ROWS = 5
_MOST_ROWS = 100_000  # Of one tree. A random treatment is pure noise, on which a large tree grows very deep.


class Known(NamedTuple):
    """The expected values, given X, that the user has. A forest estimates each that is None."""

    outcome: np.ndarray | None = None
    propensity: np.ndarray | None = None

    @classmethod
    def read(cls, outcome: Any, propensity: Any, training: Training) -> "Known":
        known = cls(
            _read(outcome, "outcome", training.n_rows), _read(propensity, "propensity", training.n_rows)
        )
        chances = known.propensity
        if chances is not None and is_binary(training) and (is_bad := (chances < 0) | (chances > 1)).any():
            row = is_bad.argmax()
            raise ValueError(
                f"propensity is the probability of the treatment's second value, but it is {chances[row]} in "
                f"row {row}."
            )
        return known


def _read(given: Any, name: str, n_rows: int) -> np.ndarray | None:
    if given is None:
        return None
    column = read_column(np.full(n_rows, given) if np.isscalar(given) else given, name, n_rows)
    return check_size(to_floats(column, name).astype(np.float64), name)


def is_binary(training: Training) -> bool:
    assert isinstance(training.task, Causal)
    return training.task.arms is not None


class Centring:
    """The forests that centre one table. Each has a quarter as many trees as the causal forest."""

    def __init__(
        self,
        training: Training,
        settings: Settings,
        bags: Bags,
        known: Known,
        n_trees: int,
        n_jobs: int | None,
    ) -> None:
        self._training, self._known, self._n_jobs = training, known, n_jobs
        n_draws = min(bags.n_draws, max(_MOST_ROWS * bags.n_units // bags.n_rows, _FEWEST_GROUPS))
        self._bags = Bags(bags.n_rows, bags.n_units, n_draws, False, bags.units)
        # Whichever columns the effects are to be sought in, a confounder may be any of them.
        self._settings = replace(
            settings, criterion=by_name("squared_error"), column_weights=None, always_columns=()
        )
        self._each = max(n_trees // 4, _FEWEST_TREES)
        self.n_trees = self._each * (sum(own is None for own in known) + (not is_binary(training)))

    def centre(self, seed: int, report: Callable[[float], None]) -> np.ndarray:
        """Return the columns that `Centred` keeps of each row."""
        training, (outcomes, treatments), (outcome, propensity) = (
            self._training,
            self._training.y.T,
            self._known,
        )
        words = np.random.SeedSequence(seed).generate_state(3 * self._each, np.uint64)
        seeds = (words >> np.uint64(1)).reshape(3, -1).tolist()
        if outcome is None:
            outcome = self._expected(outcomes, _LEAF_ROWS, seeds[0], report)
        if propensity is None:
            propensity = self._expected(treatments, self._treatment_leaf(), seeds[1], report)
        chances = propensity
        if not is_binary(training):
            chances = self._expected((treatments - propensity) ** 2, _LEAF_ROWS, seeds[2], report)
        clusters = np.arange(training.n_rows) if self._bags.units is None else self._bags.units
        return np.column_stack([outcomes - outcome, treatments - propensity, chances, clusters])

    def _treatment_leaf(self) -> int:
        """Choose leaves that hold about one row of the rarer arm, so that no propensity is 0 by chance."""
        if not is_binary(self._training):
            return _LEAF_ROWS
        treated = self._training.y[:, 1].mean()
        return max(math.ceil(1 / min(treated, 1 - treated)), _LEAF_ROWS)

    def _expected(
        self, values: np.ndarray, leaf_rows: int, seeds: list[int], report: Callable[[float], None]
    ) -> np.ndarray:
        training = replace(self._training, y=values[:, None].copy(), task=Regression(1))
        settings = replace(
            self._settings, min_leaf=leaf_rows, min_split=2 * leaf_rows, max_depth=training.n_rows
        )
        plan = plan_forest(training, settings, training.weights, self._bags, self._n_jobs)
        sums = OutOfBagSums(training.matrix, self._bags, 1, False, self._n_jobs)
        sums.add(Ensemble(grow_trees(plan, seeds, self._n_jobs, report), training.task))
        return np.where(sums.counts > 0, sums.means()[:, 0], np.average(values, weights=training.weights))
