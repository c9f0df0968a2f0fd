"""The planner: a pure function from a problem and a device to the shape of its launches.

The numbers come from `python -m benchmarks.tune` on an H100. Apple GPUs get the same rules, scaled
by their cores.
"""

from math import isqrt
from typing import NamedTuple

from .devices import Device

SIMD_SIZE = 32
PACK_BYTES = 16
THREADS = 256
TEAM_THREADS = 128  # in a threadgroup of teams that never meet
MAX_GROUPS = 1 << 20  # MLX counts a grid's threads in 32 bits, so more tiles wrap onto z

_LOADS = 4  # that a thread keeps in flight
_MIN_THREADS = 128  # many short rows run up to 8% faster in threadgroups of 128 than of 256
_LONG_ROW_BYTES = 64 << 10  # a longer row is worth the largest threadgroup
_CHUNK_BYTES = 512 << 10  # a threadgroup with more to read can outlast the rest by over 8 us
_SECTOR_BYTES, _LINE_BYTES = 32, 128  # the least that a load brings into the cache, and the most
_MAX_SPLITS = 8192  # one threadgroup merges them


class Problem(NamedTuple):
    outputs: int
    length: int  # elements behind each output
    inner: int  # how many outputs are neighbours in memory, as columns are, or 1
    itemsize: int
    runs: int = 1  # the contiguous pieces of a row


class Plan(NamedTuple):
    """How threads share the work. Every plan gives the same answer."""

    lanes: int  # threads of a threadgroup that share one output: a power of two
    tile: int  # rows, or threads across columns, in a threadgroup: a power of two
    splits: int = 1  # threadgroups that share one output; above 1, a second launch merges them
    columns: int = 0  # columns a thread, or 0 for the row traversal
    # The lanes and columns of the other traversal, for an input whose strides favour that one.
    other: "Plan | None" = None
    max_groups: int = MAX_GROUPS
    count_bits: int = 32  # width of an output's position


def plan_reduction(problem: Problem, device: Device, host_bound: bool = False) -> Plan:
    if problem.inner > 1:
        plan = _plan_columns(problem, device)
    else:
        split_bytes = max(_split_bytes(problem, device), host_bound * device.launch_bytes)
        plan = _plan_rows(problem, device, split_bytes)
    # The wrong traversal wastes most of each cache line, which a small input does not feel.
    if problem.outputs > 1 and not _is_small(problem, device):
        other = (
            _rows_instead(problem, plan)
            if plan.columns
            else _columns_instead(problem, plan, device)
        )
        plan = plan._replace(other=other)
    return plan._replace(count_bits=64) if problem.outputs >= 2**31 else plan


def plan_merge(outputs: int, splits: int) -> Plan:
    lanes = min(ceil_power_of_two(ceil_div(splits, _LOADS)), THREADS)
    # A few outputs take a simdgroup each, which merges in fewer steps than part of one does.
    return _rows(max(lanes, SIMD_SIZE) if outputs <= 1024 else lanes, outputs)


def _split_bytes(problem: Problem, device: Device) -> int:
    """What one threadgroup reads in the 2 us that a second launch takes.

    It is half as much where each load takes a division, or holds the most elements.
    """
    slow = problem.runs > 1 or problem.itemsize == 1
    return (8 if slow else 16) * PACK_BYTES * device.max_threads


def _plan_rows(problem: Problem, device: Device, split_bytes: int) -> Plan:
    rows, packs = problem.outputs, _loads_a_row(problem)
    row_bytes = packs * PACK_BYTES
    if row_bytes > split_bytes and 2 * rows * device.max_threads < device.threads:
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
    if lanes > THREADS and (rows < 2 * device.cores or row_bytes > _LONG_ROW_BYTES):
        return Plan(device.max_threads, 1, min(ceil_div(row_bytes, _CHUNK_BYTES), _MAX_SPLITS))
    if lanes > THREADS and (rows < 8 * device.cores or packs >= 2 * _LOADS * THREADS):
        return Plan(THREADS, 1)
    # A second round of loads costs many rows less than a first that is half empty: up to 15%.
    if lanes >= SIMD_SIZE and rows >= 8 * device.cores:
        lanes = min(floor_power_of_two(packs // _LOADS), _MIN_THREADS)
    # A small problem waits on latency, and idle lanes shorten the wait.
    while lanes < min(max(packs, SIMD_SIZE), _MIN_THREADS) and 8 * rows * lanes <= device.threads:
        lanes *= 2
    return _rows(lanes, rows)


def _rows(lanes: int, rows: int) -> Plan:
    threads = min(max(ceil_power_of_two(rows) * lanes, SIMD_SIZE), _MIN_THREADS)
    return Plan(lanes, max(threads // lanes, 1))


def _loads_a_row(problem: Problem) -> int:
    width, run = PACK_BYTES // problem.itemsize, problem.length // problem.runs
    if problem.runs == 1 or run % width == 0:
        return ceil_div(problem.length, width)
    # About a pack's worth of each misaligned run is read one element at a time.
    return problem.runs * min(run // width + width, run)


def _plan_columns(problem: Problem, device: Device) -> Plan:
    small = _is_small(problem, device)
    # A core for each of a few tall columns is as quick as a split, and suits their transpose too.
    rounds = ceil_div(problem.length, _LOADS * THREADS)
    if small and problem.outputs <= device.cores and 1 < rounds <= 12:
        return Plan(THREADS if rounds == 2 else device.max_threads, 1, columns=1)

    columns = _most_columns(problem)
    if small or (problem.inner % columns and problem.inner < 16 * columns):
        columns = 1
    packs, inner = ceil_div(problem.outputs, columns), ceil_div(problem.inner, columns)
    # Loads narrower than a pack need more threads to keep as many bytes in flight.
    threads = device.threads * (2 if columns * problem.itemsize == PACK_BYTES else 3) // 2
    wanted = max(min(threads // packs, problem.length // _LOADS), 1)

    # A narrower tile wastes part of each cache line, but that beats a second launch.
    tiny = problem.outputs * problem.length <= device.threads
    narrow = min(inner, 1 if tiny else 4 if small else 8)
    lanes = floor_power_of_two(min(wanted, THREADS // narrow))
    splits = 1
    if wanted > 2 * lanes and problem.length > (64 if tiny else 32) * lanes:
        lanes = floor_power_of_two(THREADS // min(inner, 16))
        # The partial states must stay a small share of the input.
        most = problem.length * min(problem.itemsize, 4) // 512
        splits = max(min(wanted // lanes, most, _MAX_SPLITS), 1)
    return Plan(lanes, THREADS // lanes, splits, columns)


def _rows_instead(problem: Problem, plan: Plan) -> Plan:
    threads = plan.lanes * plan.tile
    wanted = ceil_div(problem.length * problem.itemsize, PACK_BYTES * _LOADS * plan.splits)
    lanes = min(ceil_power_of_two(wanted), threads)
    return Plan(lanes, threads // lanes)


def _columns_instead(problem: Problem, plan: Plan, device: Device) -> Plan:
    threads, most = plan.lanes * plan.tile, _most_columns(problem)
    # The splits stay, so a wider tile leaves fewer threadgroups with work. Up to a sector it wastes
    # less of what it loads, which a square root balances. Past that it takes only spare threads.
    shares = problem.outputs * plan.splits
    balanced = isqrt(48 * shares * threads // device.threads)
    width = max(
        min(balanced, 4 * shares // device.cores, _SECTOR_BYTES // problem.itemsize),
        min(shares * threads // device.threads, _LINE_BYTES // problem.itemsize),
        1,
    )
    width = min(width, ceil_power_of_two(problem.outputs))
    columns = most if width >= most else 1
    lanes = min(
        threads // floor_power_of_two(width // columns),
        problem.length // (_LOADS * plan.splits),
        2 * device.threads * columns // shares,
        plan.lanes * columns,  # or the tiles would outnumber the grid
    )
    lanes = floor_power_of_two(max(lanes, 1))
    return Plan(lanes, threads // lanes, columns=columns)


def _most_columns(problem: Problem) -> int:
    return min(4, PACK_BYTES // problem.itemsize)


def _is_small(problem: Problem, device: Device) -> bool:
    return problem.outputs * problem.length <= 8 * device.threads


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def ceil_power_of_two(n: int) -> int:
    return 1 << (n - 1).bit_length()


def floor_power_of_two(n: int) -> int:
    return 1 << (n.bit_length() - 1)
