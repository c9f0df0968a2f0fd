"""Turns a reduction and its plan into launches."""

from collections.abc import Callable

import mlx.core as mx

from ..base import ArgReduction, Order, Shape, Stream
from ..formats import FORMATS, Kind
from ..transforms import Function
from .kernels import Kernel, Kernels, Macros, Outputs
from .plan import THREADS, Plan, Problem, ceil_div, plan_merge
from .view import View


def prepare_reduction(
    kernels: Kernels,
    planner: Callable[[Problem], Plan],
    shape: Shape,
    dtype: mx.Dtype,
    reduction: ArgReduction,
    stream: Stream,
) -> Function:
    """A function that launches `reduction` on any array of this shape and dtype."""
    view = View(shape, reduction.axes)
    plan = planner(Problem(view.outputs, view.length, view.inner, dtype.size))
    operator = (*order_macros(dtype, reduction.order), ("VALUES", int(reduction.with_values)))
    result_shape = reduction.result_shape(shape)
    results: Outputs = {"indices": (result_shape, mx.uint32)}
    if reduction.with_values:
        results["values"] = result_shape, dtype

    def launch(body: str, macros: Macros, plan: Plan) -> Kernel:
        state_words = 8 if dtype.size == 8 else 4
        partials: Outputs = {"partials": ((view.outputs, plan.splits, state_words), mx.uint32)}
        tiles = ceil_div(view.outputs, plan.tile * max(plan.columns, 1))
        across = min(tiles, plan.max_groups)
        return kernels.launch(
            ("arg_reduce.h", body),
            (*operator, *macros, ("SPLIT", int(plan.splits > 1))),
            partials if plan.splits > 1 else results,
            groups=(across, plan.splits, ceil_div(tiles, across)),
            threads=(plan.tile, plan.lanes) if plan.columns else (plan.lanes, plan.tile),
        )

    layout = (*view.macros, ("COUNT", f"uint{plan.count_bits}_t"))
    if plan.columns:
        columns = (("COLUMNS", plan.columns), ("THREADS", THREADS))
        launches = [launch("columns.metal", layout + columns, plan)]
    else:
        launches = [launch("rows.metal", layout, plan)]
    if plan.splits > 1:
        launches.append(launch("merge.metal", (), plan_merge(view.outputs, plan.splits)))

    def run(a: mx.array) -> list[mx.array]:
        arrays = [view.of(a, stream)]
        for launch in launches:
            arrays = launch(inputs=arrays, stream=stream)
        return arrays

    return run


def order_macros(dtype: mx.Dtype, order: Order) -> Macros:
    if dtype == mx.float64:
        raise ValueError("[mlx_argred] float64 is not supported on the GPU. Pass stream=mx.cpu.")
    kind, width, exponent = FORMATS[dtype]
    return (
        ("BITS", f"uint{width}_t"),
        ("WORD", f"uint{max(width, 32)}_t"),
        ("KIND", f"ARGRED_{kind.name}"),
        ("EXPONENT", exponent),
        ("LARGEST", int(order.largest)),
        ("SKIP_NAN", int(order.skip_nan and kind is Kind.FLOAT)),
    )
