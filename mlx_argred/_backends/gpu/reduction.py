"""Turns a reduction and its plan into launches."""

import mlx.core as mx

from ..base import ArgReduction, Shape, Stream
from ..transforms import Function
from .kernels import Kernel, Kernels, Macros, Outputs
from .launches import order_macros, result_outputs, wrapped_grid
from .plan import THREADS, Plan, ceil_div, plan_merge
from .view import View


def prepare_reduction(
    kernels: Kernels,
    plan: Plan,
    view: View,
    shape: Shape,
    dtype: mx.Dtype,
    reduction: ArgReduction,
    stream: Stream,
) -> Function:
    """A function that launches `reduction` on any array of this shape and dtype."""
    operator = (*order_macros(dtype, reduction.order), ("VALUES", int(reduction.with_values)))
    results = result_outputs(reduction.result_shape(shape), dtype, reduction.with_values)

    def launch(body: str, macros: Macros, plan: Plan) -> Kernel:
        state_words = 8 if dtype.size == 8 else 4
        partials: Outputs = {"partials": ((view.outputs, plan.splits, state_words), mx.uint32)}
        tiles = ceil_div(view.outputs, plan.tile * max(plan.columns, 1))
        return kernels.launch(
            ("arg_reduce.h", body),
            (*operator, *macros, ("SPLIT", int(plan.splits > 1))),
            partials if plan.splits > 1 else results,
            groups=wrapped_grid(tiles, plan.splits, plan.max_groups),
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
