"""The methods of lists and the functions of `heapq`, which take the items as Python does."""

from __future__ import annotations

from typing import Any

from polyopt.base.errors import SpecError
from polyopt.frontend.python.routines.intrinsics import require


def equal(first: Any, second: Any) -> Any:
    if len(first) != len(second):
        return False
    for at in range(len(first)):  # noqa: SIM110
        if first[at] != second[at]:
            return False
    return True


def _find(items: Any, wanted: Any) -> Any:
    for at in range(len(items)):
        if items[at] == wanted:
            return at
    return -1


def contains(items: Any, wanted: Any) -> Any:
    return _find(items, wanted) >= 0


def index(items: Any, wanted: Any, /) -> Any:
    at = _find(items, wanted)
    require(at >= 0, ValueError, "the value is not in the list")
    return at


def count(items: Any, wanted: Any, /) -> Any:
    found = 0
    for at in range(len(items)):
        found += 1 if items[at] == wanted else 0
    return found


def pop(items: Any, place: Any, /) -> Any:
    require(-len(items) <= place < len(items), IndexError, "pop index out of range")
    first = int(place) + (len(items) if place < 0 else 0)
    item = items[first]
    for at in range(first, len(items) - 1):
        items[at] = items[at + 1]
    items.pop()
    return item


def remove(items: Any, wanted: Any, /) -> None:
    pop(items, index(items, wanted))


def insert(items: Any, place: Any, item: Any, /) -> None:
    last = len(items)
    first = max(int(place) + last, 0) if place < 0 else min(int(place), last)
    items.append(item)
    for at in range(last, first, -1):
        items[at] = items[at - 1]
    items[first] = item


def reverse(items: Any, /) -> None:
    last = len(items) - 1
    for at in range(len(items) // 2):
        items[at], items[last - at] = items[last - at], items[at]


def _merge_pairs(source: Any, target: Any, width: Any, is_falling: Any) -> None:
    start, size = 0, len(source)
    while start < size:
        middle, stop = min(start + width, size), min(start + 2 * width, size)
        i, j, k = start, middle, start
        while i < middle and j < stop:
            left, right = source[i], source[j]
            is_right = int(left < right if is_falling else right < left)
            target[k] = right if is_right else left
            i, j, k = i + 1 - is_right, j + is_right, k + 1
        rest = i if i < middle else j
        for at in range(stop - k):
            target[k + at] = source[rest + at]
        start = stop


def sort(items: Any, /, *, reverse: Any = False) -> None:
    for item in items:
        require(item == item, SpecError, "where a NaN goes in a sorted list is not defined")
    spare, width = items[:], 1
    while width < len(items):
        _merge_pairs(items, spare, width, reverse)
        _merge_pairs(spare, items, 2 * width, reverse)
        width = min(4 * width, len(items))


def _rise(heap: Any, top: Any, at: Any, item: Any) -> None:
    while at > top and item < heap[(at - 1) >> 1]:
        heap[at] = heap[(at - 1) >> 1]
        at = (at - 1) >> 1
    heap[at] = item


def _settle(heap: Any, top: Any, item: Any) -> None:
    """The gap goes down to a leaf and the item rises from there, which leaves CPython's heap."""
    at, size = top, len(heap)
    while at < size >> 1:
        child = 2 * at + 1
        if child + 1 < size:
            child += int(not heap[child] < heap[child + 1])
        heap[at] = heap[child]
        at = child
    _rise(heap, top, at, item)


def heappush(heap: Any, item: Any, /) -> None:
    heap.append(item)
    _rise(heap, 0, len(heap) - 1, item)


def heapreplace(heap: Any, item: Any, /) -> Any:
    require(len(heap) > 0, IndexError, "index out of range")
    least = heap[0]
    _settle(heap, 0, item)
    return least


def heappop(heap: Any, /) -> Any:
    last = heap.pop()
    return heapreplace(heap, last) if heap else last


def heappushpop(heap: Any, item: Any, /) -> Any:
    return heapreplace(heap, item) if heap and heap[0] < item else item


def heapify(heap: Any, /) -> None:
    for top in range(len(heap) // 2 - 1, -1, -1):
        _settle(heap, top, heap[top])
