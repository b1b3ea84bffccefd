"""What the training rows of a causal forest say of its effects: averages, and a test of their variation."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtr, stdtrit

from fastforest._model.least_squares import CollinearError, Fit, regress

POPULATIONS = ("all", "treated", "control", "overlap")
N_KEPT = (
    4  # The columns that an out-of-bag record keeps as a row's targets: those of `Centred` after the first.
)
N_PROBES = 256

# A propensity is near 0 below this, or below a tenth of the treated fraction if that is less. So it is for 1.
_NEAR, _NEAR_SHARE = 0.02, 0.1
_LOW_VARIANCE = 0.05  # Of a treatment that is a number, over its mean.
_MOST_NEAR = 0.01  # Of the rows' weight.
_EXTREME = 0.05  # Of what is near. One row that had so little chance of its treatment could swamp an average.


class Centred(NamedTuple):
    """The training rows. Outcomes and treatments are less their expected values, given X."""

    effects: np.ndarray  # Out of bag.
    outcomes: np.ndarray
    treatments: np.ndarray
    chances: np.ndarray  # The propensities; or for a treatment that is a number, its variances given X.
    clusters: np.ndarray
    weights: np.ndarray
    is_binary: bool

    @classmethod
    def of(cls, cells: np.ndarray, kept: np.ndarray, weights: np.ndarray | None, is_binary: bool) -> Self:
        shares = np.ones(len(kept)) if weights is None else weights / weights.max()
        return cls(cells[:, 0], kept[:, 0], kept[:, 1], kept[:, 2], kept[:, 3], shares, is_binary)

    @property
    def is_usable(self) -> np.ndarray:
        """Whether each row has a weight, and trees that never saw it."""
        return (self.weights > 0) & ~np.isnan(self.effects)

    def only(self, rows: np.ndarray) -> "Centred":
        return Centred._make([*(own[rows] for own in self[:-1]), self.is_binary])  # type: ignore[index]

    @property
    def is_treated(self) -> np.ndarray:
        return self.treatments + self.chances > 0.5

    @property
    def residuals(self) -> np.ndarray:
        """Each outcome less that which is expected under the row's own treatment."""
        return self.outcomes - self.effects * self.treatments

    def lacks_overlap(self, population: str) -> bool:
        """Tell whether too many of a population's rows have next to none to be compared with."""
        if population == "overlap":
            return False
        if not self.is_binary:
            near = _LOW_VARIANCE * np.average(self.chances, weights=self.weights)
            return self._is_thin(self.chances, self.treatments != 0, near)
        arms = {"control": (self.chances, self.is_treated), "treated": (1 - self.chances, ~self.is_treated)}
        return any(
            self._is_thin(chances, is_in, min(_NEAR, _NEAR_SHARE * np.average(is_in, weights=self.weights)))
            for asker, (chances, is_in) in arms.items()
            if population in (asker, "all")
        )

    def _is_thin(self, chances: np.ndarray, is_divided: np.ndarray, near: float) -> bool:
        is_common = np.average(chances <= near, weights=self.weights) > _MOST_NEAR
        return bool(is_common or (chances[is_divided] <= _EXTREME * near).any())

    def scores(self) -> np.ndarray:
        """Return the doubly robust scores: each is an unbiased, noisy estimate of its row's effect."""
        if self.is_binary:
            factors = 1 / np.where(self.is_treated, self.chances, self.chances - 1)
        else:
            factors = self.treatments / np.where(self.treatments == 0, 1.0, self.chances)
        return self.effects + factors * self.residuals

    def regress(self, columns: list[np.ndarray], y: np.ndarray) -> Fit:
        return regress(np.column_stack(columns), y, self.weights, self.clusters)

    def average(self, population: str) -> Fit:
        """Fit the regression whose last coefficient is a population's average effect."""
        ones = np.ones(len(self.effects))
        if population == "all":
            return self.regress([ones], self.scores())
        if population == "overlap":
            return self.regress([ones, self.treatments], self.outcomes)
        # The other arm, weighted by its odds to be like this one, corrects the model's errors.
        sign, is_own = (1, self.is_treated) if population == "treated" else (-1, ~self.is_treated)
        own_chances = self.chances if population == "treated" else 1 - self.chances
        odds = np.divide(own_chances, 1 - own_chances, out=ones.copy(), where=~is_own)
        gains = is_own * self.effects + sign * self.residuals
        return self._replace(weights=self.weights * odds).regress([ones, is_own], gains)

    def calibration(self) -> Fit:
        """Regress the outcomes on the parts that the mean effect, and the differences from it, predict."""
        mean = np.average(self.effects, weights=self.weights)
        return self.regress([self.treatments * mean, self.treatments * (self.effects - mean)], self.outcomes)

    def figures(self) -> dict[str, float]:
        """Return all that a file keeps of the averages and the test. What cannot be estimated is left out."""
        found: dict[str, float] = {}
        for population in POPULATIONS if self.is_binary else ("all", "overlap"):
            try:
                if not self.lacks_overlap(population):
                    found |= _entries(population, self.average(population), -1)
            except CollinearError:  # An arm has no row that is out of bag, or no weight.
                continue
        try:
            fit = self.calibration()
        except CollinearError:  # Every row has one effect.
            return found
        return found | _entries("mean", fit, 0) | _entries("differential", fit, 1)


class Estimate(NamedTuple):
    """One coefficient, as `Centred.figures` has it."""

    value: float
    stderr: float
    degrees: float

    @classmethod
    def among(cls, figures: Mapping[str, float], name: str) -> "Estimate | None":
        keys = [f"{name}_{field}" for field in cls._fields]
        return cls(*(figures[key] for key in keys)) if figures.keys() >= set(keys) else None

    def interval(self, coverage: float = 0.95) -> tuple[float, float]:
        reach = float(stdtrit(max(self.degrees, 1), 0.5 + coverage / 2) * self.stderr)
        return self.value - reach, self.value + reach

    def chance_of_more(self) -> float:
        """Return the one-sided p-value against a true value of 0."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(stdtr(max(self.degrees, 1), -np.float64(self.value) / self.stderr))


def _entries(name: str, fit: Fit, place: int) -> dict[str, float]:
    values = fit.estimates[place], fit.stderrs[place], fit.degrees
    return {f"{name}_{field}": float(value) for field, value in zip(Estimate._fields, values, strict=True)}


def probed_rows(n_rows: int) -> slice:
    """Return the training rows whose predictions by all the trees are kept, to know those again."""
    return slice(0, n_rows, -(-n_rows // N_PROBES))
