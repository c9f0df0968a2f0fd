"""Reading an input at chosen indices. That is also how values and logprobs differentiate."""

import mlx.core as mx

from .._core.dtypes import worst_of
from .._core.requests import Search, Stream, TopK, kept_axes, on_stream


def as_rows(a: mx.array, axes: tuple[int, ...], stream: Stream) -> mx.array:
    """`a` with `axes` joined into one last axis."""
    if not axes:
        return mx.expand_dims(a, -1, stream=stream)
    kept = kept_axes(axes, a.ndim)
    return mx.flatten(mx.transpose(a, kept + axes, stream=stream), len(kept), stream=stream)


def from_rows(rows: mx.array, search: Search, stream: Stream) -> mx.array:
    """Rows of chosen elements, in the shape of the search's result."""
    if isinstance(search, TopK):
        return mx.moveaxis(rows, -1, search.axes[0], stream=stream)
    result = mx.squeeze(rows, -1, stream=stream)
    return mx.expand_dims(result, search.axes, stream=stream) if search.keepdims else result


def gather(a: mx.array, indices: mx.array, search: Search, stream: Stream) -> mx.array:
    """The elements of `a` that `indices`, a result of `search`, point at."""
    if isinstance(search, TopK):
        indices = mx.moveaxis(indices, search.axes[0], -1, stream=stream)
    else:
        indices = as_rows(indices, search.axes if search.keepdims else (), stream)
    rows, indices = as_rows(a, search.axes, stream), mx.stop_gradient(indices, stream=stream)
    return from_rows(mx.take_along_axis(rows, indices, -1, stream=stream), search, stream)


def gather_within(
    a: mx.array, indices: mx.array, top_k: TopK, lengths: mx.array, stream: Stream
) -> mx.array:
    """As `gather`, with the dtype's worst value at and past each row's length."""
    (axis,), k = top_k.axes, top_k.k
    with on_stream(stream):
        values = mx.moveaxis(gather(a, indices, top_k, None), axis, -1)
        counts = mx.moveaxis(indices, axis, -1).astype(mx.int32) < mx.expand_dims(lengths, -1)
        # The derivative of `mx.where` would let a NaN through to what it did not choose.
        worst = mx.broadcast_to(worst_of(a.dtype, top_k.largest), (*values.shape[:-1], 1))
        places = mx.stop_gradient(mx.where(counts, mx.arange(k), k))
        return mx.moveaxis(
            mx.take_along_axis(mx.concatenate([values, worst], -1), places, -1), -1, axis
        )


def logprobs_at(logits: mx.array, tokens: mx.array, stream: Stream) -> mx.array:
    """The log-softmax of `logits` at `tokens`."""
    if logits.dtype != mx.float64:
        logits = logits.astype(mx.float32, stream=stream)
    best = mx.stop_gradient(mx.max(logits, -1, keepdims=True, stream=stream), stream=stream)
    drops = mx.subtract(logits, best, stream=stream).astype(mx.float32, stream=stream)
    places = mx.stop_gradient(mx.expand_dims(tokens, -1, stream=stream), stream=stream)
    drawn = mx.squeeze(mx.take_along_axis(drops, places, -1, stream=stream), -1, stream=stream)
    return mx.subtract(drawn, mx.logsumexp(drops, -1, stream=stream), stream=stream)
