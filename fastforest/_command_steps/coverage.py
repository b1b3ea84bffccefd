"""How often a forest's intervals or sets hold the truth, and how large they are."""

import numpy as np

from fastforest._command_steps.tally import Score
from fastforest._estimators.any_model import Subject
from fastforest._model.task import Task
from fastforest._oob.calibration import class_sets, interval_bounds

CALIBRATED_FOREST = (
    "out-of-bag results: one fitted with bootstrap=true and oob_score=true, without --no-targets. "
    "A recalibrated forest needs none."
)


def has_calibration(model: Subject) -> bool:
    return model.fitted is not None and (model.fitted.calibration or model.fitted.out_of_bag) is not None


def check_coverage(model: Subject) -> None:
    if "coverage" not in model.task.flags:
        raise ValueError(f"--coverage needs classes or numbers, and this is a {model.name}.")
    if model.task.is_scorable and (not has_calibration(model) or model.task.n_outputs > 1):
        raise ValueError(f"--coverage needs a forest with one target and {CALIBRATED_FOREST}")


def measure_coverage(model: Subject, matrix: np.ndarray, y: np.ndarray, coverage: float) -> np.ndarray:
    """Return rows x 2: whether each interval or set holds the truth, and its size."""
    assert model.fitted is not None
    truth = y[:, 0]
    if model.task.classes:
        sets = class_sets(model.fitted, matrix, coverage, by_class=False)
        is_held = (truth >= 0) & sets[np.arange(len(truth)), truth.clip(0).astype(np.intp)]
        return np.column_stack([is_held, sets.sum(axis=1)])
    lower, upper = interval_bounds(model.fitted, matrix, coverage).T
    return np.column_stack([(lower <= truth) & (truth <= upper), upper - lower])


def coverage_scores(task: Task, means: np.ndarray) -> list[Score]:
    """Name the means of `measure_coverage`."""
    names = "coverage", "mean_set_size" if task.classes else "mean_width"
    return [Score(name, x, name.replace("_", " "), x) for name, x in zip(names, means.tolist(), strict=True)]
