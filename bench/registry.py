"""The suites, by name. `--help` reads this module, so it imports nothing heavy."""

from collections.abc import Mapping
from typing import Any, NamedTuple

MODELS = ("random-forest", "extra-trees", "bagged-trees", "tree")


class Suite(NamedTuple):
    entry: str  # A function from `Settings` to a list of `Section`, as module:name in this package.
    options: frozenset[str]  # Those that it obeys. Any other is refused.
    defaults: Mapping[str, Any] = {}


_ALWAYS = frozenset({"jobs", "json"})
_REPEATED = _ALWAYS | {"repeats", "budget"}
_ON_TABLES = _REPEATED | {"tables", "rows", "data_dir"}
_FOREST = frozenset({"model", "trees"})
_COMPARED = _FOREST | {"peers", "plot"}
_READ = frozenset({"target", "task", "drop", "reading"})

SUITES = {
    "quick": Suite("suites.forests:quick", _ON_TABLES - {"data_dir"} | _COMPARED, {"budget": 4.0}),
    "full": Suite("suites.forests:full", _ON_TABLES | _COMPARED),
    "small": Suite("suites.forests:small", _ON_TABLES | _COMPARED, {"repeats": 9, "budget": 2.0}),
    "few-valued": Suite("suites.forests:few_valued", _ON_TABLES | _COMPARED),
    "variants": Suite("suites.variants:run", _ON_TABLES | _FOREST | {"peers", "variants"}, {"budget": 4.0}),
    "tables": Suite("suites.tables:run", _ON_TABLES | _COMPARED, {"repeats": 5}),
    "serving": Suite("suites.serving:run", _ON_TABLES | {"trees", "peers"}, {"repeats": 51, "budget": 3.0}),
    "accuracy": Suite(
        "suites.accuracy:run", _ALWAYS | {"tables", "rows", "data_dir", "trees", "peers", "seeds", "variants"}
    ),
    "scale": Suite("suites.scale:run", _REPEATED | _FOREST | {"rows", "variants", "data_dir", "work_dir"}),
    "cores": Suite("suites.cores:run", _ON_TABLES | _FOREST, {"jobs": 2}),
    "startup": Suite("suites.startup:run", _REPEATED | {"trees", "against"}, {"repeats": 5, "budget": 40.0}),
    "versions": Suite(
        "suites.versions:run", _ON_TABLES | {"trees", "variants", "against"}, {"repeats": 9, "budget": 4.0}
    ),
    "commands": Suite("suites.commands:run", _REPEATED | {"rows", "trees"}, {"jobs": 2, "budget": 90.0}),
    "explain": Suite("suites.explain:run", _ON_TABLES | {"trees", "peers"}),
    "imbalance": Suite(
        "suites.imbalance:run", _ON_TABLES | {"trees", "peers", "seeds", "variants"}, {"budget": 8.0}
    ),
    "inference": Suite(
        "suites.inference:run",
        _ALWAYS | {"tables", "rows", "trees", "repeats", "seeds"},
        {"repeats": 10, "trees": 1000},
    ),
    "survival": Suite("suites.survival:run", _ON_TABLES | {"trees", "peers"}, {"budget": 5.0}),
    "quantiles": Suite("suites.quantiles:run", _ON_TABLES | {"trees", "peers"}, {"budget": 5.0}),
    "isolation": Suite("suites.isolation:run", _ON_TABLES | {"trees"}, {"repeats": 9, "budget": 12.0}),
    "causal": Suite(
        "suites.causal:run",
        _ALWAYS | {"tables", "rows", "data_dir", "trees", "peers", "seeds", "variants", "repeats"},
        {"repeats": 200},
    ),
    "linear": Suite("linear:run", _ON_TABLES | {"peers"}),
}
OWN_FILES = Suite("suites.forests:own_files", _REPEATED | _COMPARED | _READ | {"rows"})
