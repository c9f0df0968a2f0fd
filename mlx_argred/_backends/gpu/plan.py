"""The planner: a pure function from a problem and a device to the shape of its launches."""

from typing import NamedTuple

from .devices import Device

SIMD_SIZE = 32
PACK_BYTES = 16
THREADS = 256


class Problem(NamedTuple):
    outputs: int
    length: int  # elements behind each output
    inner: int  # size of a kept axis that lies after the reduced ones, or 1
    itemsize: int


class Plan(NamedTuple):
    """How threads share the work. Every plan gives the same answer."""

    lanes: int  # threads of a threadgroup that share one output: a power of two
    tile: int  # rows, or packs of columns, in a threadgroup
    splits: int = 1  # threadgroups that share one output; above 1, a second launch merges them
    columns: int = 0  # neighbouring columns a thread, or 0 for the row traversal
    max_groups: int = 1 << 20  # past this many tiles, each threadgroup takes several
    count_bits: int = 32  # width of an output's position


def plan_reduction(problem: Problem, device: Device) -> Plan:
    plan = _plan_columns(problem, device) if problem.inner > 1 else _plan_rows(problem, device)
    return plan._replace(count_bits=64) if problem.outputs >= 2**31 else plan


def plan_merge(splits: int) -> Plan:
    lanes = min(ceil_power_of_two(ceil_div(splits, 4)), THREADS)
    lanes = max(lanes, SIMD_SIZE)
    return Plan(lanes, 1)


def _plan_rows(problem: Problem, device: Device) -> Plan:
    packs = ceil_div(problem.length * problem.itemsize, PACK_BYTES)
    lanes = min(ceil_power_of_two(ceil_div(packs, 4)), THREADS)
    splits = 1
    if packs * PACK_BYTES > device.split_bytes:
        splits = max(
            1, min(device.threads // (problem.outputs * lanes), ceil_div(packs, 4 * lanes))
        )
    return Plan(lanes, THREADS // lanes, splits)


def _plan_columns(problem: Problem, device: Device) -> Plan:
    columns = min(4, PACK_BYTES // problem.itemsize)
    if problem.inner % columns:
        columns = 1
    packs = problem.outputs // columns
    wanted = max(1, min(device.threads // packs, problem.length // 4))
    narrowest = min(problem.inner // columns, SIMD_SIZE)
    lanes = floor_power_of_two(min(wanted, THREADS // narrowest))
    return Plan(lanes, THREADS // lanes // narrowest * narrowest, wanted // lanes, columns)


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def ceil_power_of_two(n: int) -> int:
    return 1 << (n - 1).bit_length()


def floor_power_of_two(n: int) -> int:
    return 1 << (n.bit_length() - 1)
