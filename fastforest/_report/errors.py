"""How wrong the model is: out of bag, by its own cross-validation, and on a table."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastforest import plot
from fastforest._estimators.any_model import Subject
from fastforest._model.blend import BlendedModel
from fastforest._model.fitted import FittedModel
from fastforest._model.markup import FIGURE_SIZE, Html, facts, gallery, joined, note, picture, section, tag
from fastforest._model.summaries import Errors
from fastforest._model.wording import counted, rounded
from fastforest._oob.decisions import kept_summary
from fastforest._oob.operating_points import Curve, out_of_bag_curve
from fastforest._oob.summarising import measure_errors, out_of_bag_errors
from fastforest._oob.sums import measure_out_of_bag
from fastforest._report.curves import describe_curves
from fastforest._report.provenance import HELD_OUT, MEANINGS, OUT_OF_BAG, Provenance
from fastforest._report.reading import Data
from fastforest.plot._axes import get_axes


class Assessed(NamedTuple):
    """The errors on one set of rows."""

    section: Html
    basis: str
    meaning: str
    errors: Errors


def describe_errors(
    model: Subject, data: Data | None, source: Provenance | None
) -> tuple[list[Html], Assessed | None]:
    """Return the sections, and the errors that say most about new rows."""
    bagged, on_table = _out_of_bag(model, data, source), _on_table(model, data, source)
    sections = [
        bagged.section if bagged else Html(),
        _validation(model),
        on_table.section if on_table else Html(),
    ]
    if model.task.is_scorable and not any(sections):
        sections = [section("Error", None, note("The model holds none. Give a table that has the target."))]
    return sections, on_table if on_table and on_table.basis == HELD_OUT else bagged or on_table


def _on_table(model: Subject, data: Data | None, source: Provenance | None) -> Assessed | None:
    if data is None or source is None or data.y is None or source.bagged is not None:
        return None
    cells, y = model.scored_cells(data.matrix), data.y
    errors = measure_errors(model.task, cells, y, data.weights)
    weights = np.ones(len(y)) if data.weights is None else data.weights

    def curve_of(label: Any) -> Curve:
        kept = weights > 0
        return Curve.of(model.task.classes[0], label, cells[kept], y[kept, 0], weights[kept])

    parts = (
        note(source.meaning),
        _describe_errors(model, errors, data.targets),
        describe_curves(model.task, curve_of),
    )
    return Assessed(
        section(f"Error on {data.name}", source.basis, *parts), source.basis, source.meaning, errors
    )


def _describe_errors(model: Subject, errors: Errors, targets: list[str]) -> Html:
    if not errors.outputs:
        return note("No row was left out of any bag, so there is nothing to score.")
    parts = [
        note(
            f"{counted(errors.n_scored, 'row')}.",
            f"Not scored, as weightless or in every bag: {errors.n_unscored:,}." * (errors.n_unscored > 0),
            "The scores are weighted; counts and pictures are not." * errors.is_weighted,
        )
    ]
    names = model.task.output_names(targets)
    for output, (figures, tables) in enumerate(errors.outputs):
        if len(errors.outputs) > 1:
            parts.append(tag("h3", names[output] if names else f"Target {output + 1}"))
        known = [(title, figures[key], show) for title, key, show in model.task.figures if key in figures]
        parts.append(facts({title: "undefined" if np.isnan(x) else show(x) for title, x, show in known}))
        if tables.keys() >= model.task.error_tables.keys() - set(model.task.optional_tables):
            parts += model.task.draw_errors(output, tables, lambda: get_axes(None, FIGURE_SIZE))
    return joined(parts)


def _out_of_bag(model: Subject, data: Data | None, source: Provenance | None) -> Assessed | None:
    if (forest := model.fitted) is None or forest.bags is None:
        return None
    curve = note(
        "For the error as trees are added, give the training table in the order of the fit, with any columns "
        "of weights and groups."
    )
    if isinstance(forest, BlendedModel) or not model.task.is_scorable:  # No one tree has an error.
        curve, source = Html(), None
    if source is not None and source.bagged is not None:
        forest, training = source.bagged
        record = measure_out_of_bag(forest, training)
        forest, errors = replace(forest, out_of_bag=record), out_of_bag_errors(forest, record)
        curve = _curve(forest, training) if errors.outputs else Html()
    elif forest.out_of_bag is not None:
        errors = out_of_bag_errors(forest, forest.out_of_bag)
    elif (summary := kept_summary(forest)) is not None:
        errors = summary.errors
    else:
        return None
    scores = _describe_errors(model, errors, data.targets if data else [])
    meaning = MEANINGS[OUT_OF_BAG]
    curves = describe_curves(model.task, lambda label: out_of_bag_curve(forest, label, None, "report"))
    return Assessed(
        section(model.task.errors_title, OUT_OF_BAG, note(meaning), scores, curves, curve),
        OUT_OF_BAG,
        meaning,
        errors,
    )


def _curve(forest: FittedModel, training: Any) -> Html:
    from fastforest.inspection._curve import staged_errors

    ax = plot.oob_curve(staged_errors(forest, training), ax=get_axes(None, FIGURE_SIZE))
    ax.set_ylabel(forest.task.loss_name)
    return joined([tag("h3", "As trees are added"), gallery(picture(ax, "Out-of-bag error against trees"))])


def _validation(model: Subject) -> Html:
    if model.fitted is not None and (pruning := model.fitted.pruning) is not None:
        ax = plot.pruning(model.estimator, ax=get_axes(None, FIGURE_SIZE))
        loss = ax.get_ylabel()
        error, stderr = rounded(pruning.chosen("mean_error")), rounded(pruning.chosen("stderr"), 2)
        scores = facts({loss[0].upper() + loss[1:]: error, "Standard error": stderr})
    elif hasattr(model.estimator, "cv_mean_"):
        ax, scores = plot.cv_curve(model.estimator, ax=get_axes(None, FIGURE_SIZE)), Html()
    else:
        return Html()
    explained = note(
        "Measured on rows left out of each fold. It chose the model, so it is a little optimistic."
    )
    return section("Error", "cross-validated", explained, scores, gallery(picture(ax, "Validation curve")))
