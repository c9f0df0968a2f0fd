"""Results over a single element, which take no reduction and often no launch."""

from collections.abc import Callable
from functools import partial
from typing import Any

import mlx.core as mx

from ..._core.dtypes import UNSIGNED, magnitude
from ..._core.reductions import REDUCE_OPS
from ..._core.requests import Function, Reduction, Request, Sampling, Shape, Stream, TopK
from ..._transforms.rules import after_key


def prepare_single(
    request: Request, shape: Shape, dtype: mx.Dtype, stream: Stream
) -> Function | None:
    """None for a request that needs its kernel even here."""
    if isinstance(request, TopK) and request.with_lengths:
        return None
    (result_shape, _), *values = request.outputs(shape, dtype).values()

    def elements(a: mx.array) -> mx.array:
        return a if shape == result_shape else mx.reshape(a, result_shape, stream=stream)

    if isinstance(request, Reduction):
        reduce = _reduce_one(request, dtype, stream)
        return reduce and (lambda a: [reduce(elements(a))])
    zeros = partial(mx.broadcast_to, mx.array(0, mx.uint32), result_shape, stream=stream)
    if not isinstance(request, Sampling):
        return lambda a: [zeros(), elements(a)] if values else [zeros()]

    def draw(logits: mx.array, key: mx.array, *settings: Any) -> list[mx.array]:
        tokens = after_key([zeros()], key, stream)
        if not values:
            return tokens
        # Zero, or NaN where the logit is not finite.
        logprobs = elements(mx.subtract(logits, logits, stream=stream))
        return [*tokens, logprobs.astype(mx.float32, stream=stream)]

    return draw


def _reduce_one(
    request: Reduction, dtype: mx.Dtype, stream: Stream
) -> Callable[[mx.array], mx.array] | None:
    of_one, cast = REDUCE_OPS[request.op].of_one, partial(mx.astype, stream=stream)
    if of_one is None:
        return None
    if of_one == "element":
        return lambda a: cast(a, request.dtype)
    if not mx.issubdtype(dtype, mx.floating):
        return lambda a: cast(
            a if request.dtype == mx.bool_ else magnitude(a, stream), request.dtype
        )
    # By bits, since Apple GPUs flush subnormals.
    word, convert = UNSIGNED[dtype.size], mx.view if request.dtype == dtype else mx.astype
    mask = mx.array(mx.iinfo(word).max // 2, word)

    def by_bits(a: mx.array) -> mx.array:
        bits = mx.bitwise_and(mx.view(a, word, stream=stream), mask, stream=stream)
        return convert(bits, request.dtype, stream=stream)

    return by_bits
