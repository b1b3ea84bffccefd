"""Numbers: a cell is the prediction for one output."""

from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from fastforest._intake import read_numbers
from fastforest._model.markup import gallery, note, picture, tag
from fastforest._model.summaries import OutputErrors
from fastforest._model.task import Columns, RowLossTask
from fastforest._model.wording import rounded
from fastforest._storage.checks import array, entry, require
from fastforest.kernels.explain import losses

_MOST_BANDS, _ROWS_A_BAND = 20, 10
_BARS, _REACH = 41, 4  # The histogram ends at so many times the residuals' root mean square.


class Regression(RowLossTask):
    name = "regression"
    loss, loss_name = losses.SQUARED, "mean squared error"
    stores_impurities = has_spreads = is_exportable = True
    flags: ClassVar[Sequence[str]] = ("coverage",)
    error_tables: ClassVar = {
        "bands": ("mean prediction", "mean residual", "their standard deviation"),
        "histogram": ("start", "end", "rows"),
    }
    metric_titles: ClassVar = {
        "r2": "R2",
        "neg_root_mean_squared_error": "root mean squared error",
        "neg_mean_absolute_error": "mean absolute error",
    }
    figures = (
        ("R²", "r2", "{:.4f}".format),
        ("RMS error", "rms_error", rounded),
        ("Mean absolute error", "mean_absolute_error", rounded),
        ("SD of the target", "target_sd", rounded),
    )

    def __init__(self, n_outputs: int) -> None:
        super().__init__([1] * n_outputs)

    @classmethod
    def of(cls, y: np.ndarray) -> Self:
        return cls(y.shape[1])

    @classmethod
    def read(cls, targets: Any, n_rows: int, owner: str) -> tuple[Self, np.ndarray]:
        return cls.of(y := read_numbers(targets, n_rows, owner=owner)), y

    @classmethod
    def read_dataset(cls, file: Any, owner: str, limit: int) -> tuple[Self, np.ndarray]:
        return cls.of(y := file.target_numbers(owner, limit)), y

    @classmethod
    def take_columns(cls, columns: Sequence[Any], places: Any) -> Any:
        if not ((y := columns[0]).dtype.is_numeric() or y.dtype.to_python() is bool):
            raise ValueError(f"regression needs numbers, but the target {y.name!r} holds {str(y[0])[:60]!r}.")
        return y

    def output_columns(self, estimator: Any, flags: Namespace) -> list[Columns]:
        bounds = ["lower", "upper"], lambda X: estimator.predict_interval(X, flags.coverage).T
        return super().output_columns(estimator, flags) + [bounds] * bool(flags.coverage)

    @classmethod
    def metric_names(cls) -> list[str]:
        from sklearn.metrics import get_scorer_names

        endings = "r2", "explained_variance", "_error_score", "_error", "_deviance"
        return [name for name in get_scorer_names() if name.endswith(endings)]

    def score(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> float:
        """R², as a mean over the outputs."""
        from sklearn.metrics import r2_score  # Slow to import, and a worker that grows trees needs none.

        return float(r2_score(self.decode(y), self.decode(cells), sample_weight=weights))

    def row_losses(self, cells: np.ndarray, y: np.ndarray) -> np.ndarray:
        return ((cells - y) ** 2).mean(axis=1)

    def residuals(self, cells: np.ndarray, y: np.ndarray) -> np.ndarray:
        return cells - y

    def cell_unit(self, y: np.ndarray) -> float:
        return np.abs(y).max() or 1.0

    def measure_errors(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray) -> OutputErrors:
        predictions, residuals = cells[:, 0], y - cells[:, 0]
        squared = np.average(residuals**2, weights=weights)
        variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
        figures = {
            "r2": 1 - squared / variance if np.ptp(y) and variance else np.nan,
            "rms_error": np.sqrt(squared),
            "mean_absolute_error": np.average(abs(residuals), weights=weights),
            "target_sd": np.sqrt(variance),
        }
        tables = {}
        if n_bands := min(len(y) // _ROWS_A_BAND, _MOST_BANDS):
            bands = np.array_split(np.argsort(predictions, kind="stable"), n_bands)
            tables["bands"] = np.array(
                [[predictions[rows].mean(), residuals[rows].mean(), residuals[rows].std()] for rows in bands]
            )
            reach = _REACH * np.sqrt(np.mean(residuals**2)) or 1.0
            counts, edges = np.histogram((residuals / reach).clip(-1, 1), _BARS, (-1, 1))
            tables["histogram"] = np.column_stack([reach * edges[:-1], reach * edges[1:], counts])
        return OutputErrors({name: float(value) for name, value in figures.items()}, tables)

    def tell_error(self, figures: Mapping[str, float], target: str) -> str:
        error = rounded(figures.get("mean_absolute_error", np.nan))
        return f"Predictions of {target} are off by {error} on average."

    def draw_errors(self, output: int, tables: dict[str, np.ndarray], new_axes: Callable) -> list[Any]:
        trend, bars = new_axes(), new_axes()
        trend.errorbar(*tables["bands"].T, fmt="o", markersize=4, elinewidth=1)
        trend.axhline(0, color="0.3", linewidth=0.8)
        trend.set(xlabel="predicted", ylabel="actual - predicted")
        starts, ends, counts = tables["histogram"].T
        bars.bar(starts, counts, ends - starts, align="edge")
        bars.set(xlabel="actual - predicted", ylabel="rows")
        for ax in trend, bars:
            ax.locator_params(axis="x", nbins=5)
        return [
            tag("h3", "Residuals"),
            gallery(picture(trend, "Residuals against predictions"), picture(bars, "Histogram of residuals")),
            note(
                "A point is the mean of rows with like predictions, with one standard deviation on each",
                "side. The histogram's outer bars hold all that lies beyond them.",
            ),
        ]

    def describe(self) -> dict[str, Any]:
        return {"classes": None}

    @classmethod
    def restore(cls, fitted: dict[str, Any]) -> Self:
        values = array(entry(fitted, "trees", dict), "values", "f8", (None, None))
        require(values.size, "its leaves have no values")  # So the file's size bounds the outputs.
        entry(fitted, "classes", type(None))
        return cls(values.shape[1])
