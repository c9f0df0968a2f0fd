"""Turns a reduction, with or without indices, and its plan into launches."""

from functools import cache

import mlx.core as mx

from ...._core.mlx_quirks import carrier
from ...._core.reductions import REDUCE_OPS
from ...._core.requests import ArgReduction, Function, Order, Outputs, Reduction, Stream
from ..kernels import Kernels, Macros, Parameters
from ..launch import CARRIER, order_macros, wrapped_grid
from ..planning import THREADS, ceil_div
from ..source import constant, settings_of
from ..view import View
from .plan import Plan, plan_merge

_settings = settings_of("reduce/settings.h")
_STATE_BYTES = constant("reduce/settings.h", "STATE_BYTES")


def prepare_reduction(
    kernels: Kernels, plan: Plan, view: View, request: ArgReduction | Reduction, stream: Stream
) -> Function:
    """A function that launches `request` on any array that `view` fits."""
    dtype, results = view.dtype, request.outputs(view.input_shape, view.dtype)
    if isinstance(request, ArgReduction):
        operator, divides = "reduce/arg_operator.h", False
        macros = (*order_macros(dtype, request.order), ("VALUES", int(request.with_values)))
        state_words = _STATE_BYTES * max(dtype.size // 4, 1) // 4
    else:
        operator, divides = "reduce/value_operator.h", REDUCE_OPS[request.op].divides
        macros, state_words = _value_macros(request.op, dtype, request.dtype), _STATE_BYTES // 4
    macros += (("DIVIDES", int(divides)),)
    outputs, partials = view.outputs // view.parts, view.parts * plan.splits

    settings, carried = list[mx.array](), Parameters()
    if divides or plan.other:
        other = plan.other or plan
        rows, columns = (other, plan) if plan.columns else (plan, other)
        length = view.length * view.parts
        numbers = _settings(divisor=length, row_lanes=rows.lanes, column_lanes=columns.lanes)
        settings, carried = [carrier(numbers, stream)], (CARRIER,)

    def grid(plan: Plan, count: int) -> tuple[tuple[int, int, int], tuple[int, int]]:
        groups = ceil_div(count, plan.across * max(plan.columns, 1))
        return wrapped_grid(groups, plan.splits, plan.max_groups), (plan.lanes, plan.across)

    sources, traversal = _traversals(plan)
    states: Outputs = {"partials": ((outputs, partials, state_words), mx.uint32)}
    first = kernels.launch(
        (operator, *sources),
        (*macros, *view.macros, *traversal, ("SPLIT", int(partials > 1))),
        (("x", dtype), *carried),
        states if partials > 1 else results,
        *grid(plan, view.outputs),
        stream,
    )
    if partials == 1:
        return lambda a: first(inputs=[view.of(a, stream), *settings])

    divisor = settings if divides else []
    merge = kernels.launch(
        (operator, "reduce/merge.metal"),
        (*macros, ("SPLIT", 0)),
        (("x", mx.uint32), *carried[:divides]),
        results,
        *grid(plan_merge(outputs, partials), outputs),
        stream,
    )
    return lambda a: merge(inputs=first(inputs=[view.of(a, stream), *settings]) + divisor)


def _traversals(plan: Plan) -> tuple[tuple[str, ...], Macros]:
    """The first launch's sources and macros."""
    rows = not plan.columns or plan.other is not None
    columns = max(plan.columns, plan.other.columns if plan.other else 0)
    # Only a large input has the other traversal. A small one shares its kernel with short rows.
    large = plan.other is not None
    long_rows = not plan.columns and (
        plan.long_rows or plan.splits > 1 or (large and plan.across == 1)
    )
    macros: Macros = (
        ("COUNT", f"uint{plan.count_bits}_t"),
        ("ROWS", int(rows)),
        ("ROWS_PLANNED", int(not plan.columns)),
        ("LONG_ROWS", int(long_rows)),
        ("COLUMNS", columns),
    )
    headers = ("reduce/rows.h",) if rows else ()
    if not columns:
        return (*headers, "reduce/reduce.metal"), macros
    threads = max(plan.lanes * plan.across, THREADS)
    return (*headers, "reduce/columns.h", "reduce/reduce.metal"), (*macros, ("THREADS", threads))


@cache
def _value_macros(name: str, dtype: mx.Dtype, result: mx.Dtype) -> Macros:
    op = REDUCE_OPS[name]
    is_float = mx.issubdtype(dtype, mx.floating)
    return (
        *order_macros(dtype, Order(op.largest)),
        ("MONOID", op.float_monoid if is_float else op.integer_monoid or op.float_monoid),
        ("STORED", f"uint{8 * result.size}_t"),
    )
