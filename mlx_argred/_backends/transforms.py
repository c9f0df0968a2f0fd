"""vmap, vjp and jvp rules for code that has none, such as a custom kernel."""

from collections.abc import Callable
from typing import cast

import mlx.core as mx

from .base import Search, Stream
from .gather import gather

Function = Callable[[mx.array], list[mx.array]]


def with_rules(
    run: Function,
    again: Callable[[mx.array, Search, Stream], list[mx.array]],
    search: Search,
    stream: Stream,
) -> Function:
    """`run`, which computes `search`, with rules that call `again` for any other search.

    A shapeless compile of the result raises.
    """
    opaque = mx.custom_function(run)
    call = cast(Function, opaque)

    @opaque.vmap
    def _vmap(a: mx.array, axis: int) -> tuple[list[mx.array], list[int]]:
        batched, result_axis = search.batched(axis)
        results = again(a, batched, stream)
        return results, [result_axis] * len(results)

    if not search.with_values:
        return lambda a: call(mx.stop_gradient(a, stream=stream))

    @opaque.vjp
    def _vjp(a: mx.array, cotangents: list[mx.array], results: list[mx.array]) -> mx.array:
        def values(a: mx.array) -> mx.array:
            return gather(a, results[0], search, stream)

        return mx.vjp(values, [a], [cotangents[1]])[1][0]

    @opaque.jvp
    def _jvp(a: mx.array, tangent: mx.array) -> list[mx.array]:
        (indices,) = again(a, search._replace(with_values=False), stream)
        return [mx.zeros_like(indices, stream=stream), gather(tangent, indices, search, stream)]

    def indices_and_values(a: mx.array) -> list[mx.array]:
        indices, values = call(a)
        return [mx.stop_gradient(indices, stream=stream), values]

    return indices_and_values


def empty_results(search: Search, stream: Stream, a: mx.array) -> list[mx.array]:
    """The results for an empty batch, or for a k of 0."""
    dtypes = [mx.uint32, a.dtype] if search.with_values else [mx.uint32]
    return [mx.zeros(search.result_shape(a.shape), dtype, stream=stream) for dtype in dtypes]
