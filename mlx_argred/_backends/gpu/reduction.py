"""Turns a reduction and its plan into launches."""

from math import prod
from typing import NamedTuple

import mlx.core as mx

from ..base import ArgReduction, Fold, Function, Order, Shape, Stream
from ..folds import result_dtype
from ..formats import FORMATS, Kind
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
    other, divides = plan.other, bool(operator.divisor)

    def launch(
        sources: tuple[str, ...], macros: Macros, plan: Plan, count: int, split: bool
    ) -> Kernel:
        states = (outputs, partials, operator.state_words), mx.uint32
        tiles = ceil_div(count, plan.tile * max(plan.columns, 1))
        return kernels.launch(
            (operator.header, *sources),
            (*operator.macros, *macros, ("SPLIT", int(split)), ("MEAN", int(divides))),
            {"partials": states} if split else operator.results,
            inputs=("x", "settings") if divides or plan.other else ("x",),
            groups=wrapped_grid(tiles, plan.splits, plan.max_groups),
            threads=(plan.lanes, plan.tile),
        )

    first = launch(*_traversals(view, plan), plan, view.outputs, split=partials > 1)
    merge = None
    if partials > 1:
        merge = launch(("merge.metal",), (), plan_merge(outputs, partials), outputs, split=False)
    by_rows, by_columns = (other or plan, plan) if plan.columns else (plan, other or plan)
    numbers = as_strides((operator.divisor, by_rows.lanes, by_columns.lanes), stream)

    def run(a: mx.array) -> list[mx.array]:
        settings = [numbers()] if divides or other else []
        arrays = first(inputs=[view.of(a, stream), *settings], stream=stream)
        if merge:
            arrays = merge(inputs=arrays + settings if divides else arrays, stream=stream)
        return arrays

    return run


def _traversals(view: View, plan: Plan) -> tuple[tuple[str, ...], Macros]:
    """The first launch's sources and macros."""
    rows = not plan.columns or plan.other is not None
    columns = max(plan.columns, plan.other.columns if plan.other else 0)
    # Only a large input has the other traversal. A small one shares its kernel with short rows.
    large = plan.other is not None
    long_rows = not plan.columns and (plan.splits > 1 or (large and plan.tile == 1))
    macros: Macros = (
        *view.macros,
        ("COUNT", f"uint{plan.count_bits}_t"),
        ("ROWS", int(rows)),
        ("ROWS_PLANNED", int(not plan.columns)),
        ("LONG_ROWS", int(long_rows)),
        ("COLUMNS", columns),
    )
    headers = ("rows.h",) if rows else ()
    if not columns:
        return (*headers, "reduce.metal"), macros
    threads = max(plan.lanes * plan.tile, THREADS)
    return (*headers, "columns.h", "reduce.metal"), (*macros, ("THREADS", threads))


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
