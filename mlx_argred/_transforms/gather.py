"""Reading an input at chosen indices. That is also how values and logprobs differentiate."""

import mlx.core as mx

from .._core.dtypes import worst_of
from .._core.requests import Search, Stream, TopK, kept_axes, on_stream


def as_rows(a: mx.array, axes: tuple[int, ...], stream: Stream = None) -> mx.array:
    """`a` with `axes` joined into one last axis."""
    if not axes:
        return mx.expand_dims(a, -1, stream=stream)
    kept = kept_axes(axes, a.ndim)
    with on_stream(stream):  # mx.flatten ignores a stream that it is passed
        return mx.flatten(mx.transpose(a, kept + axes), len(kept))


def from_rows(rows: mx.array, search: Search, stream: Stream = None) -> mx.array:
    """Rows of chosen elements, in the shape of the search's result."""
    if isinstance(search, TopK):
        return mx.moveaxis(rows, -1, search.axes[0], stream=stream)
    result = mx.squeeze(rows, -1, stream=stream)
    return mx.expand_dims(result, search.axes, stream=stream) if search.keepdims else result


def gather(a: mx.array, indices: mx.array, search: Search) -> mx.array:
    """The elements of `a` that `indices`, a result of `search`, point at."""
    if isinstance(search, TopK):
        indices = mx.moveaxis(indices, search.axes[0], -1)
    else:
        indices = as_rows(indices, search.axes if search.keepdims else ())
    chosen = mx.take_along_axis(as_rows(a, search.axes), mx.stop_gradient(indices), -1)
    return from_rows(chosen, search)


def gather_within(a: mx.array, indices: mx.array, top_k: TopK, lengths: mx.array) -> mx.array:
    """As `gather`, with the dtype's worst value at and past each row's length."""
    (axis,), k = top_k.axes, top_k.k
    values = mx.moveaxis(gather(a, indices, top_k), axis, -1)
    counts = mx.moveaxis(indices, axis, -1).astype(mx.int32) < mx.expand_dims(lengths, -1)
    # The derivative of `mx.where` would let a NaN through to what it did not choose.
    worst = mx.broadcast_to(worst_of(a.dtype, top_k.largest), (*values.shape[:-1], 1))
    places = mx.stop_gradient(mx.where(counts, mx.arange(k), k))
    chosen = mx.take_along_axis(mx.concatenate([values, worst], -1), places, -1)
    return mx.moveaxis(chosen, -1, axis)


def logprobs_at(logits: mx.array, tokens: mx.array) -> mx.array:
    """The log-softmax of `logits` at `tokens`."""
    if logits.dtype != mx.float64:
        logits = logits.astype(mx.float32)
    drops = (logits - mx.stop_gradient(mx.max(logits, -1, keepdims=True))).astype(mx.float32)
    places = mx.stop_gradient(mx.expand_dims(tokens, -1))
    return mx.squeeze(mx.take_along_axis(drops, places, -1), -1) - mx.logsumexp(drops, -1)
