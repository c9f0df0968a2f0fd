"""The k best elements along an axis, best first."""

from typing import Any, Literal

import mlx.core as mx

from ._core.arguments import (
    addressed_axes,
    as_int32,
    check_flag,
    check_real,
    check_ties,
    integer,
    refuse_shapeless,
)
from ._core.requests import Function, Shape, Stream, TopK, kept_axes, on_stream
from ._dispatch import Call, prepared
from ._transforms.gather import as_rows
from .argreduce import ValuesAndIndices

Ties = Literal["first", "last"]


def topk(
    a: mx.array,
    /,
    k: int,
    axis: int | None = -1,
    *,
    largest: bool = True,
    lengths: int | mx.array | None = None,
    skip_nan: bool = False,
    sorted: bool = True,
    stream: Stream = None,
) -> mx.array:
    """The `k` best values along `axis`. Unlike those of `mx.topk` they are sorted, best first.

    Args:
        a, k, axis, largest, lengths, skip_nan, sorted, stream: As in `argtopk`.

    Returns:
        The values, with `k` in place of the axis's length.

    Example:
        >>> mlx_argred.topk(mx.array([5, 1, 7]), 2).tolist()
        [7, 5]
    """
    return _select("topk", a, stream, lengths, k, axis, largest, "first", skip_nan, sorted)[-1]


def argtopk(
    a: mx.array,
    /,
    k: int,
    axis: int | None = -1,
    *,
    largest: bool = True,
    ties: Ties = "first",
    lengths: int | mx.array | None = None,
    skip_nan: bool = False,
    sorted: bool = True,
    stream: Stream = None,
) -> mx.array:
    """Indices of the `k` best values along `axis`, best first. NaN beats every number.

    Args:
        a: The input, in any real dtype.
        k: How many to take, from 0 to the length of the axis.
        axis: The axis to search. None searches the flattened array.
        largest: False takes the smallest values.
        ties: Whether the "first" or the "last" of equal values is the better.
        lengths: How many of each row's first elements count: an integer, or an integer array that
            broadcasts to the shape without `axis`. The others are ignored. They rank last of all,
            lowest index first, and their value is the dtype's worst.
        skip_nan: True ranks NaN behind every number.
        sorted: False gives the same elements in any order, which is faster for a large `k`.
        stream: Where to run. None is the default stream.

    Returns:
        The uint32 indices, with `k` in place of the axis's length.

    Example:
        >>> mlx_argred.argtopk(mx.array([5, 1, 7, 5]), 2).tolist()
        [2, 0]
    """
    return _select("argtopk", a, stream, lengths, k, axis, largest, ties, skip_nan, sorted)[0]


def topk_with_indices(
    a: mx.array,
    /,
    k: int,
    axis: int | None = -1,
    *,
    largest: bool = True,
    ties: Ties = "first",
    lengths: int | mx.array | None = None,
    skip_nan: bool = False,
    sorted: bool = True,
    stream: Stream = None,
) -> ValuesAndIndices:
    """The elements that `argtopk` picks and their indices, in one op.

    Args:
        a, k, axis, largest, ties, lengths, skip_nan, sorted, stream: As in `argtopk`.

    Returns:
        `(values, indices)`. The gradient of the values goes to the chosen elements.

    Example:
        >>> mlx_argred.topk_with_indices(mx.array([5, 1, 7]), 2).values.tolist()
        [7, 5]
    """
    options = k, axis, largest, ties, skip_nan, sorted
    indices, values = _select("topk_with_indices", a, stream, lengths, *options)
    return ValuesAndIndices(values, indices)


def _select(op: str, a: mx.array, stream: Stream, lengths: Any, *options: Any) -> list[mx.array]:
    if lengths is None:
        return prepared(_prepare, op, a, stream, *options)(a)
    if isinstance(lengths, mx.array):
        return prepared(_prepare, op, a, stream, *options, lengths.shape, lengths.dtype)(a, lengths)
    return prepared(_prepare, op, a, stream, *options, integer(op, "lengths", lengths))(a)


def _prepare(
    call: Call,
    k: int,
    axis: int | None,
    largest: bool,
    ties: Ties,
    skip_nan: bool,
    is_sorted: bool,
    *lengths: Any,
) -> Function:
    """`lengths` is nothing, a number, or an array's shape and dtype."""
    op, shape, dtype, stream, _ = call
    is_plain = largest is True and skip_nan is False and not lengths
    if dtype == mx.complex64 and op == "topk" and is_plain:
        return lambda a: [mx.topk(a, k, axis, stream=stream)]
    check_real(op, dtype)
    for name, flag in {"largest": largest, "skip_nan": skip_nan, "sorted": is_sorted}.items():
        check_flag(op, name, flag)
    axes, length = addressed_axes(op, shape, axis)
    k = integer(op, "k", k)
    if not 0 <= k <= length:
        raise ValueError(
            f"[{op}] k must be from 0 to {length} along axis {axis} of shape {shape} but got {k}."
        )
    check_ties(op, ties)
    request = TopK(axes or (0,), k, largest, ties == "last", op != "argtopk", skip_nan, is_sorted)
    if lengths and len(axes) != 1:
        flat = _prepare(
            call._replace(shape=(length,)), k, 0, largest, ties, skip_nan, is_sorted, *lengths
        )
        return lambda a, *others: flat(as_rows(a, axes, stream), *others)
    if lengths:
        return (
            _with_lengths(call, request, *lengths)
            if lengths[1:]
            else _with_length(call, request, *lengths)
        )
    if shape:
        return call.function(request)
    select = call._replace(shape=(1,)).function(request)
    return lambda a: select(mx.expand_dims(a, 0, stream=stream))


def _with_length(call: Call, request: TopK, length: int) -> Function:
    """Rows that hold `k` elements are sliced, so that the plan is one for their real length."""
    (axis,), shape = request.axes, call.shape
    length = min(max(length, 0), shape[axis])
    if length < request.k:
        padded, lengths = _with_lengths(call, request, (), mx.int32), mx.array(length)
        return lambda a: padded(a, lengths)
    select = call._replace(shape=(*shape[:axis], length, *shape[axis + 1 :])).function(request)

    def run(a: mx.array) -> list[mx.array]:
        refuse_shapeless(call.op, "A call with lengths")
        with on_stream(call.stream):
            return select(a[(slice(None),) * axis + (slice(length),)])

    return run


def _with_lengths(call: Call, request: TopK, shape: Shape, dtype: mx.Dtype) -> Function:
    op, stream = call.op, call.stream
    rows = tuple(call.shape[axis] for axis in kept_axes(request.axes, len(call.shape)))
    if not mx.issubdtype(dtype, mx.integer):
        raise TypeError(f"[{op}] lengths must hold integers but has dtype {dtype}.")
    if len(shape) > len(rows) or any(
        n not in (1, m) for n, m in zip(shape[::-1], rows[::-1], strict=False)
    ):
        raise ValueError(f"[{op}] lengths must broadcast to shape {rows} but has shape {shape}.")
    select = call.function(request._replace(with_lengths=True))

    def run(a: mx.array, lengths: mx.array) -> list[mx.array]:
        lengths = as_int32(mx.stop_gradient(lengths, stream=stream), stream)
        return select(a, mx.broadcast_to(lengths, rows, stream=stream))

    return run
