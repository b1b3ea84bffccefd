"""Fit a model to a table, and save it.

Says what it read, the task that it inferred, the model's score and its top columns.
"""

import argparse
import ast
import copy
import sys
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastforest._catalogue import TASKS
from fastforest._cli._common import add_memory_argument, check_output, count, printable
from fastforest._cli._reading import FORMATS, add_reader_arguments, add_roles, other_columns, read_options
from fastforest._cli.score import add_metric_argument
from fastforest._command_steps.models import (
    AS_SPELLED,
    LINEAR_MODELS,
    MODELS,
    ONLY_TASKS,
    build_model,
    check_model,
    check_takes_dataset,
    default_model,
    parameter_value,
)
from fastforest._command_steps.source import Source
from fastforest._plumbing.files import MODEL, is_dataset
from fastforest._plumbing.memory import read_size

if TYPE_CHECKING:
    from fastforest._command_steps.table import Table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help=f"{FORMATS}; or a dataset from the command prepare")
    add("--target", default="", metavar="COL", help="the column to predict; a dataset knows its own")
    add_roles(parser)
    add(
        "--treated",
        metavar="VALUE",
        help="with --treatment, which of its two values is the treated one (default: the larger number, or "
        "what a word such as control or placebo shows)",
    )
    add(
        "--propensity",
        metavar="P",
        help="with --treatment, the known chance of the treated value, as in an experiment: a number, or a "
        "column (default: a forest estimates it)",
    )
    add("--out", required=True, type=Path, metavar="MODEL", help="the model file to write")
    add(
        "--model",
        choices=MODELS,
        metavar="NAME",
        help=f"one of: {', '.join(MODELS)} (default: {MODELS[0]}, or with --treatment causal-forest)",
    )
    add(
        "--set",
        type=_setting,
        action="extend",
        nargs="+",
        default=[],
        metavar="NAME=VALUE",
        help="parameters of the model, such as n_estimators=500 max_features=sqrt random_state=1",
    )
    add("--task", choices=TASKS, help="(default: inferred from the target)")
    add("--drop", action="append", default=[], metavar="COL", help="a column to leave out; may be repeated")
    add("--weights", metavar="COL", help="the column of row weights")
    add("--groups", metavar="COL", help="the column whose groups stay whole in each bag or fold")
    add("--test", type=Path, metavar="DATA", help="a table to score the model on, as the command score does")
    add_metric_argument(parser)
    add(
        "--top",
        type=partial(count, least=0),
        default=10,
        metavar="N",
        help="how many columns to list; 0 saves the time of ranking them (default: 10)",
    )
    kept = parser.add_mutually_exclusive_group()
    kept.add_argument(
        "--training-rows",
        action="store_true",
        help="keep each training row's target, weight, class and group in the model, and not only summaries",
    )
    kept.add_argument(
        "--no-targets",
        action="store_true",
        help="leave out even the summaries of the targets; predict --coverage and --calibrated need them",
    )
    add_memory_argument(parser, "no limit, or half of the machine's for a dataset")
    add("--scheduler", metavar="ADDRESS", help="train on this Dask cluster")
    add_reader_arguments(parser)


def run(args: argparse.Namespace) -> None:
    check_output(args.out, filter(None, [args.data, args.test]), MODEL)
    others, only_task = other_columns(args), ONLY_TASKS.get(args.model)
    if only_task and not others.keys() <= TASKS[only_task].all_roles.keys():
        only_task = None  # The columns settle the task, and `check_model` names the models that can do it.
    task, parameters = args.task or only_task, dict(args.set)
    source = Source(
        args.data, args.target, task, tuple(args.drop), args.weights, args.groups, read_options(args)
    )
    source = replace(source, test=args.test, metrics=tuple(args.metric), others=tuple(others.items()))
    args.model = args.model or default_model(source.task)
    source = _settled(replace(source, times=tuple(args.times), propensity=args.propensity), args.model)
    task = source.task
    if args.treated is not None:
        if args.treatment is None:
            raise ValueError("--treated names a value of the treatment, so it needs --treatment.")
        parameters["treated"] = args.treated
    check_model(args.model, parameters, task, source.groups is not None)
    if args.no_targets and parameters.get("calibrated"):
        raise ValueError("calibrated=true needs the summaries that --no-targets leaves out.")
    if args.memory_limit is not None:
        if args.model in LINEAR_MODELS:
            raise ValueError(f"--memory-limit is for trees and forests, and {args.model} is neither.")
        parameters["memory_limit"] = args.memory_limit

    from fastforest._cli import _summary as summary
    from fastforest._command_steps import assessment
    from fastforest._command_steps.prepared import open_table
    from fastforest._command_steps.table import for_now
    from fastforest._evaluation.metrics import check_metric_name

    for name in source.metrics:
        check_metric_name(name, task)

    with ExitStack() as stack:
        if args.scheduler is not None:
            _use_cluster(stack, args.scheduler, build_model(args.model, "regression", {}))
        table = open_table(source, read_size(parameters.get("memory_limit")))
        reason = f"{args.model} predicts {TASKS[only_task].predicts}" if only_task else table.reason
        hint = "" if task else " Use --task if that is wrong."
        _tell(*summary.describe_table(table), f"Task: {table.task}, as {reason}.{hint}")
        assessment.check_metrics(source.metrics, table, source.times)
        roles = assessment.roles_in_test(source, table.columns) if source.test else None
        model = build_model(args.model, table.task, parameters)
        shows_progress = parameters.get("verbose", sys.stderr.isatty())
        with for_now(model, verbose=shows_progress):
            table.fit(model)
    (_without_targets(model) if args.no_targets else model).save(args.out, args.training_rows)
    _tell(f"Saved {args.out}: {summary.describe_model(model)}.")
    if source.targets:
        _tell_own_scores(model, table, source)
    if roles:
        tested = assessment.score_test(model, source, source.metrics)
        _tell(summary.describe_rows(tested, args.test, roles))
        _tell(*summary.describe_assessment(tested, tested.basis))
    if args.top:
        _tell(*summary.top_columns(model, table, args.top))


def _settled(source: Source, model: str) -> Source:
    if not is_dataset(source.path):
        for role in source.lacking:
            raise ValueError(f"the following arguments are required: --{role} (see fastforest fit --help)")
        return source
    from fastforest._command_steps.prepared import with_dataset_roles

    check_takes_dataset(model)
    return with_dataset_roles(source)


def _tell_own_scores(model: Any, table: "Table", source: Source) -> None:
    from fastforest._cli._summary import describe_assessment, describe_findings, describe_scores
    from fastforest._command_steps.assessment import CROSS_VALIDATED, score_fit, validation_error
    from fastforest._estimators.any_model import Subject
    from fastforest._model.wording import rounded

    subject = Subject.of(model)
    if not subject.task.is_scorable:
        _tell(describe_findings(subject, source.target))
    if not source.metrics and (error := validation_error(model)) is not None:
        _tell(*describe_scores([error], CROSS_VALIDATED))
        if not (hasattr(model, "classes_") or subject.task.has_curves):
            return
    is_worth_folds = bool(source.metrics or source.times or (subject.linear and subject.task.has_curves))
    own = score_fit(model, table, source.metrics, is_worth_folds and source.test is None, source.times)
    _tell(*describe_assessment(own, own.basis))
    if isinstance(name := getattr(model, "oob_score", None), str) and name not in source.metrics:
        _tell(f"Out-of-bag {name}: {rounded(model.oob_score_)}")


def _without_targets(model: Any) -> Any:
    """A forest as if it had been fitted with no out-of-bag results. No other model has their summaries."""
    from fastforest._model.fitted import assign_model, fitted_model

    if not hasattr(model, "oob_score_"):
        return model
    bare = copy.copy(model)
    if "oob_score" in bare.get_params(deep=False):
        bare.set_params(oob_score=False)
    assign_model(bare, replace(fitted_model(model), out_of_bag=None))
    return bare


def _use_cluster(stack: ExitStack, address: str, model: Any) -> None:
    import joblib

    from fastforest._command_steps.cluster import connect

    if not hasattr(model, "n_estimators"):
        raise ValueError("--scheduler shares out a forest's trees, and this model is no forest.")
    stack.enter_context(connect(address))
    stack.enter_context(joblib.parallel_config(backend="dask"))


def _tell(*lines: str) -> None:
    for line in lines:
        print(printable(line), flush=True)


def _setting(text: str) -> tuple[str, Any]:
    """A Python literal, true, false or none; anything else is text."""
    name, equals, value = (part.strip() for part in text.partition("="))
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    if name in AS_SPELLED:
        return name, value
    try:
        literal = ast.literal_eval(value.capitalize() if value.lower() in ("true", "false") else value)
    except (ValueError, SyntaxError, TypeError):
        literal = parameter_value(name, value)
    return name.replace("-", "_"), list(literal) if isinstance(literal, tuple) else literal
