"""What growth and the searches share: the bag, the node in hand, its slots and its best cut.

Glossary
--------
bag          The rows drawn for one tree. A node owns a range of it, and a *position* counts from its start.
key          A row's rank in one column, or a stand-in that puts missing values or levels in a chosen order.
slot         One way to order a node's rows: a column's keys. Its cuts lie between distinct keys.
score        The fall in weighted impurity that a cut gives, in the node's own unit.
sums         What a criterion adds up over a side's rows: a weight for each class, or a sum for each output.
lane         One column of a small node, searched beside others in one vector. See `lanes`.
bucket       A run of 2**shift keys. Cuts between buckets are scored from the buckets' sums.
upper bound  A score that no cut inside a bucket can pass.

Weights are scaled so that none is below 1.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from fastforest.kernels.jit.compile import helper, inline
from fastforest.kernels.jit.lanes import list_true
from fastforest.kernels.jit.linking import never_called
from fastforest.kernels.jit.pointers import Pointer, Record, pointers
from fastforest.kernels.jit.structs import Struct, scratch, variable
from fastforest.kernels.jit.vectors import LANES, PADDING, Vector, first_true, higher, load, where
from fastforest.kernels.search.lanes import Lanes
from fastforest.kernels.sorting import Sorter
from fastforest.kernels.table.dense import DenseTable

EPSILON = float(np.finfo(np.float64).eps)
NO_SCORE = -np.inf
TIE_BITS = 36
TIE = 2.0**-TIE_BITS  # Scores within this share of one another are tied.
# So are those within this share of the node's impurity, where rounding shows in a score only by its square.
SMOOTH_ROUNDING = 2.0**-60

# The side that missing values take. HEAVIER stands for a node that saw none.
HEAVIER, LEFT, RIGHT = 0, 1, 2

# How a node is searched. Tests force each, which also turns the lanes off; all give the same best score.
AUTOMATIC, BY_SORTING, BY_BUCKETS = range(3)

# What filling a column's slots may give in place of their number. Neither uses up a draw.
CONSTANT, PASSED_OVER = -1, -2

BATCH = 32  # Slots that wait for one another's first pass, so that the best of them prunes the rest.
_BATCH_KEYS = 1 << 22  # A large node's batch has fewer slots, so that its keys take at most 16 MB.

SLOT = np.dtype(
    [
        ("threshold", "f8"),  # Of a random cut; otherwise NaN.
        ("credit", "f8"),  # The share of its score that counts: below 1 for a shrunk set of levels.
        ("column", "i8"),
        ("size", "i8"),  # Its number of keys, which lie in low..high.
        ("low", "i8"),
        ("high", "i8"),
        ("missing_side", "i8"),
        ("shift", "i8"),  # Of its buckets, and where their sums begin.
        ("area", "i8"),
    ]
)


class Bag(Struct):
    """A tree's rows, in two halves of `half`. A split moves a node's to the same range of the other half."""

    rows: Pointer
    weights: Pointer
    targets: Pointer  # The first output; a class is its number.
    half: int

    @classmethod
    def allocate(cls, n_rows: int) -> Self:
        half = n_rows + PADDING
        return cls(
            rows=scratch(2 * half, np.int32), weights=scratch(2 * half), targets=scratch(2 * half), half=half
        )

    @inline
    def other_half(self, start: int) -> int:
        return where(start < self.half, start + self.half, start - self.half)

    @inline
    def list_drawn(self, start: int, counts: Pointer, weights: Any, n_rows: int) -> int:
        """List the drawn rows of positive weight, ascending, from `start` on. Returns their number."""
        end, is_weighted, row_weights = start, len(weights) > 0, pointers(weights)
        for row in range(0, n_rows & -LANES, LANES):
            is_drawn = load(counts, row) > 0
            if is_weighted:
                is_drawn = is_drawn & (load(row_weights, row) > 0.0)
            end = list_true(self.rows, end, is_drawn, row)
        for row in range(n_rows & -LANES, n_rows):
            self.rows[end] = row
            end += counts[row] > 0 and (not is_weighted or row_weights[row] > 0.0)
        return end - start

    @inline
    def move(self, source: int, target: int) -> None:
        row, weight, value = self.rows[source], self.weights[source], self.targets[source]
        self.rows[target], self.weights[target], self.targets[target] = row, weight, value


class Node(Struct):
    """The node being searched, and the least that each of its children must hold."""

    serial: int = variable()  # Counts the nodes of all trees, so that a part can tell when this one is new.
    number: int = variable()
    branch: int = variable()  # 0 for the root; 2 * parent + 1 for a left child, and + 2 for a right one.
    path: int = variable()  # A hash of the tree's seed and the way from its root. It keys the node's draws.
    start: int = variable()  # It owns bag[start : start + size].
    size: int = variable()
    weight: float = variable()
    is_one_sum: bool = variable()  # Whether `squares` scores it.
    min_rows: int = 1
    min_weight: float = variable(0.5)
    min_gain: float = variable()  # The least fall in weighted impurity that is worth a split.

    @inline
    def move_to(self, number: int, grown: Record) -> None:
        self.serial += 1
        self.number, self.branch, self.path = number, grown.branch, grown.path
        self.start, self.size = grown.start, grown.size


class Slots(Struct):
    """A batch of slots. Before their keys lie those of the best cut of the earlier batches."""

    entries: Pointer
    keys: Pointer
    spare_start: int  # Where a spare slot begins, after the largest batch.
    count: int = variable()  # Of those that wait to be searched.
    stride: int = variable()  # Keys from one slot to the next in this node: a multiple of 2 * LANES.

    @classmethod
    def allocate(cls, longest_stride: int, slots_per_column: int) -> Self:
        batch_room = max(2 * longest_stride, min(_BATCH_KEYS, (BATCH + 1) * longest_stride))
        # The column that completes a batch may add all its slots.
        spare_start = batch_room + (slots_per_column - 1) * longest_stride
        return cls(
            entries=np.zeros(BATCH + slots_per_column, SLOT),
            keys=scratch(spare_start + longest_stride, np.int32),
            spare_start=spare_start,
        )

    @inline
    def keys_of(self, slot: int) -> Pointer:
        return self.keys + (slot + 1) * self.stride

    @inline
    def batch_size(self) -> int:
        """Count a batch's slots, from the node alone, so that any workspace searches a branch in one way."""
        if self.stride * (BATCH + 1) <= _BATCH_KEYS:
            return BATCH
        return higher(_BATCH_KEYS // self.stride - 1, 1)

    @helper
    def copy(self, source: int, target: int) -> Pointer:
        """Make one slot like another. Returns its keys."""
        old, new = self.entries[source], self.entries[target]
        old_keys, new_keys = self.keys_of(source), self.keys_of(target)
        if source != target:
            new.column = old.column
            new.size = old.size
            new.threshold = old.threshold
            new.credit = old.credit
            new.missing_side = old.missing_side
            for i in range(self.stride):
                new_keys[i] = old_keys[i]
        return new_keys


class BestCut(Struct):
    """The best cut of the node so far. Of cuts that tie, the first drawn wins, then the lowest."""

    entries: Pointer  # Those of the slots.
    score: float = variable()
    slot: int = variable()  # -1 if it is from an earlier batch.
    cut: int = variable()  # Keys up to this one go left.
    keys: int = variable()  # Where its keys begin among the slots', and their number.
    n_keys: int = variable()
    turn: int = variable()  # When its column was drawn.
    enough: float = variable(np.inf)  # No cut of the node can beat one that scores this.
    unit: float = variable()  # Weighted impurity for each unit of score.
    tolerance: float = variable()  # Scores this close are tied, however small they are.

    @inline
    def margin(self, score: float) -> float:
        """How far another score may be from `score`, and still tie with it."""
        return self.tolerance + TIE * higher(score, 0.0)

    @inline
    def gains(self, least: float) -> bool:
        """Tell whether there is a cut, and whether it lowers the weighted impurity by at least so much."""
        return self.score > NO_SCORE and not (self.score + self.margin(self.score)) * self.unit < least

    @inline
    def set_impurity(self, impurity: float) -> None:
        """Give the node's weighted impurity, which is the score of a perfect split."""
        self.tolerance = SMOOTH_ROUNDING * impurity
        self.enough = impurity - 0.5 * self.margin(impurity)

    @inline
    def keep_lowest(
        self, scores: Vector, left_size: Vector, tops: Vector, left_sizes: Vector
    ) -> tuple[Vector, Vector]:
        """Update each lane's top score and its cut. Cuts come from the highest down, so a tie replaces it."""
        is_tied = scores >= tops * (1.0 - TIE) - self.tolerance
        return higher(tops, scores), where(is_tied, left_size, left_sizes)

    @inline
    def may_lose_to(self, top: float, slot: int) -> bool:
        """Tell whether a score beats the best cut, or ties with it in a slot that was drawn no later."""
        top, margin = top * self.entries[slot].credit, self.margin(self.score)
        return (top > self.score + margin) | (top >= self.score - margin) & (slot <= self.slot)

    @inline
    def first_tied(self, scores: Pointer, top: float) -> int:
        """Find the place of the first of some scores that ties with their top."""
        start, bar = 0, top - self.margin(top)
        while True:
            lane = first_true(load(scores, start) >= bar)
            if lane < LANES:
                return start + lane
            start += LANES

    @inline
    def offer(self, top: float, slot: int, cut: int) -> None:
        """Take a cut that passed `may_lose_to`, unless it only ties with a lower cut of the same slot."""
        top *= self.entries[slot].credit
        if (top > self.score + self.margin(self.score)) | (slot < self.slot) | (cut < self.cut):
            self.score = top
            self.slot = slot
            self.cut = cut


class Targets(Struct):
    """Rows x outputs of y. Each row adds its weight times `amount` to the sum at `place`, for each output."""

    y: Pointer
    n_outputs: int
    n_sums: int
    starts: Pointer  # Of each output's sums, and the end of the last.

    @staticmethod
    def encode(y: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """Convert a training set's targets to the form that `y` holds."""
        return np.ascontiguousarray(y)


class Numbers(Targets):
    has_unit = True

    @inline
    def place(self, row: int, output: int) -> int:
        return output

    @inline
    def amount(self, row: int, output: int) -> float:
        return self.y[row * self.n_outputs + output]


class Classes(Targets):
    """Targets that are classes, each held as the place of its sum."""

    has_unit = False

    @staticmethod
    def encode(y: np.ndarray, starts: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(y if y.shape[1] == 1 else y + starts[:-1])

    @inline
    def place(self, row: int, output: int) -> int:
        return int(self.y[row * self.n_outputs + output])

    @inline
    def amount(self, row: int, output: int) -> float:
        return 1.0


class Shared(NamedTuple):
    """What the parts of one thread's growth are built on."""

    bag: Bag
    node: Node
    slots: Slots
    best: BestCut
    sorter: Sorter
    lanes: Lanes  # They have no room in a fit that does without them.
    table: DenseTable  # It has no columns if the fit's is sparse.
    targets: Targets
    is_sparse: bool
    is_random: bool  # Whether each column has one random cut.
    groups: np.ndarray | None  # Of each row.
    most_levels: int  # In one category, with missing as a level. 0 if the table has no category.
    directions: np.ndarray | None  # For each column: 1 if predictions must rise with it, -1 if fall, else 0.
    has_wide_weights: bool
    has_small_counts: bool  # Whether all weights are small whole numbers, whose sum fits in int32.
    has_leaf_limit: bool  # On its rows or its weight.
    has_few_values: bool  # In most columns.
    method: int

    def fields(self, *names: str) -> dict[str, Any]:
        """Pick some fields by name, for a part that keeps them under the same names."""
        return {name: getattr(self, name) for name in names}


class Search(NamedTuple):
    """The kernels of a search, each bound to its struct. Growth calls them through links."""

    # Readies the node. False if no split can gain. It may sort the rows: those that travel stay in order.
    prepare: Callable[[], bool]
    search_slots: Callable[[int], None]  # Offers `best` the best cut of the first so many slots.
    add_level_slots: Callable[[int], int] = never_called  # Turns a slot of levels into slots of sets.
    best_possible: Callable[[], float] = never_called  # Of a node of one sum and at most LANES rows.
    bound_children: Callable[[int], None] = (
        never_called  # Given the best cut's column, or -1 if it has no order.
    )
    bounds: np.ndarray | None = None  # For each branch, the lowest and highest value that it may predict.
    # Before `prepare`, writes the node's targets in the bag anew, as a causal forest does. False for a leaf.
    relabel: Callable[[], bool] = never_called
    score_lanes: Callable[[int], None] = never_called  # Finds the best cut of each of so many lanes in hand.
    lane_rows: int = 0  # The largest node that it takes.
