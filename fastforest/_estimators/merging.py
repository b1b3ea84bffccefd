"""`merge`: one forest from several."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from fastforest._estimators.forest import Forest
from fastforest._estimators.isolation import IsolationForest
from fastforest._model.blend import BlendedModel, not_one_forest
from fastforest._model.fitted import assign_model, fitted_model
from fastforest._model.merging import merge_models
from fastforest._oob.scoring import with_score
from fastforest._storage.state import kind_of

AnyForest = TypeVar("AnyForest", bound=Forest)


def merge(forests: Iterable[AnyForest]) -> AnyForest:
    """One forest with the trees of several, in order. Each tree predicts as it did, and counts the same.

    The forests need the same columns, outputs, classes and `voting`. They may have been fitted on different
    rows, with different levels: a tree treats a level that its own table lacked as unseen.

    Parameters
    ----------
    forests : fitted forests
        They are left as they are, and share their trees' memory with the result.

    Returns
    -------
    A forest of the first one's class and parameters, with `n_estimators` set to the total.
        It has out-of-bag results, and so intervals or sets, if all the forests have them, from one table
        with the same weights, groups and way of drawing bags. Otherwise its `oob_score` is False.
        Forests that were saved without their training rows get theirs from `restore_training_rows`.
        Any merged forest gets intervals, sets and calibrated probabilities from `recalibrate`.
    """
    if isinstance(forests, Forest):
        raise TypeError("merge takes a list of forests, but was given one forest.")
    members = list(forests)
    if not members:
        raise ValueError("merge needs at least one forest.")
    for index, forest in enumerate(members):
        if isinstance(forest, IsolationForest):
            raise TypeError(
                "Isolation forests cannot be merged, as each has its own offset_. Use warm_start."
            )
        if kind_of(forest) == "CausalForest":
            raise TypeError(
                "A CausalForest cannot be merged, as each centres the outcome and the treatment in its own "
                "way, so their leaves do not add up. Fit one with more trees."
            )
        if not isinstance(forest, Forest):
            raise TypeError(f"merge joins forests, but item {index} is a {type(forest).__name__}.")
        if isinstance(fitted_model(forest), BlendedModel):
            raise TypeError(not_one_forest("merge"))
    model = merge_models([fitted_model(forest) for forest in members])
    merged = type(members[0])(**copy.deepcopy(members[0].get_params(deep=False)))
    merged.n_estimators = len(model.trees)
    if model.out_of_bag is None:
        merged.oob_score = False
    else:
        model = replace(model, out_of_bag=with_score(model.out_of_bag, model.task, merged.oob_score, model))
    assign_model(merged, model)
    return merged
