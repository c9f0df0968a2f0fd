"""Results over a single element, which take no reduction and often no launch."""

from collections.abc import Sequence

import mlx.core as mx

from ..base import Draw, Fold, Function, Request, Sampling, Shape, Stream
from ..folds import magnitude, result_dtype
from ..formats import FORMATS, UNSIGNED, Kind
from ..sampling_rules import with_key_evaluated


def prepare_unit(shape: Shape, request: Request, stream: Stream) -> Function:
    result_shape = request.result_shape(shape)
    if isinstance(request, Fold):
        return lambda a: [_fold_of_one(mx.reshape(a, result_shape, stream=stream), request, stream)]
    zero = mx.array(0, mx.uint32)

    def run(a: mx.array) -> list[mx.array]:
        indices = mx.broadcast_to(zero, result_shape, stream=stream)
        if not request.with_values:
            return [indices]
        return [indices, a if shape == result_shape else mx.reshape(a, result_shape, stream=stream)]

    return run


def prepare_unit_draw(shape: Shape, request: Sampling, stream: Stream) -> Draw:
    zero = mx.array(0, mx.uint32)

    def run(arrays: Sequence[mx.array]) -> list[mx.array]:
        tokens = with_key_evaluated(mx.broadcast_to(zero, shape[:-1], stream=stream), arrays)
        if not request.with_logprobs:
            return [tokens]
        logits = mx.squeeze(arrays[0], -1, stream=stream)
        # Zero, or NaN where the logit is not finite.
        return [
            tokens,
            mx.subtract(logits, logits, stream=stream).astype(mx.float32, stream=stream),
        ]

    return run


def _fold_of_one(a: mx.array, fold: Fold, stream: Stream) -> mx.array:
    dtype = result_dtype(fold.op, a.dtype)
    if fold.op in ("maxabs", "any", "all") and FORMATS[a.dtype].kind is Kind.FLOAT:
        # By bits, since Apple GPUs flush subnormals.
        bits = mx.view(a, UNSIGNED[a.dtype.size], stream=stream)
        a = mx.bitwise_and(bits, mx.iinfo(bits.dtype).max // 2, stream=stream)
        if fold.op == "maxabs":
            return mx.view(a, dtype, stream=stream)
    elif fold.op == "maxabs":
        return magnitude(a, stream)
    return a.astype(dtype, stream=stream)
