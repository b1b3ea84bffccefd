"""Score a saved model on a table that has the true targets.

Reads a block at a time. Metrics have the names of scikit-learn's scorers, for which higher is better.
"""

import argparse
import json
import math
from pathlib import Path
from typing import Any

from fastforest._cli._common import printable, share
from fastforest._cli._reading import FORMATS, add_reader_arguments, add_roles, other_columns, read_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a file from fit, batch or model.save")
    add("data", type=Path, metavar="DATA", help=FORMATS)
    add(
        "--target",
        action="append",
        default=[],
        metavar="COL",
        help="once for each target (default: the name that it had in training)",
    )
    add_roles(parser, is_fitted=True)
    add("--weights", metavar="COL", help="the column of row weights")
    add_metric_argument(parser)
    add(
        "--coverage",
        type=share,
        metavar="SHARE",
        help="add how often intervals or sets for this share, such as 0.9, hold the truth, and their size",
    )
    add("--by", metavar="COL", help="also score the rows of each value of this column, such as each month")
    add("--json", action="store_true", help="print one object, of metric names and values")
    add_reader_arguments(parser)


def add_metric_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--metric",
        action="extend",
        nargs="+",
        default=[],
        metavar="NAME",
        help="scikit-learn's scorers, such as roc_auc, f1_macro or neg_mean_absolute_error",
    )
    parser.add_argument(
        "--times",
        type=float,
        action="extend",
        nargs="+",
        default=[],
        metavar="TIME",
        help="for a survival model: the times of the Brier score and the AUC (default: about 20)",
    )


def run(args: argparse.Namespace) -> None:
    options = read_options(args)

    from fastforest import load
    from fastforest._cli._summary import describe_assessment, describe_groups, describe_rows
    from fastforest._command_steps.assessment import score_file
    from fastforest._command_steps.labelled import Roles, check_roles, find_roles, name_targets
    from fastforest._command_steps.source import UNSCORABLE
    from fastforest._estimators.any_model import Subject

    model = Subject.of(load(args.model))
    if not model.task.roles:
        raise ValueError(f"A {model.name} has no target, so it cannot be scored.")
    if not model.task.is_scorable:
        raise ValueError(UNSCORABLE)
    targets = name_targets(model, args.target, other_columns(args)) or list(model.schema.targets or ())
    if not targets:
        raise ValueError(f"{args.model} does not know its target's name. Give it with --target.")
    if model.schema.names is None:
        if args.data.exists() and not (args.data.is_file() or args.data.is_dir()):
            raise ValueError(f"{args.data}: for a model with no column names, DATA must be a file.")
        roles = find_roles(args.data, model, targets, args.weights, options, args.by)
    else:
        roles = check_roles(model, Roles(list(model.schema.names), targets, args.weights))
    assessment = score_file(model, args.data, roles, options, args.metric, args.coverage, args.by, args.times)
    if args.json:
        groups = {group.value: {"rows": group.n_rows} | _values(group.scores) for group in assessment.groups}
        print(json.dumps(_values(assessment.scores) | ({"by": groups} if groups else {})))
        return
    lines = [describe_rows(assessment, args.data, roles), *describe_assessment(assessment)]
    if assessment.groups:
        lines += ["", *describe_groups(assessment.groups, args.by)]
    for line in lines:
        print(printable(line))


def _values(scores: list[Any]) -> dict[str, Any]:
    return {score.name: score.value if math.isfinite(score.value) else None for score in scores}
