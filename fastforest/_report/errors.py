"""How wrong the predictions are: scores, and a confusion matrix or residuals."""

from typing import Any

import numpy as np
from sklearn import metrics

from fastforest._model.tasks import Survival
from fastforest._model.wording import counted, rounded, shortened
from fastforest._report.markup import FIGURE_SIZE, Html, facts, gallery, joined, note, picture, table, tag
from fastforest._report.survival import describe_risks
from fastforest._subject import Subject
from fastforest.plot._axes import get_axes

_MATRIX_CLASSES, _CONFUSIONS, _POINTS = 30, 20, 3000
_NEW_CLASS = "(new to the model)"


def describe_errors(
    model: Subject, cells: np.ndarray, y: np.ndarray, weights: Any, targets: list[str]
) -> Html:
    """Of the rows that have a prediction and a weight."""
    is_scored = ~np.isnan(cells[:, 0]) & (True if weights is None else weights > 0)
    if not is_scored.any():
        return note("No row was left out of any bag, so there is nothing to score.")
    parts = [
        note(
            f"{counted(is_scored.sum(), 'row')}.",
            f"Not scored, as weightless or in every bag: {(~is_scored).sum():,}." * (not is_scored.all()),
            "The scores are weighted; counts and pictures are not." * (weights is not None),
        )
    ]
    weights = None if weights is None else weights[is_scored] / weights.max()
    for output, (part, truth) in enumerate(
        zip(model.task.by_output(cells[is_scored]), y[is_scored].T, strict=True)
    ):
        if y.shape[1] > 1:
            parts.append(tag("h3", targets[output] if targets else f"Target {output + 1}"))
        if classes := model.classes:
            parts += _classes(part, truth.astype(np.intp), weights, classes[output].tolist())
        elif isinstance(model.task, Survival):
            parts += describe_risks(model.task, part, truth[:, None], weights)
        else:
            parts += _numbers(part[:, 0], truth, weights)
    return joined(parts)


def _classes(shares: np.ndarray, truth: np.ndarray, weights: Any, labels: list[Any]) -> list[Html]:
    guesses = shares.argmax(axis=1)
    truth = np.where(truth < 0, len(labels), truth)
    accuracy, totals = np.average(guesses == truth, weights=weights), np.bincount(truth, weights)
    hits = np.bincount(truth, (guesses == truth) * (1 if weights is None else weights))
    scores = {
        "Accuracy": f"{accuracy:.2%}",
        "Error rate": f"{1 - accuracy:.2%}",
        "Mean recall": f"{(hits[totals > 0] / totals[totals > 0]).mean():.2%}",
        "Commonest class": f"{totals.max() / totals.sum():.2%}",
    }
    if len(labels) == len(totals) == 2 and totals.all():
        scores["Area under ROC"] = f"{metrics.roc_auc_score(truth, shares[:, 1], sample_weight=weights):.4f}"
    show = _confusion_matrix if len(labels) <= _MATRIX_CLASSES else _commonest_confusions
    return [facts(scores), *show(truth, guesses, [*labels, _NEW_CLASS])]


def _confusion_matrix(truth: np.ndarray, guesses: np.ndarray, labels: list[Any]) -> list[Html]:
    counts = np.zeros((len(labels), len(labels) - 1), np.int64)
    np.add.at(counts, (truth, guesses), 1)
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


def _commonest_confusions(truth: np.ndarray, guesses: np.ndarray, labels: list[Any]) -> list[Html]:
    pairs, counts = np.unique(np.column_stack([truth, guesses])[truth != guesses], axis=0, return_counts=True)
    order = np.argsort(-counts, kind="stable")[:_CONFUSIONS]
    rows = [[labels[pairs[i, 0]], labels[pairs[i, 1]], f"{counts[i]:,}"] for i in order]
    return [tag("h3", "Commonest confusions"), table(["actual", "predicted", "rows"], rows)]


def _numbers(predictions: np.ndarray, truth: np.ndarray, weights: Any) -> list[Html]:
    residuals = truth - predictions
    squared = np.average(residuals**2, weights=weights)
    variance = np.average((truth - np.average(truth, weights=weights)) ** 2, weights=weights)
    scores = {
        "R²": f"{1 - squared / variance:.4f}" if np.ptp(truth) else "undefined",
        "RMS error": rounded(np.sqrt(squared)),
        "Mean absolute error": rounded(np.average(abs(residuals), weights=weights)),
        "SD of the target": rounded(np.sqrt(variance)),
    }
    shown = np.random.default_rng(0).permutation(len(truth))[:_POINTS]
    scatter, histogram = get_axes(None, FIGURE_SIZE), get_axes(None, FIGURE_SIZE)
    scatter.scatter(predictions[shown], residuals[shown], s=8, alpha=0.45, linewidths=0, rasterized=True)
    scatter.axhline(0, color="0.3", linewidth=0.8)
    scatter.set(xlabel="predicted", ylabel="actual - predicted")
    reach = abs(residuals).max() or 1.0
    histogram.hist(residuals, bins=41, range=(-reach, reach))
    histogram.set(xlabel="actual - predicted", ylabel="rows")
    for ax in scatter, histogram:
        ax.locator_params(axis="x", nbins=5)
    return [
        facts(scores),
        tag("h3", "Residuals"),
        gallery(
            picture(scatter, "Residuals against predictions"), picture(histogram, "Histogram of residuals")
        ),
        note(f"The points are {_POINTS:,} rows drawn at random." * (len(truth) > _POINTS)),
    ]
