"""What Python needs to know of each likelihood. Its compiled half is in kernels/linear/families."""

from typing import ClassVar, Protocol

import numpy as np
from scipy import special

from fastforest.kernels.linear.families.elementary import MAX_EXPONENT
from fastforest.kernels.linear.glm import likelihood

MAX_LOG_LOSS = -np.log(np.finfo(np.float64).eps)  # For a row of a class that a fold never saw.


class Family(Protocol):
    """A likelihood. `y` is a vector of class codes or counts, and `cells` its (scores, rows) form."""

    code: ClassVar[int]
    runaway: ClassVar[str]  # Why the likelihood may have no maximum.

    def cells(self, y: np.ndarray) -> np.ndarray: ...

    def constants(self, y: np.ndarray) -> np.ndarray:
        """What makes each row's loss zero at a perfect fit."""

    def intercepts(self, means: np.ndarray) -> np.ndarray:
        """The scores that give these means of the cells."""

    def errors(self, scores: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The (rows, candidates) validation errors of (rows, candidates, scores) scores."""

    def error_of(self, loss: np.ndarray) -> np.ndarray:
        """The kernels' loss, on the scale of `errors`."""


class Binomial:
    code: ClassVar[int] = likelihood.BINOMIAL
    runaway: ClassVar[str] = "the unpenalised columns separate the classes, wholly or in part"

    def cells(self, y: np.ndarray) -> np.ndarray:
        return y[None].astype(np.float64)

    def constants(self, y: np.ndarray) -> np.ndarray:
        return np.zeros(len(y))

    def intercepts(self, means: np.ndarray) -> np.ndarray:
        return special.logit(means)

    def errors(self, scores: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.minimum(np.logaddexp(0, scores[..., 0] * (1 - 2 * y)[:, None]), MAX_LOG_LOSS)

    def error_of(self, loss: np.ndarray) -> np.ndarray:
        return loss


class Multinomial(Binomial):
    code = likelihood.MULTINOMIAL

    def __init__(self, n_classes: int) -> None:
        self.n_classes = n_classes

    def cells(self, y: np.ndarray) -> np.ndarray:
        return (np.arange(self.n_classes)[:, None] == y).astype(np.float64)

    def intercepts(self, means: np.ndarray) -> np.ndarray:
        return special.xlogy(1, means / means.max())

    def errors(self, scores: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.minimum(special.logsumexp(scores, axis=2) - scores[np.arange(len(y)), :, y], MAX_LOG_LOSS)


class Poisson:
    code: ClassVar[int] = likelihood.POISSON
    runaway: ClassVar[str] = "the unpenalised columns separate some rows whose counts are all zero"

    def cells(self, y: np.ndarray) -> np.ndarray:
        return y[None].astype(np.float64)

    def constants(self, y: np.ndarray) -> np.ndarray:
        return special.xlogy(y, y) - y

    def intercepts(self, means: np.ndarray) -> np.ndarray:
        return special.xlogy(1, means)

    def errors(self, scores: np.ndarray, y: np.ndarray) -> np.ndarray:
        scores = np.minimum(scores[..., 0], MAX_EXPONENT)
        return self.error_of(np.exp(scores) - y[:, None] * scores + self.constants(y)[:, None])

    def error_of(self, loss: np.ndarray) -> np.ndarray:
        return 2 * loss  # The deviance.


class Cox(Poisson):
    """Events are counts of 0 or 1, with a free baseline. `PartialLikelihood` has what couples the rows."""

    code = likelihood.COX
    runaway = "the unpenalised columns put the events in order, or mark rows that have none"
