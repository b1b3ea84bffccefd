"""Training rows with times to an event, laid out for the likelihood's compiled solver."""

from typing import Any

import numpy as np
from scipy import sparse

from fastforest.kernels.linear.glm.hessian import hessian
from fastforest.kernels.linear.glm.likelihood import evaluate
from fastforest.linear._descent.families import Cox
from fastforest.linear._descent.likelihood import ALIASED, Likelihood, dependent_columns
from fastforest.linear._descent.risk_sets import Intervals, lay_out
from fastforest.linear._input.rows import Rows


class PartialLikelihood(Likelihood):
    """Cox's partial likelihood. The columns of y are the fields of a `Intervals`.

    No constant added to the scores changes it. So it has no intercept to fit, and yet its columns can be
    centred. The intercept that the solver reports gives the mean row a score of 0.
    """

    def __init__(self, rows: Rows, is_efron: bool, standardize: bool | np.ndarray) -> None:
        super().__init__(rows, Cox(), False, standardize, is_centred=True)
        self._intervals = Intervals(*rows.y.T)
        risks, events = lay_out(self._intervals, self.weights, is_efron)
        self.table, self.fit = self.table._replace(risks=risks), self.fit._replace(events=events)
        self.rounding *= 1 + np.log(self.n_rows)  # A term is about that logarithm.
        if sparse.issparse(rows.X):
            self.shifts = self.weights @ rows.X

    def loss_at(self, coef: np.ndarray) -> float:
        """Bring the rows to the design's coefficients, and return half the mean deviance."""
        return evaluate(self.table, self.fit, np.append(coef, 0.0))

    def log_baseline(self, coef: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Estimate the logarithm of the mean row's cumulative hazard. A term adds its mass over its sum."""
        self.loss_at(coef)
        events, mean_score = self.fit.events, self.weights @ self.fit.scores
        steps = np.log(events.masses / events.floors / events.excesses) - (events.tops - mean_score)
        tie_times = np.empty(len(steps))
        tie_times[events.ties] = self._intervals.times[events.rows]
        n_steps = np.searchsorted(tie_times[events.term_ties], times, side="right")
        return np.append(-np.inf, np.logaddexp.accumulate(steps))[n_steps]

    def aliased(self, columns: np.ndarray) -> np.ndarray:
        """The columns, among these, that add nothing to the others within any risk set."""
        if not columns.size:
            return columns
        self._require_gram_memory(columns.size)
        self.loss_at(np.zeros(self.n_columns))
        places: dict[str, Any] = {
            name: getattr(self.table, name)[columns] for name in ("starts", "ends", "homes")
        }
        gram = hessian(self.table._replace(**places)).reshape(columns.size, -1)
        # A column may vary only between risk sets, or among rows that are in none.
        varies = gram.diagonal() > ALIASED * self.size * self.spreads[columns] ** 2
        varies &= self.spreads[columns] > 0
        return np.append(columns[~varies], columns[varies][dependent_columns(gram[np.ix_(varies, varies)])])
