"""Time many GPU plans for each case, and show where the planner's choice falls among them."""

import argparse
from collections.abc import Iterator
from itertools import product

import mlx.core as mx

from mlx_argred._backends import using
from mlx_argred._backends.gpu import GpuBackend, this_gpu
from mlx_argred._backends.gpu.devices import Device
from mlx_argred._backends.gpu.planning import SIMD_SIZE, THREADS
from mlx_argred._backends.gpu.reduce.plan import Plan, plan_reduction
from mlx_argred._backends.gpu.topk.plan import TopKPlan, plan_top_k
from mlx_argred._backends.gpu.view import View
from mlx_argred._check.timing import wall_times

from .cases import SUITES, Case
from .libraries import Ours
from .timing import (
    Call,
    copies_to_rotate,
    has_kernel_clock,
    kernel_times,
    rotating_call,
)


def neighbours(plan: Plan, device: Device) -> Iterator[Plan]:
    """Plans with up to four times as many, or as few, lanes and splits."""
    sizes = (128, THREADS) if plan.columns else (128, THREADS, device.max_threads)
    for threads, lanes, splits in product(sizes, _near(plan.lanes), _near(plan.splits)):
        if lanes <= threads:
            yield plan._replace(lanes=lanes, across=threads // lanes, splits=splits, other=None)


def top_k_neighbours(plan: TopKPlan) -> Iterator[TopKPlan]:
    """Plans with other tiles, which need no new kernel."""
    if plan.tile_packs:
        for packs, lanes in product(_near(plan.tile_packs), _near(plan.tile_lanes)):
            if lanes <= min(packs, SIMD_SIZE):
                yield plan._replace(tile_packs=packs, tile_lanes=lanes)


def _near(number: int) -> set[int]:
    return {max(number * quarters // 4, 1) for quarters in (1, 2, 4, 8, 16)}


def tune(case: Case) -> str:
    kernels, device = this_gpu()
    axes = tuple(axis % len(case.shape) for axis in case.axes)
    problem = View(case.shape, case.dtype, axes).problem
    chosen = (
        plan_reduction(problem, device) if case.k is None else plan_top_k(problem, case.k, device)
    )
    others = neighbours(chosen, device) if isinstance(chosen, Plan) else top_k_neighbours(chosen)
    plans: list[Plan | TopKPlan] = [chosen, *(plan for plan in others if plan != chosen)]
    ours = Ours()
    function = ours.function(case)
    assert function is not None
    call = rotating_call(ours, function, ours.load(case, copies_to_rotate(case)))

    def following(plan: Plan | TopKPlan) -> Call:
        backend = GpuBackend(kernels, device, plan)

        def planned_call() -> None:
            with using(backend):
                call()

        planned_call()
        return planned_call

    calls = [following(plan) for plan in plans]
    times = (
        kernel_times(calls, [16] * len(calls)) if has_kernel_clock() else wall_times(calls, 0.05)
    )
    ranked = sorted(zip(times, plans, strict=True))
    return "\n".join(
        f"  {time:8.1f} us  {plan}{'  <- the planner' if plan == chosen else ''}"
        for place, (time, plan) in enumerate(ranked)
        if place < 3 or plan == chosen
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tune", description=__doc__)
    parser.add_argument("suites", nargs="+", choices=SUITES)
    suites = parser.parse_args().suites
    if mx.default_device() != mx.gpu:
        parser.error("MLX has no GPU backend here")
    for case in (case for suite in suites for case in SUITES[suite] if case.op != "sample"):
        print(case, tune(case), sep="\n", flush=True)
        mx.clear_cache()


if __name__ == "__main__":
    main()
