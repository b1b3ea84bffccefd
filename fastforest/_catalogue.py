"""Every public estimator, listed once. It imports none of them, so that the command line starts at once."""

from typing import Literal, NamedTuple

Shape = Literal["tree", "pruned tree", "forest", "linear"]


class Kind(NamedTuple):
    name: str  # Of its class. Model files and pickles hold it, so it never changes.
    command_name: str  # With the task, this names it on the command line.
    task: str
    shape: Shape
    module: str  # Within the package: where to import it from.

    @property
    def public_module(self) -> str:
        return "fastforest.linear" if self.shape == "linear" else "fastforest"


def _for_both_tasks(stem: str, command_name: str, shape: Shape, module: str) -> list[Kind]:
    return [
        Kind(stem + "Classifier", command_name, "classification", shape, module),
        Kind(stem + "Regressor", command_name, "regression", shape, module),
    ]


def _linear(name: str, command_name: str, task: str = "regression") -> Kind:
    return Kind(name, command_name, task, "linear", "linear")


KINDS = {
    kind.name: kind
    for kind in (
        *_for_both_tasks("RandomForest", "random-forest", "forest", "_estimators.families"),
        *_for_both_tasks("ExtraTrees", "extra-trees", "forest", "_estimators.families"),
        *_for_both_tasks("BaggedTrees", "bagged-trees", "forest", "_estimators.families"),
        *_for_both_tasks("DecisionTree", "decision-tree", "tree", "_estimators.single"),
        *_for_both_tasks("PrunedTree", "pruned-tree", "pruned tree", "_estimators.pruned"),
        *_for_both_tasks("ExtraTree", "extra-tree", "tree", "_estimators.single"),
        Kind(
            "RandomForestQuantileRegressor",
            "quantile-forest",
            "regression",
            "forest",
            "_estimators.quantiles",
        ),
        Kind("RandomSurvivalForest", "random-forest", "survival", "forest", "_estimators.survival"),
        Kind("ExtraSurvivalTrees", "extra-trees", "survival", "forest", "_estimators.survival"),
        Kind("SurvivalTree", "decision-tree", "survival", "tree", "_estimators.survival"),
        _linear("LinearRegression", "linear-regression"),
        _linear("Ridge", "ridge"),
        _linear("RidgeCV", "ridge-cv"),
        _linear("Lasso", "lasso"),
        _linear("LassoCV", "lasso-cv"),
        _linear("ElasticNet", "elastic-net"),
        _linear("ElasticNetCV", "elastic-net-cv"),
        _linear("LogisticElasticNet", "logistic", "classification"),
        _linear("LogisticElasticNetCV", "logistic-cv", "classification"),
        _linear("PoissonElasticNet", "poisson"),
        _linear("PoissonElasticNetCV", "poisson-cv"),
        _linear("BayesianRidge", "bayesian-ridge"),
        _linear("PolynomialRegression", "polynomial-regression"),
        _linear("RBFRegression", "rbf-regression"),
    )
}

# By each name that the commands know, the estimator for each task.
COMMAND_KINDS = {
    name: {kind.task: kind for kind in KINDS.values() if kind.command_name == name}
    for name in dict.fromkeys(kind.command_name for kind in KINDS.values())
}
COMMAND_KINDS["tree"] = COMMAND_KINDS["decision-tree"]
