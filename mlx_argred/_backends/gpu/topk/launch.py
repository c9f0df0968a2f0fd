"""Turns a top-k and its plan into launches."""

from collections.abc import Callable
from typing import NamedTuple

import mlx.core as mx

from ...._core.mlx_quirks import MIN_DEVICE_ELEMENTS, carrier
from ...._core.requests import Function, Order, Outputs, Shape, Stream, TopK
from ...._transforms.gather import from_rows
from ..inputs import SmallInputs
from ..kernels import Kernels, Macros, Parameters
from ..launch import CARRIER, order_macros, wrapped_grid
from ..planning import PACK_BYTES, TEAM_THREADS, ceil_div
from ..source import settings_of
from ..view import View
from .plan import TopKPlan

# Takes the input's view with any lengths, and what the launch before it wrote.
Step = Callable[[list[mx.array], list[mx.array]], list[mx.array]]

_settings = settings_of("sort/settings.h")


def prepare_top_k(
    kernels: Kernels, plan: TopKPlan, view: View, request: TopK, small: SmallInputs, stream: Stream
) -> Function:
    """A function that launches `request` on any array that `view` fits."""
    kept = [size for axis, size in enumerate(view.input_shape) if axis not in request.axes]
    results = TopK((len(kept),), *request[1:]).outputs((*kept, 1), view.dtype)
    steps = _Steps(kernels, plan, view, request, stream).ending_in(results)
    in_place = request.axes[0] == len(kept)

    def run(a: mx.array, *lengths: mx.array) -> list[mx.array]:
        inputs = [view.of(a, stream), *map(small.of, lengths)]
        arrays: list[mx.array] = []
        for step in steps:
            arrays = step(inputs, arrays)
        return arrays if in_place else [from_rows(array, request, stream) for array in arrays]

    return run


class _Steps(NamedTuple):
    kernels: Kernels
    plan: TopKPlan
    view: View
    request: TopK
    stream: Stream

    def ending_in(self, results: Outputs) -> list[Step]:
        method = self.plan.method
        if method == "short":
            return [self.in_teams("topk/short_rows.metal", (("ITEMS", self.plan.items),), results)]
        if method == "tournament":
            return [self.in_teams("topk/tournament.metal", (), results)]
        if method == "unsorted":
            threads = self.plan.threads, 1
            return [
                self.step("topk/unsorted.metal", self.sorter(), results, self.view.outputs, threads)
            ]
        if method == "merge":
            return self.sort(results)
        tiles = [self.tile_best()] if self.plan.tile_packs else []
        if method == "select":
            return [*tiles, self.select(results)]
        selected = self.request.k + int(self.request.k * self.plan.slack)
        buffers: Outputs = {
            "entries": self.entries(selected),
            "tiles": ((self.view.outputs, selected), mx.uint32),
        }
        return [*tiles, self.select(buffers, selected), *self.sort(results, selected)]

    def in_teams(self, body: str, macros: Macros, results: Outputs) -> Step:
        rows = TEAM_THREADS // self.plan.threads
        groups = ceil_div(self.view.outputs, rows)
        return self.step(body, macros, results, groups, (self.plan.threads, rows))

    def tile_best(self) -> Step:
        view, size, lanes = self.view, self.plan.tile_packs, self.plan.tile_lanes
        tiles = TEAM_THREADS // lanes
        # A misaligned row reaches into one pack more. Rows of the output are whole packs.
        packs = ceil_div(view.length * view.dtype.size, PACK_BYTES) + 1
        multiple = ceil_div(PACK_BYTES, tiles * view.dtype.size)
        groups = ceil_div(packs, size * tiles * multiple) * multiple
        best: Outputs = {"best": ((view.outputs, groups * tiles), view.dtype)}
        return self.step("topk/tile_best.metal", (), best, view.outputs, (lanes, tiles), y=groups)

    def select(self, outputs: Outputs, selected: int = 0) -> Step:
        plan, view = self.plan, self.view
        macros = (*self.sorter(), ("SORTS", int(not selected)), ("MAX_TILES", plan.max_tiles))
        launch = "topk/select.metal", macros, outputs, view.outputs, (plan.threads, 1)
        return self.step(*launch, reads=(("best", view.dtype),), selected=selected)

    def sort(self, results: Outputs, selected: int = 0) -> list[Step]:
        threads, total = self.plan.threads, selected or self.view.length
        shares = ceil_div(total, threads * self.plan.items)
        # The earlier launches need the last one's signature, but have no values to write.
        runs: Outputs = {name: ((1,), dtype) for name, (_, dtype) in results.items()}
        runs["indices"] = self.entries(total)
        last = (shares - 1).bit_length()
        return [
            self.step(
                "sort/sort_runs.metal",
                self.sorter(),
                results if number == last else runs,
                self.view.outputs * shares,
                (threads, 1),
                reads=(("runs", mx.uint32),),
                selected=selected,
                merges=int(number > 0),
                run_bits=max(number - 1, 0),
                is_last=int(number == last),
            )
            for number in range(last + 1)
        ]

    def sorter(self) -> Macros:
        return ("THREADS", self.plan.threads), ("ITEMS", self.plan.items)

    def entries(self, count: int) -> tuple[Shape, mx.Dtype]:
        """An entry is two words, each as wide as a key."""
        return (self.view.outputs, count, 4 if self.view.dtype.size == 8 else 2), mx.uint32

    def step(
        self,
        body: str,
        macros: Macros,
        outputs: Outputs,
        groups: int,
        threads: tuple[int, int],
        *,
        reads: Parameters = (),
        y: int = 1,
        **fields: int,
    ) -> Step:
        """`reads` is the first output of the launch before, and `fields` are further settings."""
        kernels, plan, view, request, stream = self
        order = order_macros(view.dtype, Order(request.largest, request.skip_nan))
        macros = (*macros, ("LENGTHS", int(request.with_lengths)))
        lengths = (("lengths", mx.int32),) * request.with_lengths
        launch = kernels.launch(
            (body,),
            (*order, *view.macros, ("COUNT", f"uint{plan.count_bits}_t"), *macros),
            (CARRIER, ("x", view.dtype), *lengths, *reads),
            outputs,
            wrapped_grid(groups, y, plan.max_groups),
            threads,
            stream,
        )
        numbers = _settings(
            k=request.k,
            ties_last=int(request.ties_last),
            has_tiles=int(plan.tile_packs > 0),
            tile_bits=max(plan.tile_packs.bit_length() - 1, 0),
            **fields,
        )
        settings = carrier(numbers, stream)
        if not reads:
            return lambda inputs, _: launch(inputs=[settings, *inputs])
        # A first launch does not read this, but it keeps the signature that later ones have.
        unread = mx.broadcast_to(mx.array(0, reads[0][1]), (MIN_DEVICE_ELEMENTS,), stream=stream)
        return lambda inputs, before: launch(
            inputs=[settings, *inputs, before[0] if before else unread]
        )
