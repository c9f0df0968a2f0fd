"""The most likely tokens of a whole batch of logits."""

import mlx.core as mx

from ._backends import device_type
from ._core.arguments import (
    check_array,
    check_real,
    indexed_axes,
    integer,
    refuse_shapeless,
)
from ._core.requests import Stream, on_stream
from .argreduce import ValuesAndIndices
from .reduce import logsumexp
from .topk import topk_with_indices


def top_logprobs(
    logits: mx.array, /, n: int, axis: int = -1, *, stream: Stream = None
) -> ValuesAndIndices:
    """The `n` most likely tokens along `axis`, best first, and their log-probabilities.

    Args:
        logits: Scores in any real dtype, which need not be normalised.
        n: How many tokens to take, from 0 to the length of the axis.
        axis: The axis of the tokens.
        stream: Where to run. None is the default stream.

    Returns:
        `(values, indices)`: the float32 log-softmax at those tokens, and the uint32 tokens.

    Example:
        >>> mlx_argred.top_logprobs(mx.array([0.0, 30.0, 10.0]), 2).values.tolist()
        [0.0, -20.0]
    """
    op = "top_logprobs"
    check_array(op, logits)
    check_real(op, logits.dtype)
    (axis,) = indexed_axes(op, logits.shape, integer(op, "axis", axis))
    if not 0 <= integer(op, "n", n) <= logits.shape[axis]:
        raise ValueError(f"[{op}] n must be from 0 to {logits.shape[axis]} but got {n}.")
    device_type(op, stream)  # which refuses a bad stream in this op's name
    with on_stream(stream):
        values, tokens = topk_with_indices(logits, n, axis)
        if logits.size:
            wide = mx.float64 if logits.dtype == mx.float64 else mx.float32
            values = values - logsumexp(logits, axis, True, dtype=wide)
        else:
            refuse_shapeless(op, "A call on empty logits")
        return ValuesAndIndices(values.astype(mx.float32), tokens)
