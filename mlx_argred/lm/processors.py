"""mlx-lm's logits processors, labelled with what they do so that a batch can do it for all rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import mlx.core as mx

from .._core.requests import PENALTIES

Processor = Callable[[mx.array, mx.array], mx.array]

# In the order in which they apply.
KINDS = ("bias", *PENALTIES)


@dataclass(frozen=True, eq=False)
class KnownProcessor:
    """Called on its own it is mlx-lm's, which for one row takes fewer launches than `penalize`."""

    own: Processor
    kind: str
    value: Any  # a penalty, or a bias by token
    window: int = 0  # how many of the last tokens a penalty sees, or 0 for all

    def __call__(self, tokens: mx.array, logits: mx.array) -> mx.array:
        return self.own(tokens, logits)


def split_known(
    processors: Sequence[Processor],
) -> tuple[dict[str, KnownProcessor], Sequence[Processor]]:
    """The leading processors that follow the order of KINDS, by kind, and all the others."""
    known: dict[str, KnownProcessor] = {}
    still_possible: Sequence[str] = KINDS
    for processor in processors:
        if type(processor) is not KnownProcessor or processor.kind not in still_possible:
            break
        known[processor.kind] = processor
        still_possible = KINDS[KINDS.index(processor.kind) + 1 :]
    return known, processors[len(known) :]
