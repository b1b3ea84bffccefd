"""What a fitted causal forest knows of its training rows, whether it has them or a file's summary of them."""

from dataclasses import dataclass

from fastforest._model.effects import POPULATIONS, Centred, Estimate
from fastforest._model.fitted import FittedModel
from fastforest._model.out_of_bag import RESTORING
from fastforest._tasks.causal import Causal


@dataclass(frozen=True)
class AverageEffect:
    """The result of `CausalForest.average_effect`.

    Attributes
    ----------
    estimate, stderr : float
    interval : tuple of two floats
        The 95% confidence interval.
    """

    estimate: float
    stderr: float
    interval: tuple[float, float]


def centred_rows(model: FittedModel, caller: str) -> Centred:
    """Return all the training rows, of which only those that are `is_usable` may be averaged."""
    if (record := model.out_of_bag) is None:
        raise ValueError(f"{caller} needs the training rows. {RESTORING}")
    assert isinstance(model.task, Causal)
    rows = model.task.centred(record.means, record.targets, record.weights)
    if not rows.is_usable.any():
        raise ValueError(f"{caller} needs out-of-bag rows, but every row was in some bag. Use more trees.")
    return rows


def figures_of(model: FittedModel, caller: str) -> dict[str, float]:
    if model.oob_summary is not None and (outputs := model.oob_summary.errors.outputs):
        return outputs[0].figures
    rows, views = centred_rows(model, caller), model.ensemble.views
    if "effects" not in views:
        views["effects"] = rows.only(rows.is_usable).figures()
    return views["effects"]


def average_effect(model: FittedModel, population: str) -> AverageEffect:
    if not isinstance(population, str) or population not in POPULATIONS:
        raise ValueError(f"population is {population!r}. It may be: {', '.join(map(repr, POPULATIONS))}.")
    assert isinstance(model.task, Causal)
    if model.task.arms is None and population in ("treated", "control"):
        raise ValueError(
            f"population={population!r} needs a treatment of two values, and this one is a number. "
            'Use "all" or "overlap".'
        )
    if (found := Estimate.among(figures_of(model, "average_effect"), population)) is None:
        if population == "overlap":
            raise ValueError("The treatment does not vary among the out-of-bag rows. Use more trees.")
        raise no_overlap(model, f"The average effect for population={population!r}")
    return AverageEffect(found.value, found.stderr, found.interval())


def no_overlap(model: FittedModel, subject: str) -> ValueError:
    assert isinstance(model.task, Causal)
    fault = "the treatment hardly varies" if model.task.arms is None else "the propensity nears 0 or 1"
    return ValueError(
        f"{subject} cannot be estimated: for some kinds of rows {fault}, so they have none to be compared "
        'with. average_effect("overlap") weighs each row by how much its treatment could have differed. Or '
        "leave those rows out, and fit again."
    )
