"""Speculative decoding in which the draft and the target draw with the same noise.

A draft token is accepted only if the target draws it too. Our noise depends on nothing but the key
and the token, so with one key for each position in the text, similar models mostly agree. The keys
are those that a run without a draft would take from the random state, so the text is that run's.
"""

from collections.abc import Callable
from typing import Any

import mlx.core as mx

from .._core.mlx_quirks import next_key
from .sampler import OwnSampler


class SharedNoise:
    """A sampler that knows which position in the text each of its calls is for.

    In each round, the draft and then the target draw for consecutive positions, starting with the
    first that has no token yet.
    """

    def __init__(self, sampler: OwnSampler) -> None:
        self._sampler = sampler
        self._keys: list[mx.array] = []  # from that first position on
        self._drawn = 0  # by the model that ran last, in this round
        self._last: object = None

    def watching(self, model: Any) -> "_Watched":
        return _Watched(model, self._note_call)

    def accept(self) -> None:
        """One more position has its token."""
        del self._keys[0]
        self._last = None

    def __call__(self, logprobs: mx.array) -> mx.array:
        start, self._drawn = self._drawn, self._drawn + len(logprobs)
        self._keys += [next_key(None) for _ in range(self._drawn - len(self._keys))]
        keys = self._keys[start : self._drawn]
        return self._sampler(logprobs, keys[0] if len(keys) == 1 else mx.stack(keys))

    def _note_call(self, model: object) -> None:
        if model is not self._last:
            self._last, self._drawn = model, 0


class _Watched:
    """A model that reports each of its calls."""

    def __init__(self, model: Any, report: Callable[[object], None]) -> None:
        self._model, self._report = model, report

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        self._report(self)
        return self._model(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)
