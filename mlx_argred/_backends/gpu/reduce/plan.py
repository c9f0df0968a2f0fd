"""The planner for reductions, with or without indices."""

from math import isqrt
from typing import NamedTuple

from ..devices import Device
from ..planning import (
    MAX_GROUPS,
    PACK_BYTES,
    SIMD_SIZE,
    THREADS,
    Problem,
    ceil_div,
    ceil_power_of_two,
    floor_power_of_two,
)

_LOADS = 4  # that a thread keeps in flight
_MIN_THREADS = 128  # many short rows run up to 8% faster in threadgroups of 128 than of 256
_LONG_ROW_BYTES = 64 << 10  # a longer row is worth the largest threadgroup
_CHUNK_BYTES = 512 << 10  # a threadgroup with more to read can outlast the rest by over 8 us
_SECTOR_BYTES, _LINE_BYTES = 32, 128  # the least that a load brings into the cache, and the most
_MAX_SPLITS = 8192  # one threadgroup merges them


class Plan(NamedTuple):
    """How threads share the work. Every plan gives the same answer."""

    lanes: int  # threads of a threadgroup that share one output: a power of two
    across: int  # rows, or threads across columns, in a threadgroup: a power of two
    splits: int = 1  # threadgroups that share one output; above 1, a second launch merges them
    columns: int = 0  # columns a thread, or 0 for the row traversal
    # The lanes and columns of the other traversal, for an input whose strides favour that one.
    other: "Plan | None" = None
    max_groups: int = MAX_GROUPS
    long_rows: bool = False  # compile for threads with much to read, even if the plan has few
    count_bits: int = 32  # width of an output's position


def plan_reduction(problem: Problem, device: Device, decoding: bool = False) -> Plan:
    if decoding and problem.inner == 1:
        return _plan_logits(problem, device)
    if problem.inner > 1:
        plan = _plan_columns(problem, device)
    else:
        plan = _plan_rows(problem, device, _split_bytes(problem, device))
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
    """Half as much is read in that time if each load takes a division, or has the most elements."""
    slow = problem.runs > 1 or problem.itemsize == 1
    return device.split_bytes // 2 if slow else device.split_bytes


def _plan_logits(problem: Problem, device: Device) -> Plan:
    """A decoding loop's rows are contiguous, and it waits for the host sooner than for the GPU.

    Whatever its batch size, it needs one kernel for whole rows and two for split ones.
    """
    plan = _plan_rows(problem, device, max(device.split_bytes, device.launch_bytes))
    return plan._replace(long_rows=True, count_bits=64 if problem.outputs >= 2**31 else 32)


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

    # Fewer threads across waste part of each cache line, but that beats a second launch.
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
    threads = plan.lanes * plan.across
    wanted = ceil_div(problem.length * problem.itemsize, PACK_BYTES * _LOADS * plan.splits)
    lanes = min(ceil_power_of_two(wanted), threads)
    return Plan(lanes, threads // lanes)


def _columns_instead(problem: Problem, plan: Plan, device: Device) -> Plan:
    threads, most = plan.lanes * plan.across, _most_columns(problem)
    # The splits are fixed, so more columns a threadgroup leave fewer threadgroups with work. Up to
    # a sector they waste less of each load, and a square root balances the two. Wider than a
    # sector is worth only threads that would otherwise be idle.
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
        plan.lanes * columns,  # or it would need more threadgroups than the grid has
    )
    lanes = floor_power_of_two(max(lanes, 1))
    return Plan(lanes, threads // lanes, columns=columns)


def _most_columns(problem: Problem) -> int:
    return min(4, PACK_BYTES // problem.itemsize)


def _is_small(problem: Problem, device: Device) -> bool:
    return problem.outputs * problem.length <= 8 * device.threads
