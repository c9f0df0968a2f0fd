"""The planner: a pure function from a problem and a device to the shape of its launches.

The numbers come from `python -m benchmarks.tune` on an H100. Apple GPUs get the same rules, scaled
by their cores.
"""

from typing import NamedTuple

from .devices import Device

SIMD_SIZE = 32
PACK_BYTES = 16
THREADS = 256
MAX_GROUPS = 1 << 20  # MLX counts a grid's threads in 32 bits, so more tiles wrap onto z

_LOADS = 4  # that a thread keeps in flight
_MIN_THREADS = 128  # many short rows run up to 8% faster in threadgroups of 128 than of 256
_SPLIT_BYTES = 64 << 10  # one threadgroup reads this much in the 2 us that a second launch takes
_CHUNK_BYTES = 512 << 10  # a threadgroup with more to read can outlast the rest by over 8 us
_MAX_SPLITS = 8192  # one threadgroup merges them


class Problem(NamedTuple):
    outputs: int
    length: int  # elements behind each output
    inner: int  # size of the input's last axis if that one is kept, or 1
    itemsize: int


class Plan(NamedTuple):
    """How threads share the work. Every plan gives the same answer."""

    lanes: int  # threads of a threadgroup that share one output: a power of two
    tile: int  # rows, or packs of columns, in a threadgroup
    splits: int = 1  # threadgroups that share one output; above 1, a second launch merges them
    columns: int = 0  # neighbouring columns a thread, or 0 for the row traversal
    max_groups: int = MAX_GROUPS
    count_bits: int = 32  # width of an output's position


def plan_reduction(problem: Problem, device: Device) -> Plan:
    plan = _plan_columns(problem, device) if problem.inner > 1 else _plan_rows(problem, device)
    return plan._replace(count_bits=64) if problem.outputs >= 2**31 else plan


def plan_merge(outputs: int, splits: int) -> Plan:
    lanes = min(ceil_power_of_two(ceil_div(splits, _LOADS)), THREADS)
    # A few outputs take a simdgroup each, which merges in fewer steps than part of one does.
    return _rows(max(lanes, SIMD_SIZE) if outputs <= 1024 else lanes, outputs)


def _plan_rows(problem: Problem, device: Device) -> Plan:
    rows, row_bytes = problem.outputs, problem.length * problem.itemsize
    packs = ceil_div(row_bytes, PACK_BYTES)
    if row_bytes > _SPLIT_BYTES and 2 * rows * device.max_threads < device.threads:
        # First give every core a threadgroup, then fill its loads, then fill the cores. Past that,
        # many short waves end more evenly than one long one.
        sweeps = ceil_div(rows * packs, THREADS)
        groups = max(
            min(sweeps, floor_power_of_two(device.cores)),
            min(sweeps // _LOADS, device.threads // THREADS),
            sweeps // 32,
        )
        return Plan(THREADS, 1, min(max(groups // rows, 2), _MAX_SPLITS))

    lanes = ceil_power_of_two(ceil_div(packs, _LOADS))
    if lanes > THREADS:
        wide = rows < 2 * device.cores or row_bytes > _SPLIT_BYTES
        splits = min(ceil_div(row_bytes, _CHUNK_BYTES), _MAX_SPLITS)
        return Plan(device.max_threads if wide else THREADS, 1, splits)
    # A small problem waits on latency, and idle lanes shorten the wait.
    while lanes < min(max(packs, SIMD_SIZE), _MIN_THREADS) and 8 * rows * lanes <= device.threads:
        lanes *= 2
    return _rows(lanes, rows)


def _rows(lanes: int, rows: int) -> Plan:
    threads = min(max(ceil_power_of_two(rows) * lanes, SIMD_SIZE), _MIN_THREADS)
    return Plan(lanes, max(threads // lanes, 1))


def _plan_columns(problem: Problem, device: Device) -> Plan:
    small = problem.outputs * problem.length <= 8 * device.threads
    columns = min(4, PACK_BYTES // problem.itemsize)
    if small or problem.inner % columns:
        columns = 1
    packs, inner = problem.outputs // columns, problem.inner // columns
    # Loads narrower than a pack need more threads to keep as many bytes in flight.
    threads = device.threads * (2 if columns * problem.itemsize == PACK_BYTES else 3) // 2
    wanted = max(min(threads // packs, problem.length // _LOADS), 1)

    # A narrower tile wastes part of each cache line, but that beats a second launch.
    narrow = min(inner, 4 if small else 8)
    lanes = floor_power_of_two(min(wanted, THREADS // narrow))
    splits = 1
    if wanted > 2 * lanes and problem.length > 32 * lanes:
        lanes = floor_power_of_two(THREADS // min(inner, 16))
        # The partial states must stay a small share of the input.
        most = problem.length * min(problem.itemsize, 4) // 512
        splits = max(min(wanted // lanes, most, _MAX_SPLITS), 1)
    tile = THREADS // lanes
    return Plan(lanes, tile - tile % inner if inner < tile else tile, splits, columns)


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def ceil_power_of_two(n: int) -> int:
    return 1 << (n - 1).bit_length()


def floor_power_of_two(n: int) -> int:
    return 1 << (n.bit_length() - 1)
