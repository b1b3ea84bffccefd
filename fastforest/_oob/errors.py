"""How wrong some predictions are, in figures and small tables that hold no row's own values."""

import numpy as np

from fastforest._model.summaries import Errors, OutputErrors
from fastforest._model.tasks import Classification, Survival, Task
from fastforest._oob.operating_points import OperatingPoints, Outcomes

MATRIX_CLASSES = 30  # With more, only the commonest confusions are kept.
_CONFUSIONS = 20
_MOST_BANDS, _ROWS_A_BAND = 20, 10
_BARS, _REACH = 41, 4  # The histogram ends at so many times the residuals' root mean square.
_TIMES = 101


def measure_errors(task: Task, cells: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> Errors:
    """The errors of the rows that have a prediction and a weight. A class of -1 is new to the model."""
    is_scored = ~np.isnan(cells[:, 0]) & (True if weights is None else weights > 0)
    counts = int(is_scored.sum()), int((~is_scored).sum()), weights is not None
    if not is_scored.any():
        return Errors(*counts, [])
    shares = np.ones(len(y)) if weights is None else weights / weights[is_scored].max()
    if not is_scored.all():
        cells, y, shares = cells[is_scored], y[is_scored], shares[is_scored]
    if isinstance(task, Survival):
        return Errors(*counts, [_of_risks(task, cells, y, shares)])
    measure = _of_classes if isinstance(task, Classification) else _of_numbers
    return Errors(*counts, [measure(*pair, shares) for pair in zip(task.by_output(cells), y.T, strict=True)])


def _of_classes(shares: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> OutputErrors:
    n_classes, guesses = shares.shape[1], shares.argmax(axis=1)
    truth = np.where(codes < 0, n_classes, codes).astype(np.intp)
    totals, hits = np.bincount(truth, weights), np.bincount(truth, (guesses == truth) * weights)
    figures = {
        "accuracy": hits.sum() / totals.sum(),
        "mean_recall": (hits[totals > 0] / totals[totals > 0]).mean(),
        "commonest_class": totals.max() / totals.sum(),
    }
    if n_classes == len(totals) == 2 and totals.all():
        figures["roc_auc"] = OperatingPoints.of(Outcomes(shares[:, 1], truth == 1, weights)).roc_auc
    pairs, counts = np.unique(truth * n_classes + guesses, return_counts=True)
    confusions = np.column_stack([*np.divmod(pairs, n_classes), counts]).astype(np.float64)
    if n_classes > MATRIX_CLASSES:
        wrong = confusions[confusions[:, 0] != confusions[:, 1]]
        confusions = wrong[np.argsort(-wrong[:, 2], kind="stable")[:_CONFUSIONS]]
    return OutputErrors({name: float(value) for name, value in figures.items()}, {"confusions": confusions})


def _of_numbers(cells: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> OutputErrors:
    predictions, residuals = cells[:, 0], truth - cells[:, 0]
    squared = np.average(residuals**2, weights=weights)
    variance = np.average((truth - np.average(truth, weights=weights)) ** 2, weights=weights)
    figures = {
        "r2": 1 - squared / variance if np.ptp(truth) and variance else np.nan,
        "rms_error": np.sqrt(squared),
        "mean_absolute_error": np.average(abs(residuals), weights=weights),
        "target_sd": np.sqrt(variance),
    }
    tables = {}
    if n_bands := min(len(truth) // _ROWS_A_BAND, _MOST_BANDS):
        bands = np.array_split(np.argsort(predictions, kind="stable"), n_bands)
        tables["bands"] = np.array(
            [[predictions[rows].mean(), residuals[rows].mean(), residuals[rows].std()] for rows in bands]
        )
        reach = _REACH * np.sqrt(np.mean(residuals**2)) or 1.0
        counts, edges = np.histogram((residuals / reach).clip(-1, 1), _BARS, (-1, 1))
        tables["histogram"] = np.column_stack([reach * edges[:-1], reach * edges[1:], counts])
    return OutputErrors({name: float(value) for name, value in figures.items()}, tables)


def _of_risks(task: Survival, cells: np.ndarray, y: np.ndarray, weights: np.ndarray) -> OutputErrors:
    lifetimes, risks = task.decode(y), cells[:, 0]
    n_events = float(lifetimes["event"].sum())
    figures = {"concordance": task.score(cells, y, weights), "events": n_events}
    # Even steps to a round number, since the rows' own times are their targets.
    times = np.linspace(0, float(f"{lifetimes['time'].max():.2g}"), _TIMES)
    quarters = np.searchsorted(np.quantile(risks, [0.25, 0.5, 0.75]), risks)
    curves = np.full((4, _TIMES), np.nan)
    for quarter in np.unique(quarters):
        curves[quarter] = kaplan_meier(lifetimes[quarters == quarter], times)
    return OutputErrors(figures | {"censored": len(y) - n_events}, {"survival": np.vstack([times, curves]).T})


def kaplan_meier(lifetimes: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The share that outlives each of the times. NaN once no row is followed any longer."""
    own, places = np.unique(lifetimes["time"], return_inverse=True)
    at_risk = np.bincount(places)[::-1].cumsum()[::-1]
    survival = np.append(1.0, np.cumprod(1 - np.bincount(places, lifetimes["event"]) / at_risk))
    return np.where(times <= own[-1], survival[np.searchsorted(own, times, side="right")], np.nan)
