"""`help()` gives the meaning of every public parameter, and its true default."""

import ast
import importlib
import inspect
import re

import pytest
from sklearn.base import BaseEstimator

MODULES = ["fastforest", "fastforest.inspection", "fastforest.linear", "fastforest.plot"]
CONVENTIONAL = {"self", "X", "y"}


def public_objects():
    for module in map(importlib.import_module, MODULES):
        yield from ((f"{module.__name__}.{name}", getattr(module, name)) for name in module.__all__)


def own_methods(kind):
    for name, method in inspect.getmembers(kind, inspect.isroutine):
        if not name.startswith("_") and str(getattr(method, "__module__", "")).startswith("fastforest"):
            yield method


def is_result(each):
    """Users get these from a call, and never from the constructor."""
    return inspect.isclass(each) and not hasattr(each, "fit")


CLASSES = {name: each for name, each in public_objects() if inspect.isclass(each)}
ESTIMATORS = {name: kind for name, kind in CLASSES.items() if issubclass(kind, BaseEstimator)}
CALLS = {name: each for name, each in public_objects() if not is_result(each)}
CALLS |= {method.__qualname__: method for kind in CLASSES.values() for method in own_methods(kind)}


def entries(each):
    """By name, the rest of each parameter's heading, and the text below it."""
    section = re.search(r"^Parameters\n-+\n(.*?)(^\w+\n-+$|\Z)", inspect.getdoc(each) or "", re.M | re.S)
    found = re.findall(r"^(\S.*?)(?: : (.*))?\n((?:    .*\n)*)", section[1] + "\n" if section else "", re.M)
    return {name.lstrip("*"): (kind, text) for names, kind, text in found for name in names.split(", ")}


@pytest.mark.parametrize("name", CALLS)
def test_each_parameter_has_a_meaning(name):
    prose, listed = inspect.getdoc(CALLS[name]), entries(CALLS[name])
    assert prose
    unexplained = []
    for parameter in inspect.signature(CALLS[name]).parameters.values():
        kind, text = listed.get(parameter.name, ("", ""))
        is_described = text or (kind and parameter.default is parameter.empty)
        is_in_prose = not listed and f"`{parameter.name}`" in prose
        if not (is_described or is_in_prose or parameter.name in CONVENTIONAL):
            unexplained.append(parameter.name)
    assert unexplained == []


@pytest.mark.parametrize("name", CALLS)
def test_what_is_listed_is_a_parameter_with_that_default(name):
    parameters = inspect.signature(CALLS[name]).parameters
    for parameter, (kind, _) in entries(CALLS[name]).items():
        assert parameter in parameters
        if stated := re.search(r"default=(.*)", kind):
            assert ast.literal_eval(stated[1]) == parameters[parameter].default, parameter
        else:
            assert name not in ESTIMATORS, f"{parameter} has no default in the docstring."
