"""Random streams (SplitMix64) and the bags drawn from them."""

from typing import Any

import numpy as np

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer, pointers

_STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MIX = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MIX = np.uint64(0x94D049BB133111EB)


@inline
def hashed(seed: int, draw: int) -> int:
    """Give number `draw` of the SplitMix64 stream `seed`, as a whole number of 53 bits."""
    bits: Any = np.uint64(seed) + np.uint64(draw + 1) * _STEP
    bits = (bits ^ bits >> np.uint64(30)) * _FIRST_MIX
    bits = (bits ^ bits >> np.uint64(27)) * _SECOND_MIX
    return np.int64((bits ^ bits >> np.uint64(31)) >> np.uint64(11))  # type: ignore[return-value]


@inline
def uniform(seed: int, draw: int) -> float:
    """Give number `draw` of the stream `seed`, in [0, 1). Having no state, it needs no order of calls."""
    return hashed(seed, draw) * 2.0**-53


@kernel
def draw_counts(seeds: Any, n_draws: int, replace: bool, n_units: int, counts: Any) -> None:
    """Count how often each unit, a row or a group, comes up in `n_draws` draws: a row of `counts` a seed."""
    for bag in range(len(seeds)):
        _draw_counts(
            pointers(seeds)[bag], n_draws, replace, n_units, pointers(counts) + bag * counts.shape[1]
        )


@inline
def _draw_counts(seed: int, n_draws: int, replace: bool, n_units: int, count: Pointer) -> None:
    if replace:
        for unit in range(n_units):
            count[unit] = 0
        for draw in range(n_draws):
            count[int(uniform(seed, draw) * n_units)] += 1
    else:  # Selection sampling: Knuth's Algorithm S.
        for unit in range(n_units):  # Compared as integers, so that a unit hardly waits for the last.
            count[unit] = int(uniform(seed, unit) * (n_units - unit)) < n_draws
            n_draws -= count[unit]


@kernel
def fill_uniform(seed: int, numbers: Any) -> None:
    number = pointers(numbers)
    for draw in range(len(numbers)):
        number[draw] = uniform(seed, draw)


@kernel
def draw_by_chance(seed: int, n_draws: int, ends: Any, guides: Any, counts: Any) -> None:
    """Add draws with replacement to `counts`. Unit i has the part of [0, 1) from ends[i - 1] to ends[i].

    In the guide table, guides[j] is the unit that has j / len(ends): a search from there takes about a step.
    """
    end, guide, count = pointers(ends), pointers(guides), pointers(counts)
    for draw in range(n_draws):
        number = uniform(seed, draw)
        unit = guide[int(number * len(ends))]
        while end[unit] <= number:
            unit += 1
        count[unit] += 1


@kernel
def draw_from_strata(
    seed: int, members: Any, sizes: Any, wanted: Any, replace: bool, counts: Any, drawn: Any
) -> int:
    """Make wanted[s] draws among the sizes[s] units of each stratum s. The work is that of the draws alone.

    `members` lists the units, stratum by stratum. `counts` holds zeros, and gains the draws. The distinct
    units are listed in `drawn`, which has room for one more, and their number is returned.
    """
    member, count, listed = pointers(members), pointers(counts), pointers(drawn)
    first, draw, n_drawn = 0, 0, 0
    for stratum in range(len(sizes)):
        size, n_draws = pointers(sizes)[stratum], pointers(wanted)[stratum]
        for step in range(n_draws):
            # Without replacement, Floyd's method: the range grows by one unit, which stands in for a repeat.
            reach = size if replace else size - n_draws + step + 1
            unit = member[first + int(uniform(seed, draw) * reach)]
            if not replace and count[unit]:
                unit = member[first + reach - 1]
            listed[n_drawn] = unit
            n_drawn += count[unit] == 0
            count[unit] += 1
            draw += 1
        first += size
    return n_drawn
