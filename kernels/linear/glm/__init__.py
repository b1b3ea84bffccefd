"""Penalised likelihoods, by proximal Newton. Read `path.py`, then `solve.py`."""
