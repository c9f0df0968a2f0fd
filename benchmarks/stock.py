"""What a user of stock MLX writes in place of each of our ops."""

from collections.abc import Callable
from functools import partial
from typing import Any

import mlx.core as mx

from mlx_argred._core.dtypes import worst_of


def partition(argpartition: Callable[..., Any], a: Any, k: int, axis: int) -> Any:
    """The usual idiom for the k largest, which promises no order."""
    return argpartition(a, -k, axis)[(slice(None),) * (axis % a.ndim) + (slice(-k, None),)]


def _topk_with_indices(a: mx.array, k: int, axis: int) -> tuple[mx.array, mx.array]:
    indices = partition(mx.argpartition, a, k, axis)
    return mx.take_along_axis(a, indices, axis), indices


def _topk(a: mx.array, k: int, axis: int) -> mx.array:
    """Of a whole axis, `mx.topk` returns its input untouched, which is not the same job."""
    return mx.sort(a, axis) if 1 < k == a.shape[axis] else mx.topk(a, k, axis)


def _skipping_nan(op: Callable[..., mx.array], worst: float, a: mx.array, axis: int) -> mx.array:
    return op(mx.where(mx.isnan(a), worst, a) if mx.issubdtype(a.dtype, mx.floating) else a, axis)


def _sample_with_logprobs(a: mx.array, axis: int) -> tuple[mx.array, mx.array]:
    tokens = mx.random.categorical(a, axis)
    drawn = mx.take_along_axis(a, mx.expand_dims(tokens, axis), axis).squeeze(axis)
    return tokens, drawn - mx.logsumexp(a, axis)


def _top_k_with_options(
    idiom: Callable[..., Any], a: mx.array, k: int, axis: int, **options: Any
) -> Any:
    if options.get("skip_nan") and mx.issubdtype(a.dtype, mx.floating):
        a = mx.where(mx.isnan(a), -mx.inf, a)
    if "lengths" in options:
        places = mx.arange(a.shape[axis]).reshape(-1, *[1] * (a.ndim - 1 - axis % a.ndim))
        a = mx.where(places < options["lengths"], a, worst_of(a.dtype, largest=True))
    return idiom(a, k, axis)


def _top_logprobs(a: mx.array, k: int, axis: int) -> tuple[mx.array, mx.array]:
    values, tokens = _topk_with_indices(a, k, axis)
    return values.astype(mx.float32) - mx.logsumexp(a, axis, True), tokens


def _route(a: mx.array, k: int, axis: int) -> tuple[mx.array, mx.array]:
    weights, experts = _topk_with_indices(mx.softmax(a, axis, precise=True), k, axis)
    return weights / weights.sum(axis, keepdims=True), experts


def history_for(a: mx.array, k: int) -> mx.array:
    return mx.broadcast_to(mx.arange(k, dtype=mx.uint32), (*a.shape[:-1], k))


def _penalize(a: mx.array, k: int, axis: int) -> mx.array:
    seen = mx.take_along_axis(a, history := history_for(a, k), axis)
    return mx.put_along_axis(a, history, mx.where(seen < 0, seen * 1.25, seen / 1.25) - 0.5, axis)


_IDIOMS: dict[str, Callable[..., Any]] = {
    "nanargmax": partial(_skipping_nan, mx.argmax, float("-inf")),
    "nanargmin": partial(_skipping_nan, mx.argmin, float("inf")),
    "max_with_indices": lambda a, axis: (mx.max(a, axis), mx.argmax(a, axis)),
    "min_with_indices": lambda a, axis: (mx.min(a, axis), mx.argmin(a, axis)),
    "topk": partial(_top_k_with_options, _topk),
    "argtopk": partial(_top_k_with_options, partial(partition, mx.argpartition)),
    "topk_with_indices": partial(_top_k_with_options, _topk_with_indices),
    "top_logprobs": _top_logprobs,
    "route": _route,
    "penalize": _penalize,
    "maxabs": lambda a, axis: mx.max(mx.abs(a), axis),
    "sample": mx.random.categorical,
    "sample_with_logprobs": _sample_with_logprobs,
}


def stock_op(name: str) -> Callable[..., Any]:
    return _IDIOMS.get(name) or getattr(mx, name)
