"""The table of reductions without indices. Python knows each op only through its row here."""

from collections.abc import Callable
from math import inf, nan
from typing import Literal, NamedTuple

import mlx.core as mx

from .dtypes import SIGNED, UNSIGNED, magnitude, scalar
from .requests import Reduction, Stream


class ReduceOp(NamedTuple):
    # The op in stock MLX, called as `mx.sum` is. On a GPU its gradient is ours.
    formula: Callable[..., mx.array]
    result_dtype: Callable[[mx.Dtype], mx.Dtype]
    identity: float  # the result over no elements; an integer type has its extreme for an infinity
    step_cost: int  # of one more element, for `cost`
    float_monoid: str  # in metal/reduce/monoids.h
    integer_monoid: str | None = None  # if integers have another
    combine: Callable[..., mx.array] | None = None  # joins `initial` to the result
    of_one: Literal["element", "magnitude"] | None = None  # the result over one element, if simple
    largest: bool = True  # the direction of the monoid's order
    divides: bool = False  # the monoid's result is divided by the number of elements


def _same(dtype: mx.Dtype) -> mx.Dtype:
    return dtype


def _bool(dtype: mx.Dtype) -> mx.Dtype:
    return mx.bool_


def _float(dtype: mx.Dtype) -> mx.Dtype:
    return dtype if mx.issubdtype(dtype, mx.inexact) else mx.float32


def _unsigned(dtype: mx.Dtype) -> mx.Dtype:
    return UNSIGNED[dtype.size] if mx.issubdtype(dtype, mx.signedinteger) else dtype


def _at_least_32_bits(dtype: mx.Dtype) -> mx.Dtype:
    if mx.issubdtype(dtype, mx.inexact):
        return dtype
    return (UNSIGNED if mx.issubdtype(dtype, mx.unsignedinteger) else SIGNED)[max(dtype.size, 4)]


def _maxabs(a: mx.array, axes: tuple[int, ...], keepdims: bool) -> mx.array:
    return mx.max(magnitude(a, None), axes, keepdims)


# fmt: off
REDUCE_OPS = {
    "sum": ReduceOp(
        mx.sum, _at_least_32_bits, 0, 1, "ArgredFloatSum", "ArgredIntegers<false>",
        combine=mx.add, of_one="element"),
    "prod": ReduceOp(
        mx.prod, _at_least_32_bits, 1, 1, "ArgredFloatProduct", "ArgredIntegers<true>",
        combine=mx.multiply, of_one="element"),
    "mean": ReduceOp(
        mx.mean, _float, nan, 1, "ArgredFloatSum", "ArgredWideSum",
        of_one="element", divides=True),
    "max": ReduceOp(
        mx.max, _same, -inf, 2, "ArgredGreatest<ArgredElements>",
        combine=mx.maximum, of_one="element"),
    "min": ReduceOp(
        mx.min, _same, inf, 2, "ArgredGreatest<ArgredElements>",
        combine=mx.minimum, of_one="element", largest=False),
    "maxabs": ReduceOp(
        _maxabs, _unsigned, 0, 3, "ArgredGreatest<ArgredMagnitudes>",
        combine=mx.maximum, of_one="magnitude"),
    "any": ReduceOp(
        mx.any, _bool, 0, 4, "ArgredGreatest<ArgredWitnesses<false>>",
        combine=mx.logical_or, of_one="magnitude"),
    "all": ReduceOp(
        mx.all, _bool, 1, 4, "ArgredGreatest<ArgredWitnesses<true>>",
        combine=mx.logical_and, of_one="magnitude"),
    "logsumexp": ReduceOp(
        mx.logsumexp, _float, -inf, 5, "ArgredLogSumExp",
        of_one="element"),
}
# fmt: on

# As in MLX, these refuse an empty axis.
NEED_AN_ELEMENT = ("max", "min", "logsumexp")


def by_formula(a: mx.array, request: Reduction) -> mx.array:
    """`request` in stock ops, with float32 in place of a half type, whose counts would overflow."""
    if request.dtype in (mx.float16, mx.bfloat16, mx.float32):
        a = a.astype(mx.float32)
    result = REDUCE_OPS[request.op].formula(a, request.axes, request.keepdims)
    return result.astype(request.dtype)


def identity(op: str, dtype: mx.Dtype, stream: Stream) -> mx.array:
    """The result of `op` over no elements."""
    value = REDUCE_OPS[op].identity
    if dtype == mx.bool_:
        value = value > 0
    elif mx.issubdtype(dtype, mx.integer):
        value = min(max(value, mx.iinfo(dtype).min), mx.iinfo(dtype).max)
    return scalar(value, dtype, stream)
