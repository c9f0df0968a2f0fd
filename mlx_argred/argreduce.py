"""argmax and its relatives: the position of the best element along an axis."""

from typing import NamedTuple

import mlx.core as mx

from ._arguments import indexed_axes, is_complex
from ._backends import backend_for
from ._backends.base import ArgReduction, Order, Stream

_LARGEST = Order(largest=True)
_SMALLEST = Order(largest=False)
_LARGEST_NUMBER = Order(largest=True, skip_nan=True)
_SMALLEST_NUMBER = Order(largest=False, skip_nan=True)


class ValuesAndIndices(NamedTuple):
    """The chosen elements, with the input's own bits, and their uint32 positions."""

    values: mx.array
    indices: mx.array


def argmax(
    a: mx.array, /, axis: int | None = None, keepdims: bool = False, *, stream: Stream = None
) -> mx.array:
    """Indices of the largest values along `axis`. NaN wins, and ties go to the lowest index."""
    if is_complex(a):
        return mx.argmax(a, axis, keepdims, stream=stream)
    return _reduce("argmax", a, axis, keepdims, stream, _LARGEST)[0]


def argmin(
    a: mx.array, /, axis: int | None = None, keepdims: bool = False, *, stream: Stream = None
) -> mx.array:
    """Indices of the smallest values along `axis`. NaN wins, and ties go to the lowest index."""
    if is_complex(a):
        return mx.argmin(a, axis, keepdims, stream=stream)
    return _reduce("argmin", a, axis, keepdims, stream, _SMALLEST)[0]


def nanargmax(
    a: mx.array, /, axis: int | None = None, keepdims: bool = False, *, stream: Stream = None
) -> mx.array:
    """`argmax` that skips NaN. A row of nothing but NaN gives 0."""
    return _reduce("nanargmax", a, axis, keepdims, stream, _LARGEST_NUMBER)[0]


def nanargmin(
    a: mx.array, /, axis: int | None = None, keepdims: bool = False, *, stream: Stream = None
) -> mx.array:
    """`argmin` that skips NaN. A row of nothing but NaN gives 0."""
    return _reduce("nanargmin", a, axis, keepdims, stream, _SMALLEST_NUMBER)[0]


def max_with_indices(
    a: mx.array, /, axis: int | None = None, keepdims: bool = False, *, stream: Stream = None
) -> ValuesAndIndices:
    """The elements that `argmax` picks, and their indices. The gradient goes to those elements."""
    indices, values = _reduce("max_with_indices", a, axis, keepdims, stream, _LARGEST, True)
    return ValuesAndIndices(values, indices)


def min_with_indices(
    a: mx.array, /, axis: int | None = None, keepdims: bool = False, *, stream: Stream = None
) -> ValuesAndIndices:
    """The elements that `argmin` picks, and their indices. The gradient goes to those elements."""
    indices, values = _reduce("min_with_indices", a, axis, keepdims, stream, _SMALLEST, True)
    return ValuesAndIndices(values, indices)


def _reduce(
    op: str,
    a: mx.array,
    axis: int | None,
    keepdims: bool,
    stream: Stream,
    order: Order,
    with_values: bool = False,
) -> list[mx.array]:
    reduction = ArgReduction(indexed_axes(op, a, axis, keepdims), keepdims, order, with_values)
    return backend_for(op, stream).arg_reduce(a, reduction, stream)
