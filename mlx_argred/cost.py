"""The least work that each op must do, for a roofline."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import mlx.core as mx

from ._core.arguments import integer, reduced_axes
from ._core.reductions import REDUCE_OPS

# The cost of adding one more element to a result. For top-k it is k times as much.
_STEPS = {
    **{name: op.step_cost for name, op in REDUCE_OPS.items()},
    **dict.fromkeys(("argmax", "argmin", "max_with_indices", "min_with_indices"), 6),
    **dict.fromkeys(("nanargmax", "nanargmin"), 7),
    "topk": 3,
    **dict.fromkeys(("argtopk", "topk_with_indices"), 8),
    "top_logprobs": 8,
    "penalize": 8,  # for each place of the history, not each logit
    "route": 8,
    "sample": 16,
    "sample_with_logprobs": 19,
}
_ON_LOGITS = ("sample", "sample_with_logprobs", "top_logprobs", "penalize", "route")


class Cost(NamedTuple):
    """Arithmetic operations, and bytes read and written."""

    ops: int
    bytes: int


def cost(
    op: str,
    shape: Sequence[int],
    dtype: mx.Dtype,
    axis: int | Sequence[int] | None = None,
    k: int | None = None,
) -> Cost:
    """The least work that an op must do, for a roofline.

    Args:
        op: The name of one of this package's ops.
        shape, dtype: Those of its input.
        axis: As in the op. None is every axis, or for the ops on logits the last.
        k: How many elements a top-k op, `top_logprobs` or `route` takes, or the length of
            `penalize`'s history.

    Returns:
        `Cost(ops, bytes)`: results x (length - 1) x a step's cost, and the input plus the outputs.

    Example:
        >>> mlx_argred.cost("sum", (12, 5), mx.float32, axis=1)
        Cost(ops=48, bytes=288)
    """
    if op not in _STEPS:
        raise ValueError(f"[cost] op must be one of {', '.join(_STEPS)} but got {op!r}.")
    if not isinstance(dtype, mx.Dtype):
        raise TypeError(f"[cost] dtype must be an mx.Dtype but got {dtype!r}.")
    sizes = [integer("cost", "each size", size) for size in shape]
    if min(sizes, default=0) < 0:
        raise ValueError(f"[cost] shape must have no negative size but is {tuple(sizes)}.")
    axes = reduced_axes("cost", len(sizes), -1 if axis is None and op in _ON_LOGITS else axis)
    length = prod(sizes[axis] for axis in axes)
    results = prod(size for axis, size in enumerate(sizes) if axis not in axes)

    if (op.startswith(("top", "argtop", "penalize", "route"))) == (k is None):
        raise ValueError(f"[cost] {op} {'needs a' if k is None else 'takes no'} k.")
    chosen = 1 if k is None else integer("cost", "k", k)
    if op == "penalize" and chosen >= 0:
        return Cost(results * chosen * _STEPS[op], results * (2 * length * dtype.size + 4 * chosen))
    if k is not None and not 0 <= chosen <= length:
        raise ValueError(f"[cost] k must be from 0 to {length} but got {k}.")
    step = _STEPS[op] * chosen + (_STEPS["logsumexp"] if op in ("top_logprobs", "route") else 0)
    return Cost(
        results * max(length - 1, 0) * step,
        results * (length * dtype.size + chosen * _result_bytes(op, dtype)),
    )


def _result_bytes(op: str, dtype: mx.Dtype) -> int:
    if op.endswith("with_indices") or op == "route":
        return 4 + dtype.size
    if "arg" in op or op in _ON_LOGITS:
        return 8 if op.endswith("logprobs") else 4
    return dtype.size if op == "topk" else REDUCE_OPS[op].result_dtype(dtype).size
