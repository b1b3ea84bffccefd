"""A classifier's `score`. scikit-learn's own refuses some labels that `fit` takes."""

from typing import Any

import numpy as np
from scipy import sparse

from fastforest._intake import read_weights
from fastforest._intake.targets import code_labels


def accuracy(predicted: np.ndarray, y: Any, sample_weight: Any, owner: str) -> float:
    """The weighted share of the rows whose every output is right."""
    n_rows = len(predicted)
    outputs = np.reshape(predicted, (n_rows, -1)).T
    classes, codes = code_labels(y.toarray() if sparse.issparse(y) else y, n_rows, owner=owner)
    if len(classes) != len(outputs):
        raise ValueError(f"y has {len(classes)} output(s), but this {owner} predicts {len(outputs)}.")
    is_right = np.ones(n_rows, bool)
    for guesses, labels, truth in zip(outputs, classes, codes.T, strict=True):
        if isinstance(labels[0], str) != isinstance(guesses[0], str):
            given, known = labels[:1].tolist()[0], guesses[:1].tolist()[0]
            raise ValueError(
                f"y holds labels such as {given!r}, but this {owner} predicts labels such as {known!r}. "
                "Text never equals a number: convert y."
            )
        is_right &= labels[truth] == guesses
    return float(np.average(is_right, weights=read_weights(sample_weight, n_rows)))
