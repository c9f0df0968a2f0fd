"""A backend for code without transform rules, which keeps the cost of a call low."""

import threading
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Protocol

import mlx.core as mx

from .base import Request, Sampling, Shape, Stream
from .sampling_rules import Draw, no_tokens, with_sampling_rules
from .transforms import Function, empty_results, with_rules


class Launcher(Protocol):
    """Makes a function for inputs of one shape and dtype, where the result is not empty."""

    def prepare(
        self, shape: Shape, dtype: mx.Dtype, request: Request, stream: Stream
    ) -> Function: ...

    def sample(self, shape: Shape, dtype: mx.Dtype, request: Sampling, stream: Stream) -> Draw: ...


class ReplaySampler(threading.local):
    """Runs the draws that `launch` makes, as `Launcher.sample` does.

    `mx.compile` replays a recorded graph faster than Python builds it with its rules, and steps
    aside under any transform. Each thread has its own functions, because MLX forgets a deleted one
    only in the thread that called it last.
    """

    def __init__(self, launch: Callable[[Shape, mx.Dtype, Sampling, Stream], Draw]) -> None:
        self._launch = launch
        self._draw = lru_cache(maxsize=256)(self._make_draw)

    def sample(
        self, arrays: Sequence[mx.array], request: Sampling, stream: Stream
    ) -> list[mx.array]:
        return self._draw(arrays[0].shape, arrays[0].dtype, request, stream)(arrays)

    def _make_draw(self, shape: Shape, dtype: mx.Dtype, request: Sampling, stream: Stream) -> Draw:
        run: Draw = partial(no_tokens, request, stream)
        if 0 not in shape:
            run = self._launch(shape, dtype, request, stream)
        return mx.compile(with_sampling_rules(run, self.sample, request, stream))


class ReplayBackend(ReplaySampler):
    """Runs the other requests of a launcher in the same way as its draws."""

    def __init__(self, name: str, launcher: Launcher) -> None:
        super().__init__(launcher.sample)
        self.name = name
        self._launcher = launcher
        # Bounded, because a length that grows with every token never repeats.
        self._function = lru_cache(maxsize=256)(self._make_function)

    def run(self, a: mx.array, request: Request, stream: Stream) -> list[mx.array]:
        return self._function(a.shape, a.dtype, request, stream)(a)

    arg_reduce = top_k = fold = run

    def _make_function(
        self, shape: Shape, dtype: mx.Dtype, request: Request, stream: Stream
    ) -> Function:
        run: Function = partial(empty_results, request, stream)
        if 0 not in shape + request.result_shape(shape):
            run = self._launcher.prepare(shape, dtype, request, stream)
        return mx.compile(with_rules(run, self.run, request, stream))
