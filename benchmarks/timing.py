"""Clocks. All times are medians, in microseconds."""

from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.util import find_spec
from itertools import cycle
from statistics import median
from typing import Any

import mlx.core as mx

from .cases import Case
from .libraries import Function, Library

Call = Callable[[], object]


def has_kernel_clock() -> bool:
    """PyTorch's profiler sees every CUDA kernel in the process, MLX's too."""
    return mx.default_device() == mx.gpu and mx.cuda.is_available() and bool(find_spec("torch"))


def copies_to_rotate(case: Case) -> int:
    """One buffer, read again and again, would stay in the cache."""
    return max(1, min(16, (256 << 20) // case.input_bytes))


def rotating_call(library: Library, function: Function, inputs: list[Any]) -> Call:
    """One call and the wait for it. Many calls under one wait would overlap."""
    turns, wait = cycle(inputs), library.wait
    return lambda: wait(function(next(turns)))


def kernel_times(calls: Sequence[Call], repeats: Sequence[int]) -> list[float]:
    """For each call, the time of all its launches added up."""
    torch = import_module("torch")
    marker = torch.zeros(1, device="cuda")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for call, count in zip(calls, repeats, strict=True):
            marker.sin_()
            torch.cuda.synchronize()
            for _ in range(count):
                call()
    events = profile.profiler.kineto_results.events()
    launches: list[list[float]] = []
    for event in sorted(events, key=lambda event: event.start_ns()):
        if event.device_type() != torch.autograd.DeviceType.CUDA:
            continue
        if "sin_kernel" in event.name():
            launches.append([])
        elif launches:
            launches[-1].append(event.duration_ns() / 1e3)
    return [_per_call(times, count) for times, count in zip(launches, repeats, strict=True)]


def _per_call(launches: list[float], calls: int) -> float:
    each = round(len(launches) / calls)
    return median(sum(launches[i : i + each]) for i in range(0, len(launches), each))
