"""Columns as ranks among their distinct values: small integers that lose nothing. NaN ranks last.

Each way of ranking also lists those values, in `distinct`.
"""

from typing import Any

import numpy as np

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.lanes import HALF, copy_transposed, count_up, put_at, truncated
from fastforest.kernels.jit.permutes import as_float64
from fastforest.kernels.jit.pointers import Pointer, pointer_at, pointers
from fastforest.kernels.jit.prefetch import prefetch
from fastforest.kernels.jit.vectors import (
    LANES,
    bit_length,
    higher,
    highest,
    load,
    lower,
    lowest,
    splat,
    store,
    where,
)

_ROW_BLOCK = 256
_ROWS_AHEAD = 32  # Of those being copied, that are being fetched.
DIGIT_BITS = 12  # Three passes then sort float32.
_SIGN = np.int64(-(2**63))
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing: it spreads close values.
_UINT8, _UINT16, _INT32, _INT64 = np.dtype("u1"), np.dtype("u2"), np.dtype("i4"), np.dtype("i8")


@kernel
def copy_columns(X: Any, first: int, columns: Any) -> None:
    """Copy X[:, first : first + len(columns)].T to `columns`, as float64. Adding 0.0 turns -0 into 0."""
    (n_rows, width), source, target = X.shape, pointers(X), pointers(columns)
    n_whole, n_tiled = n_rows & -HALF, len(columns) & -HALF
    for row in range(0, n_whole, HALF):
        for ahead in range(row + _ROWS_AHEAD, row + _ROWS_AHEAD + HALF):
            prefetch(source, ahead * width + first)
            prefetch(source, ahead * width + first + len(columns) - 1)
        for column in range(0, n_tiled, HALF):
            copy_transposed(
                source + (row * width + first + column), width, target + (column * n_rows + row), n_rows
            )
        for column in range(n_tiled, len(columns)):
            for own in range(row, row + HALF):
                target[column * n_rows + own] = source[own * width + first + column] + 0.0
    for row in range(n_whole, n_rows):
        for column in range(len(columns)):
            target[column * n_rows + row] = source[row * width + first + column] + 0.0


@kernel
def rank_whole_numbers(column: Any, lookup: Any, ranks: Any, distinct: Any) -> int:
    """Rank by a table with an entry for each integer. Returns the top rank, or -1 if it cannot serve."""
    values, table, rank, n_rows = pointers(column), pointers(lookup), pointers(ranks), len(column)
    origin, reach = values[0], len(lookup) // 2
    if not abs(origin) < 2.0**31 or n_rows < LANES:
        return -1
    origin = float(int(origin) - reach)
    lows = highs = splat(np.int32(reach))
    for start in range(0, n_rows, _ROW_BLOCK):
        errors = splat(0.0)
        for row in range(start, lower(start + _ROW_BLOCK, n_rows), LANES):
            own = load(values, lower(row, n_rows - LANES))  # The last vector may overlap the one before.
            whole = truncated(lower(higher(own - origin, 0.0), 2.0 * reach - 1))
            errors = where(as_float64(whole) + origin == own, errors, 1.0)
            store(rank, lower(row, n_rows - LANES), whole)
            lows, highs = lower(lows, whole), higher(highs, whole)
        if highest(errors) > 0.0:
            return -1
    low, high = lowest(lows), highest(highs)
    for entry in range(low, high + 1):
        table[entry] = 0
    for row in range(n_rows):
        table[rank[row]] = 1
    count = 0
    for entry in range(low, high + 1):
        pointers(distinct)[count] = entry + origin
        table[entry], count = count, count + (table[entry] > 0)
    has_gaps = count <= high - low
    for row in range(n_rows):
        rank[row] = table[rank[row]] if has_gaps else rank[row] - low
    return count - 1


@kernel
def number_values(column: Any, most: int, lookup: Any, numbers: Any, distinct: Any) -> int:
    """Number the values as they first occur, by hashing. Returns how many there are, or -1 if over `most`.

    The length of `lookup` is a power of two, and more than `most`.
    """
    values, table, number = pointers(column), pointers(lookup), pointers(numbers)
    patterns, seen = (
        pointer_at(column.ctypes.data, len(column), _INT64),
        pointer_at(distinct.ctypes.data, len(distinct), _INT64),
    )
    mask, count, collisions_left = len(lookup) - 1, 0, len(column)
    for slot in range(len(lookup)):
        table[slot] = -1
    for row in range(len(column)):
        pattern = where(values[row] == values[row], patterns[row], ~_SIGN)  # One NaN stands for all.
        slot = int(np.int64(np.uint64(pattern ^ pattern >> 32) * _GOLDEN_RATIO)) >> 44 & mask
        while table[slot] >= 0 and seen[table[slot]] != pattern:
            slot = (slot + 1) & mask
            collisions_left -= 1
        if collisions_left < 0 or (table[slot] < 0 and count == most):
            return -1
        if table[slot] < 0:
            table[slot], seen[count] = count, pattern
            count += 1
        number[row] = table[slot]
    return count


@kernel
def renumber(numbers: Any, new_numbers: Any) -> None:
    own, new = pointers(numbers), pointers(new_numbers)
    for row in range(len(numbers)):
        own[row] = new[own[row]]


@kernel
def make_sort_words(column: Any, row_bits: int, words: Any) -> bool:
    """Make words that sort as the values do, but for their last `row_bits` bits, which hold the row.

    Returns whether each still holds its whole value, as that of a float32 does.
    """
    values, word, lost = pointers(column), pointers(words), 0
    patterns = pointer_at(column.ctypes.data, len(column), _INT64)
    for row in range(len(column)):
        ordered = where(patterns[row] < 0, ~patterns[row] ^ _SIGN, patterns[row])
        ordered = where(values[row] == values[row], ordered, ~_SIGN)
        word[row] = ordered >> row_bits << row_bits | row
        lost |= patterns[row]
    return lost & (1 << row_bits) - 1 == 0


@inline
def _digits(words: Any, shift: int, mask: int) -> Any:
    """Take one digit of a word, or of a vector of them. The top digit may have fewer bits than the mask."""
    return (words ^ _SIGN) >> shift & (mask if shift < 2 else lower(mask, (1 << 64 - shift) - 1))


@kernel
def sort_words(row_bits: int, words: Any, spare: Any, counters: Any) -> None:
    """Sort words by an LSD radix sort of the varying bits above the row's. `spare` is as long as `words`."""
    source, target, count, n_rows = pointers(words), pointers(spare), pointers(counters), len(words)
    varying = 0
    for i in range(n_rows):
        varying |= source[i] ^ source[0]
    varying = varying >> row_bits << row_bits
    first, end = bit_length(varying & -varying) - 1, bit_length(varying)
    n_passes = (end - first + DIGIT_BITS - 1) // DIGIT_BITS if varying else 0
    width = (end - first + n_passes - 1) // higher(n_passes, 1)
    mask, n_whole = (1 << width) - 1, n_rows & -LANES
    for shift in range(first, first + n_passes * width, higher(width, 1)):
        for digit in range(mask + 2):
            count[digit] = 0
        for i in range(0, n_whole, LANES):
            count_up(count + 1, _digits(load(source, i), shift, mask))
        for i in range(n_whole, n_rows):
            count[_digits(source[i], shift, mask) + 1] += 1
        for digit in range(mask):
            count[digit + 1] += count[digit]
        for i in range(0, n_whole, LANES):
            put_at(target, count_up(count, _digits(load(source, i), shift, mask)), source + i, 1)
        for i in range(n_whole, n_rows):
            digit = _digits(source[i], shift, mask)
            target[count[digit]] = source[i]
            count[digit] += 1
        source, target = target, source
    for i in range(n_rows * (n_passes & 1)):
        target[i] = source[i]


@kernel
def rank_lossless_words(row_bits: int, words: Any, ranks: Any, distinct: Any) -> int:
    """Rank from sorted words that hold their whole values, with no reads at random. Returns the top rank."""
    word, rank, mask = pointers(words), pointers(ranks), (1 << row_bits) - 1
    patterns, top, previous = pointer_at(distinct.ctypes.data, len(distinct), _INT64), 0, word[0] | mask
    for i in range(len(words)):
        ordered = word[i] | mask
        top += ordered != previous
        rank[word[i] & mask], previous = top, ordered
        patterns[top] = where(ordered < 0, ~ordered ^ _SIGN, ordered ^ mask)
    return top


@kernel
def rank_sorted_words(column: Any, row_bits: int, words: Any, ranks: Any, distinct: Any) -> int:
    """Rank from sorted words. Returns the top rank, or -1 if too many values differ only in the lost bits."""
    values, word, rank, n_rows = pointers(column), pointers(words), pointers(ranks), len(column)
    mask, moves_left = (1 << row_bits) - 1, 4 * n_rows
    for i in range(1, n_rows):  # An insertion sort orders the values that differ only in the lost bits.
        moved, place = word[i], i
        while place > 0 and values[word[place - 1] & mask] > values[moved & mask]:
            word[place], word[place - 1] = word[place - 1], moved
            place -= 1
        moves_left -= i - place
        if moves_left < 0:
            return -1
    top, previous = 0, values[word[0] & mask]
    for i in range(n_rows):
        row = word[i] & mask
        top += (values[row] != previous) & (previous == previous)
        rank[row], previous = top, values[row]
        pointers(distinct)[top] = previous
    return top


@inline
def _merge(words: Pointer, ranks: Pointer, size: int, shift: int) -> None:
    for i in range(size):
        words[i] |= ranks[i] << shift


@kernel
def pack_rows(fields: Any, first: int, end: int, scratch: Any, by_row: Any) -> None:
    """Copy the ranks of rows first..end into the table of rows, where each takes only its own bits."""
    field, words, target, n_words = pointers(fields), pointers(scratch), pointers(by_row), by_row.shape[1]
    for start in range(first, end, len(scratch)):
        size, column = lower(len(scratch), end - start), 0
        # No field crosses a 64-bit word, so the columns of one word merge with vector instructions.
        for word in range(n_words):
            for i in range(size):
                words[i] = 0
            while column < len(fields) and field[column].row_bit >> 6 == word:
                width, shift = field[column].width, field[column].row_bit & 63
                place = field[column].address + width * start
                if width == 1:
                    _merge(words, pointer_at(place, size, _UINT8), size, shift)
                elif width == 2:
                    _merge(words, pointer_at(place, size, _UINT16), size, shift)
                else:
                    _merge(words, pointer_at(place, size, _INT32), size, shift)
                column += 1
            for i in range(size):
                target[(start + i) * n_words + word] = words[i]
