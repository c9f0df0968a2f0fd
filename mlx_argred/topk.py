"""The k best elements along an axis, best first."""

from typing import Literal

import mlx.core as mx

from ._core.arguments import addressed_axes, check_flag, check_real, integer
from ._core.requests import Function, Stream, TopK
from ._dispatch import Call, prepared
from .argreduce import ValuesAndIndices

Ties = Literal["first", "last"]


def topk(
    a: mx.array, /, k: int, axis: int | None = -1, *, largest: bool = True, stream: Stream = None
) -> mx.array:
    """The `k` best values along `axis`. Unlike those of `mx.topk` they are sorted, best first.

    Args:
        a, k, axis, largest, stream: As in `argtopk`.

    Returns:
        The values, with `k` in place of the axis's length.

    Example:
        >>> mlx_argred.topk(mx.array([5, 1, 7]), 2).tolist()
        [7, 5]
    """
    return prepared(_prepare, "topk", a, stream, k, axis, largest, "first")(a)[-1]


def argtopk(
    a: mx.array,
    /,
    k: int,
    axis: int | None = -1,
    *,
    largest: bool = True,
    ties: Ties = "first",
    stream: Stream = None,
) -> mx.array:
    """Indices of the `k` best values along `axis`, best first. NaN beats every number.

    Args:
        a: The input, in any real dtype.
        k: How many to take, from 0 to the length of the axis.
        axis: The axis to search. None searches the flattened array.
        largest: False takes the smallest values.
        ties: Whether the "first" or the "last" of equal values is the better.
        stream: Where to run. None is the default stream.

    Returns:
        The uint32 indices, with `k` in place of the axis's length.

    Example:
        >>> mlx_argred.argtopk(mx.array([5, 1, 7, 5]), 2).tolist()
        [2, 0]
    """
    return prepared(_prepare, "argtopk", a, stream, k, axis, largest, ties)(a)[0]


def topk_with_indices(
    a: mx.array,
    /,
    k: int,
    axis: int | None = -1,
    *,
    largest: bool = True,
    ties: Ties = "first",
    stream: Stream = None,
) -> ValuesAndIndices:
    """The elements that `argtopk` picks and their indices, in one op.

    Args:
        a, k, axis, largest, ties, stream: As in `argtopk`.

    Returns:
        `(values, indices)`. The gradient of the values goes to the chosen elements.

    Example:
        >>> mlx_argred.topk_with_indices(mx.array([5, 1, 7]), 2).values.tolist()
        [7, 5]
    """
    indices, values = prepared(_prepare, "topk_with_indices", a, stream, k, axis, largest, ties)(a)
    return ValuesAndIndices(values, indices)


def _prepare(call: Call, k: int, axis: int | None, largest: bool, ties: Ties) -> Function:
    op, shape, dtype, stream, _ = call
    if dtype == mx.complex64 and op == "topk" and largest is True:
        return lambda a: [mx.topk(a, k, axis, stream=stream)]
    check_real(op, dtype)
    check_flag(op, "largest", largest)
    axes, length = addressed_axes(op, shape, axis)
    k = integer(op, "k", k)
    if not 0 <= k <= length:
        raise ValueError(
            f"[{op}] k must be from 0 to {length} along axis {axis} of shape {shape} but got {k}."
        )
    if ties not in ("first", "last"):
        raise ValueError(f"[{op}] ties must be 'first' or 'last' but got {ties!r}.")
    request = TopK(axes or (0,), k, largest, ties == "last", op != "argtopk")
    if shape:
        return call.function(request)
    select = call._replace(shape=(1,)).function(request)
    return lambda a: select(mx.expand_dims(a, 0, stream=stream))
