"""The model itself: what was fitted, a tree's drawing, and a linear model's coefficients."""

from typing import Any

import numpy as np

from fastforest._estimators.any_model import Subject
from fastforest._model.blend import BlendedModel
from fastforest._model.markup import Html, bars, facts, folded, joined, note, picture, section, table, tag
from fastforest._model.printing import as_text
from fastforest._model.wording import counted, rounded, shortened, spelled
from fastforest._report.discretion import FEWEST_ROWS, DiscreetWording
from fastforest._report.reading import Data
from fastforest.plot._tree import draw_tree, readable_depth

_COLUMNS, _LEVELS, _TERMS, _TEXT_NODES = 200, 8, 100, 500
_CHOSEN = ("ccp_alpha", "alpha", "l1_ratio", "degree", "gamma")


def describe_fit(model: Subject, ids: set[int]) -> Html:
    schema, classes = model.schema, model.task.classes
    counts = {"Columns": schema.n_columns}
    if model.task.n_outputs > 1:
        counts["Targets"] = model.task.n_outputs
    elif classes:
        counts["Classes"] = len(classes[0])
    counts |= _sizes(model)
    chosen = {
        name: rounded(getattr(model.estimator, f"{name}_"))
        for name in _CHOSEN
        if hasattr(model.estimator, f"{name}_")
    }
    parameters = [
        [name, shortened(repr(value), 200)] for name, value in model.estimator.get_params(deep=False).items()
    ]
    columns = [[schema.label(i), _kind(schema, i, i in ids)] for i in range(min(schema.n_columns, _COLUMNS))]
    return section(
        "What was fitted",
        None,
        facts({name: f"{count:,}" for name, count in counts.items()} | chosen),
        folded("Parameters", table(["name", "value"], parameters)),
        folded(
            "Columns" if len(columns) == schema.n_columns else f"The first {_COLUMNS} columns",
            table(["name", "holds"], columns),
        ),
    )


def describe_blend(model: Subject) -> Html:
    if not isinstance(model.fitted, BlendedModel):
        return Html()
    members = model.fitted.ensemble.members
    weights = np.array(list(members.values()))
    explained = note(
        "Each member's weight was chosen by its predictions for training rows that it never saw.",
        "In a name with a plus, the second model was fitted to what the first got wrong.",
    )
    return section("The blend", None, explained, bars(list(members), {"weight": weights}, weights, "member"))


def _sizes(model: Subject) -> dict[str, int]:
    if (fitted := model.fitted) is None:
        return {"Non-zero coefficients": int(np.count_nonzero(model.estimator.coef_))}
    if not fitted.is_forest:
        nodes = fitted.structure()
        return {"Training rows": nodes.n_node_samples[0], "Leaves": nodes.n_leaves, "Depth": nodes.max_depth}
    rows = {"Training rows": fitted.fingerprint["rows"]} if fitted.fingerprint else {}
    leaves = [len(tree.rows) for tree in fitted.trees]
    return rows | {"Trees": len(leaves), "Leaves in a tree": round(np.mean(leaves))}


def _kind(schema: Any, column: int, is_id: bool) -> str:
    if (levels := schema.levels.get(column)) is None:
        return schema.kind(column)
    names = [shortened(spelled(level, schema.kind(column)), 40) for level in levels[:_LEVELS]]
    noun = "ordered level" if column in schema.ordered else "level"
    n_levels = schema.count_levels(column)
    if is_id or not names:
        return counted(n_levels, noun) + ", not listed" * (n_levels > 0)
    return f"{counted(n_levels, noun)}: {', '.join(names)}" + ", …" * (n_levels > len(names))


def describe_tree(model: Subject, ids: set[int]) -> Html:
    assert model.fitted is not None
    nodes, depth = model.fitted.structure(), readable_depth(model.fitted)
    if nodes.n_node_samples[0] < FEWEST_ROWS:
        return Html()
    text_depth = int(np.count_nonzero(np.bincount(nodes.depth).cumsum() <= _TEXT_NODES)) - 1
    wording = DiscreetWording(model.fitted, text_depth, ids)
    lines = (joined([line, Html("\n")]) for line in as_text(wording).splitlines())
    return section(
        "The tree",
        None,
        note(
            "A row goes left where the test holds. Counts and shares are of the training rows.",
            f"Drawn to depth {depth} of {nodes.max_depth}." * (depth < nodes.max_depth),
            "A dashed box has more below it.",
            f"No split is shown that sets fewer than {FEWEST_ROWS} rows apart.",
        ),
        picture(draw_tree(model.fitted, wording.down_to(depth), None), "The tree, which follows as text"),
        folded("As text" + f", to depth {text_depth}" * (text_depth < nodes.max_depth), tag("pre", *lines)),
    )


def describe_coefficients(model: Subject, data: Data | None, ids: set[int]) -> Html:
    names, coefs = model.estimator.coef_names_, np.atleast_2d(model.estimator.coef_)
    # A term's name is all that every kind of linear model has to tell its columns by.
    marks = [f"{model.schema.label(column)}=" for column in ids]
    is_of_id = np.array([any(mark in name for mark in marks) for name in names], bool)
    spreads = None if data is None or model.linear is None else model.linear.term_spreads(data.matrix)
    stderrs = getattr(model.estimator, "coef_stderr_", None)
    order = "their size, which depends on the units"
    if data is not None and spreads is not None:
        order = f"the effect of one standard deviation in {data.name}"
    parts = [note(f"In the columns' own units. The bars and the order show {order}.")]
    for output, (values, intercept) in enumerate(
        zip(coefs, np.atleast_1d(model.estimator.intercept_), strict=True)
    ):
        effects = values if spreads is None else values * spreads
        is_listed = (values != 0) & ~is_of_id
        top = np.lexsort((-abs(effects), ~is_listed))[: min(is_listed.sum(), _TERMS)]
        columns = {"coefficient": values[top]}
        if stderrs is not None:
            columns["standard error"] = np.atleast_2d(stderrs)[output, top]
        n_zero, n_small = int((values == 0).sum()), int(is_listed.sum()) - len(top)
        n_ids = len(values) - n_zero - int(is_listed.sum())
        parts += [
            _coefficients_heading(model, output, len(coefs)),
            bars([names[term] for term in top], columns, effects[top], "term"),
            note(
                f"The intercept is {rounded(intercept, 6)}.",
                f"Smaller, and not listed: {counted(n_small, 'term')}." if n_small else "",
                f"Of levels that may be IDs, and not listed: {counted(n_ids, 'term')}." if n_ids else "",
                f"Exactly 0, and not listed: {counted(n_zero, 'term')}." if n_zero else "",
            ),
        ]
    return section("Coefficients", None, *parts)


def _coefficients_heading(model: Subject, output: int, n_outputs: int) -> Html:
    if model.task.name == "survival":
        return tag("h3", "Logarithms of the hazard ratios")
    if not model.task.classes:
        return tag("h3", f"Target {output + 1}") if n_outputs > 1 else Html()
    labels = model.task.classes[0].tolist()
    return tag("h3", f"Class {labels[output]}" if n_outputs > 1 else f"Log-odds of {labels[1]}")
