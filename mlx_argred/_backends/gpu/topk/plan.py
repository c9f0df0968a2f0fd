"""The planner for top-k."""

from math import isqrt
from typing import Literal, NamedTuple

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

_SHORT_LENGTH = 16 * SIMD_SIZE
_SHORT_K = 64
_SMALL_K = 256
_MAX_TILE_THREADS = 1 << 22  # a row, so that their threadgroups fit on the grid's y axis


class TopKPlan(NamedTuple):
    """How a top-k is found. Every plan gives the same answer.

    - "short": `threads` lanes hold a row in their registers, `items` elements each.
    - "tournament": a simdgroup of `threads` lanes finds one result at a time.
    - "unsorted": a threadgroup holds a row in its registers, and selects without sorting.
    - "select": a threadgroup of `threads` selects from a row and sorts, `items` entries a thread.
    - "select-merge": it only selects. Later launches sort runs of that many entries and merge them.
    - "merge": they do so for the whole row.
    """

    method: Literal["short", "tournament", "unsorted", "select", "select-merge", "merge"]
    threads: int
    items: int
    tile_packs: int = 0  # if not 0, a first launch finds the best of each tile of this many packs
    tile_lanes: int = 1  # threads that share a tile there
    max_groups: int = MAX_GROUPS
    count_bits: int = 32
    slack: float = 0.25  # a "select-merge" may leave this share of k more, which saves it passes

    @property
    def max_tiles(self) -> int:
        """The most that a "select" lists, which bounds its k. 2560 is what fits CUDA's 48 KB."""
        return min(self.threads * self.items, 2560)


def with_slack(k: int) -> int:
    """Room for k entries and some more. An exact threshold would take more passes to find."""
    return k + k // 2 + 16


def plan_top_k(problem: Problem, k: int, device: Device, is_sorted: bool = True) -> TopKPlan:
    plan = _plan(problem, k, device, is_sorted)
    # Use 64-bit indexing if the launch can reach 2^31 threadgroups.
    groups = problem.outputs * (
        ceil_div(problem.length, plan.threads) if "merge" in plan.method else 1
    )
    return plan._replace(count_bits=64) if groups >= 2**31 else plan


def _plan(problem: Problem, k: int, device: Device, is_sorted: bool) -> TopKPlan:
    length = problem.length
    if _suits_a_tournament(problem, k, device):
        return TopKPlan("tournament", SIMD_SIZE, 1)
    most_k = _SHORT_K // 2 if _has_few_rows(problem, device) and length > _SHORT_K else _SHORT_K
    if length <= _SHORT_LENGTH and k <= most_k:
        return _plan_short(problem, device)
    if not is_sorted and (plan := _plan_unsorted(problem, k, device)):
        return plan
    if _sorts_faster(problem, k, device) and (plan := _plan_whole_rows(problem, device)):
        return plan
    plan = _threadgroup(problem, k, device)
    if k <= plan.max_tiles:
        # Longer rows with a large k grow by a token at a time, so they keep to one set of kernels.
        # With too few threads for a tight estimate, a direct pass costs more.
        reach = 128 * device.max_threads if 2 * k <= plan.threads else 16 << 10
        direct = length <= 4 * _SMALL_K or (k <= _SMALL_K and length * problem.itemsize <= reach)
        return plan if direct else _with_tiles(plan, problem, k)
    # Merging spreads a row over many threadgroups, which pays until they are over two a core.
    sorter = _threadgroup(problem._replace(outputs=device.threads), k, device)
    runs = problem.outputs * ceil_div(length, sorter.threads * sorter.items)
    is_large = 10 * problem.outputs >= device.cores and runs > 2 * device.cores
    if problem.outputs * length <= 4 * device.threads or (2 if is_large else 16) * k > length:
        return sorter._replace(method="merge")
    has_tiles = 8 * k <= length
    if is_large and device.max_threads > THREADS and problem.itemsize < 8:
        # On an H100, only many rows without tiles are faster in the smaller threadgroups.
        is_wide = has_tiles or problem.outputs <= device.cores
        plan = TopKPlan("select", 1024, 5) if is_wide else TopKPlan("select", 512, 9, slack=0.125)
    plan = plan._replace(method="select-merge")
    return _with_tiles(plan, problem, k) if has_tiles else plan


def _suits_a_tournament(problem: Problem, k: int, device: Device) -> bool:
    """Its rounds run in turn, so other rows must fill the time. A long row leaves the cache."""
    if _has_few_rows(problem, device) or problem.length <= _SHORT_LENGTH // 2:
        return False
    if problem.length > 8192:  # so few rounds seldom read anything again
        return k <= 4 and problem.length <= 32768 and problem.outputs >= 15 * device.cores
    most_k = 64 if problem.outputs >= 8 * device.cores else 16
    if problem.length <= _SHORT_LENGTH:
        return 8 * k <= most_k
    return k * max(ceil_div(problem.length, SIMD_SIZE**2) ** 2, 4) <= 4 * most_k


def _plan_unsorted(problem: Problem, k: int, device: Device) -> TopKPlan | None:
    """Its time does not depend on k, so a selection that sorts is faster for a small one."""
    length, wide = problem.length, problem.itemsize == 8
    if 12 * k < length:
        return None
    if length <= 1024:
        return TopKPlan("unsorted", 128, 8)
    roomy = device.max_threads > THREADS
    most_threads = (512 if wide else 1024) if roomy else THREADS
    if (threads := ceil_power_of_two(ceil_div(length, 16))) <= most_threads:
        return TopKPlan("unsorted", threads, 16)
    return TopKPlan("unsorted", THREADS, 32) if length <= 32 * THREADS and not wide else None


def _sorts_faster(problem: Problem, k: int, device: Device) -> bool:
    """Whether sorting a row in one threadgroup beats selecting from it."""
    length = problem.length
    if problem.itemsize == 1 and k > _SHORT_K:  # ties crowd the bins of a selection
        return length <= 4 * max(k, _SMALL_K)
    if _has_few_rows(problem, device):
        return 2 * problem.outputs > device.cores and 2 * k >= length > _SHORT_LENGTH
    return length <= _SHORT_LENGTH or (4 if length <= 2048 else 2) * k >= length


def _plan_whole_rows(problem: Problem, device: Device) -> TopKPlan | None:
    """A sort in one launch, if a row fits a threadgroup."""
    most_items, most_threads = (7, THREADS) if problem.itemsize == 8 else (9, device.max_threads)
    if problem.length > most_items * most_threads:
        return None
    if 2 * problem.outputs <= device.cores:  # a growing row keeps to two kernels
        items = 3 if problem.length <= 3 * most_threads else most_items
        return TopKPlan("merge", most_threads, items)
    threads = max(ceil_power_of_two(ceil_div(problem.length, most_items)), SIMD_SIZE)
    return TopKPlan("merge", threads, ceil_div(problem.length, threads) | 1)


def _has_few_rows(problem: Problem, device: Device) -> bool:
    """Few rows wait on latency and want many threads. Many rows want many threadgroups a core."""
    return problem.outputs <= 2 * device.cores


def _threadgroup(problem: Problem, k: int, device: Device) -> TopKPlan:
    few, wide = _has_few_rows(problem, device), problem.itemsize == 8
    roomy = device.max_threads > THREADS
    if k <= _SMALL_K:
        if few and roomy:
            return TopKPlan("select", 512, 1)
        short = not few and k <= 64 and problem.length * problem.itemsize <= 16 << 10
        return TopKPlan("select", 128 if short else THREADS, 3)
    items = ceil_div(with_slack(k), THREADS) | 1
    if not roomy:
        # A core has 60 KB, by published figures, and many rows want three threadgroups on each.
        # Few rows take as many entries as one threadgroup's memory holds.
        most = (5 if wide else 9) if problem.outputs <= device.cores else (3 if wide else 5)
        return TopKPlan("select", THREADS, most if few else min(items, most))
    if not few and items <= (5 if wide else 7):
        return TopKPlan("select", THREADS, items)
    # As many entries as threadgroup memory holds.
    return (
        TopKPlan("select", 1024, 3)
        if few and not wide
        else TopKPlan("select", 512, 3 if wide else 7)
    )


def _plan_short(problem: Problem, device: Device) -> TopKPlan:
    items = max(ceil_power_of_two(ceil_div(problem.length, SIMD_SIZE)), 4)
    # A whole simdgroup finds its best in fewer steps than part of one does.
    if problem.length > 2 * SIMD_SIZE or problem.outputs * SIMD_SIZE <= device.threads:
        return TopKPlan("short", SIMD_SIZE, items)
    return TopKPlan("short", ceil_power_of_two(ceil_div(problem.length, 8)), 8)


def _with_tiles(plan: TopKPlan, problem: Problem, k: int) -> TopKPlan:
    # The second launch reads every tile's best and then k tiles, which a square root balances.
    balanced = floor_power_of_two(2 * isqrt(problem.length // k))
    # The tiles' best must stay small beside the input or the output.
    smallest = max(
        min(32, ceil_div(problem.length, 16 * k)), ceil_div(problem.length, _MAX_TILE_THREADS)
    )
    tile_length = max(balanced, ceil_power_of_two(smallest))
    packs = max(tile_length * problem.itemsize // PACK_BYTES, 1)
    lanes = max(packs // 4, min(packs // 2, 4), 1)
    room = floor_power_of_two(_MAX_TILE_THREADS // ceil_div(problem.length, tile_length))
    return plan._replace(tile_packs=packs, tile_lanes=min(lanes, SIMD_SIZE, room))
