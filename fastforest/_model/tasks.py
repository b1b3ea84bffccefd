"""Pickles of release 0.2 look here for the tasks. Nothing else imports this name."""

from fastforest._tasks.classification import Classification  # noqa: F401
from fastforest._tasks.quantiles import Quantiles  # noqa: F401
from fastforest._tasks.regression import Regression  # noqa: F401
from fastforest._tasks.survival import Survival  # noqa: F401
