"""The planner for top-k. Like `plan.py` it is pure, and its numbers come from an H100."""

from math import isqrt
from typing import Literal, NamedTuple

from .devices import Device
from .plan import (
    MAX_GROUPS,
    PACK_BYTES,
    SIMD_SIZE,
    Problem,
    ceil_div,
    ceil_power_of_two,
    floor_power_of_two,
)

_SHORT_LENGTH = 16 * SIMD_SIZE
_SHORT_K = 32
_SMALL_K = 256
_MAX_TILES = 1 << 17  # so that their threadgroups fit on the grid's y axis


class TopKPlan(NamedTuple):
    """How a top-k is found. Every plan gives the same answer.

    - "short": `threads` lanes hold a row in their registers, `items` elements each.
    - "select": a threadgroup of `threads` selects from a row and sorts, `items` entries a thread.
    - "select-merge": it only selects. Later launches sort runs of that many entries and merge them.
    - "merge": they do so for the whole row.
    """

    method: Literal["short", "select", "select-merge", "merge"]
    threads: int
    items: int
    tile_packs: int = 0  # if not 0, a first launch finds the best of each tile of this many packs
    tile_lanes: int = 1  # threads that share a tile there
    max_groups: int = MAX_GROUPS
    count_bits: int = 32

    @property
    def max_tiles(self) -> int:
        """The most that a "select" lists, which bounds its k. 2560 is what fits CUDA's 48 KB."""
        return min(self.threads * self.items, 2560)


def plan_top_k(problem: Problem, k: int, device: Device) -> TopKPlan:
    plan = _plan(problem, k, device)
    return plan._replace(count_bits=64) if problem.outputs * k >= 2**31 else plan


def _plan(problem: Problem, k: int, device: Device) -> TopKPlan:
    length = problem.length
    if length <= _SHORT_LENGTH and (k <= _SHORT_K or length <= 2 * SIMD_SIZE):
        return _plan_short(problem, device)
    wide = problem.itemsize == 8
    small = TopKPlan("select", 256, 2)
    if device.max_threads > 256:
        large = TopKPlan("select", 512 if wide else 1024, 4)
    else:
        large = TopKPlan("select", 256, 5 if wide else 9)
    if k <= large.max_tiles:
        return _with_tiles(small if k <= _SMALL_K else large, problem, k, device)
    runs = TopKPlan("merge", large.threads, 4 if wide or large.items == 4 else 8)
    if 8 * k > length:
        return runs
    return _with_tiles(runs._replace(method="select-merge"), problem, k, device)


def _plan_short(problem: Problem, device: Device) -> TopKPlan:
    items = max(ceil_power_of_two(ceil_div(problem.length, SIMD_SIZE)), 4)
    if problem.outputs * SIMD_SIZE <= device.threads:
        return TopKPlan("short", SIMD_SIZE, items)
    items = max(items, 8)
    return TopKPlan("short", ceil_power_of_two(ceil_div(problem.length, items)), items)


def _with_tiles(plan: TopKPlan, problem: Problem, k: int, device: Device) -> TopKPlan:
    pack_length = PACK_BYTES // problem.itemsize
    packs = ceil_div(problem.length, pack_length)
    # Rows with a large k grow by a token at a time, and a new kernel would stall one token.
    if k <= _SMALL_K and packs <= 4 * plan.threads:
        return plan
    # The second launch reads every tile's best, then k tiles: a square root balances the two. The
    # tiles' best must also stay small beside the input or the output.
    smallest = max(min(32, ceil_div(problem.length, 4 * k)), problem.length // _MAX_TILES)
    tile_packs = floor_power_of_two(max(isqrt(problem.length // k) // pack_length, 1))
    tile_packs = max(tile_packs, ceil_power_of_two(ceil_div(smallest, pack_length)))
    lanes = tile_packs if problem.outputs * packs <= device.threads else max(tile_packs // 4, 1)
    return plan._replace(tile_packs=tile_packs, tile_lanes=min(lanes, SIMD_SIZE))
