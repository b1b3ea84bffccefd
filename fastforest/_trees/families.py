"""Named by pickles of release 0.1."""

from fastforest._estimators.families import *  # noqa: F403
