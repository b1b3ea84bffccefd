"""The top of the page: how wrong the model is, what it goes by, and why it says what it says."""

import numpy as np

from fastforest._estimators.any_model import Subject
from fastforest._model.markup import Html, badge, bar, joined, note, section, table, tag
from fastforest._report.errors import Assessed
from fastforest._report.importance import Ranking

_COLUMNS = 5


def describe_briefly(
    model: Subject, targets: list[str], assessed: Assessed | None, ranking: Ranking, example: Html
) -> Html:
    columns = tag("div", _main_columns(model, ranking))
    explained = tag("div", tag("h3", "One prediction, explained"), example)
    halves = tag("div", columns, explained, class_="halves")
    return section("In brief", None, _typical_error(model, targets, assessed), halves)


def _typical_error(model: Subject, targets: list[str], assessed: Assessed | None) -> Html:
    if assessed is None or not assessed.errors.outputs:
        return (
            note("For the typical error, give a table that has the target.")
            if model.task.is_scorable
            else Html()
        )
    outputs, lines = assessed.errors.outputs, []
    names = model.task.output_names(targets or model.schema.targets or ())
    if len(names) != len(outputs):
        names = ["the target"] if len(outputs) == 1 else [f"target {i + 1}" for i in range(len(outputs))]
    for name, output in zip(names, outputs, strict=True):
        if sentence := model.task.tell_error(output.figures, name):
            lines.append(tag("p", sentence, " ", badge(assessed.basis), class_="lead"))
    return joined([*lines, note(assessed.meaning)])


def _main_columns(model: Subject, ranking: Ranking) -> Html:
    if not len(top := ranking.columns[:_COLUMNS]):
        words = "No column stands out." if ranking.basis else "Give a table to rank them."
        return joined([tag("h3", "Main columns"), note(words)])
    shares = ranking.values[top] / np.nansum(ranking.values.clip(min=0))
    rows = [
        [model.schema.label(column), f"{share:.0%}", bar(share, shares[0])]
        for column, share in zip(top, shares, strict=True)
    ]
    heading = tag("h3", "Main columns", " ", badge(ranking.basis) if ranking.basis else "")
    return joined([heading, table(["column", "share of importance", ""], rows, "bars")])
