"""The order in memory of the tensors that are allocated for PyTorch."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

Order = tuple[int, ...]  # A tensor's axes, from the outermost in.


def order_of(shape: Sequence[int], strides: Sequence[int]) -> Order:
    """Axes of one element keep their places."""
    long = [axis for axis, size in enumerate(shape) if size != 1]
    ordered = iter(sorted(long, key=lambda axis: -strides[axis]))
    return tuple(next(ordered) if axis in long else axis for axis in range(len(shape)))


def strides_in(order: Order, shape: Sequence[Any], at_least: Any = max) -> tuple[Any, ...]:
    inner = {axis: order[place + 1 :] for place, axis in enumerate(order)}
    return tuple(math.prod(at_least(shape[each], 1) for each in inner[axis]) for axis in range(len(shape)))


def channels_last(rank: int) -> Order:
    return 0, *range(2, rank), 1


def _has_channels_last(shape: Sequence[int], strides: Sequence[int]) -> bool:
    long = [axis for axis in channels_last(len(shape)) if shape[axis] != 1]
    return long != sorted(long) and all(strides[outer] > strides[inner] > 0 for outer, inner in pairwise(long))


def order_of_result(rank: int, arguments: Iterable[tuple[Sequence[int], Sequence[int]]]) -> Order:
    """As in PyTorch, images keep their channels last. Each of `arguments` is a shape and its strides."""
    keeps = rank in (4, 5) and any(len(each[0]) == rank and _has_channels_last(*each) for each in arguments)
    return channels_last(rank) if keeps else tuple(range(rank))
