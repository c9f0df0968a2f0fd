"""vmap, vjp and jvp rules for code that has none, such as a custom kernel."""

from collections.abc import Callable
from typing import cast

import mlx.core as mx

from .base import ArgReduction, Backend, Stream
from .gather import gather

Function = Callable[[mx.array], list[mx.array]]


def with_rules(
    run: Function, backend: Backend, reduction: ArgReduction, stream: Stream
) -> Function:
    """`run`, which computes `reduction`, with rules that call `backend` for whatever they need.

    A shapeless compile of the result raises.
    """
    opaque = mx.custom_function(run)
    call = cast(Function, opaque)

    @opaque.vmap
    def _vmap(a: mx.array, axis: int) -> tuple[list[mx.array], list[int]]:
        batched, result_axis = reduction.batched(axis)
        results = backend.arg_reduce(a, batched, stream)
        return results, [result_axis] * len(results)

    if not reduction.with_values:
        return lambda a: call(mx.stop_gradient(a, stream=stream))

    @opaque.vjp
    def _vjp(a: mx.array, cotangents: list[mx.array], results: list[mx.array]) -> mx.array:
        def values(a: mx.array) -> mx.array:
            return gather(a, results[0], reduction, stream)

        return mx.vjp(values, [a], [cotangents[1]])[1][0]

    @opaque.jvp
    def _jvp(a: mx.array, tangent: mx.array) -> list[mx.array]:
        (indices,) = backend.arg_reduce(a, reduction._replace(with_values=False), stream)
        return [mx.zeros_like(indices, stream=stream), gather(tangent, indices, reduction, stream)]

    def indices_and_values(a: mx.array) -> list[mx.array]:
        indices, values = call(a)
        return [mx.stop_gradient(indices, stream=stream), values]

    return indices_and_values


def empty_results(reduction: ArgReduction, stream: Stream, a: mx.array) -> list[mx.array]:
    """The results for an empty batch."""
    dtypes = [mx.uint32, a.dtype] if reduction.with_values else [mx.uint32]
    return [mx.zeros(reduction.result_shape(a.shape), dtype, stream=stream) for dtype in dtypes]
