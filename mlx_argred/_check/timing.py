"""Times everyday calls beside stock MLX, on this machine's default device."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from time import perf_counter
from typing import Any

import mlx.core as mx

from .._backends import backend
from ..argreduce import argmax
from ..reduce import logsumexp, sum
from ..sampling import sample
from ..topk import argtopk

_VOCABULARY = 151936
_Op = Callable[[mx.array], Any]


def _top(k: int) -> tuple[_Op, _Op]:
    return partial(argtopk, k=k), lambda a: mx.argpartition(a, -k)[..., -k:]


def _along(ours: Callable[..., Any], stock: Callable[..., Any], axis: int) -> tuple[_Op, _Op]:
    return partial(ours, axis=axis), partial(stock, axis=axis)


# Each with the shape of its bfloat16 input, our op and MLX's.
_CALLS: dict[str, tuple[tuple[int, int], _Op, _Op]] = {
    "argmax": ((1, _VOCABULARY), *_along(argmax, mx.argmax, -1)),
    "logsumexp": ((32, _VOCABULARY), *_along(logsumexp, mx.logsumexp, -1)),
    "sum, axis 0": ((2048, 2048), *_along(sum, mx.sum, 0)),
    "top 8": ((1024, 256), *_top(8)),
    "top 50": ((1, _VOCABULARY), *_top(50)),
    "sample": ((1, _VOCABULARY), sample, mx.random.categorical),
}


def report_speed() -> int:
    """Prints a table, and returns the exit status."""
    print(f"\nOne call on {backend()} and the wait for it. The first call also compiles.")
    print(f"{'bfloat16':32}{'ours, us':>10}{'MLX, us':>10}{'first call, s':>15}")
    for name, (shape, *ops) in _CALLS.items():
        print(f"{f'{name}, {shape[0]} x {shape[1]}':32}", end="", flush=True)
        mx.eval(a := mx.random.normal(shape).astype(mx.bfloat16))
        calls = [partial(_finish, op, a) for op in ops]
        start = perf_counter()
        calls[0]()
        first = perf_counter() - start
        calls[1]()
        ours, stock = wall_times(calls, 0.1)
        print(f"{ours:10.0f}{stock:10.0f}{first:15.3f}")
    return 0


def _finish(op: _Op, a: mx.array) -> None:
    mx.eval(op(a))


def wall_times(
    calls: Sequence[Callable[[], object]], seconds: float, rounds: int = 4
) -> list[float]:
    """Median microseconds. The calls take turns, so that a slow spell falls on all of them."""
    samples: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, times in zip(calls, samples, strict=True):
            end = perf_counter() + seconds / rounds
            while (start := perf_counter()) < end:
                call()
                times.append(perf_counter() - start)
    return [median(times) * 1e6 for times in samples]
