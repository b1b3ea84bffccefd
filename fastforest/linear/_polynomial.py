"""Polynomial regression."""

import itertools
import math
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastforest._checks import check_count
from fastforest.linear._basis import BasisModel
from fastforest.linear._design import Rows, design_names, source_columns
from fastforest.linear._parameters import as_list
from fastforest.linear._spectrum import Spectrum

MAX_TERMS = 1_000_000


class PolynomialRegression(BasisModel):
    """Least squares or ridge on all products of the columns up to a degree.

    Parameters
    ----------
    degree : int or list of int, default=2
    alpha : float or list of float, default=0.0
        The ridge penalty on the terms' coefficients.
    cv, rule, n_jobs, random_state
        As in `RidgeCV`, but 5 folds by default; used when `degree` or `alpha` is a list.
        "1se" prefers a lower degree, then a larger alpha.
    standardize : bool, default=False
        Penalise the coefficients of terms scaled to unit variance.
    fit_intercept, categorical_features
        As in `LinearRegression`.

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

    def __init__(
        self,
        degree: Any = 2,
        alpha: Any = 0.0,
        *,
        cv: Any = 5,
        rule: str = "min",
        fit_intercept: bool = True,
        standardize: bool = False,
        categorical_features: Any = "auto",
        n_jobs: int | None = -1,
        random_state: Any = 0,
    ) -> None:
        self.degree = degree
        self.alpha = alpha
        self.cv = cv
        self.rule = rule
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _shapes(self, rows: Rows) -> np.ndarray:
        least = 0 if self.fit_intercept else 1
        degrees = [check_count(degree, "degree", least) for degree in as_list(self.degree, "degree")]
        n_rows, width = rows.X.shape
        what, advice = f"Degree {max(degrees)} in {width} columns", "Lower the degree or use RBFRegression."
        if max(degrees) > MAX_TERMS or (terms := math.comb(width + max(degrees), width)) > MAX_TERMS:
            raise ValueError(f"{what} has over {MAX_TERMS:,} terms, which is the limit. {advice}")
        self._require_memory(terms * (3 * n_rows + width) + 7 * min(terms, n_rows) ** 2, what, advice)
        return np.array(degrees)

    def _prepare(self, rows: Rows, shape: Any, penalised: bool) -> Spectrum:
        self.degree_ = int(shape)
        self.powers_ = self._powers(rows.X.shape[1])
        self._origin = zeros = np.zeros(rows.X.shape[1])
        if penalised or not self.fit_intercept:
            return self._decompose(rows)
        # Powers of x - origin span the same curves and are far better conditioned. A value from
        # the column keeps the subtraction exact for whole numbers and for large offsets.
        origin = np.quantile(rows.X, 0.5, axis=0, method="lower")
        self._origin = origin = np.where(self._is_indicator(), 0, origin)
        shifted = self._decompose(rows)
        if shifted.rank == len(self.powers_):
            return shifted
        # Many curves fit. The one with the smallest coefficients is in the user's own powers.
        self._origin = zeros
        if (plain := self._decompose(rows)).rank >= shifted.rank:
            return plain
        self._origin = origin
        return shifted

    def _is_indicator(self) -> np.ndarray:
        return np.isin(source_columns(self._schema), list(self._schema.levels))

    def _powers(self, width: int) -> np.ndarray:
        """Products of one category's indicators are left out: each is zero or a repeat."""
        sources, indicator = source_columns(self._schema), self._is_indicator()
        terms = [
            np.bincount(term, minlength=width)
            for degree in range(1, self.degree_ + 1)
            for term in itertools.combinations_with_replacement(range(width), degree)
            if not any(indicator[a] and sources[a] == sources[b] for a, b in itertools.pairwise(term))
        ]
        return np.array(terms, np.int32).reshape(-1, width)

    def _features(self, design: np.ndarray) -> np.ndarray:
        features = np.ones((len(self.powers_), len(design)))
        with np.errstate(over="ignore", invalid="ignore"):
            for values, powers in zip((design - self._origin).T, self.powers_.T, strict=True):
                for power in np.unique(powers[powers > 0]):
                    features[powers == power] *= values ** float(power)
        if not np.isfinite(features).all():
            raise ValueError(
                f"X to the power {self.degree_} overflows float64. Rescale X or lower the degree."
            )
        return features.T

    def _has_closed_form(self, penalised: bool) -> bool:
        return not self.standardize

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
        names = design_names(self._schema)
        return [
            " ".join(names[j] + f"^{powers[j]}" * int(powers[j] > 1) for j in np.flatnonzero(powers))
            for powers in self.powers_
        ]
