"""The planner for sampling."""

from math import isqrt
from typing import NamedTuple

from ..devices import Device
from ..planning import (
    MAX_GROUPS,
    SIMD_SIZE,
    TEAM_THREADS,
    THREADS,
    Problem,
    ceil_div,
    ceil_power_of_two,
)
from ..source import constant

TILE_LENGTH = constant("sampling/sampler.h", "TILE_LENGTH")

# Up to the first length, one team draws from a row as fast as two launches do. Up to the second it
# is slower, but needs fewer threads than a threadgroup, which wins once the rows are many.
_SHORT_LENGTH, _SHORT_LENGTH_OF_MANY = 128, 1024


class SamplingPlan(NamedTuple):
    """How threads share the work. Every plan draws the same token.

    A first launch summarises each tile of a row. In a second, a threadgroup draws the row's token.
    Without `threads`, a team of `lanes` does it all in one launch.
    """

    lanes: int  # threads that share a tile, or a whole row: a power of two up to a simdgroup
    threads: int = 0  # of that threadgroup: a power of two from 256
    max_tiles: int = 2048  # that it lists at a time: at least 400
    max_groups: int = MAX_GROUPS
    count_bits: int = 32


def plan_sampling(problem: Problem, device: Device) -> SamplingPlan:
    rows, length = problem.outputs, problem.length
    tiles = rows * ceil_div(length, TILE_LENGTH)
    if length <= max(_SHORT_LENGTH, min(rows, _SHORT_LENGTH_OF_MANY)):
        to_fill_device = min(ceil_div(device.threads, rows), length)
        lanes, threads = (
            min(ceil_power_of_two(max(isqrt(length) // 3, to_fill_device)), SIMD_SIZE),
            0,
        )
    else:
        # Fewer lanes a tile mean fewer shuffles, once there are tiles enough to fill the device.
        lanes = 16 if 16 * tiles <= device.threads else 2 * problem.itemsize
        threads = device.max_threads if rows <= 2 * device.cores else THREADS
    return SamplingPlan(
        lanes, threads, count_bits=64 if tiles + rows * TEAM_THREADS >= 2**31 else 32
    )
