"""A report's sections, in order, as one file that needs no other."""

import warnings
from importlib.resources import files

from fastforest import __version__
from fastforest._estimators.any_model import Subject
from fastforest._model.markup import Html, note, section, tag
from fastforest._model.wording import counted
from fastforest._report import anatomy
from fastforest._report.brief import describe_briefly
from fastforest._report.dependence import describe_dependence
from fastforest._report.discretion import id_columns
from fastforest._report.errors import describe_errors
from fastforest._report.example import describe_example
from fastforest._report.importance import describe_importance
from fastforest._report.provenance import Provenance
from fastforest._report.reading import Data
from fastforest.plot._axes import import_pyplot

_HEAD = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">"
)


def render(model: Subject, name: str, data: Data | None, source: Provenance | None) -> str:
    with warnings.catch_warnings(), import_pyplot().ioff():  # No picture is to open a window.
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
    ids, ranking = id_columns(model, data), describe_importance(model, data, source)
    shown = [column for column in ranking.columns.tolist() if column not in ids]
    errors, foremost = describe_errors(model, data, source)
    example = describe_example(model, data, shown, ids)
    sections = [
        describe_briefly(model, data.targets if data else [], foremost, ranking, example),
        *errors,
        anatomy.describe_blend(model),
    ]
    if model.fitted is None:
        sections.append(anatomy.describe_coefficients(model, data, ids))
    elif not model.fitted.is_forest:
        sections.append(anatomy.describe_tree(model, ids))
    if data is None:
        dependence = section("Partial dependence", None, note("Give a table to see it."))
    else:
        dependence = describe_dependence(model, data, shown)
    return [*sections, ranking.section, dependence, anatomy.describe_fit(model, ids)]
