"""Argument checks. They raise what `mlx.core` raises, before anything joins the graph."""

import operator
from collections.abc import Sequence
from math import prod
from typing import Any, cast

import mlx.core as mx

from .dtypes import FLOAT32_TINY
from .mlx_quirks import tracing, tracing_shapeless
from .requests import MAX_LENGTH, Shape, Stream


def check_array(op: str, a: object) -> None:
    if not isinstance(a, mx.array):
        raise TypeError(f"[{op}] Expected an mx.array but got {type(a).__name__}.")


def check_real(op: str, dtype: mx.Dtype) -> None:
    if dtype == mx.complex64:
        raise TypeError(f"[{op}] complex64 is not supported.")


def check_flag(op: str, name: str, value: object) -> None:
    if not isinstance(value, bool):
        raise TypeError(f"[{op}] {name} must be a bool but got {value!r}.")


def check_ties(op: str, ties: object) -> None:
    if ties not in ("first", "last"):
        raise ValueError(f"[{op}] ties must be 'first' or 'last' but got {ties!r}.")


def refuse_shapeless(op: str, what: str) -> None:
    """For a graph that is right only for the shapes that it was built for."""
    if tracing() and tracing_shapeless():
        raise ValueError(f"[{op}] {what} cannot be compiled as shapeless.")


def integer(op: str, name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"[{op}] {name} must be an integer but got {value!r}.") from None


def addressed_axes(op: str, shape: Shape, axis: int | None) -> tuple[tuple[int, ...], int]:
    """The axes that one index runs over, and their length together. `None` means all of them."""
    if axis is not None:
        axis = _axis(op, len(shape), axis)
        return (axis,), shape[axis]
    if prod(shape) > MAX_LENGTH:
        raise OverflowError(
            f"[{op}] An index can address at most 2^31 - 1 elements, but axis=None on shape "
            f"{shape} spans {prod(shape)}."
        )
    return tuple(range(len(shape))), prod(shape)


def indexed_axes(op: str, shape: Shape, axis: int | None) -> tuple[int, ...]:
    """The axes over which an op picks one index."""
    axes, length = addressed_axes(op, shape, axis)
    if length == 0:
        raise ValueError(f"[{op}] Cannot reduce empty axis {axis} of shape {shape}.")
    return axes


def reduced_axes(op: str, ndim: int, axis: int | Sequence[int] | None) -> tuple[int, ...]:
    """The sorted axes of a reduction that takes any set of them."""
    if axis is None:
        return tuple(range(ndim))
    if getattr(axis, "ndim", 0) == 1:
        axis = cast(Any, axis).tolist()
    if not isinstance(axis, Sequence) or isinstance(axis, str | bytes):
        return (_axis(op, ndim, axis),)
    axes = sorted({_axis(op, ndim, one) for one in axis})
    if len(axes) < len(axis):
        raise ValueError(f"[{op}] Duplicate axes in {axis}.")
    return tuple(axes)


def per_row(
    op: str, name: str, value: mx.array, rows: Shape, dtype: mx.Dtype, stream: Stream
) -> mx.array:
    """A setting with one value a row, as float32, or as int32 without wrapping."""
    check_real(op, value.dtype)
    if value.shape not in (rows, ()):
        raise ValueError(
            f"[{op}] {name} must have shape {rows}, one value a row, but has {value.shape}."
        )
    if value.dtype != dtype:
        if dtype == mx.int32 and not mx.issubdtype(value.dtype, mx.integer):
            raise TypeError(f"[{op}] {name} must hold integers but has dtype {value.dtype}.")
        if dtype == mx.int32:
            value = as_int32(value, stream)
        if value.dtype == mx.float64:
            raised = mx.maximum(value, FLOAT32_TINY, stream=stream)
            value = mx.where(mx.greater(value, 0, stream=stream), raised, value, stream=stream)
        value = value.astype(dtype, stream=stream)
    return value if value.shape == rows else mx.broadcast_to(value, rows, stream=stream)


def as_int32(counts: mx.array, stream: Stream) -> mx.array:
    """Integers as int32. Those that would wrap become 0 or the greatest."""
    if counts.dtype != mx.int32 and counts.dtype.size >= 4:
        counts = mx.clip(counts, 0, MAX_LENGTH, stream=stream)
    return counts.astype(mx.int32, stream=stream)


def _axis(op: str, ndim: int, value: object) -> int:
    axis = integer(op, "axis", value)
    if not -ndim <= axis < ndim:
        raise IndexError(f"[{op}] Invalid axis {axis} for array with {ndim} dimensions.")
    return axis % ndim
