"""A mixture-of-experts router in one op."""

from numbers import Real
from typing import Literal, NamedTuple

import mlx.core as mx

from ._core.arguments import check_flag, check_real, check_ties, integer
from ._core.dtypes import FLOAT32_MAX
from ._core.requests import Function, Routing, Shape, Stream
from ._dispatch import Call, prepared
from .topk import Ties

_KERNEL_FLOATS = (mx.float16, mx.bfloat16, mx.float32)


class WeightsAndExperts(NamedTuple):
    """What `route` returns."""

    weights: mx.array
    experts: mx.array


def route(
    logits: mx.array,
    /,
    k: int,
    *,
    score: Literal["softmax", "sigmoid"] | None = "softmax",
    bias: mx.array | None = None,
    groups: int = 1,
    keep_groups: int = 1,
    normalize: bool = False,
    scale: float = 1.0,
    ties: Ties = "first",
    dtype: mx.Dtype | None = None,
    stream: Stream = None,
) -> WeightsAndExperts:
    """Chooses `k` experts for each token, best first, and weighs them.

    Args:
        logits: The router's output in any real dtype, with the experts on the last axis.
        k: How many to choose.
        score: How logits become scores. None takes them as they are.
        bias: One value an expert, which is added to its score for the choice only.
        groups: How many equal runs the experts form.
        keep_groups: How many of those compete. A group's merit is the sum of its two best biased
            scores.
        normalize: Whether the chosen scores are divided by their sum.
        scale: A factor for the weights.
        ties: Whether the "first" or the "last" of equal experts, or of equal groups, is the better.
        dtype: That of the scores and the weights. None is the logits' own, or float32 for integers.
        stream: Where to run. None is the default stream.

    Returns:
        `(weights, experts)`, with `k` in place of the last axis. Experts are uint32.

    Example:
        >>> logits = mx.array([1.0, 0.0, 3.0])
        >>> weights, experts = mlx_argred.route(logits, 2, score=None, normalize=True)
        >>> weights.tolist(), experts.tolist()
        ([0.75, 0.25], [2, 0])
    """
    options = k, score, groups, keep_groups, normalize, scale, ties, dtype
    if bias is None:
        experts, weights = prepared(_prepare, "route", logits, stream, *options)(logits)
    elif isinstance(bias, mx.array):
        function = prepared(_prepare, "route", logits, stream, *options, bias.shape, bias.dtype)
        experts, weights = function(logits, bias)
    else:
        raise TypeError(f"[route] bias must be an mx.array or None but got {type(bias).__name__}.")
    return WeightsAndExperts(weights, experts)


def _prepare(
    call: Call,
    k: int,
    score: Literal["softmax", "sigmoid"] | None,
    groups: int,
    keep_groups: int,
    normalize: bool,
    scale: float,
    ties: Ties,
    dtype: mx.Dtype | None,
    bias_shape: Shape | None = None,
    bias_dtype: mx.Dtype | None = None,
) -> Function:
    op, shape = call.op, call.shape
    check_real(op, call.dtype)
    if not shape:
        raise ValueError("[route] logits must have an axis of experts but have shape ().")
    k, groups, keep_groups = checked_counts(shape[-1], k, groups, keep_groups)
    if score not in ("softmax", "sigmoid", None):
        raise ValueError(f"[route] score must be 'softmax', 'sigmoid' or None but got {score!r}.")
    if bias_dtype is not None and bias_dtype == mx.complex64:
        raise TypeError("[route] bias must be real but is complex64.")
    check_bias_shape(shape[-1], bias_shape)
    check_flag(op, "normalize", normalize)
    check_ties(op, ties)
    if not isinstance(scale, (float, int, Real)):
        raise TypeError(f"[route] scale must be a number but got {scale!r}.")
    if not abs(scale) <= FLOAT32_MAX:
        raise ValueError(f"[route] scale must be finite in float32 but got {scale}.")
    if dtype is None:
        dtype = call.dtype if mx.issubdtype(call.dtype, mx.floating) else mx.float32
    elif not isinstance(dtype, mx.Dtype) or not mx.issubdtype(dtype, mx.floating):
        raise TypeError(f"[route] dtype must be a float dtype or None but got {dtype!r}.")
    request = Routing(
        k,
        score,
        dtype,
        score_dtype=dtype,
        bias=bias_dtype,
        groups=groups,
        keep_groups=keep_groups,
        normalize=normalize,
        scale=float(scale),
        ties_last=ties == "last",
        group_ties_last=ties == "last",
    )
    return prepare_routing(call, request)


def prepare_routing(call: Call, request: Routing) -> Function:
    """Backends take and give float32 and the half types. Other dtypes are converted."""

    def usual(dtype: mx.Dtype) -> mx.Dtype:
        return dtype if dtype in _KERNEL_FLOATS else mx.float32

    inner = request._replace(
        dtype=usual(request.dtype),
        score_dtype=usual(request.score_dtype),
        bias=None if request.bias is None else usual(request.bias),
    )
    function = call._replace(dtype=usual(call.dtype)).function(inner)
    if inner == request and call.dtype in _KERNEL_FLOATS:
        return function

    def converting(*arrays: mx.array) -> list[mx.array]:
        experts, weights = function(*(a.astype(usual(a.dtype), stream=call.stream) for a in arrays))
        return [experts, weights.astype(request.dtype, stream=call.stream)]

    return converting


def check_bias_shape(experts: int, shape: Shape | None) -> None:
    if shape not in (None, (experts,)):
        raise ValueError(
            f"[route] bias must have shape {(experts,)}, one value an expert, but has {shape}."
        )


def checked_counts(experts: int, k: int, groups: int, keep_groups: int) -> tuple[int, int, int]:
    k, groups = integer("route", "k", k), integer("route", "groups", groups)
    keep_groups = integer("route", "keep_groups", keep_groups)
    if groups != 1 and (groups < 1 or experts % groups or experts < 2 * groups):
        raise ValueError(
            f"[route] groups must split the {experts} experts into equal runs of at least 2 "
            f"but got {groups}."
        )
    if not 1 <= keep_groups <= groups:
        raise ValueError(
            f"[route] keep_groups must be from 1 to the {groups} groups but got {keep_groups}."
        )
    if not 0 <= k <= (rivals := experts // groups * keep_groups):
        raise ValueError(
            f"[route] k must be from 0 to the {rivals} experts that compete but got {k}."
        )
    return (k, 1, 1) if keep_groups == groups else (k, groups, keep_groups)
