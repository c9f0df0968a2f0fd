"""A backend for code without transform rules, which keeps the cost of a call low."""

import threading
from collections.abc import Callable
from functools import lru_cache, partial

import mlx.core as mx

from .base import Search, Shape, Stream
from .transforms import Function, empty_results, with_rules

Prepare = Callable[[Shape, mx.Dtype, Search, Stream], Function]


class ReplayBackend(threading.local):
    """Runs the functions that `prepare` makes for searches with a non-empty result.

    `mx.compile` replays a recorded graph in a sixth of the time that building it with its rules
    takes, and steps aside under any transform. Each thread has its own functions, because MLX
    forgets a deleted one only in the thread that called it last.
    """

    def __init__(self, name: str, prepare: Prepare) -> None:
        self.name = name
        self._prepare = prepare
        # Bounded, because a length that grows with every token never repeats.
        self._function = lru_cache(maxsize=256)(self._make_function)

    def search(self, a: mx.array, search: Search, stream: Stream) -> list[mx.array]:
        return self._function(a.shape, a.dtype, search, stream)(a)

    arg_reduce = top_k = search

    def _make_function(
        self, shape: Shape, dtype: mx.Dtype, search: Search, stream: Stream
    ) -> Function:
        run: Function = partial(empty_results, search, stream)
        if 0 not in search.result_shape(shape):
            run = self._prepare(shape, dtype, search, stream)
        return mx.compile(with_rules(run, self.search, search, stream))
