"""Checks that the functions here share: of the forest, of its training table, and of counts."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from fastforest._dataset.dataset import Dataset, check_alone
from fastforest._estimators.forest import Forest
from fastforest._fit.training import Training
from fastforest._memory import limit_in_bytes
from fastforest._model.fitted import FittedModel, fitted_model


def check_forest(forest: Any, caller: str) -> None:
    if not isinstance(forest, Forest):
        raise TypeError(f"{caller} takes a forest from fastforest, not a {type(forest).__name__}.")


def forest_model(forest: Any, caller: str) -> FittedModel:
    check_forest(forest, caller)
    return fitted_model(forest)


def draw_stream(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**63, dtype=np.int64))


def no_bags(caller: str) -> ValueError:
    return ValueError(
        f"{caller} needs out-of-bag rows, but a forest with bootstrap=False has no bags. Set bootstrap=True."
    )


def no_rows_left_out(scoring: Any = None) -> ValueError:
    if scoring is not None:
        return ValueError(
            f"The metric {scoring!r} has no value on the out-of-bag rows: there are none, or they lack a "
            "class or an event. Lower max_samples."
        )
    return ValueError("No row is out of bag: every bag holds every row. Lower max_samples.")


def copy_with(forest: Forest, **parameters: Any) -> Any:
    """An unfitted forest with the same parameters but for these."""
    return clone(forest).set_params(**parameters)


def scoring_weights(training: Training) -> np.ndarray:
    """Each row's weight in an error. The largest is 1, so that no weighted sum overflows."""
    return np.ones(training.n_rows) if training.weights is None else training.weights / training.weights.max()


def fitted_table(
    forest: FittedModel,
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    caller: str,
    *,
    needs_bags: bool = True,
) -> Training:
    """The arguments of the forest's `fit`, read again. Any others are refused."""
    fitted = forest.fingerprint
    if fitted is None:
        raise ValueError(
            f"{caller} needs one training table, but this forest's trees were fitted on different tables or "
            "bags, by merge or warm_start."
        )
    if needs_bags and forest.bags is None:
        raise no_bags(caller)
    refusal = f"{caller} needs the table that the forest was fitted on, in the same order, but"
    if isinstance(X, Dataset):
        check_alone(y=y, sample_weight=sample_weight, groups=groups)
        training = X._file.training(type(forest.task), forest.usage.owner, limit_in_bytes(None))
        if training.schema != forest.schema:
            raise ValueError(f"{refusal} X differs in its columns or their levels.")
        _check_rows(training.n_rows, fitted["rows"], refusal)
    else:
        try:
            matrix = forest.read(X)
        except ValueError as error:
            raise ValueError(f"{refusal} X differs. {error}") from error
        _check_rows(matrix.shape[0], fitted["rows"], refusal)
        training = Training.of_matrix(
            forest.schema, matrix, y, sample_weight, groups, task=type(forest.task), owner=forest.usage.owner
        )
    given = training.fingerprint(forest.n_jobs)
    # The checksum of y sees neither the names of classes nor an output of zeros.
    if training.task != forest.task:
        given["y"] = -1
    if faults := [
        _fault(name, given, fitted) for name in given | fitted if given.get(name) != fitted.get(name)
    ]:
        raise ValueError(f"{refusal} {' and '.join(faults)}.")
    return training.decoded(forest.n_jobs)


def _check_rows(n_given: int, n_fitted: int, refusal: str) -> None:
    if n_given != n_fitted:
        raise ValueError(f"{refusal} X has {n_given:,} rows and the fit had {n_fitted:,}.")


def _fault(name: str, given: dict[str, int], fitted: dict[str, int]) -> str:
    if name not in given:
        return f"{name} is missing (the fit had it)"
    return f"{name} differs" if name in fitted else f"{name} is given (the fit had none)"
