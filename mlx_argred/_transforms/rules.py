"""Adds MLX's transform rules to a function that has none, such as a kernel's launch."""

from functools import partial
from typing import Any, cast

import mlx.core as mx

from .._core.arguments import refuse_shapeless
from .._core.call_cache import cache
from .._core.mlx_quirks import tracing
from .._core.reductions import by_formula, identity
from .._core.requests import (
    Function,
    Prepare,
    Reduction,
    Request,
    Routing,
    Sampling,
    Shape,
    Stream,
    TopK,
    on_stream,
    settled,
    with_numbers,
)
from .batching import batched
from .gather import gather, gather_within, logprobs_at
from .scores import scores_of, weights_at


def with_rules(
    bare: Prepare, request: Request, shape: Shape, dtype: mx.Dtype, stream: Stream
) -> Function:
    """The function that `bare` prepares, made to follow every transform and to take empty arrays.

    A graph with rules is slow to build, so it is built only while a transform is tracing. A
    shapeless compile of that graph raises.
    """
    empty = is_empty(request, shape)
    run = partial(empty_results, request, stream) if empty else bare(request, shape, dtype, stream)
    ruled: Function | None = None
    ruled_on: Stream = None

    def call(*arguments: Any) -> list[mx.array]:
        nonlocal ruled, ruled_on
        if not tracing():
            return run(*arguments)
        arrays = [a for a in arguments if isinstance(a, mx.array)]
        here = settled(stream)
        # Further arguments may be numbers, which change.
        if ruled is None or len(arguments) > 1 or here != ruled_on:
            numbers = [None if isinstance(a, mx.array) else a for a in arguments]
            ruled, ruled_on = _ruled(run, bare, request, stream, here, numbers), here
        return ruled(*arrays)

    return call


def is_empty(request: Request, shape: Shape) -> bool:
    """Whether the input or the results have no elements."""
    return 0 in shape or getattr(request, "k", None) == 0


def empty_results(request: Request, stream: Stream, a: mx.array, *others: Any) -> list[mx.array]:
    results = []
    for shape, dtype in request.outputs(a.shape, a.dtype).values():
        value = identity(request.op, dtype, stream) if isinstance(request, Reduction) else 0
        results.append(mx.full(shape, value, dtype, stream=stream))
    return after_key(results, others[0], stream) if isinstance(request, Sampling) else results


def after_key(results: list[mx.array], key: mx.array, stream: Stream) -> list[mx.array]:
    """For a draw that ignores its key. Unevaluated, the random state's graph would keep growing."""
    if not tracing():
        return cast(list[mx.array], mx.depends(results, key))
    with on_stream(stream):  # mx.depends has no vmap rule
        return [results[0] + 0 * key.sum(), *results[1:]]


def _ruled(
    run: Function,
    bare: Prepare,
    request: Request,
    stream: Stream,
    here: Stream,
    numbers: list[float | None],
) -> Function:
    """`run` with rules, as a function of the arrays that take the place of each None in `numbers`.

    Only the last result can have a gradient, and only with respect to the first array.
    `here` is what `stream` meant at the call.
    """
    has_indices, has_values = not isinstance(request, Reduction), _has_values(request)
    detached = partial(mx.stop_gradient, stream=stream)
    filled = partial(with_numbers, numbers)

    def again(request: Request, a: mx.array, *others: Any) -> list[mx.array]:
        function: Function = cache.get(with_rules, bare, request, a.shape, a.dtype, stream)
        return function(a, *others)

    opaque = mx.custom_function(lambda arrays: run(*filled(arrays)))

    @opaque.vmap
    def _vmap(arrays: list[mx.array], axes: list[int | None]) -> tuple[list[mx.array], list[int]]:
        with on_stream(here):
            mapped, arguments, axis = batched(request, filled(arrays), filled(axes))
            results = again(mapped, *arguments)
        return results, [axis] * len(results)

    @opaque.vjp
    def _vjp(
        arrays: list[mx.array], cotangents: list[mx.array], results: list[mx.array]
    ) -> list[mx.array]:
        values = partial(_values, request, results[0], arrays[1:])
        with on_stream(here):
            gradient = mx.vjp(values, arrays[:1], cotangents[-1:])[1]
            return gradient + [mx.zeros_like(other) for other in arrays[1:]]

    @opaque.jvp
    def _jvp(arrays: list[mx.array], tangents: list[mx.array]) -> list[mx.array]:
        with on_stream(here):
            first = again(request, *filled(map(detached, arrays)))[0]
            values = partial(_values, request, first, arrays[1:])
            slope = mx.jvp(values, arrays[:1], tangents[:1])[1]
            return [mx.zeros_like(first), *slope] if has_indices else slope

    def call(a: mx.array, *others: mx.array) -> list[mx.array]:
        arrays = [a if has_values else detached(a), *map(detached, others)]
        with on_stream(stream):
            results = cast(list[mx.array], opaque(arrays))
        return [detached(results[0]), results[1]] if has_indices and has_values else results

    return call


def _has_values(request: Request) -> bool:
    if isinstance(request, Reduction):
        return request.dtype != mx.bool_
    if isinstance(request, Routing):
        return True
    return request.with_logprobs if isinstance(request, Sampling) else request.with_values


def _values(request: Request, indices: mx.array, others: list[mx.array], a: mx.array) -> mx.array:
    """The last result from ops that MLX can differentiate, given the first and the other inputs."""
    # MLX's derivatives keep the traced shape, whatever they are replayed on.
    refuse_shapeless("mlx_argred", "A derivative of this op")
    if isinstance(request, Reduction):
        if not a.size:  # MLX refuses some of these, and every derivative is zero
            request = request._replace(op="sum")
        return by_formula(a, request)
    if isinstance(request, Sampling):
        return logprobs_at(a, indices)
    if isinstance(request, Routing):
        return weights_at(scores_of(a, request), indices, request)
    if isinstance(request, TopK) and request.with_lengths:
        return gather_within(a, indices, request, others[0])
    return gather(a, indices, request)
