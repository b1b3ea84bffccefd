"""The modules of `fastforest._trees`, where pickles of release 0.1 look for their classes."""

import sys
from types import ModuleType
from typing import Any

import fastforest
from fastforest._catalogue import KINDS
from fastforest._model.bags import Bags
from fastforest._model.nodes.structure import Structure
from fastforest._model.tree import Tree


def _trees_of_ensemble(trees: tuple[Tree, ...], *_: Any) -> tuple[Tree, ...]:
    return trees


_ESTIMATORS = {
    name: getattr(fastforest, name) for name, kind in KINDS.items() if kind.shape not in ("linear", "blend")
}
_MODULES: dict[str, dict[str, Any]] = {
    "families": _ESTIMATORS,
    "pruned": _ESTIMATORS,
    "single": _ESTIMATORS,
    "structure": {"Structure": Structure},
    # These are named by a subclass that pickled its attributes as they were. See `attributes`.
    "bags": {"Bags": Bags},
    "ensemble": {"Ensemble": _trees_of_ensemble},
    "tree": {"Tree": Tree},
}

for _name, _contents in _MODULES.items():
    _module = ModuleType(f"fastforest._trees.{_name}")
    vars(_module).update(_contents)
    sys.modules[_module.__name__] = _module
