"""The state of what a forest remembers of its training table: a fingerprint, bags and out-of-bag results."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from fastforest._intake import limits
from fastforest._model.bag_parts import PairedBags
from fastforest._model.bags import MOST_DRAWS, Bags, StratifiedBags, WeightedBags, WithheldBags
from fastforest._model.effects import probed_rows
from fastforest._model.fitted import Fingerprint, FittedModel
from fastforest._model.out_of_bag import OutOfBag
from fastforest._storage.checks import array, entry, integer, require

_CHECKSUMS = {"x": "X", "y": "y", "weights": "sample_weight", "groups": "groups"}


def describe_sampling(forest: FittedModel) -> dict[str, Any]:
    fingerprint, bags, record = forest.fingerprint, forest.bags, forest.out_of_bag
    section: dict[str, Any] = {"table": None, "bags": None, "out_of_bag": None}
    if fingerprint is not None:
        checksums = {key: f"{fingerprint[name]:x}" for key, name in _CHECKSUMS.items() if name in fingerprint}
        section["table"] = {"rows": fingerprint["rows"], "checksums": checksums}
    if bags is not None:
        section["bags"] = {field.name: getattr(bags, field.name) for field in fields(bags)}
        del section["bags"]["n_rows"]
    if record is not None:
        section["out_of_bag"] = {
            "means": record.means,
            "counts": record.counts,
            "targets": record.targets,
            "weights": np.empty(0) if record.weights is None else record.weights,
            "spreads": record.spreads,
            "noise": record.noise,
            "unit_weight": record.unit_weight,
            "hard_votes": record.votes_hard,
            "score": record.score,
        }
        if record.group_weights is not None:
            section["out_of_bag"]["group_weights"] = record.group_weights
        if record.leaves is not None:
            section["out_of_bag"]["leaves"] = record.leaves
        if record.probes is not None:
            section["out_of_bag"]["probes"] = record.probes
    return section


def restore_sampling(model: FittedModel, fitted: dict[str, Any]) -> FittedModel:
    """The forest of a model that has only its trees."""
    table, bags, out_of_bag = (entry(fitted, key, dict | None) for key in ("table", "bags", "out_of_bag"))
    require(table is not None or bags is None, "it has bags, but no table")
    require(bags is not None or out_of_bag is None, "it has out-of-bag results, but no bags")
    require(out_of_bag is None or "digest" not in (bags or ()), "it has out-of-bag rows, but not their bags")
    if table is None:
        return replace(model, is_forest=True)
    fingerprint = _restore_fingerprint(table)
    n_rows = fingerprint["rows"]
    return replace(
        model,
        is_forest=True,
        fingerprint=fingerprint,
        bags=None if bags is None else _restore_bags(bags, n_rows),
        out_of_bag=None if out_of_bag is None else _restore_record(out_of_bag, n_rows, model),
    )


def _restore_fingerprint(table: dict[str, Any]) -> Fingerprint:
    n_rows, checksums = integer(table, "rows", 1, limits.MAX_ROWS), entry(table, "checksums", dict)
    require({"x", "y"} <= checksums.keys() <= _CHECKSUMS.keys(), "the table's checksums are malformed")
    return {"rows": n_rows} | {_CHECKSUMS[key]: int(entry(checksums, key, str), 16) for key in checksums}


def _restore_withheld(section: dict[str, Any], n_rows: int) -> WithheldBags:
    n_units, replace = integer(section, "n_units", 1, n_rows), entry(section, "replace", bool)
    n_draws = integer(section, "n_draws", 1, MOST_DRAWS if replace else n_units)
    is_even, digest = entry(section, "is_even", bool), entry(section, "digest", str)
    return WithheldBags(n_rows, n_units, n_draws, replace, None, is_even, digest)


def _restore_bags(section: dict[str, Any], n_rows: int) -> Bags:
    if "digest" in section:
        return _restore_withheld(section, n_rows)
    units, replace = entry(section, "units", np.ndarray | None), entry(section, "replace", bool)
    n_units = integer(section, "n_units", n_rows if units is None else 1, n_rows)
    if units is not None:
        units = array(section, "units", "u1 u2 u4", (n_rows,))
        require(int(units.max()) <= n_units, "'units' is out of range")
    n_draws = integer(section, "n_draws", 1, MOST_DRAWS if replace else n_units)
    even = n_rows, n_units, n_draws, replace, units
    if "n_shared" in section:
        return PairedBags(*even, integer(section, "n_shared", n_draws, n_units))
    if "chances" in section:
        chances = array(section, "chances", "f8", (n_units,))
        require(_are_positive(chances), "'chances' is not positive and finite")
        return WeightedBags(*even, chances)
    return _restore_stratified(section, Bags(*even)) if "strata" in section else Bags(*even)


def _restore_stratified(section: dict[str, Any], even: Bags) -> StratifiedBags:
    strata = array(section, "strata", "u1 u2 u4", (even.n_units,))
    draws = array(section, "stratum_draws", "i8", (None,))
    require(int(strata.max()) < len(draws), "'strata' is out of range")
    require(draws.min() >= 0 and sum(draws.tolist()) == even.n_draws, "'stratum_draws' is out of range")
    groups = entry(section, "mixed_groups", np.ndarray | None)
    if groups is not None:
        groups = array(section, "mixed_groups", "u1 u2 u4", (even.n_rows,))
        require(int(groups.max()) < even.n_rows, "'mixed_groups' is out of range")
        if even.units is not None:
            drawn = even.units[even.units < even.n_units]
            require(np.array_equal(drawn, np.arange(even.n_units)), "it has 'mixed_groups' of groups")
    return StratifiedBags(
        even.n_rows, even.n_units, even.n_draws, even.replace, even.units, strata, draws, groups
    )


def _are_positive(values: np.ndarray) -> bool:
    return bool(((values > 0) & (values < np.inf)).all())


def _restore_record(section: dict[str, Any], n_rows: int, forest: FittedModel) -> OutOfBag:
    task, weights = forest.task, array(section, "weights", "f8", (None,))
    record = OutOfBag(
        means=array(section, "means", "f8", (n_rows, task.n_cells)),
        counts=array(section, "counts", "i8", (n_rows,)),
        targets=array(section, "targets", "f8", (n_rows, None)),
        weights=weights if len(weights) else None,
        spreads=array(section, "spreads", "f8", (n_rows, task.n_outputs * task.has_spreads)),
        noise=array(section, "noise", "f8", (n_rows, int(task.has_spreads))),
        unit_weight=entry(section, "unit_weight", float),
        votes_hard=entry(section, "hard_votes", bool),
        score=entry(section, "score", float),
    )
    if "group_weights" in section:
        group_weights = array(section, "group_weights", "f8", (task.n_cells,))
        require(_are_positive(group_weights), "'group_weights' is not positive and finite")
        record = replace(record, group_weights=group_weights)
    if task.keeps_oob_leaves and ("leaves" in section or not task.has_curves):  # Release 0.2 had none.
        record = replace(record, leaves=_restore_leaves(section, n_rows, forest))
    if "probes" in section:
        record = replace(
            record, probes=array(section, "probes", "f8", (len(range(n_rows)[probed_rows(n_rows)]),))
        )
    counts, targets = record.counts, record.targets
    require(counts.min() >= 0 and counts.max() <= len(forest.trees), "'counts' is out of range")
    require(np.isfinite(targets).all(), "'targets' is not finite")
    require(task.is_y(targets), "'targets' does not fit the rest of the model")
    if task.classes:
        is_class = (targets >= 0) & (targets < np.diff(task.cell_starts)) & (targets % 1 == 0)
        require(is_class.all(), "'targets' has a class that does not exist")
    if len(weights):
        is_usable = len(weights) == n_rows and weights.min() >= 0 and 0 < weights.max() < np.inf
        require(is_usable, "the rows' 'weights' are malformed")
    require(np.isfinite(record.means).all(axis=1)[counts > 0].all(), "'means' is not finite")
    return record


def _restore_leaves(section: dict[str, Any], n_rows: int, forest: FittedModel) -> np.ndarray:
    leaves = array(section, "leaves", "u1 u2 u4", (n_rows, len(forest.trees)))
    for tree, own in zip(forest.trees, leaves.T, strict=True):
        require(int(own.max()) <= len(tree.nodes), "'leaves' is out of range")
        require(np.append(True, tree.is_leaf())[own].all(), "'leaves' has a node that is no leaf")
    return leaves
