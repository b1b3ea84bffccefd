"""The state of what a forest remembers of its training table: a fingerprint, bags and out-of-bag results."""

from typing import Any

import numpy as np

from fastforest._fit.bags import Bags
from fastforest._intake import limits
from fastforest._oob.record import OutOfBag
from fastforest._storage.checks import array, entry, integer, require

_CHECKSUMS = {"x": "X", "y": "y", "weights": "sample_weight", "groups": "groups"}
_PER_ROW = ("means", "counts", "targets", "weights", "spreads", "noise")
ATTRIBUTES = (
    "n_estimators_",
    "_fingerprint",
    "_bags",
    "oob_score_",
    "oob_prediction_",
    "oob_decision_function_",
    *(f"_oob_{name}" for name in (*_PER_ROW[1:], "unit_weight", "is_hard")),
)


def describe_sampling(forest: Any) -> dict[str, Any]:
    fingerprint, bags = forest._fingerprint, forest._bags
    section: dict[str, Any] = {"table": None, "bags": None, "out_of_bag": None}
    if fingerprint is not None:
        checksums = {key: f"{fingerprint[name]:x}" for key, name in _CHECKSUMS.items() if name in fingerprint}
        section["table"] = {"rows": fingerprint["rows"], "checksums": checksums}
    if bags is not None:
        section["bags"] = {name: getattr(bags, name) for name in ("n_units", "n_draws", "replace", "units")}
    if "oob_score_" in vars(forest):
        record = OutOfBag.of(forest)
        section["out_of_bag"] = {name: getattr(record, name) for name in _PER_ROW} | {
            "unit_weight": float(record.unit_weight[0]),
            "hard_votes": bool(record.is_hard[0]),
            "score": float(forest.oob_score_),
        }
    return section


def restore_sampling(forest: Any, fitted: dict[str, Any]) -> None:
    """For a forest that has its trees."""
    table, bags, out_of_bag = (entry(fitted, key, dict | None) for key in ("table", "bags", "out_of_bag"))
    require(table is not None or bags is None, "it has bags, but no table")
    require(bags is not None or out_of_bag is None, "it has out-of-bag results, but no bags")
    forest.n_estimators_, forest._fingerprint, forest._bags = len(forest._ensemble.trees), None, None
    if table is not None:
        n_rows, checksums = integer(table, "rows", 1, limits.MAX_ROWS), entry(table, "checksums", dict)
        require({"x", "y"} <= checksums.keys() <= _CHECKSUMS.keys(), "the table's checksums are malformed")
        forest._fingerprint = {"rows": n_rows} | {
            _CHECKSUMS[key]: int(entry(checksums, key, str), 16) for key in checksums
        }
    if bags is not None:
        forest._bags = _restore_bags(bags, n_rows)
    if out_of_bag is not None:
        record = _restore_record(out_of_bag, n_rows, forest._ensemble)
        vars(forest).update(forest._name_out_of_bag(record.means, forest._ensemble) | record.attributes())
        forest.oob_score_ = entry(out_of_bag, "score", float)


def _restore_bags(section: dict[str, Any], n_rows: int) -> Bags:
    units, replace = entry(section, "units", np.ndarray | None), entry(section, "replace", bool)
    n_units = integer(section, "n_units", n_rows if units is None else 1, n_rows)
    if units is not None:
        units = array(section, "units", "u1 u2 u4", (n_rows,))
        require(int(units.max()) <= n_units, "'units' is out of range")
    n_draws = integer(section, "n_draws", 1, 2**31 - 1 if replace else n_units)
    return Bags(n_rows, n_units, n_draws, replace, units)


def _restore_record(section: dict[str, Any], n_rows: int, ensemble: Any) -> OutOfBag:
    n_outputs, is_numeric = len(ensemble.cell_starts) - 1, not ensemble.has_classes
    record = OutOfBag(
        means=array(section, "means", "f8", (n_rows, ensemble.n_cells)),
        counts=array(section, "counts", "i8", (n_rows,)),
        targets=array(section, "targets", "f8", (n_rows, n_outputs)),
        weights=array(section, "weights", "f8", (None,)),
        spreads=array(section, "spreads", "f8", (n_rows, n_outputs * is_numeric)),
        noise=array(section, "noise", "f8", (n_rows, int(is_numeric))),
        unit_weight=np.array([entry(section, "unit_weight", float)]),
        is_hard=np.array([entry(section, "hard_votes", bool)]),
    )
    counts, targets, weights = record.counts, record.targets, record.weights
    require(counts.min() >= 0 and counts.max() <= len(ensemble.trees), "'counts' is out of range")
    require(np.isfinite(targets).all(), "'targets' is not finite")
    if ensemble.has_classes:
        is_class = (targets >= 0) & (targets < np.diff(ensemble.cell_starts)) & (targets % 1 == 0)
        require(is_class.all(), "'targets' has a class that does not exist")
    if len(weights):
        is_usable = len(weights) == n_rows and weights.min() >= 0 and 0 < weights.max() < np.inf
        require(is_usable, "the rows' 'weights' are malformed")
    require(np.isfinite(record.means).all(axis=1)[counts > 0].all(), "'means' is not finite")
    return record
