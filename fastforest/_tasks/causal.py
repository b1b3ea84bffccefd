"""The effect of a treatment on an outcome. y has those two columns, and a row's one cell is its effect."""

from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from fastforest._intake import read_numbers
from fastforest._intake.targets import read_column, to_floats
from fastforest._model.effects import N_KEPT, POPULATIONS, Centred, Estimate
from fastforest._model.markup import gallery, note, picture, table, tag
from fastforest._model.summaries import OutputErrors
from fastforest._model.task import Columns, Task
from fastforest._model.wording import rounded, shortened
from fastforest._storage.checks import entry, require
from fastforest._tasks.arms import named_place, usual_place
from fastforest._tasks.regression import Regression
from fastforest.kernels.criteria.effects import N_MOMENTS, Effects

ASSUMPTION = (
    "These are causal only if the treatment was random, or the columns hold all that drove both it and the "
    "outcome."
)
_LARGEST = 1e50  # Of an outcome or a treatment. Their products are squared.
_NO_VARIANCE = 1e-12  # Of the treatments' mean square.
_BARS, _TELLING_DEPTH = 30, 4


class Causal(Task):
    name = "causal"
    cell_meaning = "effect"
    score_name, loss_name = "r_score", "relative R-loss"
    metric_titles: ClassVar = {"r_score": "R-score (above 0 if the effects beat one constant)"}
    flags = ("coverage",)
    errors_title, importance_name = "Effects", "the splits near the roots"
    figures = (("R-score", "r_score", "{:.4f}".format), ("SD of the effects", "effect_sd", rounded))
    error_tables: ClassVar = {
        "averages": ("population", "estimate", "standard error", "lower", "upper"),
        "calibration": ("coefficient", "estimate", "standard error", "p-value"),
        "effects": ("start", "end", "rows"),
        "propensities": ("start", "end", "rows"),
    }

    def __init__(self, arms: np.ndarray | None = None, overall: float = 0.0, is_settled: bool = True) -> None:
        """`arms` are a treatment's two values: control first, if that `is_settled`.

        `overall` is the best constant effect.
        """
        super().__init__()
        self.arms, self.overall, self.is_settled = arms, overall, is_settled

    @classmethod
    def read(cls, targets: Any, n_rows: int, owner: str) -> tuple[Self, np.ndarray]:
        outcomes = read_numbers(targets["target"], n_rows, owner=owner)
        if outcomes.shape[1] > 1:
            raise ValueError(f"{owner} takes one outcome, but y has {outcomes.shape[1]}. Fit one for each.")
        arms, treatments, is_settled = _read_treatment(targets["treatment"], n_rows, owner)
        y = np.column_stack([check_size(outcomes[:, 0], "y"), treatments])
        return cls(arms, is_settled=is_settled), y

    def treating(self, treated: Any, y: np.ndarray) -> tuple[Self, np.ndarray]:
        """Return the task and the y in which `treated` is the treated value. None takes the usual one."""
        if self.arms is None:
            if treated is not None:
                raise ValueError(
                    f"treated is {treated!r:.60}, but the treatment has more than two values, so an effect "
                    "is that of one unit more. Leave treated out."
                )
            return self, y
        values = self.arms.tolist()
        both = " and ".join(shortened(repr(value), 60) for value in values)
        if treated is not None:
            if (place := named_place(values, treated)) is None:
                raise ValueError(f"treated is {treated!r:.60}, but the treatment's values are {both}.")
        elif (place := 1 if self.is_settled else usual_place(values)) is None:
            raise ValueError(
                f"The treatment's values are {both}, and the sign of every effect depends on which is the "
                "treated one. Name it with the parameter treated, or in the command fit with --treated."
            )
        return (type(self)(self.arms), y) if place else self._reversed(y)

    def align(self, own: Task, y: np.ndarray) -> tuple[Task, np.ndarray]:
        assert isinstance(own, Causal)
        if self.arms is None or own.arms is None or own.arms.tolist()[::-1] != self.arms.tolist():
            return own, y
        return own._reversed(y)

    def _reversed(self, y: np.ndarray) -> tuple[Self, np.ndarray]:
        assert self.arms is not None
        return type(self)(self.arms[::-1].copy()), np.column_stack([y[:, 0], 1 - y[:, 1]])

    @classmethod
    def take_columns(cls, columns: Sequence[Any], places: Any) -> Any:
        return {"target": Regression.take_columns(columns[:1], places), "treatment": columns[1]}

    @classmethod
    def explain(cls, columns: Sequence[Any]) -> str:
        treatment = columns[1]
        arms = _read_treatment(treatment, len(treatment), "a causal forest")[0]
        if arms is None:
            return f"the treatment {treatment.name!r} is a number: an effect is that of one unit more"
        return f"the treatment {treatment.name!r} has two values"

    def criterion_for(self, estimator: Any) -> Effects:
        return Effects(side_rows=estimator.min_samples_leaf, spread_share=estimator.min_spread_fraction)

    def is_y(self, y: np.ndarray) -> bool:
        return y.shape[1] == N_KEPT

    def output_targets(self, y: np.ndarray) -> list[np.ndarray]:
        return [y]

    def output_names(self, targets: Sequence[str]) -> list[str]:
        return list(targets[:1])

    @property
    def n_leaf_cells(self) -> int:
        return N_MOMENTS

    def from_leaves(self, means: np.ndarray) -> np.ndarray:
        """Return the slopes of y on w. Where w does not vary in a row's leaves, it gets the overall one."""
        with np.errstate(invalid="ignore"):
            outcome, treatment, product, _ = (means[:, 1:] / means[:, :1]).T
        variances, covariances = treatment_variances(means), product - outcome * treatment
        overall = np.full(len(means), self.overall)
        return np.divide(covariances, variances, out=overall, where=variances != 0)[:, None]

    def of_one_tree(self) -> Task:
        return Regression(N_MOMENTS)

    def tree_importances(self, model: Any, index: int) -> np.ndarray:
        """Weigh each column's share of the splits at each of the first depths by one over its square."""
        splits, nodes, shares = (
            model.trees[index].splits(),
            np.zeros(1, np.intp),
            np.zeros(model.schema.n_columns),
        )
        for depth in range(1, _TELLING_DEPTH + 1):
            own = splits[nodes[splits["child"][nodes] > 0]]
            shares += np.bincount(own["column"], minlength=len(shares)) / (max(len(own), 1) * depth**2)
            nodes = np.append(own["child"], own["child"] + 1)
        return shares

    def attributes(self) -> dict[str, Any]:
        return {"treatment_values_": self.arms}

    def traits(self) -> dict[str, object]:
        return super().traits() | {"their treatments": None if self.arms is None else self.arms.tolist()}

    def unlabelled(self) -> Self:
        return type(self)(None if self.arms is None else np.arange(2), self.overall)

    def output_columns(self, estimator: Any, flags: Namespace) -> list[Columns]:
        bounds = ["lower", "upper"], lambda X: estimator.effect_interval(X, flags.coverage).T
        return super().output_columns(estimator, flags) + [bounds] * bool(flags.coverage)

    def centred(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> Centred:
        return Centred.of(cells, y, weights, self.arms is not None)

    def score(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> float:
        """The fraction of the best constant effect's squared error that the effects remove. y is centred."""
        slopes = cells[:, 0], constant_effect(y, weights)
        own, constant = (np.average((y[:, 0] - slope * y[:, 1]) ** 2, weights=weights) for slope in slopes)
        return float(1 - own / constant) if constant else np.nan

    def measure_errors(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray) -> OutputErrors:
        rows = self.centred(cells, y, weights)
        figures = rows.figures() | {"r_score": self.score(cells, y, weights)}
        figures["effect_sd"] = float(np.sqrt(np.cov(rows.effects, aweights=weights, ddof=0)))
        averages = [
            [place, *found[:2], *found.interval()]
            for place, population in enumerate(POPULATIONS)
            if (found := Estimate.among(figures, population))
        ]
        tests = [
            [place, *found[:2], found.chance_of_more()]
            for place, name in enumerate(("mean", "differential"))
            if (found := Estimate.among(figures, name))
        ]
        reach = 4 * figures["effect_sd"] or 1.0
        tables = {
            "averages": np.array(averages).reshape(-1, 5),
            "calibration": np.array(tests).reshape(-1, 4),
            "effects": _histogram(rows.effects, rows.effects.mean() - reach, rows.effects.mean() + reach),
            "propensities": _histogram(rows.chances, 0, 1) if rows.is_binary else np.empty((0, 3)),
        }
        return OutputErrors(figures, tables)

    def tell_error(self, figures: Mapping[str, float], target: str) -> str:
        cause = "one unit more of the treatment" if self.arms is None else _contrast(self.arms)
        for population, rows in (
            ("all", "all rows"),
            ("overlap", "the rows whose treatment could have differed"),
        ):
            if found := Estimate.among(figures, population):
                low, high = map(rounded, found.interval())
                return (
                    f"Over {rows}, the average effect on {target} of {cause} is {rounded(found.value)}, "
                    f"with a 95% interval from {low} to {high}."
                )
        return f"An effect is that of {cause}."

    def draw_errors(self, output: int, tables: dict[str, np.ndarray], new_axes: Callable) -> list[Any]:
        averages = _named_rows(POPULATIONS, tables["averages"])
        tests = _named_rows(("mean effect", "differences from it"), tables["calibration"])
        is_short = len(averages) < (2 if self.arms is None else len(POPULATIONS))
        pictures = []
        for key, label in ("effects", "out-of-bag effect"), ("propensities", "propensity"):
            if len(tables[key]):
                ax, (starts, ends, counts) = new_axes(), tables[key].T
                ax.bar(starts, counts, ends - starts, align="edge")
                ax.set(xlabel=label, ylabel="rows")
                ax.locator_params(axis="x", nbins=5)
                pictures.append(picture(ax, f"Histogram of {key}"))
        return [
            tag("h3", "Average effects"),
            table(["rows", "estimate", "standard error", "95% from", "to"], averages),
            note(ASSUMPTION, "Some are left out, as too many rows have none to be compared with." * is_short),
            tag("h3", "Do the effects differ?"),
            table(["part", "coefficient", "standard error", "p-value"], tests),
            note(
                "A coefficient near 1 means that this part of the predictions has the right size.",
                "A small p-value for the differences is evidence that the effects truly vary.",
            ),
            gallery(*pictures),
        ]

    def describe(self) -> dict[str, Any]:
        return {"treatment_values": self.arms, "overall_effect": self.overall}

    @classmethod
    def restore(cls, fitted: dict[str, Any]) -> Self:
        arms, overall = (
            entry(fitted, "treatment_values", np.ndarray | None),
            entry(fitted, "overall_effect", float),
        )
        require(arms is None or arms.shape == (2,), "'treatment_values' is not two values")
        require(np.isfinite(overall), "'overall_effect' is not finite")
        require(
            "n_shared" in (bags := entry(fitted, "bags", dict)) or "digest" in bags, "its bags are not paired"
        )
        require(len(entry(entry(fitted, "trees", dict), "seeds", np.ndarray)) % 2 == 0, "a tree has no pair")
        return cls(arms, overall)


def treatment_variances(means: np.ndarray) -> np.ndarray:
    """Return the variance of w in each row's leaves, given their mean moments. Mere rounding gives 0."""
    with np.errstate(invalid="ignore"):
        treatment, squares = means[:, 2] / means[:, 0], means[:, 4] / means[:, 0]
    variances = squares - treatment**2
    return np.where(variances <= _NO_VARIANCE * squares, 0.0, variances)


def constant_effect(centred: np.ndarray, weights: np.ndarray | None) -> float:
    """Return the one effect that best explains the centred outcomes by the centred treatments."""
    spread = np.average(centred[:, 1] ** 2, weights=weights)
    return float(np.average(centred[:, 0] * centred[:, 1], weights=weights) / spread) if spread else 0.0


def check_size(values: np.ndarray, name: str) -> np.ndarray:
    if (is_bad := ~(np.abs(values) <= _LARGEST)).any():
        row = is_bad.argmax()
        raise ValueError(f"{name} is {values[row]} in row {row}, but must be from {-_LARGEST} to {_LARGEST}.")
    return values


def _read_treatment(treatment: Any, n_rows: int, owner: str) -> tuple[np.ndarray | None, np.ndarray, bool]:
    """Return a treatment's two values and which of them each row has, or else None and its numbers.

    The third result says whether their order means anything, which that of the alphabet does not.
    """
    if treatment is None:
        raise ValueError(f"{owner} needs the treatment of each row: call fit(X, y, treatment).")
    column = read_column(treatment, "treatment", n_rows)
    if (absent := column.absent()).any():
        raise ValueError(
            f"The treatment is missing in row {absent.argmax()}. Leave such rows out only if that cannot "
            "bias the effects."
        )
    if column.codes is None and column.values.dtype == object:
        raise ValueError(f"The treatment holds {column.contents()}, but needs two values, or numbers.")
    values, codes = column.distinct()
    if len(values) == 1:
        raise ValueError(
            f"The treatment is {shortened(repr(values.item(0)), 60)} in every row, so there is nothing to "
            "compare it with."
        )
    if len(values) == 2:
        if column.is_ordered and column.codes is not None and codes[column.codes.argmin()]:
            values, codes = values[::-1].copy(), 1 - codes  # The declared order says which is the control.
        is_text = isinstance(values.item(0), str)
        return values, codes.astype(np.float64), column.is_ordered or not is_text
    if column.kind != "number" or column.is_category:
        raise ValueError(
            f"The treatment has {len(values):,} levels, such as {shortened(repr(values[:3].tolist()), 120)}, "
            "but needs two values, or numbers. Keep the rows of two arms at a time."
        )
    return None, check_size(to_floats(column, "treatment").astype(np.float64), "The treatment"), True


def _contrast(arms: np.ndarray) -> str:
    control, treated = (shortened(repr(value), 40) for value in arms.tolist())
    return f"{treated} in place of {control}"


def _histogram(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Count the values in even bars, of which the outer two hold all that lies beyond."""
    places = ((values - low) / ((high - low) or 1.0) * _BARS).clip(0, _BARS - 1).astype(np.intp)
    edges = np.linspace(low, high, _BARS + 1)
    return np.column_stack([edges[:-1], edges[1:], np.bincount(places, minlength=_BARS)])


def _named_rows(names: Sequence[str], numbers: np.ndarray) -> list[list[str]]:
    """Lay out a table whose first column holds places among the names."""
    return [
        [name, *map(rounded, row[1:])]
        for place, name in enumerate(names)
        for row in numbers
        if row[0] == place
    ]
