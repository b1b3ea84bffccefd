"""Named by pickles of release 0.1."""

from fastforest._estimators.pruned import *  # noqa: F403
