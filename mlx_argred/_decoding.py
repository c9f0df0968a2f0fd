"""Samplers for a decoding loop, where even a cached call costs a step up to 60 us of Python."""

import threading
from collections.abc import Callable
from functools import lru_cache, wraps

import mlx.core as mx

from ._backends import backend, choice
from ._backends.base import Shape
from ._backends.replay import CACHED_FUNCTIONS, always_traced

Sampler = Callable[[mx.array], mx.array]
_Recording = Callable[[mx.array, mx.array], mx.array | None]


def compiled_sampler(sampler: Sampler, draws: bool = False) -> Sampler:
    """`sampler` under `mx.compile`, which captures the random state if it `draws`."""

    @wraps(sampler)
    def compiled(logprobs: mx.array) -> mx.array:
        if choice.backend is None and type(logprobs) is mx.array:
            tokens = _recordings.of(sampler, draws, logprobs.shape)(logprobs, always_traced())
            if tokens is not None:
                return tokens
            _recordings.raise_any_error()
        return sampler(logprobs)

    return compiled


class _Recordings(threading.local):
    """A function for each shape, since a compiled function never forgets one."""

    def __init__(self) -> None:
        self.of = lru_cache(CACHED_FUNCTIONS)(self._record)
        self._errors: list[BaseException] = []

    def raise_any_error(self) -> None:
        if self._errors:
            self.of.cache_clear()
            raise self._errors.pop()

    def _record(self, sampler: Sampler, draws: bool, shape: Shape) -> _Recording:
        """It gives None after an error, and in place of stock ops, which MLX would fuse."""

        def record(logprobs: mx.array, tracer: mx.array) -> mx.array | None:
            try:
                return None if backend() == "stock" else sampler(logprobs)
            except BaseException as error:  # on its way out, it would ruin the captured state
                self._errors.append(error)
                return None

        state = mx.random.state if draws else None
        return mx.compile(record, state, state)


_recordings = _Recordings()
