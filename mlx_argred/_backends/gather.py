"""Reading a reduction's input at its indices, which is also how its values differentiate."""

import mlx.core as mx

from .base import ArgReduction, Stream


def as_rows(a: mx.array, reduction: ArgReduction, stream: Stream) -> mx.array:
    """`a` with its reduced axes joined into one last axis."""
    if not reduction.axes:
        return mx.expand_dims(a, -1, stream=stream)
    kept = reduction.kept_axes(a.ndim)
    moved = mx.transpose(a, kept + reduction.axes, stream=stream)
    return mx.flatten(moved, len(kept), stream=stream)


def gather(a: mx.array, indices: mx.array, reduction: ArgReduction, stream: Stream) -> mx.array:
    """The elements of `a` that `indices`, a result of `reduction`, point at."""
    if reduction.keepdims:
        indices = mx.squeeze(indices, reduction.axes, stream=stream)
    indices = mx.stop_gradient(mx.expand_dims(indices, -1, stream=stream), stream=stream)
    values = mx.take_along_axis(as_rows(a, reduction, stream), indices, -1, stream=stream)
    return with_kept_dims(mx.squeeze(values, -1, stream=stream), reduction, stream)


def with_kept_dims(result: mx.array, reduction: ArgReduction, stream: Stream) -> mx.array:
    return mx.expand_dims(result, reduction.axes, stream=stream) if reduction.keepdims else result
