"""What `fit` and `score` say of the tables that they read, the model and its scores."""

import math
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fastforest._command_steps.assessment import Assessment
from fastforest._command_steps.breakdown import Group
from fastforest._command_steps.labelled import Roles
from fastforest._command_steps.prepared import PreparedTable
from fastforest._command_steps.table import Table
from fastforest._command_steps.tally import Score
from fastforest._estimators.any_model import Subject
from fastforest._estimators.base import TreeModel, limited
from fastforest._intake import Schema, read_table
from fastforest._model.blend import BlendedModel
from fastforest._model.fitted import fitted_model, has_model
from fastforest._model.wording import exact, rounded
from fastforest._oob.summarising import out_of_bag_errors

_NAMES_SHOWN = 8
_FINDINGS_SHOWN = 20
_RECALLS_SHOWN = 30
_KIND_WORDS = {"number": "numbers", "boolean": "true or false", "empty": "empty"}
_CHOSEN = ("n_estimators", "ccp_alpha", "alpha", "l1_ratio", "degree", "gamma")


def describe_table(table: Table) -> list[str]:
    shape = f"{table.n_rows:,} rows and {len(table.columns):,} columns"
    if isinstance(table, PreparedTable):
        return [f"The dataset {table.path} has {shape}.", *describe_schema(table.training.schema, ())]
    named_kinds = [(column.name, _kind(column)) for column in table.X.iter_columns()]
    named_kinds = [(name, "categories" if name in table.categories else kind) for name, kind in named_kinds]
    lines = [f"Read {shape} from {table.path}.", *_describe_columns(named_kinds, table.places.findings)]
    if table.n_left_out:
        lines.append(
            f"Left out {table.n_left_out:,} row(s) with no {' or no '.join(map(repr, table.target_names))}."
        )
    return lines


def describe_schema(schema: Schema, findings: Collection[str]) -> list[str]:
    kinds = [_KIND_WORDS.get(schema.kind(column), "dates and times") for column in range(schema.n_columns)]
    for column in schema.levels:
        kinds[column] = "categories"
    return _describe_columns(zip(schema.labels, kinds, strict=True), findings)


def _describe_columns(named_kinds: Iterable[tuple[str, str]], findings: Collection[str]) -> list[str]:
    by_kind: dict[str, list[str]] = {}
    for name, kind in named_kinds:
        by_kind.setdefault(kind, []).append(name)
    lines = []
    for kind, names in by_kind.items():
        more = f" and {len(names) - _NAMES_SHOWN:,} more" * (len(names) > _NAMES_SHOWN)
        lines.append(f"  {kind}: {', '.join(names[:_NAMES_SHOWN])}{more}")
    lines += sorted(findings)[:_FINDINGS_SHOWN]
    if len(findings) > _FINDINGS_SHOWN:
        lines.append(f"There are {len(findings) - _FINDINGS_SHOWN:,} more such findings.")
    return lines


def _kind(column: Any) -> str:
    if column.null_count() == len(column):
        return "empty"
    if column.dtype.is_temporal():
        return "dates and times"
    if column.dtype.is_numeric():
        return "numbers"
    return "true or false" if column.dtype.to_python() is bool else "categories"


def describe_model(model: Any) -> str:
    """Describe the model's class, and what the fit chose for itself."""
    given = model.get_params(deep=False)
    chosen = {name: vars(model).get(f"{name}_") for name in _CHOSEN}
    facts = [
        f"{name}={rounded(value)}"
        for name, value in chosen.items()
        if isinstance(value, int | float) and not np.array_equal(value, given.get(name))
    ]
    if hasattr(model, "get_n_leaves"):
        facts.append(f"{model.get_n_leaves():,} leaves")
    if isinstance(fitted := Subject.of(model).fitted, BlendedModel):
        facts.append(f"a blend of {fitted.ensemble.describe_members()}")
    return ", ".join([type(model).__name__, *facts])


def describe_findings(model: Subject, target: str) -> str:
    """Say in a sentence what the out-of-bag rows of a forest show."""
    forest = model.fitted
    assert forest is not None and forest.out_of_bag is not None
    outputs = out_of_bag_errors(forest, forest.out_of_bag).outputs
    return " ".join(model.task.tell_error(output.figures, target) for output in outputs)


def describe_rows(assessment: Assessment, path: Path, roles: Roles) -> str:
    weighted = f", weighted by {roles.weights!r}" * bool(roles.weights)
    left_out = f" Left out {assessment.n_left_out:,} with no target." * bool(assessment.n_left_out)
    return f"Scored {assessment.n_rows:,} rows of {path}{weighted}.{left_out}"


def describe_scores(scores: list[Score], basis: str = "") -> list[str]:
    """A line for each, but of many classes only for those with the lowest recall."""
    recalls = sorted((s for s in scores if s.name.startswith("recall_of_")), key=lambda score: score.value)
    hidden = set(recalls[_RECALLS_SHOWN:])
    lines = []
    for score in (score for score in scores if score not in hidden):
        value = "not defined on these rows" if math.isnan(score.shown) else rounded(score.shown)
        lines.append(f"{basis.capitalize()} {score.title}: {value}".lstrip())
    return lines + [f"The recall of each of the other {len(hidden):,} classes is no lower."] * bool(hidden)


def describe_assessment(assessment: Assessment, basis: str = "") -> list[str]:
    """Give the lines of the scores, and say at which times any curves were scored."""
    lines, times = describe_scores(assessment.scores, basis), assessment.times
    if len(times) > 1:
        lines.append(
            f"The curves were scored at {len(times)} times from {exact(times[0])} to {exact(times[-1])}."
        )
    elif times:
        lines.append(f"The curves were scored at the time {exact(times[0])}.")
    return lines


def describe_groups(groups: Sequence[Group], by: str) -> list[str]:
    """Lay out a table with a line for each group. It has recalls only if there are at most two."""
    titles = {score.name: score.title for group in groups for score in group.scores}
    recalls = sorted(name for name in titles if name.startswith("recall_of_"))
    names = [name for name in titles if name not in recalls] + recalls * (len(recalls) <= 2)
    rows = [[by, "rows", *map(titles.__getitem__, names)]]
    for group in groups:
        shown = {score.name: f"{score.shown:.4g}" for score in group.scores if not math.isnan(score.shown)}
        rows.append([group.value or "(missing)", f"{group.n_rows:,}", *(shown.get(x, "-") for x in names)])
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([value.ljust(first), *map(str.rjust, cells, widths)]) for value, *cells in rows]


def top_columns(model: Any, table: Table, count: int) -> list[str]:
    from fastforest.inspection._importance.bounded import bounded_importances, leaves_rows_out

    forest = fitted_model(model) if has_model(model) else None
    if forest is not None and leaves_rows_out(forest, training := limited(table.rank(forest.n_jobs), model)):
        found, n_rows = bounded_importances(forest, training)
        heading, names = "by the rise in out-of-bag error when shuffled", table.columns
        heading += f", on {n_rows:,} of the rows" * (n_rows < table.n_rows)
        values = sizes = found.importances_mean
    elif isinstance(model, TreeModel):
        heading, names = f"by share of {fitted_model(model).task.importance_name}", table.columns
        values = sizes = model.feature_importances_
    elif (spreads := _term_spreads(Subject.of(model), table)) is None:
        return []
    else:
        heading, names = "with their coefficients, by effect of one standard deviation", model.coef_names_
        coefs = np.atleast_2d(model.coef_)
        strongest = np.abs(coefs).argmax(axis=0)
        values = coefs[strongest, np.arange(len(names))]
        sizes = np.abs(values) * spreads
        if len(coefs) > 1:
            names = [f"{name}, for {model.classes_[row]}" for name, row in zip(names, strongest, strict=True)]
        elif hasattr(model, "classes_"):
            heading += f" on the log-odds of {model.classes_[1]}"
        elif table.task == "survival":
            heading += " on the log hazard"
    order = np.argsort(-sizes, kind="stable")[:count]
    width = max(len(names[i]) for i in order)
    return [
        f"Top columns, {heading}:",
        *(f"  {names[i]:<{width}}  {' ' * int(values[i] >= 0)}{rounded(values[i])}" for i in order),
    ]


def _term_spreads(model: Subject, table: Table) -> np.ndarray | None:
    assert model.linear is not None
    return model.linear.term_spreads(read_table(table.X, model.schema, owner=model.name))
