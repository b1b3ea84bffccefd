"""What a model predicts: classes, numbers or survival. A task says what targets, answers and scores are.

Three forms of a target recur, and a task converts between them.

- The user's *targets* are labels or numbers.
- *y* is float64, rows x outputs. A class is its place among its output's classes.
- A prediction is a row of *cells*: one for each output of a regression, or for each class of each output.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from fastforest._intake import read_labels, read_lifetimes, read_numbers
from fastforest.kernels.explain import losses
from fastforest.kernels.explain.concordance import count_pairs


class Task(ABC):
    """The task of one training set. Its class stands for the kind of task."""

    name: ClassVar[str]
    loss: ClassVar[int | None]  # `row_losses`, as the kernels know it. None if one row has no loss.
    loss_name: ClassVar[str]
    cell_meaning: ClassVar[str]  # What a cell is, in a word for an axis.
    cell_range: ClassVar[tuple[float, float]]  # Of a leaf's cells, with room for rounding.
    stores_impurities: ClassVar[bool]  # Otherwise a leaf's cells give its impurity.
    has_spreads: ClassVar[bool]  # Whether out-of-bag results hold the trees' variance.
    stratifies_folds: ClassVar[bool]
    n_places = 0  # That the lists of its leaves can name. 0 if they have none.
    keeps_oob_leaves: ClassVar[bool] = False  # Whether out-of-bag results hold each row's leaves.

    def __init__(self, widths: Sequence[int], n_pure: int = 0) -> None:
        # Where each output's cells begin, and where the last one's end.
        self.cell_starts = np.cumsum([0, *widths], dtype=np.int64)
        self.n_outputs = len(widths)
        self.n_cells = int(self.cell_starts[-1])
        self.n_pure = n_pure  # A leaf's payload below this is its only class, and needs no row of cells.

    @classmethod
    @abstractmethod
    def read(cls, targets: Any, n_rows: int, owner: str) -> tuple[Self, np.ndarray]:
        """The task of the user's targets, and their y."""

    @abstractmethod
    def decide(self, cells: np.ndarray) -> np.ndarray:
        """The y that predictions stand for."""

    @abstractmethod
    def decode(self, y: np.ndarray) -> np.ndarray:
        """y as the user's targets: a vector for one output, otherwise rows x outputs."""

    @abstractmethod
    def row_losses(self, cells: np.ndarray, y: np.ndarray) -> np.ndarray:
        """How wrong each prediction is."""

    @abstractmethod
    def residuals(self, cells: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Each cell less that of a perfect prediction."""

    @abstractmethod
    def cell_unit(self, y: np.ndarray) -> float:
        """A unit in which the squares of cells neither overflow nor vanish."""

    @abstractmethod
    def score(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> float:
        """The score of scikit-learn's estimators for this task. Higher is better."""

    @abstractmethod
    def cell_names(self) -> list[str] | None:
        """None if a prediction is one bare number."""

    @abstractmethod
    def out_of_bag_attributes(self, cells: np.ndarray) -> dict[str, np.ndarray]:
        """The public attribute in which a forest shows its out-of-bag predictions."""

    def mean_loss(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> float:
        """How wrong some predictions are together."""
        return float(np.average(self.row_losses(cells, y), weights=weights))

    def row_places(self, y: np.ndarray) -> np.ndarray | None:
        """Each row's place in its leaf's list. None unless the leaves list their rows' targets."""
        return None

    def attributes(self) -> dict[str, Any]:
        """The public attributes in which an estimator shows its task."""
        return {"n_outputs_": self.n_outputs}

    def traits(self) -> dict[str, object]:
        """What makes two tasks the same, by the words for it in a message. Each settles which follow it."""
        return {"their task": self.name, "their number of outputs": self.n_outputs}

    def of_one_tree(self) -> "Task":
        """The task of one of a forest's trees, as an estimator of its own."""
        return self

    def unlabelled(self) -> Self:
        """Without the user's own objects, which another process may be unable to unpickle."""
        return self

    def by_output(self, cells: np.ndarray) -> list[np.ndarray]:
        return np.split(cells, self.cell_starts[1:-1], axis=1)

    def votes(self, cells: np.ndarray) -> np.ndarray:
        """Predictions as hard votes: 1 for the first of each output's highest cells, and otherwise 0."""
        votes = np.zeros(cells.shape)
        for start, part in zip(self.cell_starts[:-1], self.by_output(cells), strict=True):
            votes[np.arange(len(votes)), start + part.argmax(axis=1)] = 1.0
        return votes

    def answers(self, cells: np.ndarray) -> np.ndarray:
        """What `predict` returns."""
        return self.decode(self.decide(cells))

    def shown(self, cells: np.ndarray) -> Any:
        """Cells in the shape in which users get them."""
        return self.answers(cells)

    def telling_cells(self) -> list[int]:
        """The cells that are worth showing."""
        return list(range(self.n_cells))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Task) and self.traits() == other.traits()


class Classification(Task):
    name = "classification"
    loss = losses.ZERO_ONE
    loss_name = "error rate"
    cell_meaning = "probability"
    cell_range = (0, 1 + 1e-6)
    stores_impurities = False
    has_spreads = False
    stratifies_folds = True

    def __init__(self, classes: Sequence[np.ndarray]) -> None:
        """`classes` has each output's labels, ascending."""
        self.classes = list(classes)
        widths = [len(labels) for labels in classes]
        super().__init__(widths, n_pure=widths[0] if len(widths) == 1 else 0)

    @classmethod
    def read(cls, targets: Any, n_rows: int, owner: str) -> tuple[Self, np.ndarray]:
        classes, codes = read_labels(targets, n_rows, owner=owner)
        return cls(classes), codes.astype(np.float64)

    def decide(self, cells: np.ndarray) -> np.ndarray:
        """The likeliest class; of those that tie, the first."""
        if self.n_outputs == 1:  # Splitting and stacking would show in the time for one row.
            return cells.argmax(axis=1)[:, None]
        return np.column_stack([shares.argmax(axis=1) for shares in self.by_output(cells)])

    def decode(self, y: np.ndarray) -> np.ndarray:
        codes = y.astype(np.intp, copy=False)
        columns = [labels[codes[:, output]] for output, labels in enumerate(self.classes)]
        if self.n_outputs == 1:
            return columns[0]
        is_mixed = len({labels.dtype.kind for labels in self.classes}) > 1
        return np.stack(columns, axis=1, dtype=object if is_mixed else None)

    def row_losses(self, cells: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Whether any of a row's classes is wrong."""
        return (self.decide(cells) != y).any(axis=1)

    def residuals(self, cells: np.ndarray, y: np.ndarray) -> np.ndarray:
        residuals = cells.copy()
        residuals[np.arange(len(y))[:, None], y.astype(np.intp) + self.cell_starts[:-1]] -= 1
        return residuals

    def cell_unit(self, y: np.ndarray) -> float:
        return 1.0

    def score(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> float:
        """The accuracy."""
        return float(np.average(~self.row_losses(cells, y), weights=weights))

    def shown(self, cells: np.ndarray) -> Any:
        """Rows x classes, or a list of those for several outputs."""
        return cells if self.n_outputs == 1 else self.by_output(cells)

    def telling_cells(self) -> list[int]:
        """The first of two classes says nothing that the second does not."""
        firsts_of_two = self.cell_starts[:-1][np.diff(self.cell_starts) == 2]
        return np.setdiff1d(np.arange(self.n_cells), firsts_of_two).tolist()

    def cell_names(self) -> list[str]:
        if self.n_outputs == 1:
            return [str(label) for label in self.classes[0]]
        return [f"y{output}={label}" for output, labels in enumerate(self.classes) for label in labels]

    def out_of_bag_attributes(self, cells: np.ndarray) -> dict[str, np.ndarray]:
        if self.n_outputs == 1:
            return {"oob_decision_function_": cells}
        # Rows x classes x outputs, as in scikit-learn.
        padded = np.zeros((len(cells), max(map(len, self.classes)), self.n_outputs))
        for output, shares in enumerate(self.by_output(cells)):
            padded[:, : shares.shape[1], output] = shares
        return {"oob_decision_function_": padded}

    def attributes(self) -> dict[str, Any]:
        counts = [len(labels) for labels in self.classes]
        if self.n_outputs == 1:
            return super().attributes() | {"classes_": self.classes[0], "n_classes_": counts[0]}
        return super().attributes() | {"classes_": list(self.classes), "n_classes_": counts}

    def traits(self) -> dict[str, object]:
        traits = super().traits()
        for output, labels in enumerate(self.classes):
            subject = "their classes" + f" of output {output}" * (self.n_outputs > 1)
            # As Python's objects, times of one instant but of different units would differ.
            traits[subject] = list(labels) if labels.dtype.kind in "mM" else labels.tolist()
        return traits

    def unlabelled(self) -> Self:
        return type(self)([np.arange(len(labels)) for labels in self.classes])


class Regression(Task):
    name = "regression"
    loss = losses.SQUARED
    loss_name = "mean squared error"
    cell_meaning = "prediction"
    cell_range = (-1e300, 1e300)
    stores_impurities = True
    has_spreads = True
    stratifies_folds = False

    def __init__(self, n_outputs: int) -> None:
        super().__init__([1] * n_outputs)

    @classmethod
    def read(cls, targets: Any, n_rows: int, owner: str) -> tuple[Self, np.ndarray]:
        y = read_numbers(targets, n_rows, owner=owner)
        return cls(y.shape[1]), y

    def decide(self, cells: np.ndarray) -> np.ndarray:
        return cells

    def decode(self, y: np.ndarray) -> np.ndarray:
        return y[:, 0] if self.n_outputs == 1 else y

    def row_losses(self, cells: np.ndarray, y: np.ndarray) -> np.ndarray:
        return ((cells - y) ** 2).mean(axis=1)

    def residuals(self, cells: np.ndarray, y: np.ndarray) -> np.ndarray:
        return cells - y

    def cell_unit(self, y: np.ndarray) -> float:
        return np.abs(y).max() or 1.0

    def score(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> float:
        """R², as a mean over the outputs."""
        from sklearn.metrics import r2_score  # Slow to import, and a worker that grows trees needs none.

        return float(r2_score(self.decode(y), self.decode(cells), sample_weight=weights))

    def cell_names(self) -> list[str] | None:
        return None if self.n_outputs == 1 else [f"y{output}" for output in range(self.n_outputs)]

    def out_of_bag_attributes(self, cells: np.ndarray) -> dict[str, np.ndarray]:
        return {"oob_prediction_": self.decode(cells)}


class Quantiles(Regression):
    """Regression whose leaves also list their targets, each with its share of the leaf's weight."""

    keeps_oob_leaves = True

    def __init__(self, targets: np.ndarray) -> None:
        """`targets` are the distinct rows of y, ascending."""
        super().__init__(targets.shape[1])
        self.targets, self.n_places = targets, len(targets)

    @classmethod
    def of(cls, y: np.ndarray) -> Self:
        return cls(np.unique(y)[:, None] if y.shape[1] == 1 else np.unique(y, axis=0))

    @classmethod
    def read(cls, targets: Any, n_rows: int, owner: str) -> tuple[Self, np.ndarray]:
        y = read_numbers(targets, n_rows, owner=owner)
        return cls.of(y), y

    def row_places(self, y: np.ndarray) -> np.ndarray:
        """Of the y that it was made from."""
        rows = y[:, 0] if self.n_outputs == 1 else y
        return np.unique(rows, axis=0, return_inverse=True)[1].astype(np.int32).ravel()

    def of_one_tree(self) -> Task:
        return Regression(self.n_outputs)

    def traits(self) -> dict[str, object]:
        own = {"their task": "quantile regression", "their distinct targets": self.targets.ravel().tolist()}
        return super().traits() | own


class Survival(Task):
    """y is a row's time, with its sign bit set if it is censored. The cell is a risk: higher is sooner."""

    name = "survival"
    loss = None
    loss_name = "discordance (1 - C)"
    cell_meaning = "risk"
    cell_range = (0, 1e300)
    stores_impurities = False
    has_spreads = False
    stratifies_folds = False

    def __init__(self, times: np.ndarray, is_event_time: np.ndarray) -> None:
        """`times` are the distinct ones, ascending."""
        super().__init__([1])
        self.times, self.is_event_time, self.event_times = times, is_event_time, times[is_event_time]
        self.n_places = len(self.event_times)

    @classmethod
    def read(cls, targets: Any, n_rows: int, owner: str) -> tuple[Self, np.ndarray]:
        is_event, times = read_lifetimes(targets, n_rows, owner=owner)
        distinct, places = np.unique(np.abs(times), return_inverse=True)
        task = cls(distinct, np.bincount(places, is_event) > 0)
        return task, cls.encode(is_event, times)

    @staticmethod
    def encode(is_event: np.ndarray, times: np.ndarray) -> np.ndarray:
        return np.copysign(times, is_event - 0.5)[:, None]

    def decide(self, cells: np.ndarray) -> np.ndarray:
        return cells

    def decode(self, y: np.ndarray) -> np.ndarray:
        """As scikit-survival's structured array."""
        targets = np.empty(len(y), [("event", bool), ("time", np.float64)])
        targets["event"], targets["time"] = ~np.signbit(y[:, 0]), np.abs(y[:, 0])
        return targets

    def answers(self, cells: np.ndarray) -> np.ndarray:
        return cells[:, 0]

    def row_losses(self, cells: np.ndarray, y: np.ndarray) -> np.ndarray:
        raise TypeError("A risk is right or wrong only beside another row's, so one row has no loss.")

    def mean_loss(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> float:
        return 1 - self.score(cells, y, weights)

    def residuals(self, cells: np.ndarray, y: np.ndarray) -> np.ndarray:
        """No risk is perfect, so each is set against the mean risk."""
        return cells - cells.mean()

    def cell_unit(self, y: np.ndarray) -> float:
        return 1.0

    def score(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> float:
        """Harrell's C. A pair weighs the product of its rows' weights. NaN if no pair is comparable."""
        times, is_censored = np.abs(y[:, 0]), np.signbit(y[:, 0])
        order = np.lexsort((is_censored, times))
        risks, ranks = np.unique(cells[order, 0], return_inverse=True)
        shares = np.ones(len(y)) if weights is None else weights[order] / weights.max()
        concordant, comparable = count_pairs(
            times[order], ~is_censored[order], ranks, shares, np.zeros(len(risks) + 1)
        )
        return concordant / comparable if comparable else np.nan

    def cell_names(self) -> None:
        return None

    def out_of_bag_attributes(self, cells: np.ndarray) -> dict[str, np.ndarray]:
        return {"oob_prediction_": self.answers(cells)}

    def attributes(self) -> dict[str, Any]:
        return super().attributes() | {"unique_times_": self.times, "is_event_time_": self.is_event_time}

    def traits(self) -> dict[str, object]:
        """A risk is a sum over the event times, so those of two tables are on different scales."""
        return super().traits() | {"their event times": self.event_times.tolist()}


TASKS: dict[str, type[Task]] = {task.name: task for task in (Classification, Regression, Survival)}
