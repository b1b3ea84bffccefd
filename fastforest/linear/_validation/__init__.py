"""Choosing among candidates: by folds, a validation set or leave-one-out."""
