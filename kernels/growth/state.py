"""The data that growth works on.

Glossary
--------
bag       The rows drawn for one tree. A node owns a range of it; a *position* counts from that range's start.
key       A row's rank in one column, or a stand-in that puts missing values or levels in a chosen order.
slot      One way to order a node's rows: a column's keys. Its cuts are the boundaries between distinct keys.
score     The fall in weighted impurity that a cut gives, in the node's own unit.
bucket    A run of 2**shift keys. Cuts between buckets are scored from the buckets' sums.
ceiling   A score that no cut inside a bucket can pass. Only buckets whose ceiling matters are sorted.
cell      One of the sums that a criterion keeps: a class, or an output of a regression.

Weights are scaled so that none is below 1. Python holds these tuples with arrays in them;
kernels hold them with pointers.
"""

from typing import Any, NamedTuple

import numpy as np

EPSILON = float(np.finfo(np.float64).eps)
NO_SCORE = -np.inf

# The side that missing values take. HEAVIER stands for a node that saw none.
HEAVIER, LEFT, RIGHT = 0, 1, 2

SQUARED_ERROR, POISSON, ABSOLUTE_ERROR, GINI, ENTROPY, MISCLASSIFICATION = range(6)

# How a slot is searched. Tests force each; all give the same best score.
AUTOMATIC, BY_SORTING, BY_BUCKETS = range(3)

BATCH = 32  # Slots that wait for one another's first pass, so that the best of them prunes the rest.
AREA = 8192  # Sums that one slot's buckets may hold: more buckets prune better, fewer stay in cache.
SUBSET_LEVELS = 8  # All 2**(levels - 1) - 1 sets of levels are tried up to here.


def _record(**fields: str) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


# Where a column's ranks lie: from `row_bit` on in each row, and `width` bytes (or 0) each from `address` on.
FIELD = _record(address="i8", row_bit="i4", mask="i4", width="i4")

NODE = _record(
    threshold="f8",  # Of a random cut; otherwise NaN until it is placed between the rows below and above.
    start="i4",
    size="i4",
    depth="i4",
    constants="i4",  # columns[:constants] are known not to vary here.
    column="i4",
    left_size="i4",
    child="i4",  # The left child, with the right one after it; 0 in a leaf.
    below="i4",  # The rows next to the cut. For a category, the range of its levels that go left.
    above="i4",
    missing_side="i4",
)

SLOT = _record(
    threshold="f8", column="i8", size="i8", low="i8", high="i8", missing_side="i8", shift="i8", area="i8"
)

# The node being searched, and the best cut so far.
FOCUS = _record(
    start="i8",
    size="i8",
    stride="i8",  # The keys of slot s begin at (s + 1) * stride; before them lie the best earlier ones.
    weight="f8",
    n_classes="i8",  # In this node, if there are more than two and the criterion is Gini; otherwise 0.
    total="f8",  # What rounding has left of the residuals' sum, and of their mean.
    mean="f8",
    has_terms="i8",  # Whether `squares` scores the node.
    best_set="f8",  # The top score among the sets of levels that sums alone have chosen.
    baseline="f8",  # The score of the node unsplit, where a criterion's scores do not start from 0.
    highest="f8",  # The extreme residuals.
    lowest="f8",
    scale="f8",  # What the general search multiplies residuals by.
    unit="f8",  # Weighted impurity for each unit of score.
    tolerance="f8",  # Scores this close are tied.
    min_rows="i8",
    min_weight="f8",
    method="i8",
    score="f8",
    slot="i8",  # -1 if the best cut is from an earlier batch.
    cut="i8",  # Keys up to this one go left.
    keys="i8",  # Where the best cut's keys begin, and their number.
    n_keys="i8",
    seed="i8",
    draws="i8",  # The place in the tree's random stream. Each node has a stretch of its own.
)


class Limits(NamedTuple):
    max_features: int
    count_constants: bool
    max_depth: int
    min_split: int
    min_gain: float


class Bag(NamedTuple):
    """Two halves of `half` elements. A split moves a node's rows to the same range of the other half."""

    rows: Any
    weights: Any
    targets: Any  # The first output; a class is its number.
    half: int


class DenseTable(NamedTuple):
    fields: Any
    by_row: Any  # Bytes.
    row_bytes: int
    n_rows: int


class SparseTable(NamedTuple):
    """Stored values as ranks among those of the whole table."""

    column_starts: Any
    column_rows: Any
    column_keys: Any
    row_starts: Any
    row_columns: Any
    zero_key: int
    row_length: float  # Stored values in the mean row.
    positions: Any  # Scratch: of each row of the node.


class Work(NamedTuple):
    """Scratch space for the search."""

    terms: Any  # For each position (weight x residual, weight); or with many classes, the weight alone.
    labels: Any  # For each position, its class among those in the node.
    totals: Any  # For each cell, the node's sum.
    left: Any  # For each cell, the sum before the rows being scanned.
    slots: Any
    keys: Any
    key_room: int
    areas: Any
    scores: Any
    ranks: Any  # The result of a sort.
    order: Any
    spare: Any
    members: Any  # The positions in the buckets to be sorted.


class Frontier(NamedTuple):
    """The tree so far, and what is left to do."""

    nodes: Any
    stack: Any
    columns: Any  # A permutation, and its inverse.
    places: Any
    swaps: Any  # The pairs of places that the node's draws have exchanged.
    n_columns: int


class Queue(NamedTuple):
    """For best-first growth: a heap of the nodes whose split is known, the highest gain on top."""

    heap: Any
    gains: Any
    max_leaves: int


class Mixed(NamedTuple):
    """What a table with missing values or categories needs."""

    missing_keys: Any  # For each column; -1 where nothing is missing.
    is_category: Any
    level_numbers: Any  # For each level, its number among those in the node; -1 between uses.
    levels: Any  # The reverse.
    level_sums: Any  # For each of them: rows, weight, then the cells.
    level_values: Any
    subset_sums: Any
    direction: Any
    left_levels: Any  # Output: element 0 counts the others.
    level_room: int


class Outcome(NamedTuple):
    """The targets and how they are scored."""

    y: Any  # Rows x outputs; a class is the number of its cell.
    n_outputs: int
    n_cells: int
    cell_starts: Any  # Of each output.
    criterion: int
    is_monotonic: bool
    entropy_table: Any  # x log2 x of each integer below `entropy_limit`, where all weights are integers.
    entropy_limit: int


class Sweep(NamedTuple):
    """What the general search needs."""

    is_sparse: bool
    lists_zeros: (
        bool  # Whether a sparse column's zeros must be listed: their sums cannot be had by subtraction.
    )
    centres: Any  # For each output, the two parts of what is taken from y in this node.
    zeros: Any  # For each cell, the sum over the zeros of a sparse column.
    directions: Any  # For each column: 1 if predictions must rise with it, -1 if fall, else 0.
    bounds: Any  # For each node, the lowest and highest value that it may predict, then its two children.
    right_values: Any
    y_ranks: Any  # Absolute error: see `medians`.
    y_places: Any
    y_sorted: Any
    y_sums: Any


class Values(NamedTuple):
    """For random cuts: the value of each key, from `starts[column]` on; and the table itself, as bytes."""

    values: Any
    starts: Any
    cells: Any
    cell_bytes: int
    row_bytes: int
    direct_rows: Any  # For each column, the largest node that reads it from the table and not by its keys.
