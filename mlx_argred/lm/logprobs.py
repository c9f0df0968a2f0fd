"""A step's logprobs as rows that answer a server's questions from one read of the whole batch."""

from functools import cached_property
from typing import Any

import mlx.core as mx

from .._core.mlx_quirks import as_subclass
from ..topk import topk_with_indices

# A reader asks for a step's best tokens only once the next step is under way, and would then have
# to wait behind it. So this many later steps work them out in advance.
_STEPS_IN_ADVANCE = 16


class Step:
    """The tokens and logprobs of one step of a batch."""

    _expected_n, _expected_for = 0, 0

    def __init__(self, tokens: mx.array, logprobs: mx.array) -> None:
        self._tokens, self._logprobs = tokens, logprobs
        self._best: tuple[mx.array, ...] = ()
        self._best_lists: list[Any] = []
        if Step.expects_reads():
            Step._expected_for -= 1
            self._best = topk_with_indices(logprobs, min(Step._expected_n, logprobs.shape[1]))
        # For a single row, gathering takes longer than reading the logprob where it is.
        self._drawn = [mx.take_along_axis(logprobs, tokens[:, None], 1)] if len(tokens) > 1 else []

    def rows(self) -> list[mx.array]:
        if not self._drawn and not self._best:
            return [self._logprobs[0]]
        rows = [as_subclass(Row, row) for row in self._logprobs]
        for number, row in enumerate(rows):
            row.origin = self, number
        return list(rows)

    def arrays(self) -> list[mx.array]:
        """What to evaluate along with the rows."""
        return [self._tokens, *self._drawn, *self._best]

    @cached_property
    def drawn(self) -> list[tuple[int, list[float]]]:
        return [
            pair
            for a in self._drawn
            for pair in zip(_listed(self._tokens), _listed(a), strict=True)
        ]

    @classmethod
    def expects_reads(cls) -> bool:
        return cls._expected_for > 0

    @classmethod
    def expect(cls, n: int) -> None:
        cls._expected_n = max(n, cls._expected_n if cls.expects_reads() else 0)
        cls._expected_for = _STEPS_IN_ADVANCE

    def best(self, row: int, n: int) -> tuple[list[float], list[int]]:
        if not self._best or self._best[0].shape[1] < n:
            self._best, self._best_lists = topk_with_indices(self._logprobs, n), []
        self._best_lists = self._best_lists or [_listed(a) for a in self._best]
        values, tokens = self._best_lists
        return values[row][:n], tokens[row][:n]


class Row(mx.array):
    """One row's logprobs. It is an ordinary array, but knows its value at the drawn token."""

    origin: tuple[Step, int] | None = None

    def __getitem__(self, index: Any) -> mx.array:
        if self.origin and type(index) is int and self.origin[0].drawn:
            token, (logprob,) = self.origin[0].drawn[self.origin[1]]
            if index == token:
                return mx.array(logprob, self.dtype)
        return super().__getitem__(index)


def _forgetting(name: str) -> Any:
    def change(row: Row, *arguments: Any) -> Any:
        row.origin = None
        return getattr(mx.array, name)(row, *arguments)

    return change


# A row that is changed in place no longer agrees with its step.
for _name in (
    "setitem",
    "iadd",
    "isub",
    "imul",
    "itruediv",
    "ifloordiv",
    "imod",
    "ipow",
    "imatmul",
):
    setattr(Row, f"__{_name}__", _forgetting(f"__{_name}__"))


def best_of(logprobs: mx.array, n: int) -> tuple[list[float], list[int]]:
    """The `n` best logprobs of one row, best first, and their tokens."""
    n = min(n, logprobs.size)
    Step.expect(n)
    if isinstance(logprobs, Row) and logprobs.origin:
        return logprobs.origin[0].best(logprobs.origin[1], n)
    values, tokens = topk_with_indices(logprobs, n)
    return _listed(values), _listed(tokens)


def _listed(a: mx.array) -> Any:
    return a.tolist()
