"""A forest's training table, given again: checked against its checksums, and joined to the model."""

from dataclasses import replace
from typing import Any

from fastforest._dataset.dataset import Dataset, check_alone
from fastforest._fit.training import Training
from fastforest._intake.baseline import measure_baseline
from fastforest._intake.table import learn_withheld_levels
from fastforest._model.fitted import FittedModel
from fastforest._model.out_of_bag import RESTORING
from fastforest._model.withholding import restore_levels
from fastforest._oob.rebuilding import with_bags
from fastforest._oob.scoring import with_score
from fastforest._oob.sums import measure_out_of_bag
from fastforest._plumbing.memory import limit_in_bytes


def with_training_table(
    forest: FittedModel, X: Any, y: Any, sample_weight: Any, groups: Any, caller: str
) -> tuple[FittedModel, Training]:
    """Return the forest with any levels and bags that its file withheld, and its table read again."""
    forest, training = read_again(forest, X, y, sample_weight, groups, caller)
    return with_bags(forest, training), training


def read_again(
    forest: FittedModel, X: Any, y: Any, sample_weight: Any, groups: Any, caller: str
) -> tuple[FittedModel, Training]:
    """Return the forest with any levels that its file withheld, and its table. Any other is refused."""
    fitted, owner = forest.fingerprint, forest.usage.owner
    if fitted is None:
        raise ValueError(
            f"{caller} needs one training table, but this forest's trees were fitted on different tables or "
            "bags, by merge or warm_start."
        )
    refusal = f"{caller} needs the table that the forest was fitted on, in the same order, but"
    if isinstance(X, Dataset):
        check_alone(y=y, sample_weight=sample_weight, groups=groups)
        training = X._file.training(type(forest.task), owner, limit_in_bytes(None))
        forest = restore_levels(forest, training.schema.levels)
        if training.schema != forest.schema:
            raise ValueError(f"{refusal} X differs in its columns or their levels.")
        _check_rows(training.n_rows, fitted["rows"], refusal)
        baseline = training.schema.baseline
    else:
        try:
            forest = restore_levels(forest, learn_withheld_levels(X, forest.schema))
            matrix = forest.read(X)
        except ValueError as error:
            raise ValueError(f"{refusal} X differs. {error}") from error
        _check_rows(matrix.shape[0], fitted["rows"], refusal)
        baseline = forest.schema.baseline or measure_baseline(matrix, forest.schema.levels)
        training = Training.of_matrix(
            forest.schema, matrix, y, sample_weight, groups, task=type(forest.task), owner=owner
        ).aligned_with(forest.task)
    forest, given = forest.task.restore_targets(forest, training.task), training.fingerprint(forest.n_jobs)
    # The checksum of y sees neither the names of classes nor an output of zeros.
    if training.task != forest.task:
        given["y"] = -1
    if faults := [
        _fault(name, given, fitted) for name in given | fitted if given.get(name) != fitted.get(name)
    ]:
        raise ValueError(f"{refusal} {' and '.join(faults)}.")
    return replace(forest, schema=replace(forest.schema, baseline=baseline)), training


def with_out_of_bag(forest: FittedModel, training: Training, oob_score: Any) -> FittedModel:
    """The forest with the out-of-bag results of each training row. A score that its file kept stays."""
    record, summary = measure_out_of_bag(forest, training), forest.oob_summary
    if forest.calibration is not None and forest.calibration.votes_hard != record.votes_hard:
        forest, summary = replace(forest, calibration=None), None
    if summary is None:
        record = with_score(record, forest.task, oob_score, forest)
    else:
        record = replace(record, score=summary.score)
    return replace(forest, out_of_bag=record, oob_summary=None)


class RowsAttribute:
    """A descriptor that says why an attribute with an entry for each training row is absent."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, forest: Any, owner: type | None = None) -> Any:
        if forest is None:  # Asked of the class, as by help(), which would take this object for a method.
            return None
        if "oob_score_" in vars(forest):
            raise AttributeError(f"{self._name} needs the training rows. {RESTORING}")
        raise AttributeError(f"{type(forest).__name__!r} object has no attribute {self._name!r}")


def _check_rows(n_given: int, n_fitted: int, refusal: str) -> None:
    if n_given != n_fitted:
        raise ValueError(f"{refusal} X has {n_given:,} rows and the fit had {n_fitted:,}.")


def _fault(name: str, given: dict[str, int], fitted: dict[str, int]) -> str:
    if name not in given:
        return f"{name} is missing (the fit had it)"
    return f"{name} differs" if name in fitted else f"{name} is given (the fit had none)"
