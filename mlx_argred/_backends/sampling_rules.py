"""vmap, vjp and jvp rules for a draw of tokens that has none."""

from collections.abc import Callable, Sequence
from typing import cast

import mlx.core as mx

from .base import Draw, PrepareDraw, Sampling, Stream


def with_sampling_rules(request: Sampling, stream: Stream, run: Draw, again: PrepareDraw) -> Draw:
    """`run`, which draws for `request`, with rules that call `again` for any other draw."""
    opaque = mx.custom_function(lambda *arrays: run(arrays))
    call = cast(Callable[..., list[mx.array]], opaque)

    def redraw(arrays: Sequence[mx.array], request: Sampling) -> list[mx.array]:
        return again(arrays[0].shape, arrays[0].dtype, request, stream)(arrays)

    @opaque.vmap
    def _vmap(
        arrays: Sequence[mx.array], axes: Sequence[int | None]
    ) -> tuple[list[mx.array], list[int]]:
        results = redraw(_batched(arrays, axes, stream), request)
        return results, [0] * len(results)

    def detached(arrays: Sequence[mx.array]) -> list[mx.array]:
        return [mx.stop_gradient(a, stream=stream) for a in arrays]

    if not request.with_logprobs:
        return lambda arrays: call(*detached(arrays))

    @opaque.vjp
    def _vjp(
        arrays: Sequence[mx.array], cotangents: list[mx.array], results: list[mx.array]
    ) -> list[mx.array]:
        def logprobs(logits: mx.array) -> mx.array:
            return logprobs_at(logits, results[0], stream)

        gradient = mx.vjp(logprobs, [arrays[0]], [cotangents[1]])[1][0]
        return [gradient, *(mx.zeros_like(a, stream=stream) for a in arrays[1:])]

    @opaque.jvp
    def _jvp(arrays: Sequence[mx.array], tangents: Sequence[mx.array]) -> list[mx.array]:
        (tokens,) = redraw(arrays, request._replace(with_logprobs=False))

        def logprobs(logits: mx.array) -> mx.array:
            return logprobs_at(logits, tokens, stream)

        tangent = mx.jvp(logprobs, [arrays[0]], [tangents[0]])[1][0]
        return [mx.zeros_like(tokens, stream=stream), tangent]

    def tokens_and_logprobs(arrays: Sequence[mx.array]) -> list[mx.array]:
        tokens, logprobs = call(arrays[0], *detached(arrays[1:]))
        return [mx.stop_gradient(tokens, stream=stream), logprobs]

    return tokens_and_logprobs


def logprobs_at(logits: mx.array, tokens: mx.array, stream: Stream) -> mx.array:
    """The log-softmax of `logits` at `tokens`, from ops that MLX can differentiate."""
    if logits.dtype != mx.float64:
        logits = logits.astype(mx.float32, stream=stream)
    best = mx.stop_gradient(mx.max(logits, -1, keepdims=True, stream=stream), stream=stream)
    drops = mx.subtract(logits, best, stream=stream).astype(mx.float32, stream=stream)
    places = mx.stop_gradient(mx.expand_dims(tokens, -1, stream=stream), stream=stream)
    drawn = mx.squeeze(mx.take_along_axis(drops, places, -1, stream=stream), -1, stream=stream)
    return mx.subtract(drawn, mx.logsumexp(drops, -1, stream=stream), stream=stream)


def no_tokens(request: Sampling, stream: Stream, arrays: Sequence[mx.array]) -> list[mx.array]:
    """The results for an empty batch."""
    dtypes = [mx.uint32, mx.float32] if request.with_logprobs else [mx.uint32]
    rows = arrays[0].shape[:-1]
    return [with_key_evaluated(mx.zeros(rows, dtype, stream=stream), arrays) for dtype in dtypes]


def with_key_evaluated(result: mx.array, arrays: Sequence[mx.array]) -> mx.array:
    """For a result that ignores the key. The random state's graph would grow with every draw."""
    return cast(mx.array, mx.depends(result, arrays[1]))


def _batched(
    arrays: Sequence[mx.array], axes: Sequence[int | None], stream: Stream
) -> list[mx.array]:
    """The arrays with the mapped axis in front of the rows. A shared key stays as it is."""
    size = next(a.shape[axis] for a, axis in zip(arrays, axes, strict=True) if axis is not None)
    logits_shape = tuple(n for axis, n in enumerate(arrays[0].shape) if axis != axes[0])
    rows = (size, *logits_shape[:-1])

    def batch(a: mx.array, axis: int | None, last: tuple[int, ...]) -> mx.array:
        if axis:
            a = mx.moveaxis(a, axis, 0, stream=stream)
        if a.shape == rows + last:
            return a
        if axis is not None:
            a = mx.expand_dims(a, range(1, len(rows) + len(last) - a.ndim + 1), stream=stream)
        return mx.broadcast_to(a, rows + last, stream=stream)

    logits, key, *per_row = zip(arrays, axes, strict=True)
    return [
        batch(*logits, logits_shape[-1:]),
        key[0] if key[1] is None and key[0].ndim == 1 else batch(*key, (2,)),
        *(batch(*setting, ()) for setting in per_row),
    ]
