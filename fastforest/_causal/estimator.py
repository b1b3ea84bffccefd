"""The causal forest."""

from dataclasses import field, replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import ndtri

from fastforest._causal import findings
from fastforest._causal.centring import Centring, Known
from fastforest._causal.learner import fit_causal_forest, measure_effects, plan_pairs, resolve
from fastforest._causal.variance import effects_with_errors
from fastforest._dataset.dataset import Dataset
from fastforest._estimators.base import TreeModel, read_training
from fastforest._estimators.forest import ColumnDraws
from fastforest._estimators.lazy import answer_rows
from fastforest._estimators.parameters import CAUSAL_DESCRIPTIONS
from fastforest._estimators.training_table import RowsAttribute, read_again
from fastforest._fit.training import Training
from fastforest._model.fitted import FittedModel, assign_model, fitted_model
from fastforest._model.task import Task
from fastforest._plumbing.checks import check_flag
from fastforest._plumbing.parameters import with_parameters
from fastforest._tasks.causal import Causal, constant_effect


@with_parameters
class CausalForest(ColumnDraws, TreeModel):
    """A forest that estimates each row's effect of a treatment, after Athey, Tibshirani and Wager.

    The effects are causal only if the treatment was random, or X holds all that drove both it and the
    outcome. X must hold nothing that the treatment changed.
    """

    n_estimators: int = field(default=2000, kw_only=False)
    treated: Any = None
    max_features: Any = "sqrt_plus_20"
    min_samples_leaf: int = 5
    min_spread_fraction: float = 0.05
    max_samples: int | float = 0.5
    honest_fraction: float = 0.5
    categorical_splits: str = "shrunk"
    n_jobs: int | None = -1
    verbose: int = 0

    count_constant_features: bool = field(default=False, init=False)
    min_samples_split: int | float = field(default=2, init=False)
    min_weight_fraction_leaf: float = field(default=0.0, init=False)
    max_leaf_nodes: int | None = field(default=None, init=False)
    min_impurity_decrease: float = field(default=0.0, init=False)
    ccp_alpha: float = field(default=0.0, init=False)
    monotonic_cst: Any = field(default=None, init=False)
    memory_limit: int | str | None = field(default=None, init=False)

    honest: ClassVar[bool] = True
    splitter: ClassVar[str] = "best"
    n_estimators_: ClassVar[int]
    oob_score_: ClassVar[float]
    treatment_values_: ClassVar[np.ndarray | None]
    oob_prediction_ = RowsAttribute()
    _task: ClassVar[type[Task]] = Causal
    _descriptions = CAUSAL_DESCRIPTIONS

    # With metadata routing, a search hands these on unasked: no fit or score is right without them.
    __metadata_request__fit: ClassVar = dict.fromkeys(("treatment", "groups", "propensity", "outcome"), True)
    __metadata_request__score: ClassVar = dict.fromkeys(
        ("treatment", "groups", "propensity", "outcome"), True
    )

    def fit(
        self,
        X: Any,
        y: Any,
        treatment: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        propensity: Any = None,
        outcome: Any = None,
    ) -> Self:
        """Centre the outcome and the treatment, and grow the forest.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, columns)
        y : of shape (rows,)
            The outcome.
        treatment : of shape (rows,)
            Two values: see the parameter `treated`. Or numbers: an effect is then that of one unit more.
        sample_weight : of shape (rows,), optional
            How much of the population each row stands for. A row is still one observation.
        groups : of shape (rows,), optional
            Clusters. Bags keep them whole, and standard errors allow for them.
        propensity : number, or of shape (rows,), optional
            The expected treatment given X: for two values, the probability of the treated one. Give it in an
            experiment. By default a forest estimates it.
        outcome : number, or of shape (rows,), optional
            The expected y given X, whatever the treatment. An estimate must not have seen the row's own y.
            By default a forest estimates it.
        """
        self._refuse_dataset(X)
        training = self._with_arms(read_training(self, X, _targets(y, treatment), sample_weight, groups))
        names = tuple(getattr(column, "name", None) for column in (y, treatment))
        if all(isinstance(name, str) and name for name in names):
            training = replace(training, schema=replace(training.schema, targets=tuple(map(str, names))))
        assign_model(self, fit_causal_forest(self, training, Known.read(outcome, propensity, training)))
        return self

    def _learn(self, training: Training) -> FittedModel:
        training = self._with_arms(training)
        return fit_causal_forest(self, training, Known.read(None, training.propensity, training))

    def _with_arms(self, training: Training) -> Training:
        assert isinstance(training.task, Causal)
        task, y = training.task.treating(self.treated, training.y)
        return replace(training, task=task, y=y)

    def _refuse_dataset(self, X: Any) -> None:
        if isinstance(X, Dataset):
            raise ValueError(
                "CausalForest needs the table in memory, as it keeps several estimates for each row. Pass "
                "the table itself, and not a Dataset."
            )

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict each row's effect. With `return_std`, return also the standard error of each.

        For the training rows use `oob_prediction_`, which no row's own outcome has moved.
        """
        model = fitted_model(self)
        if check_flag(return_std, "return_std"):
            return effects_with_errors(model, model.read(X))
        return answer_rows(model, X, FittedModel.predict)

    def effect_interval(self, X: Any, coverage: float = 0.95) -> np.ndarray:
        """Return a confidence interval for each row's effect, as rows x 2, at the nominal `coverage`.

        It allows for the forest's variance but not its bias, so it covers less where effects are steep.
        """
        if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
            raise ValueError(f"coverage must be a number between 0 and 1, such as 0.95; got {coverage!r}.")
        effects, errors = self.predict(X, return_std=True)
        return effects[:, None] + np.outer(errors, [-1, 1]) * ndtri(0.5 + float(coverage) / 2)

    def average_effect(self, population: str = "all") -> findings.AverageEffect:
        """Estimate the average effect among the training rows. It is doubly robust.

        Parameters
        ----------
        population : "all", "treated", "control" or "overlap", default="all"
            "overlap" weighs each row by the variance of its treatment given X. The others are refused if the
            propensity nears 0 or 1 where they need it not to.

        Returns
        -------
        With `estimate`, `stderr`, and the 95% `interval`.
        """
        return findings.average_effect(fitted_model(self), population)

    def score(
        self,
        X: Any,
        y: Any,
        treatment: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        propensity: Any = None,
        outcome: Any = None,
    ) -> float:
        """Return the R-score on new rows: above 0 if the effects explain them better than any one constant.

        `treatment`, `sample_weight`, `groups`, `propensity` and `outcome` are as in `fit`. The rows are
        centred among themselves, in one way for every forest, so that scores can be compared.
        """
        model, judge = fitted_model(self), CausalForest(n_jobs=self.n_jobs)
        training = Training.of_matrix(
            model.schema,
            model.read(X),
            _targets(y, treatment),
            sample_weight,
            groups,
            task=Causal,
            owner="score",
        ).aligned_with(model.task)
        if training.task != model.task:
            raise ValueError(
                "score needs a treatment of the same two values as in the fit, or numbers in both."
            )
        known, effects = Known.read(outcome, propensity, training), model.predict_cells(training.matrix)
        training = replace(training, matrix=_unseen_as_missing(training))
        centred = _centre(judge, training, known, n_trees=400, seed=0)
        return model.task.score(effects, centred, training.weights)

    def restore_training_rows(
        self,
        X: Any,
        y: Any,
        treatment: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        propensity: Any = None,
        outcome: Any = None,
    ) -> Self:
        """Give a loaded forest back what its file left out, by centring its table again. The trees stay.

        `treatment`, `sample_weight`, `groups`, `propensity` and `outcome` must be those of its fit.
        """
        self._refuse_dataset(X)
        given = X, _targets(y, treatment), sample_weight, groups
        model, training = read_again(fitted_model(self), *given, "restore_training_rows")
        known, bags = Known.read(outcome, propensity, training), plan_pairs(self, training)
        kept = _centre(self, training, known, len(model.trees), model.trees[0].seed)
        assert isinstance(model.task, Causal)
        if bags != model.bags or not np.isclose(
            constant_effect(kept, training.weights), model.task.overall, 1e-9, 0
        ):
            raise ValueError(
                "restore_training_rows cannot centre the rows as the fit did: propensity or outcome differs, "
                "or a parameter was changed after the fit."
            )
        model = replace(model, bags=bags, oob_summary=None)
        assign_model(self, replace(model, out_of_bag=measure_effects(model, training, kept)))
        return self

    def apply(self, X: Any) -> np.ndarray:
        """Return the node that each row ends in, as rows x trees."""
        model = fitted_model(self)
        return model.leaves(model.read(X))

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the splits near the roots. See also `inspection.effect_importance`."""
        return fitted_model(self).impurity_importances()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required, tags.target_tags.multi_output = True, False
        return tags


def _targets(y: Any, treatment: Any) -> dict[str, Any]:
    return {"target": y, "treatment": treatment}


def _centre(forest: CausalForest, training: Training, known: Known, n_trees: int, seed: int) -> np.ndarray:
    settings, bags = resolve(forest, training), plan_pairs(forest, training)
    return Centring(training, settings, bags, known, n_trees, forest.n_jobs).centre(seed, lambda _: None)


def _unseen_as_missing(training: Training) -> Any:
    """Return a matrix that can be ranked, which the code of a level that the model never saw cannot."""
    if not (columns := list(training.schema.unordered)):
        return training.matrix
    matrix = training.matrix.copy()
    matrix[:, columns] = np.where(matrix[:, columns] < 0, np.nan, matrix[:, columns])
    return matrix
