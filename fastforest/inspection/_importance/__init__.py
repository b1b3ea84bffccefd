"""Feature importance: by permutation, by corrected impurity, and Boruta-style selection."""

# Pickles of release 0.1 look for Importances here.
from fastforest.inspection._importance.permutation import Importances as Importances
