"""The isolation forest."""

from dataclasses import field, replace
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from fastforest._estimators.base import TreeModel, fit_training, read_training
from fastforest._estimators.lazy import answer_rows
from fastforest._estimators.parameters import ISOLATION_DESCRIPTIONS
from fastforest._estimators.single import ExtraTreeRegressor
from fastforest._fit.settings import is_integer
from fastforest._fit.stored import StoredTable
from fastforest._fit.training import Training
from fastforest._intake import Matrix
from fastforest._learners.isolation import draw_columns, draw_rows, grow_isolation_trees, usual_length
from fastforest._learners.seeds import draw_seeds
from fastforest._model.ensemble import Ensemble
from fastforest._model.fitted import FittedModel, Shaping, Usage, assign_model, fitted_model, has_model
from fastforest._model.small_trees import mean_of_small_trees
from fastforest._model.withholding import restore_levels
from fastforest._plumbing.parameters import with_parameters
from fastforest._plumbing.scikit_learn import OutlierMixin
from fastforest._plumbing.warnings import warn
from fastforest._tasks.isolation import Isolation

_USUAL_SAMPLES = 256


@with_parameters
class IsolationForest(OutlierMixin, TreeModel):
    """Random trees that find odd rows: those which few splits set apart. It needs no target."""

    n_estimators: int = 100
    max_samples: int | float | str = "auto"
    contamination: float | str = "auto"
    max_features: int | float = 1.0
    bootstrap: bool = False
    warm_start: bool = False
    n_jobs: int | None = -1
    verbose: int = 0

    max_depth: int | None = field(default=None, init=False)
    min_samples_split: int | float = field(default=2, init=False)
    min_samples_leaf: int | float | str = field(default=1, init=False)
    min_weight_fraction_leaf: float = field(default=0.0, init=False)
    max_leaf_nodes: int | None = field(default=None, init=False)
    min_impurity_decrease: float = field(default=0.0, init=False)
    ccp_alpha: float = field(default=0.0, init=False)
    monotonic_cst: Any = field(default=None, init=False)
    memory_limit: int | str | None = field(default=None, init=False)

    max_samples_: ClassVar[int]
    offset_: ClassVar[float]
    _task = Isolation
    _descriptions = ISOLATION_DESCRIPTIONS

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Grow the forest.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, columns), or Dataset
        y : None
            Ignored, as is a dataset's target. Pipelines pass it.
        sample_weight : of shape (rows,), optional
            Rows are drawn in proportion to their weights.
        """
        return fit_training(self, read_training(self, X, None, sample_weight))

    def _learn(self, training: Training) -> FittedModel:
        max_samples, max_features = self._count_samples(training), self._count_features(training)
        kept = self._kept_trees(training, max_samples, max_features)
        seeds = draw_seeds(self.random_state, self.n_estimators)[len(kept) :]
        trees = [*kept, *grow_isolation_trees(self, training, seeds, max_samples, max_features)]
        bootstrap = bool(self.bootstrap) if training.weights is None and not kept else None
        ensemble = Ensemble(trees, Isolation(max_samples, bootstrap=bootstrap))
        model = FittedModel(
            training.schema, ensemble, max_features, Shaping.of(self), True, usage=Usage.of(self)
        )
        if isinstance(self.contamination, str):
            return model
        offset = float(np.percentile(_training_scores(model, training), 100 * self.contamination))
        return replace(model, ensemble=Ensemble(trees, Isolation(max_samples, offset, bootstrap)))

    def _count_samples(self, training: Training) -> int:
        wanted, n_rows = self.max_samples, training.n_rows
        most = n_rows if training.weights is None else int(np.count_nonzero(training.weights))
        if isinstance(wanted, str):
            return min(_USUAL_SAMPLES, most)
        if not is_integer(wanted):
            return min(max(int(wanted * n_rows), 1), most)
        if wanted > most:
            warn(f"max_samples={wanted} is more than the {most:,} rows, so each tree draws {most:,}.")
        return min(int(wanted), most)

    def _count_features(self, training: Training) -> int:
        wanted, n_columns = self.max_features, training.schema.n_columns
        if wanted > n_columns:
            raise ValueError(f"max_features={wanted} is more than the {n_columns:,} columns of X.")
        return int(wanted) if is_integer(wanted) else max(int(wanted * n_columns), 1)

    def _kept_trees(self, training: Training, max_samples: int, max_features: int) -> tuple[Any, ...]:
        """Return the trees that a warm start adds to."""
        if not (self.warm_start and has_model(self)):
            return ()
        earlier = restore_levels(fitted_model(self), training.schema.levels)
        if self.n_estimators < (n_kept := len(earlier.trees)):
            raise ValueError(
                f"n_estimators={self.n_estimators} is less than the {n_kept} trees that warm_start keeps."
            )
        if earlier.schema != training.schema:
            raise ValueError("warm_start needs the columns and levels of the first fit.")
        if (_task(earlier).max_samples, earlier.max_features) != (max_samples, max_features):
            raise ValueError(
                f"warm_start needs max_samples={_task(earlier).max_samples} and max_features="
                f"{earlier.max_features}, as in the first fit, or the trees' paths could not be compared."
            )
        if self.n_estimators == n_kept:
            warn("warm_start fits no new trees unless n_estimators is raised.")
        return earlier.trees

    def score_samples(self, X: Any) -> np.ndarray:
        """Score each row from -1 to 0. The lower the score, the odder the row."""
        return answer_rows(fitted_model(self), X, _scores)

    def decision_function(self, X: Any) -> np.ndarray:
        """Return `score_samples` less `offset_`, which is negative for an outlier."""
        return answer_rows(fitted_model(self), X, _decisions)

    def predict(self, X: Any) -> np.ndarray:
        """Predict -1 for an outlier, and 1 for any other row."""
        return answer_rows(fitted_model(self), X, _labels)

    def to_sklearn(self, X: Any = None) -> NoReturn:
        """Refuse: scikit-learn's isolation forest keeps its paths' lengths in private attributes."""
        raise ValueError(
            "An IsolationForest cannot be converted, as scikit-learn's scores rows from private attributes. "
            "Use save() and fastforest.load(), and inspection.shap_values to explain a row."
        )

    @property
    def estimators_(self) -> list[ExtraTreeRegressor]:
        """The trees, as fitted estimators that take all the columns and predict a path's length."""
        model = fitted_model(self)
        members = [ExtraTreeRegressor(max_features=1) for _ in model.trees]
        for index, member in enumerate(members):
            assign_model(member, replace(model.member(index), max_features=1))
        return members

    @property
    def estimators_features_(self) -> list[np.ndarray]:
        """For each tree, the columns that it could split on."""
        model = fitted_model(self)
        return [draw_columns(tree.seed, model.schema.n_columns, model.max_features) for tree in model.trees]

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """For each tree, its rows in ascending order, each as often as it was drawn."""
        model = fitted_model(self)
        task, baseline = _task(model), model.schema.baseline
        if task.bootstrap is None or baseline is None or task.max_samples > baseline.n_rows:
            raise AttributeError("estimators_samples_ is not kept after a fit with weights, or a warm start.")
        return draw_rows(
            [tree.seed for tree in model.trees], baseline.n_rows, task.max_samples, task.bootstrap
        )

    def __len__(self) -> int:
        return len(fitted_model(self).trees)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Any:
        return iter(self.estimators_)

    def apply(self, X: Any) -> np.ndarray:
        """Return the node that each row ends in, as rows x trees."""
        model = fitted_model(self)
        return model.leaves(model.read(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags


def _task(model: FittedModel) -> Isolation:
    assert isinstance(model.task, Isolation)
    return model.task


def _scores(model: FittedModel, X: Matrix) -> np.ndarray:
    lengths, usual = (
        mean_of_small_trees(model.ensemble, X, model.n_jobs),
        usual_length(_task(model).max_samples),
    )
    return -np.exp2(-lengths / usual) if usual else np.full(len(lengths), -0.5)


def _decisions(model: FittedModel, X: Matrix) -> np.ndarray:
    return _scores(model, X) - _task(model).offset


def _labels(model: FittedModel, X: Matrix) -> np.ndarray:
    return _task(model).labels(_scores(model, X))


def _training_scores(model: FittedModel, training: Training) -> np.ndarray:
    if not isinstance(table := training.matrix, StoredTable):
        scores = _scores(model, training.matrix)
    else:
        blocks = table.blocks(range(training.n_rows), training.limit, model.n_jobs)
        scores = np.concatenate([_scores(model, block) for _, block in blocks])
    return scores if training.weights is None else scores[training.weights > 0]
