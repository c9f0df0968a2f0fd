"""vmap, vjp and jvp rules for code that has none, such as a custom kernel."""

from collections.abc import Callable
from functools import cache, partial
from typing import cast

import mlx.core as mx

from .base import Fold, Function, Prepare, Request, Search, Shape, Stream, batched
from .folds import identity, result_dtype, stock_fold
from .gather import gather


def with_rules(request: Request, stream: Stream, run: Function, again: Prepare) -> Function:
    """`run`, which computes `request`, with rules that call `again` for any other request.

    A shapeless compile of the result raises.
    """
    opaque = mx.custom_function(run)
    call = cast(Function, opaque)
    batch = cache(partial(batched, request))

    @opaque.vmap
    def _vmap(a: mx.array, axis: int) -> tuple[list[mx.array], list[int]]:
        mapped, result_axis = batch(axis)
        results = again(a.shape, a.dtype, mapped, stream)(a)
        return results, [result_axis] * len(results)

    def constant(a: mx.array) -> list[mx.array]:
        return call(mx.stop_gradient(a, stream=stream))

    if isinstance(request, Fold):
        _differentiate_as(opaque, partial(stock_fold, fold=request, stream=stream))
        if request.op in ("any", "all"):
            return constant
        return lambda a: (call if a.size else constant)(a)
    if not request.with_values:
        return constant
    _differentiate_by_indices(opaque, again, request, stream)

    def indices_and_values(a: mx.array) -> list[mx.array]:
        indices, values = call(a)
        return [mx.stop_gradient(indices, stream=stream), values]

    return indices_and_values


def is_empty(shape: Shape, request: Request) -> bool:
    """Whether the input or the results have no elements."""
    return 0 in shape + request.result_shape(shape)


def empty_results(request: Request, stream: Stream, a: mx.array) -> list[mx.array]:
    shape = request.result_shape(a.shape)
    if isinstance(request, Fold):
        dtype = result_dtype(request.op, a.dtype)
        return [mx.full(shape, identity(request.op, dtype, stream), dtype, stream=stream)]
    dtypes = [mx.uint32, a.dtype] if request.with_values else [mx.uint32]
    return [mx.zeros(shape, dtype, stream=stream) for dtype in dtypes]


def _differentiate_as(opaque: mx.custom_function, stock: Callable[[mx.array], mx.array]) -> None:
    @opaque.vjp
    def _vjp(a: mx.array, cotangents: list[mx.array], results: list[mx.array]) -> mx.array:
        return mx.vjp(stock, [a], cotangents)[1][0]

    @opaque.jvp
    def _jvp(a: mx.array, tangent: mx.array) -> list[mx.array]:
        return mx.jvp(stock, [a], [tangent])[1]


def _differentiate_by_indices(
    opaque: mx.custom_function, again: Prepare, search: Search, stream: Stream
) -> None:
    @opaque.vjp
    def _vjp(a: mx.array, cotangents: list[mx.array], results: list[mx.array]) -> mx.array:
        def values(a: mx.array) -> mx.array:
            return gather(a, results[0], search, stream)

        return mx.vjp(values, [a], [cotangents[1]])[1][0]

    @opaque.jvp
    def _jvp(a: mx.array, tangent: mx.array) -> list[mx.array]:
        (indices,) = again(a.shape, a.dtype, search._replace(with_values=False), stream)(a)
        return [mx.zeros_like(indices, stream=stream), gather(tangent, indices, search, stream)]
