"""Reading and searching a node's keys in a sparse table, in time that follows the stored values.

A slot lists the stored values only, and after them one stand-in for all the node's zeros. Its second
half holds the position of each entry; the stand-in's is the node's size.
"""

from fastforest.kernels.growth import squares
from fastforest.kernels.growth.columns import swap_columns
from fastforest.kernels.growth.search import accept, first_tied, may_win
from fastforest.kernels.growth.state import Bag, Frontier, Outcome, SparseTable, Work
from fastforest.kernels.jit.compile import helper, inline
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.vectors import LANES, higher, lower
from fastforest.kernels.sorting import sort_keys

_SEARCH_COST = 8  # Stored values that can be scanned in the time of one binary search.


@helper
def enter(table: SparseTable, bag: Bag, frontier: Frontier, focus: Record, constants: int) -> int:
    """Make room for the node's slots. Returns how many columns are known to be constant."""
    rows, size = bag.rows + focus.start, focus.size
    focus.stride = 2 * ((size + 2 * LANES) & -(2 * LANES))
    for i in range(size):
        table.positions[rows[i]] = i
    if size * table.row_length >= frontier.n_columns - constants:
        return constants
    # Many of the other columns must be all zero here: set aside those that are not, and drop the rest.
    first_stored = frontier.n_columns
    for i in range(size):
        for stored in range(table.row_starts[rows[i]], table.row_starts[rows[i] + 1]):
            place = frontier.places[table.row_columns[stored]]
            if constants <= place < first_stored:
                first_stored -= 1
                swap_columns(frontier, place, first_stored)
    return first_stored


@inline
def _find(rows: Pointer, start: int, end: int, row: int) -> int:
    """Where the ascending, non-empty rows[start:end] hold `row`, or -1."""
    size = end - start
    while size > 1:
        start += (size >> 1) * (rows[start + (size >> 1)] <= row)
        size -= size >> 1
    return start if rows[start] == row else -1


@helper
def read_keys(table: SparseTable, bag: Bag, focus: Record, entry: Record, keys: Pointer) -> None:
    """Fill a slot with its column's keys, their number and their range."""
    rows, size, members, count = bag.rows + focus.start, focus.size, keys + (focus.stride >> 1), 0
    start, end = table.column_starts[entry.column], table.column_starts[entry.column + 1]
    if size * _SEARCH_COST < end - start:
        for i in range(size):
            stored = _find(table.column_rows, start, end, rows[i])
            keys[count], members[count] = table.column_keys[higher(stored, 0)], i
            count += stored >= 0
    else:
        for stored in range(start, end):
            row = table.column_rows[stored]
            position = lower(table.positions[row], size - 1)  # Left over from other nodes, unless it checks.
            keys[count], members[count] = table.column_keys[stored], position
            count += rows[position] == row
    if count < size:
        keys[count], members[count] = table.zero_key, size
        count += 1
    low = high = keys[0]
    for i in range(count):
        low, high = lower(low, keys[i]), higher(high, keys[i])
    entry.size, entry.low, entry.high = count, low, high


@helper
def best_keys(table: SparseTable, work: Work, focus: Record) -> Pointer:
    """The key of each position, for the best cut."""
    return spread_keys(work.keys + focus.keys, focus.n_keys, focus, work.members)


@inline
def spread_keys(keys: Pointer, n_keys: int, focus: Record, spread: Pointer) -> Pointer:
    """Write a slot's keys out by position."""
    members = keys + (focus.stride >> 1)
    for i in range(focus.size):
        spread[i] = keys[n_keys - 1]
    for i in range(n_keys):
        spread[members[i]] = keys[i]
    return spread


@helper
def search_slots(
    many: None, sweep: None, outcome: Outcome, bag: Bag, work: Work, focus: Record, n_slots: int, number: int
) -> None:
    """`search.search_slots` for `squares` and leaves of any size. The zeros' terms come by subtraction."""
    for slot in range(n_slots):
        entry, keys = work.slots[slot], work.keys + (slot + 1) * focus.stride
        members, last = keys + (focus.stride >> 1), entry.size - 1
        if members[last] == focus.size:
            zeros_sum, zeros_weight = focus.total, focus.weight
            for i in range(last):
                zeros_sum -= work.terms[2 * members[i]]
                zeros_weight -= work.terms[2 * members[i] + 1]
            work.terms[2 * focus.size], work.terms[2 * focus.size + 1] = zeros_sum, zeros_weight
        sort_keys(keys, entry.size, entry.low, entry.high, work.ranks, work.order, work.spare)
        for i in range(entry.size):
            work.order[i] = members[work.order[i]]
        work.left[0] = work.left[1] = 0.0
        top = squares.scan_sorted(work, focus, work.order, work.ranks, 0, last)
        if may_win(focus, top, slot):
            accept(focus, top, slot, entry.low + work.ranks[first_tied(work, focus, top)])
