"""The k best elements along an axis, best first."""

from typing import Literal

import mlx.core as mx

from ._arguments import addressed_axes, check_flag, check_real, integer
from ._backends.base import Function, Stream, TopK
from ._calls import Call, prepared
from .argreduce import ValuesAndIndices

Ties = Literal["first", "last"]


def topk(
    a: mx.array, /, k: int, axis: int | None = -1, *, largest: bool = True, stream: Stream = None
) -> mx.array:
    """The `k` largest or smallest values along `axis`, best first. NaN beats every number."""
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
    """Indices of the `k` best values, best first. `ties` says which of equal values is better."""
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
    """The elements that `argtopk` picks, and their indices. The gradient goes to those elements."""
    indices, values = prepared(_prepare, "topk_with_indices", a, stream, k, axis, largest, ties)(a)
    return ValuesAndIndices(values, indices)


def _prepare(call: Call, k: int, axis: int | None, largest: bool, ties: Ties) -> Function:
    op, shape, dtype, stream, backend = call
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
    request = TopK(axes or (0,), k, largest, ties == "last", op != "argtopk", op == "topk")
    select = backend.prepare(shape or (1,), dtype, request, stream)
    return select if shape else lambda a: select(mx.expand_dims(a, 0, stream=stream))
