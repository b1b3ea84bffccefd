"""A report's sections, in order, as one file that needs no other."""

import warnings
from importlib.resources import files
from typing import Any

import numpy as np

from fastforest import __version__, plot
from fastforest._estimators.any_model import Subject
from fastforest._model.blend import BlendedModel
from fastforest._model.fitted import FittedModel
from fastforest._model.markup import FIGURE_SIZE, Html, facts, gallery, joined, note, picture, section, tag
from fastforest._model.summaries import Errors
from fastforest._model.wording import counted, rounded
from fastforest._oob.decisions import kept_summary
from fastforest._oob.summarising import measure_errors, out_of_bag_errors
from fastforest._oob.sums import measure_out_of_bag
from fastforest._report import anatomy
from fastforest._report.dependence import describe_dependence
from fastforest._report.discretion import id_columns
from fastforest._report.importance import describe_importance
from fastforest._report.provenance import MEANINGS, OUT_OF_BAG, Provenance
from fastforest._report.reading import Data
from fastforest.plot._axes import get_axes

_HEAD = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">"
)


def render(model: Subject, name: str, data: Data | None, source: Provenance | None) -> str:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # The browser brings its own fonts.
        sections = _sections(model, data, source)
    style = Html(files(__package__).joinpath("style.css").read_text(encoding="utf-8"))
    head = tag("head", _HEAD, tag("title", f"{name}: {model.name}"), tag("style", style))
    lead = note(
        f"{name}, described by fastforest {__version__}.", "" if data is None else describe_data(data)
    )
    body = tag("body", tag("main", tag("h1", model.name), lead, *sections))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def describe_data(data: Data) -> str:
    target = f"the target {', '.join(map(repr, data.targets))}" if data.targets else "no target"
    left_out = f" Left out {counted(data.n_left_out, 'row')} with none." * (data.n_left_out > 0)
    return f"Read {counted(len(data.matrix), 'row')} of {data.name}, with {target}.{left_out}"


def _sections(model: Subject, data: Data | None, source: Provenance | None) -> list[Html]:
    errors = [_out_of_bag(model, data, source), _validation(model)]
    if data is not None and source is not None and data.y is not None and source.bagged is None:
        measured = measure_errors(model.task, model.scored_cells(data.matrix), data.y, data.weights)
        scores = _describe_errors(model, measured, data.targets)
        errors.append(section(f"Error on {data.name}", source.basis, note(source.meaning), scores))
    if model.task.roles and not any(errors):
        errors = [section("Error", None, note("The model holds none. Give a table that has the target."))]
    ids = id_columns(model, data)
    sections = [anatomy.describe_fit(model, ids), anatomy.describe_blend(model), *errors]
    if model.fitted is None:
        sections.append(anatomy.describe_coefficients(model, data, ids))
    elif not model.fitted.is_forest:
        sections.append(anatomy.describe_tree(model, ids))
    importance, ranked = describe_importance(model, data, source)
    if data is None:
        return [*sections, importance, section("Partial dependence", None, note("Give a table to see it."))]
    shown = [column for column in ranked.tolist() if column not in ids]
    return [*sections, importance, describe_dependence(model, data, shown)]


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
    for output, (figures, tables) in enumerate(errors.outputs):
        if len(errors.outputs) > 1:
            parts.append(tag("h3", targets[output] if targets else f"Target {output + 1}"))
        known = [(title, figures[key], show) for title, key, show in model.task.figures if key in figures]
        parts.append(facts({title: "undefined" if np.isnan(x) else show(x) for title, x, show in known}))
        if tables.keys() == model.task.error_tables.keys():
            parts += model.task.draw_errors(output, tables, lambda: get_axes(None, FIGURE_SIZE))
    return joined(parts)


def _out_of_bag(model: Subject, data: Data | None, source: Provenance | None) -> Html:
    if (forest := model.fitted) is None or forest.bags is None:
        return Html()
    curve = note(
        "For the error as trees are added, give the training table in the order of the fit, with any columns "
        "of weights and groups."
    )
    if isinstance(forest, BlendedModel):  # It keeps its own errors, and has no one sequence of trees.
        curve, source = Html(), None
    if source is not None and source.bagged is not None:
        forest, training = source.bagged
        errors = out_of_bag_errors(forest, measure_out_of_bag(forest, training))
        curve = _curve(forest, training) if errors.outputs else Html()
    elif forest.out_of_bag is not None:
        errors = out_of_bag_errors(forest, forest.out_of_bag)
    elif (summary := kept_summary(forest)) is not None:
        errors = summary.errors
    else:
        return Html()
    scores = _describe_errors(model, errors, data.targets if data else [])
    return section("Error", OUT_OF_BAG, note(MEANINGS[OUT_OF_BAG]), scores, curve)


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
