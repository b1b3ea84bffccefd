"""Classes: a cell is the share of one class of one output."""

from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from fastforest._intake import read_labels
from fastforest._model.markup import Html, note, table, tag
from fastforest._model.summaries import OutputErrors
from fastforest._model.task import Columns, RowLossTask
from fastforest._model.wording import shortened
from fastforest._storage.checks import entry
from fastforest._storage.columns import restore_classes
from fastforest._tasks.regression import Regression
from fastforest.kernels.explain import losses

_MATRIX_CLASSES, _CONFUSIONS = 30, 20  # With more classes, only so many of the commonest confusions are kept.
_MOST_RANKED_CLASSES = 100  # For the usual AUC and log loss, whose cost is rows times classes.


class Classification(RowLossTask):
    name = "classification"
    loss, loss_name = losses.ZERO_ONE, "error rate"
    cell_meaning, cell_range = "probability", (0, 1 + 1e-6)
    is_exportable = True
    flags = ("proba", "coverage", "by_class")
    error_tables: ClassVar = {"confusions": ("actual", "predicted", "rows")}
    metric_titles: ClassVar = {
        "accuracy": "accuracy",
        "roc_auc": "AUC",
        "roc_auc_ovr": "AUC, each class against the rest",
        "neg_log_loss": "log loss",
    }
    figures = (
        ("Accuracy", "accuracy", "{:.2%}".format),
        ("Error rate", "accuracy", lambda accuracy: f"{1 - accuracy:.2%}"),
        ("Mean recall", "mean_recall", "{:.2%}".format),
        ("Commonest class", "commonest_class", "{:.2%}".format),
        ("Area under ROC", "roc_auc", "{:.4f}".format),
    )

    def __init__(self, classes: Sequence[np.ndarray]) -> None:
        self.classes = list(classes)
        widths = [len(labels) for labels in classes]
        super().__init__(widths, n_pure=widths[0] if len(widths) == 1 else 0)

    @classmethod
    def read(cls, targets: Any, n_rows: int, owner: str) -> tuple[Self, np.ndarray]:
        classes, codes = read_labels(targets, n_rows, owner=owner)
        return cls(classes), codes.astype(np.float64)

    @classmethod
    def read_dataset(cls, file: Any, owner: str, limit: int) -> tuple[Self, np.ndarray]:
        classes = [file.classes(output, owner) for output in range(file.description.n_targets)]
        return cls(classes), file.target_table(file.codes, limit)

    @classmethod
    def take_columns(cls, columns: Sequence[Any], places: Any) -> Any:
        if not (y := columns[0]).dtype.is_float():
            return y
        whole = y.cast(int, strict=False)  # The estimators take fractions for a quantity.
        return whole if (whole == y).sum() == len(y) else y.cast(str)

    def decode(self, y: np.ndarray) -> np.ndarray:
        codes = y.astype(np.intp, copy=False)
        columns = [labels[codes[:, output]] for output, labels in enumerate(self.classes)]
        if self.n_outputs == 1:
            return columns[0]
        is_mixed = len({labels.dtype.kind for labels in self.classes}) > 1
        return np.stack(columns, axis=1, dtype=object if is_mixed else None)

    def attributes(self) -> dict[str, Any]:
        counts = [len(labels) for labels in self.classes]
        if self.n_outputs == 1:
            return super().attributes() | {"classes_": self.classes[0], "n_classes_": counts[0]}
        return super().attributes() | {"classes_": list(self.classes), "n_classes_": counts}

    def out_of_bag_attributes(self, cells: np.ndarray) -> dict[str, np.ndarray]:
        if self.n_outputs == 1:
            return {"oob_decision_function_": cells}
        # Rows x classes x outputs, as in scikit-learn.
        padded = np.zeros((len(cells), max(map(len, self.classes)), self.n_outputs))
        for output, shares in enumerate(self.by_output(cells)):
            padded[:, : shares.shape[1], output] = shares
        return {"oob_decision_function_": padded}

    def traits(self) -> dict[str, object]:
        traits = super().traits()
        for output, labels in enumerate(self.classes):
            subject = "their classes" + f" of output {output}" * (self.n_outputs > 1)
            # As Python's objects, times of one instant but of different units would differ.
            traits[subject] = list(labels) if labels.dtype.kind in "mM" else labels.tolist()
        return traits

    def unlabelled(self) -> Self:
        return type(self)([np.arange(len(labels)) for labels in self.classes]).with_threshold(self.threshold)

    def decide(self, cells: np.ndarray) -> np.ndarray:
        """Choose by the threshold, or else the likeliest class; of those that tie, the first."""
        if self.threshold is not None:
            return (cells[:, 1:2] >= self.threshold).astype(np.intp)
        if self.n_outputs == 1:  # Splitting and stacking would show in the time for one row.
            return cells.argmax(axis=1)[:, None]
        return np.column_stack([shares.argmax(axis=1) for shares in self.by_output(cells)])

    def shown(self, cells: np.ndarray) -> Any:
        """Rows x classes, or a list of those for several outputs."""
        return cells if self.n_outputs == 1 else self.by_output(cells)

    def cell_names(self) -> list[str]:
        if self.n_outputs == 1:
            return [str(label) for label in self.classes[0]]
        return [f"y{output}={label}" for output, labels in enumerate(self.classes) for label in labels]

    def telling_cells(self) -> list[int]:
        """The first of two classes says nothing that the second does not."""
        firsts_of_two = self.cell_starts[:-1][np.diff(self.cell_starts) == 2]
        return np.setdiff1d(np.arange(self.n_cells), firsts_of_two).tolist()

    def output_columns(self, estimator: Any, flags: Namespace) -> list[Columns]:
        import polars as pl  # Slow to import.

        names, words = self.column_names("prediction"), [[*map(str, labels)] for labels in self.classes]
        spellings = [
            pl.Series(labels if flags.is_typed and labels.dtype.kind in "biuf" else own)
            for labels, own in zip(self.classes, words, strict=True)
        ]
        if flags.proba:
            pairs = zip(self.column_names("probability"), words, strict=True)
            names += [f"{stem}_{word}" for stem, own in pairs for word in own]

        def shares(X: Any, **options: bool) -> np.ndarray:
            found = estimator.predict_proba(X, **options)
            return found if self.n_outputs == 1 else np.hstack(found)

        def values(X: Any) -> list[Any]:
            cells = shares(X)
            labels = [own.gather(codes) for own, codes in zip(spellings, self.decide(cells).T, strict=True)]
            cells = shares(X, calibrated=True) if flags.calibrated else cells
            return [*labels, *cells.T] if flags.proba else labels

        in_set = [f"in_set_{word}" for word in words[0]]
        sets = in_set, lambda X: estimator.predict_set(X, flags.coverage, flags.by_class).T
        return [(names, values), sets] if flags.coverage else [(names, values)]

    @classmethod
    def metric_names(cls) -> list[str]:
        from sklearn.metrics import get_scorer_names

        return sorted(set(get_scorer_names()) - set(Regression.metric_names()))

    def usual_metrics(self) -> list[str]:
        if self.n_outputs > 1 or not 2 <= self.n_cells <= _MOST_RANKED_CLASSES:
            return ["accuracy"]
        return ["accuracy", "roc_auc" if self.n_cells == 2 else "roc_auc_ovr", "neg_log_loss"]

    def score(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> float:
        """The accuracy."""
        return float(np.average(~self.row_losses(cells, y), weights=weights))

    def row_losses(self, cells: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Whether any of a row's classes is wrong."""
        return (self.decide(cells) != y).any(axis=1)

    def residuals(self, cells: np.ndarray, y: np.ndarray) -> np.ndarray:
        residuals = cells.copy()
        residuals[np.arange(len(y))[:, None], y.astype(np.intp) + self.cell_starts[:-1]] -= 1
        return residuals

    def measure_errors(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray) -> OutputErrors:
        from fastforest._oob.operating_points import OperatingPoints, Outcomes  # Slow to import.

        n_classes = cells.shape[1]
        guesses = cells.argmax(axis=1) if self.threshold is None else self.decide(cells)[:, 0]
        truth = np.where(y < 0, n_classes, y).astype(np.intp)
        totals, hits = np.bincount(truth, weights), np.bincount(truth, (guesses == truth) * weights)
        figures = {
            "accuracy": hits.sum() / totals.sum(),
            "mean_recall": (hits[totals > 0] / totals[totals > 0]).mean(),
            "commonest_class": totals.max() / totals.sum(),
        }
        if n_classes == len(totals) == 2 and totals.all():
            figures["roc_auc"] = OperatingPoints.of(Outcomes(cells[:, 1], truth == 1, weights)).roc_auc
        pairs, counts = np.unique(truth * n_classes + guesses, return_counts=True)
        confusions = np.column_stack([*np.divmod(pairs, n_classes), counts]).astype(np.float64)
        if n_classes > _MATRIX_CLASSES:
            wrong = confusions[confusions[:, 0] != confusions[:, 1]]
            confusions = wrong[np.argsort(-wrong[:, 2], kind="stable")[:_CONFUSIONS]]
        return OutputErrors(
            {name: float(value) for name, value in figures.items()}, {"confusions": confusions}
        )

    def tell_error(self, figures: Mapping[str, float], target: str) -> str:
        right, guessed = (figures.get(name, np.nan) for name in ("accuracy", "commonest_class"))
        return f"It gets {target} right in {right:.1%} of rows. The commonest class alone gets {guessed:.1%}."

    def draw_errors(self, output: int, tables: dict[str, np.ndarray], new_axes: Callable) -> list[Any]:
        confusions = tables["confusions"].astype(np.int64)
        labels = [*self.classes[output].tolist(), "(new to the model)"]
        if len(self.classes[output]) <= _MATRIX_CLASSES:
            return _confusion_matrix(confusions, labels)
        rows = [[labels[actual], labels[guess], f"{count:,}"] for actual, guess, count in confusions]
        return [tag("h3", "Commonest confusions"), table(self.error_tables["confusions"], rows)]

    def describe(self) -> dict[str, Any]:
        return {"classes": list(self.classes)}

    @classmethod
    def restore(cls, fitted: dict[str, Any]) -> Self:
        return cls(restore_classes(entry(fitted, "classes", list)))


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
