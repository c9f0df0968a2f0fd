"""Turns a reduction and its plan into launches."""

from math import prod
from typing import NamedTuple

import mlx.core as mx

from ..base import ArgReduction, Fold, Order, Shape, Stream
from ..folds import result_dtype
from ..formats import FORMATS, Kind
from ..transforms import Function
from .kernels import Kernel, Kernels, Macros, Outputs
from .launches import as_strides, order_macros, result_outputs, wrapped_grid
from .plan import THREADS, Plan, ceil_div, plan_merge
from .view import View

_MONOIDS = {
    "mean": "ArgredFloatSum",
    "max": "ArgredGreatest<ArgredElements>",
    "min": "ArgredGreatest<ArgredElements>",
    "maxabs": "ArgredGreatest<ArgredMagnitudes>",
    "any": "ArgredGreatest<ArgredWitnesses<false>>",
    "all": "ArgredGreatest<ArgredWitnesses<true>>",
    "logsumexp": "ArgredLogSumExp",
}
_FLOAT_MONOIDS = {**_MONOIDS, "sum": "ArgredFloatSum", "prod": "ArgredFloatProduct"}
_INTEGER_MONOIDS = {**_MONOIDS, "sum": "ArgredIntegers<false>", "prod": "ArgredIntegers<true>"}


class _Operator(NamedTuple):
    header: str
    macros: Macros
    results: Outputs
    state_words: int = 4  # the size of its State
    divisor: int = 0  # of a mean


def prepare_reduction(
    kernels: Kernels,
    plan: Plan,
    view: View,
    shape: Shape,
    dtype: mx.Dtype,
    reduction: ArgReduction | Fold,
    stream: Stream,
) -> Function:
    """A function that launches `reduction` on any array of this shape and dtype."""
    operator = _operator(shape, dtype, reduction)
    outputs, partials = view.outputs // view.parts, view.parts * plan.splits

    def launch(body: str, macros: Macros, plan: Plan, count: int, split: bool) -> Kernel:
        states = (outputs, partials, operator.state_words), mx.uint32
        tiles, divides = ceil_div(count, plan.tile * max(plan.columns, 1)), bool(operator.divisor)
        return kernels.launch(
            (operator.header, body),
            (*operator.macros, *macros, ("SPLIT", int(split)), ("MEAN", int(divides))),
            {"partials": states} if split else operator.results,
            inputs=("x", "length") if divides else ("x",),
            groups=wrapped_grid(tiles, plan.splits, plan.max_groups),
            threads=(plan.tile, plan.lanes) if plan.columns else (plan.lanes, plan.tile),
        )

    body = "rows.metal"
    macros: Macros = (*view.macros, ("COUNT", f"uint{plan.count_bits}_t"))
    if plan.columns:
        body, macros = "columns.metal", (*macros, ("COLUMNS", plan.columns), ("THREADS", THREADS))
    launches = [launch(body, macros, plan, view.outputs, split=partials > 1)]
    if partials > 1:
        launches.append(launch("merge.metal", (), plan_merge(outputs, partials), outputs, False))

    def run(a: mx.array) -> list[mx.array]:
        arrays = [view.of(a, stream)]
        length = [as_strides((operator.divisor,), stream)] if operator.divisor else []
        for launch in launches:
            arrays = launch(inputs=arrays + length, stream=stream)
        return arrays

    return run


def _operator(shape: Shape, dtype: mx.Dtype, reduction: ArgReduction | Fold) -> _Operator:
    result_shape = reduction.result_shape(shape)
    if isinstance(reduction, ArgReduction):
        macros = (*order_macros(dtype, reduction.order), ("VALUES", int(reduction.with_values)))
        results = result_outputs(result_shape, dtype, reduction.with_values)
        return _Operator("arg_reduce.h", macros, results, state_words=8 if dtype.size == 8 else 4)
    op, result = reduction.op, result_dtype(reduction.op, dtype)
    monoids = _FLOAT_MONOIDS if FORMATS[dtype].kind is Kind.FLOAT else _INTEGER_MONOIDS
    order = order_macros(dtype, Order(largest=op != "min"))
    return _Operator(
        "fold.h",
        (*order, ("MONOID", monoids[op]), ("STORED", f"uint{8 * result.size}_t")),
        {"results": (result_shape, result)},
        divisor=prod(shape[axis] for axis in reduction.axes) if op == "mean" else 0,
    )
