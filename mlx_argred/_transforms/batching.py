"""What vmap makes of a request: one request for the whole batch."""

from collections.abc import Sequence
from typing import Any

import mlx.core as mx

from .._core.requests import Request, Sampling, Stream, TopK


def batched(
    request: Request, arguments: Sequence[Any], axes: Sequence[Any], stream: Stream
) -> tuple[Request, Sequence[Any], int]:
    """The batch's request and arguments, and the mapped axis's place in the results."""
    if isinstance(request, Sampling):
        return request, _rows_batched(arguments, axes, stream), 0
    (mapped,) = axes
    removed = sum(axis < mapped for axis in request.axes)
    if isinstance(request, TopK):
        removed = max(removed - 1, 0)
    elif request.keepdims:
        removed = 0
    moved = tuple(axis + (axis >= mapped) for axis in request.axes)
    return request._replace(axes=moved), arguments, mapped - removed


def _rows_batched(arguments: Sequence[Any], axes: Sequence[Any], stream: Stream) -> list[Any]:
    """A draw's arguments with the mapped axis in front of the rows. A shared key stays as it is."""
    logits, key, *settings = pairs = list(zip(arguments, axes, strict=True))
    size = next(a.shape[axis] for a, axis in pairs if isinstance(a, mx.array) and axis is not None)
    logits_shape = tuple(n for axis, n in enumerate(arguments[0].shape) if axis != axes[0])
    rows = (size, *logits_shape[:-1])

    def batch(a: Any, axis: int | None, last: tuple[int, ...]) -> Any:
        if not isinstance(a, mx.array):
            return a
        if axis:
            a = mx.moveaxis(a, axis, 0, stream=stream)
        if a.shape == rows + last:
            return a
        if axis is not None:
            a = mx.expand_dims(a, range(1, len(rows) + len(last) - a.ndim + 1), stream=stream)
        return mx.broadcast_to(a, rows + last, stream=stream)

    return [
        batch(*logits, logits_shape[-1:]),
        key[0] if key[1] is None and key[0].ndim == 1 else batch(*key, (2,)),
        *(batch(*setting, ()) for setting in settings),
    ]
