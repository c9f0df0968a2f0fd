"""Results over a single element, which take no reduction and often no launch."""

from collections.abc import Callable, Sequence
from functools import partial

import mlx.core as mx

from ..base import Draw, Fold, FoldOp, Function, Request, Sampling, Shape, Stream
from ..folds import magnitude, result_dtype
from ..formats import FORMATS, UNSIGNED, Kind
from ..sampling_rules import with_key_evaluated


def prepare_unit(shape: Shape, dtype: mx.Dtype, request: Request, stream: Stream) -> Function:
    result_shape = request.result_shape(shape)

    def elements(a: mx.array) -> mx.array:
        return a if shape == result_shape else mx.reshape(a, result_shape, stream=stream)

    if isinstance(request, Fold):
        fold = _fold_of_one(request.op, dtype, stream)
        return lambda a: [fold(elements(a))]
    zero = mx.array(0, mx.uint32)

    def run(a: mx.array) -> list[mx.array]:
        indices = mx.broadcast_to(zero, result_shape, stream=stream)
        return [indices, elements(a)] if request.with_values else [indices]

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


def _fold_of_one(op: FoldOp, dtype: mx.Dtype, stream: Stream) -> Callable[[mx.array], mx.array]:
    result = result_dtype(op, dtype)
    if op in ("maxabs", "any", "all") and FORMATS[dtype].kind is Kind.FLOAT:
        # By bits, since Apple GPUs flush subnormals.
        word = UNSIGNED[dtype.size]
        mask = mx.array(mx.iinfo(word).max // 2, word)
        convert = mx.view if op == "maxabs" else mx.astype

        def by_bits(a: mx.array) -> mx.array:
            bits = mx.bitwise_and(mx.view(a, word, stream=stream), mask, stream=stream)
            return convert(bits, result, stream=stream)

        return by_bits
    if op == "maxabs":
        return partial(magnitude, stream=stream)
    return (lambda a: a) if result == dtype else partial(mx.astype, dtype=result, stream=stream)
