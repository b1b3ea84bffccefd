"""The docstrings of trees and forests. A parameter is explained once, and shown with each class's default."""

import inspect
import textwrap
from typing import TypeVar

Class = TypeVar("Class", bound=type)
Entries = dict[str, tuple[str, str]]  # By name, a type and a meaning.

_PARAMETERS: Entries = {
    "n_estimators": (
        'int or "auto"',
        'The number of trees. "auto" adds 50 at a time, up to 2,000, until the seed accounts for at most '
        "0.5% of the squared error.",
    ),
    "criterion": ('"squared_error", "poisson" or "absolute_error"', "The impurity that splits reduce."),
    "splitter": ('"best" or "random"', "Whether each drawn column offers its best cut, or one at random."),
    "max_features": (
        'int, float, "sqrt", "log2", "third_or_10" or None',
        'How many columns each node draws. A float is a share of them, and None is all. "third_or_10" is a '
        "third of them, but at least 10.",
    ),
    "count_constant_features": (
        "bool",
        "Whether columns that do not vary in the node count toward `max_features`, as in scikit-learn.",
    ),
    "feature_weights": (
        "array, dict by column, or None",
        "A column's chance of being drawn is in proportion to its weight. One that a dict leaves out has 1.",
    ),
    "always_features": (
        "names, indices, a mask or None",
        "Columns that every node tries, besides the `max_features` that it draws from the others.",
    ),
    "max_depth": ("int or None", "The most splits between the root and a leaf. None is no limit."),
    "min_samples_split": (
        "int or float",
        "The fewest distinct rows in a node that is split. A float is a share of the table.",
    ),
    "min_samples_leaf": (
        'int, float or "auto"',
        'The fewest distinct rows in a leaf. A float is a share of the table. "auto" is what outer quantiles '
        "need: 3, or up to 8 with two columns and 32 with one.",
    ),
    "min_weight_fraction_leaf": ("float", "The least share of the tree's weight in a leaf."),
    "max_leaf_nodes": (
        "int or None",
        "The most leaves in a tree. If it is given, the split with the highest gain is always made next.",
    ),
    "min_impurity_decrease": (
        "float",
        "The least fall in impurity for which a node is split, times the node's share of the tree's weight.",
    ),
    "ccp_alpha": ("float", "Cost-complexity pruning: the impurity that each further leaf must remove."),
    "monotonic_cst": (
        "array of -1, 0 and 1, dict by column name, or None",
        "The way in which the prediction, or the second class's probability, must move with each column. A "
        "category takes a constraint only if it is ordered.",
    ),
    "categorical_features": (
        '"auto", None, or names, indices or a mask',
        'The columns that are categories. "auto" takes the string and category columns of a data frame. An '
        "ordered category splits in its declared order, and any other into two sets of levels.",
    ),
    "categorical_splits": (
        '"shrunk" or "exact"',
        'How an unordered category of more than 8 levels is split. "exact" takes the best set of levels on '
        'the node\'s rows, which overfits where levels have few rows. "shrunk" pulls the mean of each level '
        "toward the node's, and passes over a column whose levels have few rows and differ only by chance.",
    ),
    "class_weight": (
        'dict, list of dicts, "balanced" or None',
        'Multiplies the weights of each class\'s rows. "balanced" gives all classes the same total. Forests '
        'also take "balanced_subsample", which balances each bag exactly. Bags are drawn by these '
        "weights, which raises the recall of a rare class.",
    ),
    "bootstrap": ("bool", "Whether each tree gets its own bag of rows."),
    "max_samples": (
        "int, float or None",
        "The draws for each bag, or their share of the rows. None is all, or 63.2% with `replace=False`; "
        "and fewer where the weights are very uneven.",
    ),
    "replace": ("bool", "Whether a row can be drawn twice."),
    "sampling": (
        '"uniform" or "weighted"',
        'How a bag is drawn. With "weighted", the weights are the chances of being drawn, up to a cap that '
        'leaves every row out of some bags. With "uniform", rows are drawn evenly and weights multiply the '
        "counts.",
    ),
    "oob_score": (
        "bool, scorer, scorer's name or function of (y_true, y_pred)",
        "Score each row by the trees that never saw it. True gives the accuracy or R². A scorer, such as "
        '"roc_auc", gets probabilities if it needs them, and the weights given to `fit`. A function gets '
        "probabilities if it is one of scikit-learn's for them, such as `log_loss`, or has an argument "
        "`y_score` or `y_proba`, and otherwise labels. It gets the weights if it has `sample_weight`.",
    ),
    "voting": ('"soft" or "hard"', "Whether to average the trees' class shares, or give each tree one vote."),
    "cv": (
        "int, splitter, or list of (train, validation) pairs",
        "A number of folds is shuffled by `random_state`, stratified for classes, and keeps `groups` whole. "
        "One pair is a validation set. The tree that is kept is always grown on all the rows.",
    ),
    "rule": (
        '"min" or "1se"',
        "Keep the smallest subtree with the least error, or with an error within one standard error of that.",
    ),
    "prune_on": (
        '"impurity" or "misclassification"',
        "What the sequence of subtrees trades against size: the criterion, or the training error.",
    ),
    "warm_start": ("bool", "Keep the trees of the last fit, and add to them."),
    "n_jobs": ("int or None", "How many cores to use: None is one, and -1 all. It never changes a result."),
    "memory_limit": (
        "int, str or None",
        'The most memory that a fit may use: bytes, or text such as "4GB". It covers all but X, the fitted '
        "model and the system's file cache. What does not fit goes to scratch files, and the model is the "
        "same. With None, a fit on a `Dataset` keeps to half of the machine's memory.",
    ),
    "verbose": ("int", "Above 0, show a progress bar."),
    "random_state": (
        "int, RandomState or None",
        "Seeds every draw. An integer makes the fit repeatable.",
    ),
}
_TREES_IN_MEMORY = (
    "int, str or None",
    'The most memory that a fit may use: bytes, or text such as "4GB". Each tree must fit in it.',
)
_PARAMETERS_BY_TASK: dict[str, Entries] = {
    "Classification": {
        "criterion": (
            '"gini", "entropy", "log_loss" or "misclassification"',
            'The impurity that splits reduce. "log_loss" is another name for "entropy".',
        ),
        "sampling": (
            '"uniform", "weighted", "balanced" or dict',
            f'{_PARAMETERS["sampling"][1]} "balanced" draws the rarest class\'s number of rows from each '
            "class. A dict gives each class its draws, or as a float their share of its own rows. With those "
            "two, an integer `max_samples` is the total of the draws, and a float multiplies them.",
        ),
    },
    "Quantiles": {
        "warm_start": ("bool", f"{_PARAMETERS['warm_start'][1]} The distinct targets must be the same."),
        "memory_limit": _TREES_IN_MEMORY,
    },
    "Survival": {
        "memory_limit": _TREES_IN_MEMORY,
        "n_estimators": (
            'int or "auto"',
            _PARAMETERS["n_estimators"][1].replace("the squared error", "the variance of the risks"),
        ),
        "criterion": ('"log_rank"', "The statistic by which splits are chosen."),
        "min_impurity_decrease": ("float", "The least statistic of a split, over the tree's total weight."),
        "oob_score": (
            "bool or function of (y_true, risks)",
            "Score each row by the trees that never saw it. True gives Harrell's C.",
        ),
        "warm_start": ("bool", f"{_PARAMETERS['warm_start'][1]} The event times must be the same."),
    },
}

_ATTRIBUTES: Entries = {
    "feature_importances_": ("ndarray", "Each column's share of the fall in impurity."),
    "categories_": ("dict", "The levels of each category column, by its name."),
    "max_features_": ("int", "The number of columns that each node draws."),
    "n_outputs_": ("int", "The number of targets."),
    "n_features_in_": ("int", "The number of columns in training."),
    "feature_names_in_": ("ndarray", "Their names, if those were all strings."),
}
_TREE_ATTRIBUTES: Entries = {"tree_": ("object", "The nodes, as read-only arrays with scikit-learn's names.")}
_PRUNING_ATTRIBUTES: Entries = {
    "ccp_alpha_": ("float", "The alpha that cross-validation chose."),
    "cv_results_": (
        "dict of arrays",
        'For each subtree, from the whole tree to its root: "ccp_alpha", "n_leaves", "train_error", and the '
        'validation error\'s "mean_error" and "stderr".',
    ),
}
_FOREST_ATTRIBUTES: Entries = {
    "estimators_": ("tuple", "The trees, as fitted estimators."),
    "estimators_samples_": ("list of ndarray", "The rows of each tree's bag."),
    "n_estimators_": ("int", "The number of trees that were grown."),
    "oob_score_": ("float", "The out-of-bag score, if `oob_score` asks for it."),
}
_ATTRIBUTES_BY_TASK: dict[str, Entries] = {
    "Classification": {
        "classes_": ("ndarray", "The labels, ascending. With several outputs, a list of those."),
        "n_classes_": ("int", "The number of classes. With several outputs, a list of those."),
    },
    "Survival": {
        "unique_times_": ("ndarray", "The distinct training times, ascending."),
        "is_event_time_": ("ndarray", "Whether each of those has an event."),
        "feature_importances_": ("ndarray", "Each column's share of the variance of a tree's risks."),
    },
}


def documented(cls: Class) -> Class:
    """Add the parameters and the attributes to the docstring of a tree or forest."""
    task, given = cls._task.__name__, inspect.signature(cls).parameters  # type: ignore[attr-defined]
    known = _PARAMETERS | _PARAMETERS_BY_TASK.get(task, {})
    parameters = {
        name: (f"{kind}, default={given[name].default!r}".replace("'", '"'), meaning)
        for name, (kind, meaning) in known.items()
        if name in given
    }
    sections = _section("Parameters", parameters), _section("Attributes", _attributes(task, set(given)))
    cls.__doc__ = "\n\n".join([inspect.cleandoc(cls.__doc__ or ""), *sections])
    return cls


def _attributes(task: str, parameters: set[str]) -> Entries:
    if "n_estimators" in parameters:
        name = "oob_decision_function_" if task == "Classification" else "oob_prediction_"
        meaning = "With `oob_score`: each training row's prediction by the trees that never saw it."
        own = _FOREST_ATTRIBUTES | {name: ("ndarray", meaning)}
    else:
        own = _TREE_ATTRIBUTES | (_PRUNING_ATTRIBUTES if "cv" in parameters else {})
    return own | _ATTRIBUTES | _ATTRIBUTES_BY_TASK.get(task, {})


def _section(title: str, entries: Entries) -> str:
    lines = [title, "-" * len(title)]
    for name, (kind, meaning) in entries.items():
        lines += [f"{name} : {kind}", textwrap.indent(textwrap.fill(meaning, 96), "    ")]
    return "\n".join(lines)
