"""Turns a top-k and its plan into launches."""

from collections.abc import Callable

import mlx.core as mx

from ..base import Order, Shape, Stream, TopK, kept_axes
from ..gather import from_rows
from ..transforms import Function
from .kernels import Kernels, Macros, Outputs
from .launches import order_macros, result_outputs, wrapped_grid
from .plan import PACK_BYTES, THREADS, ceil_div, floor_power_of_two
from .top_k_plan import TopKPlan
from .view import View

# Takes the input's view and what the launch before it wrote.
Step = Callable[[mx.array, list[mx.array]], list[mx.array]]

_TEAM_THREADS = 128  # in a threadgroup of teams that never meet


def prepare_top_k(
    kernels: Kernels,
    plan: TopKPlan,
    view: View,
    shape: Shape,
    dtype: mx.Dtype,
    request: TopK,
    stream: Stream,
) -> Function:
    """A function that launches `request` on any array of this shape and dtype."""
    kept = tuple(shape[axis] for axis in kept_axes(request.axes, len(shape)))
    results = result_outputs((*kept, request.k), dtype, request.with_values)
    steps = _Steps(kernels, plan, view, dtype, request, stream).ending_in(results)

    def run(a: mx.array) -> list[mx.array]:
        a, arrays = view.of(a, stream), list[mx.array]()
        for step in steps:
            arrays = step(a, arrays)
        return [from_rows(array, request, stream) for array in arrays]

    return run


class _Steps:
    def __init__(
        self,
        kernels: Kernels,
        plan: TopKPlan,
        view: View,
        dtype: mx.Dtype,
        request: TopK,
        stream: Stream,
    ) -> None:
        self.kernels, self.plan, self.view = kernels, plan, view
        self.dtype, self.request, self.stream = dtype, request, stream
        self.sorter: Macros = (("THREADS", plan.threads), ("ITEMS", plan.items))

    def ending_in(self, results: Outputs) -> list[Step]:
        method = self.plan.method
        if method == "short":
            return [self.short(results)]
        if method == "merge":
            return self.sort(results, selected=False)
        tiles = [self.tile_best()] if self.plan.tile_packs else []
        if method == "select":
            return [*tiles, self.select(results, sorts=True)]
        scratch = {
            "entries": self.entries(self.request.k),
            "tiles": ((self.view.outputs, self.request.k), mx.uint32),
        }
        return [*tiles, self.select(scratch, sorts=False), *self.sort(results, selected=True)]

    def short(self, results: Outputs) -> Step:
        lanes, items = self.plan.threads, self.plan.items
        rows = _TEAM_THREADS // lanes
        tiles = ceil_div(self.view.outputs, rows)
        return self.step("top_short.metal", (("ITEMS", items),), results, tiles, (lanes, rows))

    def tile_best(self) -> Step:
        size, lanes = self.plan.tile_packs, self.plan.tile_lanes
        tiles = _TEAM_THREADS // lanes
        # A misaligned row reaches into one pack more. Rows of the output are whole packs.
        packs = ceil_div(self.view.length * self.dtype.size, PACK_BYTES) + 1
        multiple = ceil_div(PACK_BYTES, tiles * self.dtype.size)
        groups = ceil_div(packs, size * tiles * multiple) * multiple
        best: Outputs = {"best": ((self.view.outputs, groups * tiles), self.dtype)}
        return self.step(
            "tile_best.metal", (), best, self.view.outputs, (lanes, tiles), size=size, y=groups
        )

    def select(self, outputs: Outputs, sorts: bool) -> Step:
        plan = self.plan
        macros = (*self.sorter, ("SORTS", int(sorts)), ("MAX_TILES", plan.max_tiles))
        rows, threads = self.view.outputs, (plan.threads, 1)
        return self.step("select.metal", macros, outputs, rows, threads, "best", plan.tile_packs)

    def sort(self, results: Outputs, selected: bool) -> list[Step]:
        rows, total = self.view.outputs, self.request.k if selected else self.view.length
        run = floor_power_of_two(self.plan.threads * self.plan.items)
        runs = {"sorted": self.entries(total)}
        macros = (*self.sorter, ("SELECTED", int(selected)))
        tiles, threads = rows * ceil_div(total, run), (self.plan.threads, 1)
        steps = [self.step("sort_runs.metal", macros, runs, tiles, threads, "runs", run)]
        tiles, threads, last = rows * ceil_div(total, THREADS), (THREADS, 1), False
        while not last:
            last = 2 * run >= total
            macros, outputs = (("LAST", int(last)),), results if last else runs
            steps.append(
                self.step("merge_runs.metal", macros, outputs, tiles, threads, "runs", run)
            )
            run *= 2
        return steps

    def entries(self, count: int) -> tuple[Shape, mx.Dtype]:
        return (self.view.outputs, count, 4 if self.dtype.size == 8 else 2), mx.uint32

    def step(
        self,
        body: str,
        macros: Macros,
        outputs: Outputs,
        tiles: int,
        threads: tuple[int, int],
        reads: str | None = None,
        size: int = 0,
        y: int = 1,
    ) -> Step:
        """`reads` names the first output of the launch before, or the input if there is none."""
        request, stream = self.request, self.stream
        order = order_macros(self.dtype, Order(request.largest))
        launch = self.kernels.launch(
            (body,),
            (*order, *self.view.macros, ("COUNT", f"uint{self.plan.count_bits}_t"), *macros),
            outputs,
            inputs=("settings", "x", reads) if reads else ("settings", "x"),
            groups=wrapped_grid(tiles, y, self.plan.max_groups),
            threads=threads,
        )
        numbers = (request.k, request.ties_last + 1, size + 1)  # as argred_settings reads them

        def run(a: mx.array, before: list[mx.array]) -> list[mx.array]:
            settings = mx.broadcast_to(mx.array(False), numbers, stream=stream)
            inputs = [settings, a, (before or [a])[0]] if reads else [settings, a]
            return launch(inputs=inputs, stream=stream)

        return run
