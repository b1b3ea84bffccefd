"""Named by pickles of release 0.1."""

from fastforest._estimators.single import *  # noqa: F403
