"""What vmap makes of a request: one request for the whole batch, on the default stream."""

from collections.abc import Sequence
from typing import Any

import mlx.core as mx

from .._core.requests import Request, Routing, Sampling, TopK


def batched(
    request: Request, arguments: Sequence[Any], axes: Sequence[Any]
) -> tuple[Request, Sequence[Any], int]:
    """The batch's request and arguments, and the mapped axis's place in the results."""
    if isinstance(request, Sampling):
        return request, _rows_batched(arguments, axes), 0
    if isinstance(request, Routing):
        logits, *bias = mapped_axis_first(arguments, axes)
        if not bias or axes[1] is None:
            return request, [logits, *arguments[1:]], 0
        rows = mx.expand_dims(bias[0], range(1, logits.ndim - bias[0].ndim + 1))
        return request._replace(bias_per_row=True), [logits, rows], 0
    if isinstance(request, TopK) and request.with_lengths:
        return request._replace(axes=(request.axes[0] + 1,)), mapped_axis_first(arguments, axes), 0
    (mapped,) = axes
    removed = sum(axis < mapped for axis in request.axes)
    if isinstance(request, TopK):
        removed = max(removed - 1, 0)
    elif request.keepdims:
        removed = 0
    moved = tuple(axis + (axis >= mapped) for axis in request.axes)
    return request._replace(axes=moved), arguments, mapped - removed


def mapped_axis_first(arrays: Sequence[Any], axes: Sequence[Any]) -> list[Any]:
    """An array that is not mapped is broadcast."""
    pairs = list(zip(arrays, axes, strict=True))
    size = next(a.shape[axis] for a, axis in pairs if axis is not None)
    return [
        mx.broadcast_to(a, (size, *a.shape)) if axis is None else mx.moveaxis(a, axis, 0)
        for a, axis in pairs
    ]


def _rows_batched(arguments: Sequence[Any], axes: Sequence[Any]) -> list[Any]:
    """A draw's arguments with the mapped axis in front of the rows. A shared key stays as it is."""
    logits, key, *settings = pairs = list(zip(arguments, axes, strict=True))
    size = next(a.shape[axis] for a, axis in pairs if isinstance(a, mx.array) and axis is not None)
    logits_shape = tuple(n for axis, n in enumerate(arguments[0].shape) if axis != axes[0])
    rows = (size, *logits_shape[:-1])

    def batch(a: Any, axis: int | None, last: tuple[int, ...]) -> Any:
        if not isinstance(a, mx.array):
            return a
        if axis:
            a = mx.moveaxis(a, axis, 0)
        if a.shape == rows + last:
            return a
        if axis is not None:
            a = mx.expand_dims(a, range(1, len(rows) + len(last) - a.ndim + 1))
        return mx.broadcast_to(a, rows + last)

    return [
        batch(*logits, logits_shape[-1:]),
        key[0] if key[1] is None and key[0].ndim == 1 else batch(*key, (2,)),
        *(batch(*setting, ()) for setting in settings),
    ]
