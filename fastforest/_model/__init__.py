"""The fitted model: its trees, their pruning and their printing."""
