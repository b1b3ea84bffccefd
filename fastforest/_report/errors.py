"""How wrong the predictions are: scores, and a confusion matrix, residuals or survival curves."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastforest._estimators.any_model import Subject
from fastforest._model.summaries import ERROR_TABLES, Errors
from fastforest._model.wording import counted, rounded, shortened
from fastforest._oob.errors import MATRIX_CLASSES
from fastforest._report.markup import FIGURE_SIZE, Html, facts, gallery, joined, note, picture, table, tag
from fastforest.plot._axes import get_axes
from fastforest.plot._survival import draw_steps

_NEW_CLASS = "(new to the model)"
# Each title, the figure that it shows, and how.
_FIGURES: list[tuple[str, str, Callable[[float], str]]] = [
    ("Accuracy", "accuracy", "{:.2%}".format),
    ("Error rate", "accuracy", lambda accuracy: f"{1 - accuracy:.2%}"),
    ("Mean recall", "mean_recall", "{:.2%}".format),
    ("Commonest class", "commonest_class", "{:.2%}".format),
    ("Area under ROC", "roc_auc", "{:.4f}".format),
    ("R²", "r2", "{:.4f}".format),
    ("RMS error", "rms_error", rounded),
    ("Mean absolute error", "mean_absolute_error", rounded),
    ("SD of the target", "target_sd", rounded),
    ("Harrell's C", "concordance", "{:.4f}".format),
    ("Events", "events", "{:,.0f}".format),
    ("Censored", "censored", "{:,.0f}".format),
]


def describe_errors(model: Subject, errors: Errors, targets: list[str]) -> Html:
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
        known = [(title, figures[key], show) for title, key, show in _FIGURES if key in figures]
        parts.append(facts({title: "undefined" if np.isnan(x) else show(x) for title, x, show in known}))
        if "confusions" in tables and model.classes:
            labels = model.classes[output].tolist()
            draw = _confusion_matrix if len(labels) <= MATRIX_CLASSES else _commonest_confusions
            parts += draw(tables["confusions"].astype(np.int64), [*labels, _NEW_CLASS])
        if {"bands", "histogram"} <= tables.keys():
            parts += _residuals(tables["bands"], tables["histogram"])
        if "survival" in tables:
            parts += _survival(tables["survival"])
    return joined(parts)


def _confusion_matrix(confusions: np.ndarray, labels: list[Any]) -> list[Html]:
    counts = np.zeros((len(labels), len(labels) - 1), np.int64)
    counts[confusions[:, 0], confusions[:, 1]] = confusions[:, 2]
    rows = []
    for actual in np.flatnonzero(counts.any(axis=1)):
        cells, shares = [], counts[actual] / counts[actual].sum()
        for guess, count in enumerate(counts[actual]):
            colour = "43,123,186" if guess == actual else "221,122,46"
            shade = f"background:rgba({colour},{0.55 * np.sqrt(shares[guess]):.2f})"
            cells.append(tag("div", f"{count:,}", style=shade if count else "color:#8b95a1"))
        rows.append([labels[actual], *cells, tag("div", f"{np.append(shares, 0)[actual]:.1%}")])
    header = ["actual", *(shortened(label, 24) for label in labels[:-1]), "recall"]
    explained = note("A row for each actual class, and a column for each predicted one.")
    return [tag("h3", "Confusion matrix"), explained, table(header, rows, "matrix")]


def _commonest_confusions(confusions: np.ndarray, labels: list[Any]) -> list[Html]:
    rows = [[labels[actual], labels[guess], f"{count:,}"] for actual, guess, count in confusions]
    return [tag("h3", "Commonest confusions"), table(ERROR_TABLES["confusions"], rows)]


def _residuals(bands: np.ndarray, histogram: np.ndarray) -> list[Html]:
    trend, bars = get_axes(None, FIGURE_SIZE), get_axes(None, FIGURE_SIZE)
    trend.errorbar(*bands.T, fmt="o", markersize=4, elinewidth=1)
    trend.axhline(0, color="0.3", linewidth=0.8)
    trend.set(xlabel="predicted", ylabel="actual - predicted")
    starts, ends, counts = histogram.T
    bars.bar(starts, counts, ends - starts, align="edge")
    bars.set(xlabel="actual - predicted", ylabel="rows")
    for ax in trend, bars:
        ax.locator_params(axis="x", nbins=5)
    return [
        tag("h3", "Residuals"),
        gallery(picture(trend, "Residuals against predictions"), picture(bars, "Histogram of residuals")),
        note(
            "A point is the mean of rows with like predictions, with one standard deviation on each side.",
            "The histogram's outer bars hold all that lies beyond them.",
        ),
    ]


def _survival(curves: np.ndarray) -> list[Html]:
    present = 1 + np.flatnonzero(~np.isnan(curves[:, 1:]).all(axis=0))
    names = [ERROR_TABLES["survival"][column] for column in present]
    ax = draw_steps(get_axes(None, FIGURE_SIZE), curves[:, 0], curves[:, present].T, names, True)
    return [
        tag("h3", "Survival by predicted risk"),
        note("The Kaplan-Meier curve of each quarter of the rows. A good model sets them far apart."),
        gallery(picture(ax, "Observed survival for each quarter of predicted risk")),
    ]
