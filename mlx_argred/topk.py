"""The k best elements along an axis, best first."""

from typing import Literal

import mlx.core as mx

from ._arguments import addressed_axes, check_flag, check_real_array, integer, is_complex
from ._backends import backend_for
from ._backends.base import Stream, TopK
from .argreduce import ValuesAndIndices

Ties = Literal["first", "last"]


def topk(
    a: mx.array, /, k: int, axis: int | None = -1, *, largest: bool = True, stream: Stream = None
) -> mx.array:
    """The `k` largest or smallest values along `axis`, best first. NaN beats every number."""
    if is_complex(a) and largest is True:
        return mx.topk(a, k, axis, stream=stream)
    return _select("topk", a, k, axis, largest, "first", stream, True)[1]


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
    return _select("argtopk", a, k, axis, largest, ties, stream, False)[0]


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
    indices, values = _select("topk_with_indices", a, k, axis, largest, ties, stream, True)
    return ValuesAndIndices(values, indices)


def _select(
    op: str,
    a: mx.array,
    k: int,
    axis: int | None,
    largest: bool,
    ties: Ties,
    stream: Stream,
    with_values: bool,
) -> list[mx.array]:
    check_real_array(op, a)
    check_flag(op, "largest", largest)
    axes, length = addressed_axes(op, a, axis)
    k = integer(op, "k", k)
    if not 0 <= k <= length:
        raise ValueError(
            f"[{op}] k must be from 0 to {length} along axis {axis} of shape {a.shape} but got {k}."
        )
    if ties not in ("first", "last"):
        raise ValueError(f"[{op}] ties must be 'first' or 'last' but got {ties!r}.")
    backend = backend_for(op, stream)
    if not axes:
        a, axes = mx.expand_dims(a, 0, stream=stream), (0,)
    return backend.top_k(a, TopK(axes, k, largest, ties == "last", with_values), stream)
