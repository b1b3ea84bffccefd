"""What a model predicts. A task owns its targets, scores, stored form, and parts of the commands and report.

Three forms of a target recur, and a task converts between them.

- The user's *targets* are labels or numbers.
- *y* is float64, rows x outputs. A class is its place among its output's classes.
- A prediction is a row of *cells*: one for each output of a regression, or for each class of each output.
"""

import copy
from abc import ABC, abstractmethod
from argparse import Namespace
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from fastforest._catalogue import TASKS
from fastforest._model.summaries import OutputErrors
from fastforest.kernels.criteria import Criterion, by_name, for_task

Columns = tuple[list[str], Callable[[Any], Iterable[Any]]]  # Their names, and their values for a table.


class Task(ABC):
    """The task of one training set. The defaults suit one with no target, which predicts a number a row."""

    name: ClassVar[str]  # As in the catalogue.
    cell_meaning: ClassVar[str] = "prediction"  # What a cell is, in a word for an axis.
    errors_title: ClassVar[str] = "Error"  # Of the report's section on the out-of-bag rows.
    importance_name: ClassVar[str] = "the fall in impurity"  # What `tree_importances` are shares of.
    cell_range: ClassVar[tuple[float, float]] = (-1e300, 1e300)  # Of a leaf's cells, with room for rounding.
    stores_impurities: ClassVar[bool] = False  # Otherwise a leaf's cells give its impurity.
    has_spreads: ClassVar[bool] = False  # Whether out-of-bag results hold the trees' variance.
    keeps_oob_leaves: ClassVar[bool] = False  # Whether out-of-bag results hold each row's leaves.
    has_horizons: ClassVar[bool] = False  # Whether `scored_cells` end with `event_free` at its `horizons`.
    has_curves: ClassVar[bool] = False  # Whether `curves_of` gives a model's survival curves.
    is_exportable: ClassVar[bool] = False  # Whether the mean of the leaves' cells is all that it predicts.
    needs_ranks: ClassVar[bool] = True  # Whether its trees are grown on the ranks of the whole table.
    loss_name: ClassVar[str]  # Of `mean_loss`.
    score_name: ClassVar[str | None] = None  # The metric that `score` is, if scikit-learn has no such scorer.
    metric_titles: ClassVar[Mapping[str, str]] = {}  # Of the usual metrics.
    flags: ClassVar[Sequence[str]] = ()  # Those of the command predict that `output_columns` follows.
    figures: ClassVar[Sequence[tuple[str, str, Callable[[float], str]]]] = ()  # Title, key and format.
    error_tables: ClassVar[Mapping[str, Sequence[str]]] = {}  # The columns of each that it measures.
    optional_tables: ClassVar[Collection[str]] = ()  # Those without which it still draws its errors.
    classes: Sequence[np.ndarray] = ()  # Each output's labels, ascending, if its cells are their shares.
    threshold: float | None = None  # Of two classes: the second's probability from which it is predicted.
    n_places = 0  # That the lists of its leaves can name. 0 if they have none.

    def __init__(self, widths: Sequence[int] = (1,), n_pure: int = 0) -> None:
        # Where each output's cells begin, and where the last one's end.
        self.cell_starts = np.cumsum([0, *widths], dtype=np.int64)
        self.n_outputs = len(widths)
        self.n_cells = int(self.cell_starts[-1])
        self.n_pure = n_pure  # A leaf's payload below this is its only class, and needs no row of cells.

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Task) and self.traits() == other.traits()

    @property
    def roles(self) -> list[str]:
        """The part that each of its target columns plays, by the name of the commands' flag for it."""
        return list(TASKS[self.name].roles)

    @property
    def is_scorable(self) -> bool:
        """Whether a table of new rows and their targets shows how wrong its predictions are."""
        return TASKS[self.name].is_scorable

    @property
    def n_leaf_cells(self) -> int:
        """The numbers that a leaf holds. They are a prediction's cells, unless `from_leaves` makes those."""
        return self.n_cells

    def from_leaves(self, means: np.ndarray) -> np.ndarray:
        """Return the cells of some rows, given the trees' means of what their leaves hold."""
        return means

    def tree_importances(self, model: Any, index: int) -> np.ndarray:
        """Return each column's share in one tree of a `FittedModel`."""
        return model.structure(index).compute_feature_importances()

    @classmethod
    @abstractmethod
    def read(cls, targets: Any, n_rows: int, owner: str) -> tuple[Self, np.ndarray]:
        """Return the task of the user's targets, and their y."""

    @classmethod
    def read_dataset(cls, file: Any, owner: str, limit: int) -> tuple[Self, np.ndarray]:
        """Return what `read` would, for the targets of a `DatasetFile`."""
        return cls.read(file.columns_by_role(TASKS[cls.name].roles, owner), file.description.n_rows, owner)

    @classmethod
    def take_columns(cls, columns: Sequence[Any], places: Any) -> Any:
        """Return the user's targets, given a file's Polars series for each role and its rows' `Places`."""
        return dict(zip(TASKS[cls.name].roles, columns, strict=True))

    @classmethod
    def explain(cls, columns: Sequence[Any]) -> str:
        """Say why a table with such columns has this task, or refuse one that nothing can be learnt from."""
        return "it was asked for"

    def target_counts(self) -> list[int]:
        """Count the target columns that a test table may have."""
        return [len(self.roles) * self.n_outputs]

    def target_levels(self) -> dict[int, np.ndarray]:
        """Return the labels that a test table's target columns hold, by their places. Others hold numbers."""
        return dict(enumerate(self.classes))

    def read_scored(self, columns: Sequence[Any], numbers: np.ndarray, places: Any) -> np.ndarray:
        """Return the y of a block of a test table, given its target columns as series and as numbers."""
        return numbers

    def recode(self, own: "Task", y: np.ndarray) -> np.ndarray:
        """Turn another table's y, which has its `own` task, into one of this task. A new class is -1."""
        if own.n_outputs != self.n_outputs:
            raise ValueError(f"The model has {self.n_outputs} target(s), but the table has {own.n_outputs}.")
        for output, (labels, found) in enumerate(zip(self.classes, own.classes, strict=True)):
            places = {label: place for place, label in enumerate(labels.tolist())}
            codes = np.array([places.get(label, -1) for label in found.tolist()])
            if (codes < 0).all():
                raise ValueError(f"The target holds none of the model's classes, such as {labels.item(0)!r}.")
            y[:, output] = codes[y[:, output].astype(np.intp)]
        return y

    def align(self, own: "Task", y: np.ndarray) -> tuple["Task", np.ndarray]:
        """Return a table's `own` task and y, with any choice that the fit made, such as the treated value."""
        return own, y

    def is_y(self, y: np.ndarray) -> bool:
        """Tell whether a table of finite numbers from a file has the form of its y."""
        return y.shape[1] == self.n_outputs

    def output_targets(self, y: np.ndarray) -> list[np.ndarray]:
        """Return for each output what `measure_errors` takes of y."""
        return list(y.T)

    def output_names(self, targets: Sequence[str]) -> list[str]:
        """Name each output, given the names of the target columns, if any."""
        return list(targets)

    def decode(self, y: np.ndarray) -> np.ndarray:
        """Return y as the user's targets: a vector for one output, otherwise rows x outputs."""
        return y[:, 0] if self.n_outputs == 1 else y

    @classmethod
    def criteria(cls) -> list[Criterion]:
        """The criteria by which its trees may be grown."""
        return for_task(cls.name)

    def criterion_for(self, estimator: Any) -> Criterion:
        """Return the criterion that an estimator's parameters ask for."""
        return by_name(estimator.criterion)

    def row_places(self, y: np.ndarray) -> np.ndarray | None:
        """Each row's place in its leaf's list. None unless the leaves list their rows' targets."""
        return None

    def attributes(self) -> dict[str, Any]:
        """The public attributes in which an estimator shows its task."""
        return {"n_outputs_": self.n_outputs}

    def out_of_bag_attributes(self, cells: np.ndarray) -> dict[str, np.ndarray]:
        """The public attribute in which a forest shows its out-of-bag predictions."""
        return {"oob_prediction_": self.answers(cells)}

    def traits(self) -> dict[str, object]:
        """What makes two tasks the same, by the words for it in a message. Each settles which follow it."""
        return {"their task": self.name, "their number of outputs": self.n_outputs}

    def of_one_tree(self) -> "Task":
        """The task of one of a forest's trees, as an estimator of its own."""
        return self

    def unlabelled(self) -> Self:
        """Without the user's own objects, which another process may be unable to unpickle."""
        return self

    def with_threshold(self, threshold: float | None) -> Self:
        """Return a copy that decides by this threshold."""
        twin = copy.copy(self)
        twin.threshold = threshold
        return twin

    def decide(self, cells: np.ndarray) -> np.ndarray:
        """The y that predictions stand for."""
        return cells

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

    def cell_names(self) -> list[str] | None:
        """A name for each cell, or None if a prediction is one bare number."""
        return None if self.n_outputs == 1 else [f"y{output}" for output in range(self.n_outputs)]

    def telling_cells(self) -> list[int]:
        """The cells that are worth showing."""
        return list(range(self.n_cells))

    def output_columns(self, estimator: Any, flags: Namespace) -> list[Columns]:
        """The columns that the command predict writes."""
        return [(self.column_names("prediction"), lambda X: estimator.predict(X).reshape(len(X), -1).T)]

    def column_names(self, stem: str) -> list[str]:
        return [stem, *(f"{stem}_{output}" for output in range(2, self.n_outputs + 1))]

    @classmethod
    def metric_names(cls) -> list[str]:
        """The names of all the metrics that suit it."""
        return list(cls.metric_titles)

    def usual_metrics(self) -> list[str]:
        """The metrics that the commands give unasked. The first is the main one."""
        return list(self.metric_titles)

    def scored_cells(self, model: Any, X: np.ndarray) -> np.ndarray:
        """The cells that a model's `predict` answers from."""
        return model.predict_cells(X)

    def out_of_bag_cells(self, model: Any, record: Any) -> np.ndarray:
        """The training rows' `scored_cells`, from the trees that never saw them."""
        return record.means

    def score(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> float:
        """The score of the task's estimators. Higher is better, and with no target it is NaN."""
        return np.nan

    def mean_loss(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> float:
        """How wrong some predictions are together."""
        return 1 - self.score(cells, y, weights)

    def residuals(self, cells: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Each cell less that of a perfect prediction, or of the mean one where none is perfect."""
        return cells - cells.mean()

    def cell_unit(self, y: np.ndarray) -> float:
        """A unit in which the squares of cells neither overflow nor vanish."""
        return 1.0

    def measure_errors(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray) -> OutputErrors:
        """Return one output's `figures` and `error_tables`, which hold no row's own values."""
        return OutputErrors({}, {})

    def tell_error(self, figures: Mapping[str, float], target: str) -> str:
        """Say in one plain sentence how wrong the model is, given one output's `figures`."""
        return ""

    def draw_errors(self, output: int, tables: dict[str, np.ndarray], new_axes: Callable) -> list[Any]:
        """Return the report's markup for one output that has the `error_tables` that it needs."""
        return []

    def describe(self) -> dict[str, Any]:
        """Its entries in a model's state."""
        return {}

    @classmethod
    def restore(cls, fitted: dict[str, Any]) -> Self:
        """Return the task of a model's state, which nothing vouches for."""
        return cls()

    def check_lists(self, sizes: np.ndarray, amounts: np.ndarray) -> None:  # noqa: B027
        """Refuse a state's lists if its leaves could not have them."""

    def withhold_targets(self, model: Any) -> Any:
        """Return a `FittedModel` without the training targets that no prediction needs."""
        return model

    def restore_targets(self, model: Any, task: "Task") -> Any:
        """Return a `FittedModel` with the targets that it withheld, if a table's `task` could be its own."""
        return model


class RowLossTask(Task):
    """A task in which one prediction is right or wrong alone, and not only beside another row's."""

    loss: ClassVar[int]  # `row_losses`, as the kernels know it.

    @abstractmethod
    def row_losses(self, cells: np.ndarray, y: np.ndarray) -> np.ndarray:
        """How wrong each prediction is."""

    def mean_loss(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> float:
        return float(np.average(self.row_losses(cells, y), weights=weights))
