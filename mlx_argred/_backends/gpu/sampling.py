"""Turns a draw of tokens and its plan into two launches."""

from collections.abc import Sequence
from math import prod
from struct import pack, unpack
from typing import NamedTuple

import mlx.core as mx

from ..base import Order, Sampling, Shape, Stream
from ..sampling_rules import Draw
from .devices import Device
from .kernels import Kernels, Outputs
from .launches import as_strides, order_macros, wrapped_grid
from .plan import MAX_GROUPS, THREADS, Problem, ceil_div
from .view import View

_TILE_LENGTH = 128  # as in metal/weights.h
_TEAM_THREADS = 128
_INPUTS = ("settings", "x", "key", "temperature", "top_k", "top_p", "min_p")


class SamplingPlan(NamedTuple):
    """How threads share the work. Every plan draws the same token."""

    tile_lanes: int  # threads that share a tile in the first launch: a power of two up to 16
    threads: int  # that draw one row's token in the second: a power of two from 256
    max_tiles: int = 2048  # that the second lists at a time: at least 400
    tiny_bytes: int = 0  # a caller's array of up to this size is first copied into a larger one
    max_groups: int = MAX_GROUPS
    count_bits: int = 32


def plan_sampling(problem: Problem, device: Device) -> SamplingPlan:
    tiles = problem.outputs * ceil_div(problem.length, _TILE_LENGTH)
    # Fewer lanes a tile mean fewer shuffles, once there are tiles enough to fill the device.
    lanes = 16 if 16 * tiles <= device.threads else 2 * problem.itemsize
    threads = device.max_threads if problem.outputs <= 2 * device.cores else THREADS
    return SamplingPlan(
        lanes, threads, tiny_bytes=device.host_bytes, count_bits=64 if tiles >= 2**31 else 32
    )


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

    def packed(a: mx.array, may_be_on_host: bool) -> mx.array:
        if may_be_on_host and a.nbytes <= plan.tiny_bytes:
            a = mx.broadcast_to(a, (plan.tiny_bytes, *a.shape), stream=stream)
        elif a.ndim == 0:  # MLX would pass it to a Metal kernel by value
            a = mx.expand_dims(a, 0, stream=stream)
        return mx.contiguous(a, stream=stream)

    def run(arrays: Sequence[mx.array]) -> list[mx.array]:
        logits, key, *per_row = arrays
        if padding:
            widths = [(0, 0)] * (len(shape) - 1) + [(0, padding)]
            logits = mx.pad(logits, widths, constant_values=float("-inf"), stream=stream)
        inputs = [
            as_strides(_numbers(request, shared_key=key.ndim == 1), stream),
            view.of(logits, stream),
            packed(key, may_be_on_host=not request.key_is_global),
            *(
                packed(a, may_be_on_host=True) if value is None else mx.array([0], a.dtype)
                for a, value in zip(request.setting_arrays(per_row), request.settings, strict=True)
            ),
        ]
        return draw(inputs=inputs + weigh(inputs=inputs, stream=stream), stream=stream)

    return run


def _numbers(request: Sampling, shared_key: bool) -> tuple[int, ...]:
    """As argred_sampler reads them: floats by their bits, and -1 for a setting with an array."""
    settings = (
        -1 if value is None else unpack("I", pack(code, value))[0]
        for code, value in zip("fIff", request.settings, strict=True)
    )
    return (
        *settings,
        request.min_tokens,
        int(request.filter_first),
        request.rows_a_key,
        int(shared_key),
    )
