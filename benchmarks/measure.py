"""One case, checked and timed in every library."""

from time import perf_counter
from typing import Any, NamedTuple

import mlx.core as mx

import mlx_argred
from mlx_argred._check.timing import wall_times

from .cases import F32, Case
from .libraries import Library, Ours
from .timing import copies_to_rotate, has_kernel_clock, kernel_times, rotating_call


class Result(NamedTuple):
    case: Case
    wall: dict[str, float]
    kernel: dict[str, float]  # empty where there is no kernel clock
    first_call: float  # seconds, for ours
    scratch: int  # bytes that ours used beyond its input and results


def measure(case: Case, ours: Ours, peers: list[Library], seconds: float) -> Result:
    mx.clear_cache()
    first_call, scratch = _check(case, ours, peers)
    wall, kernel = _time(case, [ours, *peers], seconds)
    return Result(case, wall, kernel, first_call, scratch)


def read_bandwidth(peers: list[Library], on_gpu: bool) -> float:
    """Bytes a microsecond of the peer that sums a large matrix fastest."""
    case = Case("sum", (65536 if on_gpu else 16384, 4096), F32)
    wall, kernel = _time(case, [peer for peer in peers if peer.on_gpu == on_gpu], 0.2)
    return case.input_bytes / min((kernel or wall).values())


def arithmetic_rate(peers: list[Library], on_gpu: bool) -> float:
    """Float32 operations a microsecond of the peer that multiplies matrices fastest."""
    size = 8192 if on_gpu else 1024
    calls = [
        rotating_call(peer, lambda a: a @ a, peer.load(Case("sum", (size, size), F32), 1))
        for peer in peers
        if peer.on_gpu == on_gpu
    ]
    for call in calls:
        call()
    return 2 * size**3 / min(wall_times(calls, 0.1))


def _time(
    case: Case, libraries: list[Library], seconds: float
) -> tuple[dict[str, float], dict[str, float]]:
    calls = {
        library: rotating_call(library, function, library.load(case, copies_to_rotate(case)))
        for library in libraries
        if (function := library.function(case))
    }
    for call in calls.values():
        call()
    wall = dict(zip(calls, wall_times(list(calls.values()), seconds), strict=True))
    kernel = {}
    if has_kernel_clock():
        on_gpu = [library for library in calls if library.on_gpu]
        repeats = [max(3, min(64, int(seconds * 1e6 / wall[library]))) for library in on_gpu]
        times = kernel_times([calls[library] for library in on_gpu], repeats)
        kernel = {library.name: time for library, time in zip(on_gpu, times, strict=True)}
    return {library.name: time for library, time in wall.items()}, kernel


def _check(case: Case, ours: Ours, peers: list[Library]) -> tuple[float, int]:
    """Compare every library's answer with ours, and give the cost of our first call."""
    function = ours.function(case)
    assert function is not None
    (a,) = ours.load(case, 1)
    mx.synchronize()
    mx.reset_peak_memory()
    before, start = mx.get_active_memory(), perf_counter()
    result = function(a)
    mx.eval(result)
    first_call = perf_counter() - start
    scratch = mx.get_peak_memory() - before - (case.cost.bytes - case.input_bytes)

    if case.op == "sample":  # each library draws its own tokens
        return first_call, max(scratch, 0)
    with mlx_argred.stock_ops():
        answers = {"stock_ops()": ours.op(case)(a, **case.arguments)}
    is_ordered = case.has_indices and dict(case.options).get("sorted", True)
    if is_ordered and not mx.array_equal(_last(answers["stock_ops()"]), _last(result)):
        raise SystemExit(f"{case}: our indices differ from those inside stock_ops()")
    for peer in peers:
        # Some peers add up half types in half precision.
        if (function := peer.function(case)) and (case.has_indices or case.dtype.size != 2):
            answers[peer.name] = function(peer.load(case, 1)[0])
    for name, answer in answers.items():
        if not agree(case, a, result, answer):
            raise SystemExit(f"{case}: our answer differs from that of {name}")
    return first_call, max(scratch, 0)


def _last(result: Any) -> mx.array:
    """The indices of a pair, or the only result, from any library."""
    array = result[1] if isinstance(result, tuple) else result
    if isinstance(array, mx.array):
        return array
    return mx.array(array.reshape(-1).tolist()).reshape(tuple(array.shape))


def agree(case: Case, a: mx.array, our_result: Any, their_result: Any) -> bool:
    ours, theirs = _last(our_result), _last(their_result)
    if case.k is not None and case.has_indices and not mx.array_equal(ours, theirs):
        # Peers break ties across the k-th place as they like, so only the values must agree.
        (axis,) = case.axes
        ours, theirs = (mx.sort(mx.take_along_axis(a, i, axis), axis) for i in (ours, theirs))
    if case.has_indices or not mx.issubdtype(ours.dtype, mx.floating):
        return bool(mx.array_equal(ours, theirs))
    tolerance = 1e-2 if case.dtype.size == 2 else 1e-3
    return bool(
        mx.array_equal(ours, theirs)
        or mx.abs(ours - theirs).max() <= tolerance * (1 + mx.abs(ours).max())
    )
