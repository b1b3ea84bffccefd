import pickle
from collections.abc import Callable

import numpy as np
import pytest

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, address_of, scratch, variable


class Doubler(Struct):
    calls: int = variable()
    factor = 2.0

    @inline
    def apply(self, value):
        self.calls += 1
        return self.factor * value


class Tripler(Doubler):
    factor = 3.0


class Summer(Struct):
    values: Pointer
    step: Doubler
    offset: float = 0.0
    is_done: bool = variable(False)

    @kernel
    def total(self, count):
        total = self.offset
        for i in range(count):
            total += self.step.apply(self.values[i])
        self.is_done = True
        return total


class Caller(Struct):
    total: Callable[[int], float]

    @kernel
    def twice(self, count):
        return self.total(count) + self.total(count)


@pytest.mark.parametrize("step", [Doubler, Tripler])
def test_methods_follow_the_class_and_variables_reach_python(step):
    summer = Summer(values=np.arange(5.0), step=step())
    summer.offset = 0.5
    assert summer.total(4) == 0.5 + 6 * step.factor
    assert (summer.step.calls, summer.is_done) == (4, True)
    twin = pickle.loads(pickle.dumps(summer))
    assert twin.total(5) == 0.5 + 10 * step.factor
    assert (twin.step.calls, summer.step.calls) == (9, 4)


def test_one_caller_serves_every_linked_kernel():
    summers = [Summer(values=np.ones(3), step=step()) for step in (Doubler, Tripler)]
    assert [Caller(total=summer.total).twice(3) for summer in summers] == [12, 18]
    assert len(Caller.twice.signatures) == 1


def test_an_address_is_the_one_that_numpy_gives():
    whole = np.arange(24.0).reshape(4, 6)
    for array in (
        whole,
        whole[2:, 1:],
        np.broadcast_to(whole[1], (3, 6)),
        np.zeros(3, "i4,f8")[1:],
        scratch(5),
    ):
        assert address_of(array) == array.ctypes.data
    assert address_of(scratch(5)) % 64 == 0
