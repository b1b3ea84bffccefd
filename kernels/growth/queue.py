"""The heap of best-first growth."""

from fastforest.kernels.growth.state import Queue
from fastforest.kernels.jit.compile import helper


@helper
def push(queue: Queue, size: int, number: int, gain: float) -> None:
    heap, gains, place = queue.heap, queue.gains, size
    while place > 0 and gains[(place - 1) >> 1] < gain:
        heap[place], gains[place] = heap[(place - 1) >> 1], gains[(place - 1) >> 1]
        place = (place - 1) >> 1
    heap[place], gains[place] = number, gain


@helper
def pop(queue: Queue, size: int) -> int:
    heap, gains, last = queue.heap, queue.gains, size - 1
    top, place = heap[0], 0
    while 2 * place + 1 < last:
        child = 2 * place + 1
        child += child + 1 < last and gains[child + 1] > gains[child]
        if gains[child] <= gains[last]:
            break
        heap[place], gains[place] = heap[child], gains[child]
        place = child
    heap[place], gains[place] = heap[last], gains[last]
    return top
