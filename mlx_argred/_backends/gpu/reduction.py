"""Turns a reduction and its plan into launches."""

from collections.abc import Callable
from functools import partial
from math import prod

import mlx.core as mx

from ..base import ArgReduction, Shape, Stream
from ..formats import FORMATS, Kind
from .kernels import Kernel, Kernels, Variant
from .plan import THREADS, Plan, Problem, ceil_div, plan_merge

# MLX passes a CUDA kernel at most this many sizes and strides.
_MAX_RANK = 10

Macros = tuple[tuple[str, str | int], ...]


def prepare_reduction(
    kernels: Kernels,
    planner: Callable[[Problem], Plan],
    shape: Shape,
    dtype: mx.Dtype,
    reduction: ArgReduction,
) -> Callable[[mx.array, Stream], list[mx.array]]:
    """A function that launches `reduction` on any non-empty array of this shape and dtype."""
    if dtype == mx.float64:
        raise ValueError("[mlx_argred] float64 is not supported on the GPU. Pass stream=mx.cpu.")

    # Axes of size 1 go first, so that the last kept axis is the one whose columns are neighbours.
    kept = sorted(reduction.kept_axes(len(shape)), key=lambda axis: shape[axis] > 1)
    outputs = prod(shape[axis] for axis in kept)
    length = prod(shape[axis] for axis in reduction.axes)
    permutation = (*kept, *reduction.axes)
    transposed = permutation != tuple(range(len(shape)))
    flattened = not reduction.axes or len(shape) > _MAX_RANK
    last_reduced = max((axis for axis in reduction.axes if shape[axis] > 1), default=len(shape))
    inner = shape[kept[-1]] if kept and kept[-1] > last_reduced and not flattened else 1

    plan = planner(Problem(outputs, length, inner, dtype.size))
    rank = 1 if flattened else len(reduction.axes)
    first, *rest = _launches(kernels, plan, outputs, rank, shape, dtype, reduction)

    def run(a: mx.array, stream: Stream) -> list[mx.array]:
        if transposed:
            a = mx.transpose(a, permutation, stream=stream)
        if flattened:
            a = mx.reshape(a, (outputs, length), stream=stream)
        results = first(inputs=[a], stream=stream)
        for launch in rest:
            results = launch(inputs=results, stream=stream)
        return results

    return run


def _launches(
    kernels: Kernels,
    plan: Plan,
    outputs: int,
    reduced_rank: int,
    shape: Shape,
    dtype: mx.Dtype,
    reduction: ArgReduction,
) -> list[Kernel]:
    operator = _operator_macros(dtype, reduction)
    results = (
        {"indices": mx.uint32, "values": dtype} if reduction.with_values else {"indices": mx.uint32}
    )

    def launch(body: str, macros: Macros, plan: Plan) -> Kernel:
        split = plan.splits > 1
        dtypes = {"partials": mx.uint32} if split else results
        state_words = 8 if dtype.size == 8 else 4
        result_shape = (
            (outputs, plan.splits, state_words) if split else reduction.result_shape(shape)
        )
        macros = (*operator, *macros, ("SPLIT", int(split)))
        groups = min(ceil_div(outputs, plan.tile * max(plan.columns, 1)), plan.max_groups)
        x, y = (plan.tile, plan.lanes) if plan.columns else (plan.lanes, plan.tile)
        return partial(
            kernels.get(Variant(body, "arg_reduce.h", ("x",), tuple(dtypes), macros)),
            output_shapes=[result_shape] * len(dtypes),
            output_dtypes=list(dtypes.values()),
            grid=(groups * x, plan.splits * y, 1),
            threadgroup=(x, y, 1),
        )

    macros: Macros = (("REDUCED_RANK", reduced_rank), ("COUNT", f"uint{plan.count_bits}_t"))
    if plan.columns:
        first = launch(
            "columns.metal", (*macros, ("COLUMNS", plan.columns), ("THREADS", THREADS)), plan
        )
    else:
        first = launch("rows.metal", macros, plan)
    return (
        [first, launch("merge.metal", (), plan_merge(plan.splits))] if plan.splits > 1 else [first]
    )


def _operator_macros(dtype: mx.Dtype, reduction: ArgReduction) -> Macros:
    kind, width, exponent = FORMATS[dtype]
    largest, skip_nan = reduction.order
    skip_nan = skip_nan and kind is Kind.FLOAT
    return (
        ("BITS", f"uint{width}_t"),
        ("WORD", f"uint{max(width, 32)}_t"),
        ("ORDER", f"ARGRED_{kind.name}, {width}, {exponent}, {int(largest)}, {int(skip_nan)}"),
        ("VALUES", int(reduction.with_values)),
    )
