"""Polynomial regression."""

import itertools
import math
from dataclasses import field
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastforest._plumbing.checks import check_count
from fastforest._plumbing.parameters import describe, with_parameters
from fastforest.linear._basis import BasisModel, Solve
from fastforest.linear._input.checks import as_list, check_flag
from fastforest.linear._input.rows import Rows

MAX_TERMS = 1_000_000


@with_parameters
class PolynomialRegression(BasisModel):
    """Least squares or ridge on all products of the columns up to a degree.

    `cv` and `rule` are used when `degree` or `alpha` is a list. "1se" prefers a lower degree, then a larger
    alpha.

    Attributes
    ----------
    degree_, alpha_
        The values used.
    powers_ : ndarray of shape (terms, features)
        The exponents in each term, lowest degree first.
    coef_, intercept_, coef_names_, degrees_of_freedom_
        As in `Ridge`, for the terms in your units.
    degrees_, alphas_, cv_mean_, cv_stderr_, train_mean_
        After a choice. The errors have one axis for each list, degree first.
    """

    _shape_name = "degree"
    degrees_: ClassVar[np.ndarray]

    degree: Any = field(default=2, kw_only=False)
    alpha: Any = field(default=0.0, kw_only=False)
    standardize: bool = True
    _descriptions = describe(
        degree=("int or list of int", "The most factors in a term."),
        alpha=("float or list of float", "The ridge penalty on the terms' coefficients."),
        standardize=(
            "bool",
            "Penalise the coefficients of terms scaled to unit variance, as is always done for terms with a "
            "date or a duration.",
            check_flag,
        ),
    )

    @property
    def _scaled_columns(self) -> bool | np.ndarray:
        return bool(self.standardize) or np.any(self.powers_[:, self._encoding.is_time], axis=1)

    @property
    def powers_(self) -> np.ndarray:
        if "powers_" not in vars(self):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute 'powers_'")
        return vars(self)["powers_"]

    @powers_.setter
    def powers_(self, powers: np.ndarray) -> None:
        """Nearly all powers are zero, so a prediction works from lists of the others."""
        self.__dict__["powers_"] = powers
        self._factors, self._terms = _factors_of(powers)

    @powers_.deleter
    def powers_(self) -> None:
        del self.__dict__["powers_"]

    def _shapes(self, rows: Rows) -> np.ndarray:
        least = 0 if self.fit_intercept else 1
        degrees = [check_count(degree, "degree", least) for degree in as_list(self.degree, "degree")]
        n_rows, width = rows.X.shape
        what, advice = f"Degree {max(degrees)} in {width} columns", "Lower the degree or use RBFRegression."
        if max(degrees) > MAX_TERMS or (terms := math.comb(width + max(degrees), width)) > MAX_TERMS:
            raise ValueError(f"{what} has over {MAX_TERMS:,} terms, which is the limit. {advice}")
        self._require_memory(terms * (3 * n_rows + width) + 7 * min(terms, n_rows) ** 2, what, advice)
        return np.array(degrees)

    def _prepare(self, rows: Rows, shape: Any, penalised: bool, solve: Solve) -> Any:
        self.degree_ = int(shape)
        self.powers_ = self._powers(rows.X.shape[1])
        self._origin = zeros = np.zeros(rows.X.shape[1])
        if penalised or not self.fit_intercept:
            return solve(self._feature_problem(rows))
        # Powers of x - origin span the same curves and are far better conditioned. A value from
        # the column keeps the subtraction exact for whole numbers and for large offsets.
        origin = np.quantile(rows.X, 0.5, axis=0, method="lower")
        self._origin = origin = np.where(self._encoding.is_indicator, 0, origin)
        shifted = solve(self._feature_problem(rows))
        if shifted.rank == len(self.powers_):
            return shifted
        # Many curves fit. The one with the smallest coefficients is in the user's own powers.
        self._origin = zeros
        if (plain := solve(self._feature_problem(rows))).rank >= shifted.rank:
            return plain
        self._origin = origin
        return shifted

    def _powers(self, width: int) -> np.ndarray:
        """List the terms' powers, less the products of one column's indicators, which are zero or repeats."""
        sources, indicator = self._encoding.sources.tolist(), self._encoding.is_indicator.tolist()
        terms = [
            np.bincount(term, minlength=width)
            for degree in range(1, self.degree_ + 1)
            for term in itertools.combinations_with_replacement(range(width), degree)
            if not any(indicator[b] and sources[a] == sources[b] for a, b in itertools.combinations(term, 2))
        ]
        return np.array(terms, np.int32).reshape(-1, width)

    def _features(self, design: np.ndarray) -> np.ndarray:
        shifted, (columns, powers) = (design - self._origin).T, self._factors.T
        factors = np.ones((len(columns) + 1, len(design)))
        features = np.ones((len(self._terms), len(design)))
        with np.errstate(over="ignore", invalid="ignore"):
            for power in np.unique(powers):
                chosen = np.flatnonzero(powers == power)
                factors[chosen] = shifted[columns[chosen]] ** float(power)
            for places in self._terms.T:
                features *= factors[places]
        if not np.isfinite(features).all():
            raise ValueError(
                f"X to the power {self.degree_} overflows float64. Rescale X or lower the degree."
            )
        return features.T

    def _fit(self, rows: Rows, groups: Any = None, **options: Any) -> None:
        super()._fit(rows, groups)
        if self._origin.any():
            self._keep(*self._expand())

    def _expand(self) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients of powers of x from those of x - origin, by the binomial theorem."""
        terms = [(0,) * len(self._origin), *map(tuple, self.powers_.tolist())]
        places = {term: place for place, term in enumerate(terms)}
        coefs = np.vstack([self.intercept_, np.atleast_2d(self.coef_).T])
        for column in np.flatnonzero(self._origin):
            for place in np.flatnonzero(self.powers_[:, column]) + 1:  # Lower terms come first.
                term = terms[place]
                for power in range(term[column]):
                    factor = math.comb(term[column], power) * (-self._origin[column]) ** (
                        term[column] - power
                    )
                    coefs[places[(*term[:column], power, *term[column + 1 :])]] += factor * coefs[place]
        return coefs[1:], coefs[0]

    @property
    def coef_names_(self) -> list[str]:
        """The terms, such as "age^2 height"."""
        check_is_fitted(self)
        names = self._encoding.names
        return [
            " ".join(names[j] + f"^{powers[j]}" * int(powers[j] > 1) for j in np.flatnonzero(powers))
            for powers in self.powers_
        ]


def _factors_of(powers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct (column, power) pairs, and each term's places among them, padded with -1."""
    terms, columns = np.nonzero(powers)
    factors, places = np.unique(
        np.column_stack([columns, powers[terms, columns]]), axis=0, return_inverse=True
    )
    turns = np.arange(terms.size) - np.searchsorted(terms, terms)
    table = np.full((len(powers), turns.max(initial=-1) + 1), -1)
    table[terms, turns] = places.ravel()
    return factors, table
