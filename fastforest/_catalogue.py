"""Every public estimator, listed once. It imports none of them, so that the command line starts at once."""

import importlib
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

Shape = Literal["tree", "pruned tree", "forest", "blend", "linear"]


class TaskKind(NamedTuple):
    """What the command line knows of a task before it imports the task's module."""

    name: str  # Of its module in `_tasks/`, and in title case of its class.
    predicts: str
    roles: Mapping[str, str] = {"target": "what to predict"}  # Its target columns, by their flags' names.
    is_numeric: bool = True  # Whether its target is a number, even if it has leading zeros.
    optional_roles: Mapping[str, str] = {}  # Further target columns, which come last if they are given.
    assigned_roles: tuple[str, ...] = ()  # What was done to a row: read as any column is, and never missing.

    @property
    def all_roles(self) -> dict[str, str]:
        return {**self.roles, **self.optional_roles}

    @property
    def is_scorable(self) -> bool:
        """Whether a new row's targets show how wrong its prediction is. No row's own effect is ever seen."""
        return bool(self.roles) and not self.assigned_roles

    def load(self) -> Any:
        module = importlib.import_module(f"fastforest._tasks.{self.name}")
        return getattr(module, self.name.title().replace("_", ""))


_CLASSES = TaskKind("classification", "classes", is_numeric=False)
_NUMBERS = TaskKind("regression", "numbers")
_ENTRY = {"entry": "the time after which a row is at risk, if not from the start"}
_SURVIVAL = TaskKind(
    "survival",
    "risks",
    {"target": "the time", "event": "the status: 1, or 0 if censored"},
    optional_roles=_ENTRY,
)
_CAUSES = TaskKind(
    "competing_risks",
    "risks",
    {"target": "the time", "cause": "the event's cause, or 0 if censored"},
    optional_roles=_ENTRY,
)
_ISOLATION = TaskKind("isolation", "how odd each row is", roles={})
_TREATMENT = {"treatment": "what each row was given: two values, or a number"}
_CAUSAL = TaskKind("causal", "effects", {"target": "the outcome"} | _TREATMENT, assigned_roles=("treatment",))


class Kind(NamedTuple):
    name: str  # Of its class. Model files and pickles hold it, so it never changes.
    command_name: str  # With the task, this names it on the command line.
    task: TaskKind
    shape: Shape
    module: str  # Within the package: where to import it from.

    @property
    def public_module(self) -> str:
        return "fastforest.linear" if self.shape == "linear" else "fastforest"


def _for_both_tasks(stem: str, command_name: str, shape: Shape, module: str) -> list[Kind]:
    return [
        Kind(stem + "Classifier", command_name, _CLASSES, shape, module),
        Kind(stem + "Regressor", command_name, _NUMBERS, shape, module),
    ]


def _linear(name: str, command_name: str, task: TaskKind = _NUMBERS) -> Kind:
    return Kind(name, command_name, task, "linear", "linear")


KINDS = {
    kind.name: kind
    for kind in (
        *_for_both_tasks("RandomForest", "random-forest", "forest", "_estimators.families"),
        *_for_both_tasks("ExtraTrees", "extra-trees", "forest", "_estimators.families"),
        *_for_both_tasks("BaggedTrees", "bagged-trees", "forest", "_estimators.families"),
        *_for_both_tasks("AutoForest", "auto-forest", "blend", "_auto.estimators"),
        *_for_both_tasks("DecisionTree", "decision-tree", "tree", "_estimators.single"),
        *_for_both_tasks("PrunedTree", "pruned-tree", "pruned tree", "_estimators.pruned"),
        *_for_both_tasks("ExtraTree", "extra-tree", "tree", "_estimators.single"),
        Kind("RandomForestQuantileRegressor", "quantile-forest", _NUMBERS, "forest", "_estimators.quantiles"),
        Kind("RandomSurvivalForest", "random-forest", _SURVIVAL, "forest", "_estimators.survival"),
        Kind("ExtraSurvivalTrees", "extra-trees", _SURVIVAL, "forest", "_estimators.survival"),
        Kind("SurvivalTree", "decision-tree", _SURVIVAL, "tree", "_estimators.survival"),
        Kind("CompetingRisksForest", "random-forest", _CAUSES, "forest", "_estimators.competing_risks"),
        Kind("CompetingRisksTree", "decision-tree", _CAUSES, "tree", "_estimators.competing_risks"),
        Kind("IsolationForest", "isolation-forest", _ISOLATION, "forest", "_estimators.isolation"),
        Kind("CausalForest", "causal-forest", _CAUSAL, "forest", "_causal.estimator"),
        _linear("LinearRegression", "linear-regression"),
        _linear("Ridge", "ridge"),
        _linear("RidgeCV", "ridge-cv"),
        _linear("Lasso", "lasso"),
        _linear("LassoCV", "lasso-cv"),
        _linear("ElasticNet", "elastic-net"),
        _linear("ElasticNetCV", "elastic-net-cv"),
        _linear("LogisticElasticNet", "logistic", _CLASSES),
        _linear("LogisticElasticNetCV", "logistic-cv", _CLASSES),
        _linear("PoissonElasticNet", "poisson"),
        _linear("PoissonElasticNetCV", "poisson-cv"),
        _linear("CoxElasticNet", "cox", _SURVIVAL),
        _linear("CoxElasticNetCV", "cox-cv", _SURVIVAL),
        _linear("BayesianRidge", "bayesian-ridge"),
        _linear("PolynomialRegression", "polynomial-regression"),
        _linear("RBFRegression", "rbf-regression"),
    )
}

TASKS = {kind.task.name: kind.task for kind in KINDS.values()}
# Each role but the target, with the first task that has it.
OTHER_ROLES = {role: task for task in reversed(TASKS.values()) for role in task.all_roles if role != "target"}
# By each name that the commands know, the estimator for each task.
COMMAND_KINDS = {
    name: {kind.task.name: kind for kind in KINDS.values() if kind.command_name == name}
    for name in dict.fromkeys(kind.command_name for kind in KINDS.values())
}
COMMAND_KINDS["tree"] = COMMAND_KINDS["decision-tree"]
