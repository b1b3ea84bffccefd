"""The model itself: what was fitted, a tree's drawing, and a linear model's coefficients."""

from typing import Any

import numpy as np

from fastforest import plot
from fastforest._estimators.base import TreeModel
from fastforest._model.wording import counted, rounded, shortened, spelled
from fastforest._report.importance import term_spreads
from fastforest._report.markup import Html, bars, facts, folded, joined, note, picture, section, table, tag
from fastforest._report.models import classes_of, count_outputs
from fastforest._report.reading import Data
from fastforest.plot._tree import readable_depth

_COLUMNS, _LEVELS, _TERMS, _TEXT_NODES = 200, 8, 100, 500
_CHOSEN = ("ccp_alpha", "alpha", "l1_ratio", "degree", "gamma")


def describe_fit(model: Any) -> Html:
    schema, classes = model._schema, classes_of(model)
    counts = {"Columns": schema.n_columns}
    if count_outputs(model) > 1:
        counts["Targets"] = count_outputs(model)
    elif classes:
        counts["Classes"] = len(classes[0])
    if hasattr(model, "get_n_leaves"):
        counts |= {"Training rows": model.tree_.n_node_samples[0], "Leaves": model.get_n_leaves()}
        counts["Depth"] = model.get_depth()
    elif isinstance(model, TreeModel):
        if fingerprint := vars(model)["_fingerprint"]:
            counts["Training rows"] = fingerprint["rows"]
        leaves = [len(tree.rows) for tree in model._ensemble.trees]
        counts |= {"Trees": len(leaves), "Leaves in a tree": round(np.mean(leaves))}
    else:
        counts["Non-zero coefficients"] = np.count_nonzero(model.coef_)
    chosen = {name: rounded(getattr(model, f"{name}_")) for name in _CHOSEN if hasattr(model, f"{name}_")}
    parameters = [[name, shortened(repr(value), 200)] for name, value in model.get_params(deep=False).items()]
    columns = [[schema.label(i), _kind(schema, i)] for i in range(min(schema.n_columns, _COLUMNS))]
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


def _kind(schema: Any, column: int) -> str:
    if (levels := schema.levels.get(column)) is None:
        return schema.kind(column)
    names = [shortened(spelled(level, schema.kind(column)), 40) for level in levels[:_LEVELS]]
    return f"{counted(len(levels), 'level')}: {', '.join(names)}" + ", …" * (len(levels) > _LEVELS)


def describe_tree(model: Any) -> Html:
    depth = readable_depth(model)
    text_depth = int(np.count_nonzero(np.bincount(model.tree_.depth).cumsum() <= _TEXT_NODES)) - 1
    lines = (joined([line, Html("\n")]) for line in model.to_text(max_depth=text_depth).splitlines())
    return section(
        "The tree",
        None,
        note(
            "A row goes left where the test holds. Counts and shares are of the training rows.",
            f"Drawn to depth {depth} of {model.get_depth()}; a dashed box has more below it."
            * (depth < model.get_depth()),
        ),
        picture(plot.tree(model), "The tree, which follows as text"),
        folded("As text" + f", to depth {text_depth}" * (text_depth < model.get_depth()), tag("pre", *lines)),
    )


def describe_coefficients(model: Any, data: Data | None) -> Html:
    names, coefs = model.coef_names_, np.atleast_2d(model.coef_)
    spreads = None if data is None else term_spreads(model, data.matrix)
    stderrs = getattr(model, "coef_stderr_", None)
    order = "their size, which depends on the units"
    if data is not None and spreads is not None:
        order = f"the effect of one standard deviation in {data.name}"
    parts = [note(f"In the columns' own units. The bars and the order show {order}.")]
    for output, (values, intercept) in enumerate(zip(coefs, np.atleast_1d(model.intercept_), strict=True)):
        effects = values if spreads is None else values * spreads
        top = np.lexsort((-abs(effects), values == 0))[: min(np.count_nonzero(values), _TERMS)]
        columns = {"coefficient": values[top]}
        if stderrs is not None:
            columns["standard error"] = np.atleast_2d(stderrs)[output, top]
        n_zero = int((values == 0).sum())
        n_small = len(values) - len(top) - n_zero
        parts += [
            tag("h3", f"Target {output + 1}") if len(coefs) > 1 else Html(),
            bars([names[term] for term in top], columns, effects[top], "term"),
            note(
                f"The intercept is {rounded(intercept, 6)}.",
                f"Smaller, and not listed: {counted(n_small, 'term')}." if n_small else "",
                f"Exactly 0, and not listed: {counted(n_zero, 'term')}." if n_zero else "",
            ),
        ]
    return section("Coefficients", None, *parts)
