"""Joining the models of several forests into one."""

from dataclasses import replace

import numpy as np

from fastforest._intake import Schema, limits
from fastforest._intake.baseline import Baseline
from fastforest._intake.columns import from_numpy
from fastforest._intake.levels import spelled_alike
from fastforest._intake.reading import common_reading
from fastforest._intake.table import KIND_WORDS
from fastforest._model.fitted import FittedModel
from fastforest._model.out_of_bag import OutOfBag
from fastforest._model.withholding import Recoding, recode, splits_on
from fastforest._plumbing.warnings import warn


def merge_models(forests: list[FittedModel]) -> FittedModel:
    """All the trees, in order. Any out-of-bag record is yet to be scored."""
    _check_alike(forests)
    first = forests[0]
    schema, recodings = _merge_schemas(forests)
    schema = replace(schema, baseline=_common_baseline(forests, schema, recodings))
    pairs = zip(forests, recodings, strict=True)
    trees = [recode(tree, recoding) for forest, recoding in pairs for tree in forest.trees]
    _warn_of_repeats(forests)
    shaping = first.shaping._replace(is_monotonic=any(forest.shaping.is_monotonic for forest in forests))
    merged = replace(first, schema=schema, ensemble=first.ensemble.with_trees(trees), shaping=shaping)
    merged = replace(merged, calibration=None, oob_summary=None)  # They were of the first's trees alone.
    # A fingerprint is of the levels' codes, so the levels must agree too, where no file withheld any.
    partial = {column for forest in forests for column, _ in forest.schema.withheld}
    drawn = [(forest.fingerprint, forest.bags, _without_levels(forest.schema, partial)) for forest in forests]
    if any(each != drawn[0] for each in drawn):
        return replace(merged, fingerprint=None, bags=None, out_of_bag=None)
    return replace(merged, out_of_bag=_pool_out_of_bag(forests))


def _common_baseline(
    forests: list[FittedModel], merged: Schema, recodings: list[Recoding]
) -> Baseline | None:
    """The baseline of the one table that all saw, if there is one. Each file may have kept other levels."""
    baselines = [forest.schema.baseline for forest in forests if forest.schema.baseline]
    tables = {forest.fingerprint and forest.fingerprint["X"] for forest in forests}
    if len(baselines) < len(forests) or len(tables) > 1 or None in tables:
        return None
    levels = {column: np.zeros(len(own) + 1, np.uint16) for column, own in merged.levels.items()}
    for baseline, recoding in zip(baselines, recodings, strict=True):
        if baseline.levels.keys() != levels.keys():
            return None
        for column, counts in baseline.levels.items():
            levels[column][np.append(recoding.get(column, np.arange(len(counts) - 1)), -1)] = counts
    # Tables of different levels can have the same codes, and so one checksum.
    is_one_sample = all(counts.sum() <= baselines[0].n_sampled for counts in levels.values())
    return baselines[0]._replace(levels=levels) if is_one_sample else None


def _without_levels(schema: Schema, columns: set[int]) -> Schema:
    return replace(schema, levels={c: levels for c, levels in schema.levels.items() if c not in columns})


def _check_alike(forests: list[FittedModel]) -> None:
    for index, forest in enumerate(forests):
        for (subject, own), expected in zip(
            _traits(forest).items(), _traits(forests[0]).values(), strict=True
        ):
            if own == expected:
                continue
            if isinstance(own, list) and isinstance(expected, list):
                place = next(i for i in range(len(own) + 1) if own[i : i + 1] != expected[i : i + 1])
                own, expected = own[place : place + 3], expected[place : place + 3]
                subject += f", from place {place} on"
            raise ValueError(
                f"Forests 0 and {index} cannot be merged. They differ in {subject}: {expected} and {own}."
            )


def _traits(forest: FittedModel) -> dict[str, object]:
    """What forests must share. Each trait settles which ones follow it."""
    schema = forest.schema
    return {
        "their number of columns (features)": schema.n_columns,
        "their column names": schema.names and list(schema.names),
        **forest.task.traits(),
        "voting": forest.usage.voting,
    }


def _merge_schemas(forests: list[FittedModel]) -> tuple[Schema, list[Recoding]]:
    schemas = [forest.schema for forest in forests]
    reading = common_reading([schema.reading for schema in schemas])
    merged = Schema(schemas[0].n_columns, schemas[0].names, reading=reading)
    recodings: list[Recoding] = [{} for _ in forests]
    ordered = set()
    for column in sorted({column for schema in schemas for column in (*schema.kinds, *schema.levels)}):
        owners = _agreeing_forests(forests, column)
        kinds = {schemas[index].kind(column) for index in owners}
        if len(kinds) == 1 and kinds != {"number"}:
            merged.kinds[column] = kinds.pop()
        if column not in schemas[owners[0]].levels:
            continue
        if column in schemas[owners[0]].ordered:  # A file withholds an order only if no split uses it.
            owners = [index for index in owners if len(schemas[index].levels[column])] or owners
        known = spelled_alike([schemas[index].levels[column] for index in owners])
        if column in schemas[owners[0]].ordered:
            _check_one_order(dict(zip(owners, known, strict=True)), merged.label(column))
            merged.levels[column] = known[0]
            ordered.add(column)
        else:
            merged.levels[column], codes = _unite(known, merged.label(column))
            for index, own in zip(owners, codes, strict=True):
                if not np.array_equal(own, np.arange(len(own))):
                    recodings[index][column] = own
    withheld = tuple(
        (column, n_withheld)
        for column, levels in merged.levels.items()
        if any(column in dict(schema.withheld) for schema in schemas)
        and (n_withheld := max(schema.count_levels(column) for schema in schemas) - len(levels)) > 0
    )
    return replace(merged, ordered=frozenset(ordered), withheld=withheld), recodings


def _check_one_order(known: dict[int, np.ndarray], name: str) -> None:
    """A tree reads an undeclared level as missing, which no threshold on a longer order could say."""
    first, *others = known
    for index in others:
        if known[index].tolist() != known[first].tolist():
            raise ValueError(
                f"Column {name!r} declares different levels, or a different order, in forests {first} and "
                f"{index}, so they cannot be merged. Fit both with one ordered type."
            )


def _agreeing_forests(forests: list[FittedModel], column: int) -> list[int]:
    """The forests that say what a column holds.

    In a shard where it was all missing it may have been read as anything, and no tree splits on it.
    """
    owners = [i for i, forest in enumerate(forests) if forest.schema.kind(column) != "empty"] or [0]
    contents = {index: _contents(forests[index].schema, column) for index in owners}
    if len(set(contents.values())) > 1:
        owners = [index for index in owners if splits_on(forests[index], column)] or [
            max(owners, key=lambda index: column in forests[index].schema.levels)
        ]
    for index in owners:
        if contents[index] != contents[owners[0]]:
            raise ValueError(
                f"Column {forests[0].schema.label(column)!r} holds {contents[owners[0]]} in forest "
                f"{owners[0]} and {contents[index]} in forest {index}, so they cannot be merged."
            )
    return owners


def _contents(schema: Schema, column: int) -> str:
    kind = schema.kind(column)
    words = KIND_WORDS["number" if kind in ("boolean", "empty") else kind]
    if column in schema.ordered:
        return f"ordered categories of {words}"
    return f"categories of {words}" if column in schema.levels else words


def _unite(known: list[np.ndarray], name: str) -> tuple[np.ndarray, list[np.ndarray]]:
    """All the levels in order, and the places of each array's among them."""
    is_mixed = len({levels.dtype for levels in known}) > 1  # NumPy would round large integers to floats.
    together = np.concatenate(known, dtype=object if is_mixed else None)
    if not len(together):
        return known[0], known
    levels, codes = from_numpy(together).distinct()
    if len(levels) > limits.MAX_LEVELS:
        raise ValueError(f"Column {name!r} has {len(levels):,} levels; the limit is {limits.MAX_LEVELS:,}.")
    return levels, np.split(codes, np.cumsum([len(levels) for levels in known[:-1]], dtype=np.intp))


def _warn_of_repeats(forests: list[FittedModel]) -> None:
    seeds = [
        (tree.seed, forest.fingerprint["X"], forest.fingerprint["y"])
        for forest in forests
        if forest.fingerprint
        for tree in forest.trees
    ]
    if n_repeats := len(seeds) - len(set(seeds)):
        warn(
            f"{n_repeats:,} of the merged trees repeat another's table and seed, so they add little. "
            "Give each forest its own random_state."
        )


def _pool_out_of_bag(forests: list[FittedModel]) -> OutOfBag | None:
    records = [forest.out_of_bag for forest in forests if forest.out_of_bag is not None]
    if len(records) < len(forests):
        return None
    if any(record.votes_hard != forests[0].votes_hard for record in records):
        raise ValueError("voting was changed after a fit, so the out-of-bag results are not of one kind.")
    return OutOfBag.pool(records)
