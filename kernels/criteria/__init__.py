"""The criteria by which splits are chosen. Each is one module, and one entry in this table."""

from fastforest.kernels.criteria.absolute_error import AbsoluteError
from fastforest.kernels.criteria.base import Criterion
from fastforest.kernels.criteria.effects import Effects
from fastforest.kernels.criteria.entropy import Entropy
from fastforest.kernels.criteria.gini import Gini
from fastforest.kernels.criteria.log_rank import CausesLogRank, LogRank
from fastforest.kernels.criteria.misclassification import Misclassification
from fastforest.kernels.criteria.poisson import Poisson
from fastforest.kernels.criteria.squared_error import SquaredError

CRITERIA: tuple[Criterion, ...] = (
    SquaredError(),
    Poisson(),
    AbsoluteError(),
    Gini(),
    Entropy(),
    Misclassification(),
    Effects(),
    LogRank(),
    CausesLogRank(),
)


def by_name(name: str) -> Criterion:
    return next(criterion for criterion in CRITERIA if name in criterion.names)


def by_number(number: int) -> Criterion:
    return next(criterion for criterion in CRITERIA if criterion.number == number)


def for_task(task: str) -> list[Criterion]:
    return [criterion for criterion in CRITERIA if criterion.task == task]
