"""Pickles of release 0.1 import this name. `_migrations.modules` supplies what they look for under it."""

import fastforest._migrations.modules  # noqa: F401
