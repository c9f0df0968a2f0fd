"""What the planners share. A planner is a pure function from a problem and a device to a plan.

Their numbers come from `python -m benchmarks.tune` on an H100. Apple GPUs get the same rules,
scaled by their cores.
"""

from typing import NamedTuple

from .source import constant

SIMD_SIZE = constant("common/teams.h", "SIMD_SIZE")
PACK_BYTES = constant("common/elements.h", "PACK_BYTES")
THREADS = 256
TEAM_THREADS = 128  # in a threadgroup whose teams never wait for each other
MAX_GROUPS = 1 << 20  # MLX counts a grid's threads in 32 bits, so more threadgroups wrap onto z


class Problem(NamedTuple):
    outputs: int
    length: int  # elements behind each output
    inner: int  # how many outputs are neighbours in memory, as columns are, or 1
    itemsize: int
    runs: int = 1  # the contiguous pieces of a row


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def ceil_power_of_two(n: int) -> int:
    return 1 << (n - 1).bit_length()


def floor_power_of_two(n: int) -> int:
    return 1 << (n.bit_length() - 1)
