"""Turns a draw of tokens and its plan into two launches."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import mlx.core as mx

from ..base import Order, Sampling, Shape, Stream
from ..sampling_rules import Draw
from .devices import Device
from .kernels import Kernels, Outputs
from .launches import order_macros, wrapped_grid
from .plan import MAX_GROUPS, THREADS, Problem, ceil_div
from .view import View

_TILE_LENGTH = 128  # as in metal/weights.h
_TEAM_THREADS = 128
_INPUTS = ("settings", "x", "temperature", "top_k", "top_p", "min_p", "key")


class SamplingPlan(NamedTuple):
    """How threads share the work. Every plan draws the same token."""

    tile_lanes: int  # threads that share a tile in the first launch: a power of two up to 16
    threads: int  # that draw one row's token in the second: a power of two from 256
    max_tiles: int = 2048  # that the second lists at a time: at least 400
    max_groups: int = MAX_GROUPS
    count_bits: int = 32


def plan_sampling(problem: Problem, device: Device) -> SamplingPlan:
    tiles = problem.outputs * ceil_div(problem.length, _TILE_LENGTH)
    # Fewer lanes a tile mean fewer shuffles, once there are tiles enough to fill the device.
    lanes = 16 if 16 * tiles <= device.threads else 2 * problem.itemsize
    threads = device.max_threads if problem.outputs <= 2 * device.cores else THREADS
    return SamplingPlan(lanes, threads, count_bits=64 if tiles >= 2**31 else 32)


def prepare_sampling(
    kernels: Kernels,
    plan: SamplingPlan,
    shape: Shape,
    dtype: mx.Dtype,
    request: Sampling,
    stream: Stream,
) -> Draw:
    """A function that draws from any logits of this shape and dtype."""
    # Metal would pass fewer than 8 logits in another address space than the tiles' best.
    padding = 8 if prod(shape) < 8 else 0
    view = View((*shape[:-1], shape[-1] + padding), (len(shape) - 1,))
    macros = (
        *order_macros(dtype, Order(largest=True)),
        *view.macros,
        ("COUNT", f"uint{plan.count_bits}_t"),
        ("LOGPROBS", int(request.with_logprobs)),
    )
    tiles_a_group = _TEAM_THREADS // plan.tile_lanes
    groups = ceil_div(view.length, _TILE_LENGTH * tiles_a_group)
    tiles = (view.outputs, groups * tiles_a_group)
    weigh = kernels.launch(
        ("tile_weights.metal",),
        macros,
        {"best": (tiles, dtype), "stats": ((*tiles, 2 + request.with_logprobs), mx.float32)},
        inputs=_INPUTS,
        groups=wrapped_grid(view.outputs * groups, 1, plan.max_groups),
        threads=(plan.tile_lanes, tiles_a_group),
    )
    results: Outputs = {"tokens": (shape[:-1], mx.uint32)}
    if request.with_logprobs:
        results["logprobs"] = shape[:-1], mx.float32
    items = 1 if plan.threads > THREADS else 3
    draw = kernels.launch(
        ("sample.metal",),
        (*macros, ("THREADS", plan.threads), ("ITEMS", items), ("MAX_TILES", plan.max_tiles)),
        results,
        inputs=(*_INPUTS, "best", "stats"),
        groups=wrapped_grid(view.outputs, 1, plan.max_groups),
        threads=(plan.threads, 1),
    )
    numbers = (request.min_tokens, request.filter_first + 1, request.rows_a_key)

    def run(arrays: Sequence[mx.array]) -> list[mx.array]:
        logits, *settings, key = arrays
        if padding:
            widths = [(0, 0)] * (len(shape) - 1) + [(0, padding)]
            logits = mx.pad(logits, widths, constant_values=float("-inf"), stream=stream)
        inputs = [
            mx.broadcast_to(mx.array(False), numbers, stream=stream),
            view.of(logits, stream),
            *(_packed(setting, (-1,), stream) for setting in settings),
            _packed(key, (-1, 2), stream),
        ]
        return draw(inputs=inputs + weigh(inputs=inputs, stream=stream), stream=stream)

    return run


def _packed(a: mx.array, shape: Shape, stream: Stream) -> mx.array:
    a = mx.reshape(a, shape, stream=stream)
    return a if a.size == 1 else mx.contiguous(a, stream=stream)
