"""A drop-in for mlx-lm's `make_sampler`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import SupportsFloat

import mlx.core as mx

from .._core.arguments import integer
from .._dispatch import prepared
from ..argreduce import prepare_arg_reduction
from ..sampling import checked_setting, prepare_draw

Sampler = Callable[[mx.array], mx.array]

_OP = "make_sampler"


@dataclass(frozen=True)
class OwnSampler:
    """A sampler whose settings a batch can read, so as to draw for all its rows at once."""

    temp: float = 0.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0
    min_tokens: int = 1

    def __call__(self, logprobs: mx.array, key: mx.array | None = None) -> mx.array:
        if self.temp == 0:
            return prepared(prepare_arg_reduction, "argmax", logprobs, None, -1, False, True)(
                logprobs
            )[0]
        options = -1, None if key is None else key.ndim, False, True, self.min_tokens
        settings = self.temp, self.top_k, self.top_p, self.min_p
        return prepared(prepare_draw, _OP, logprobs, None, *options, *settings)(logprobs, key)[0]


GREEDY = OwnSampler()


def make_sampler(
    temp: float = 0.0,
    top_p: float = 0.0,
    min_p: float = 0.0,
    min_tokens_to_keep: int = 1,
    top_k: int = 0,
    xtc_probability: float = 0.0,
    xtc_threshold: float = 0.1,
    xtc_special_tokens: Sequence[int] | None = None,
) -> Sampler:
    """A sampler with the distribution of `mlx_lm.sample_utils.make_sampler`.

    That one filters the untempered distribution and applies the temperature last.

    Args:
        temp: The temperature. 0 is greedy, whatever the other settings are.
        top_p, min_p, min_tokens_to_keep, top_k: As in mlx-lm.
        xtc_probability, xtc_threshold, xtc_special_tokens: With XTC on, you get mlx-lm's sampler.

    Returns:
        A function from log-probabilities to tokens. Equal settings give the same object, because
        unpatched mlx-lm samples a batch at once only when its rows share one.

    Example:
        >>> mlx_argred.lm.make_sampler(0.7, top_k=1)(mx.array([[-3.0, -0.1, -3.0]])).tolist()
        [1]
    """
    temp = _number("temp", temp)
    if temp == 0:
        return GREEDY
    top_p, min_p = _number("top_p", top_p), _number("min_p", min_p)
    xtc_probability = _number("xtc_probability", xtc_probability)
    if xtc_probability > 0:
        xtc = (xtc_probability, xtc_threshold, tuple(xtc_special_tokens or ()))
        return _xtc_sampler(temp, top_p, min_p, min_tokens_to_keep, top_k, *xtc)
    if not min_p:
        min_tokens_to_keep = 1
    if integer(_OP, "min_tokens_to_keep", min_tokens_to_keep) < 1:
        raise ValueError(
            f"[{_OP}] min_tokens_to_keep must be at least 1 but got {min_tokens_to_keep}."
        )
    # mlx-lm reads these values as "off".
    top_k = integer(_OP, "top_k", top_k) if _number("top_k", top_k) > 0 else 0
    top_p = top_p if 0 < top_p < 1 else 1.0
    if 0 < top_k < min_tokens_to_keep:  # min-p then removes nothing that top-k would leave
        min_p = 0.0
    return _sampler(temp, top_k, top_p, min_p, min_tokens_to_keep if min_p else 1)


def _number(name: str, value: float) -> float:
    if not isinstance(value, SupportsFloat):
        raise TypeError(f"[{_OP}] {name} must be a number but got {value!r}.")
    return float(value)


@lru_cache(maxsize=1024)
def _sampler(temp: float, top_k: int, top_p: float, min_p: float, min_tokens: int) -> Sampler:
    return OwnSampler(
        checked_setting(_OP, "temperature", temp),
        int(checked_setting(_OP, "top_k", top_k)),
        checked_setting(_OP, "top_p", top_p),
        checked_setting(_OP, "min_p", min_p),
        min_tokens,
    )


@lru_cache(maxsize=1024)
def _xtc_sampler(*settings: object) -> Sampler:
    from .internals.generation import stock_sampler

    *numbers, special_tokens = settings
    return stock_sampler(*numbers, list(special_tokens))  # type: ignore[call-overload]
