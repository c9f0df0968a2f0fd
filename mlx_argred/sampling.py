"""Drawing a token from each row of logits, with temperature, top-k, top-p and min-p."""

from collections.abc import Callable
from math import inf, prod
from numbers import Real
from typing import Any, NamedTuple

import mlx.core as mx

from ._core.arguments import check_real, indexed_axes, integer, per_row
from ._core.dtypes import FLOAT32_MAX, FLOAT32_TINY
from ._core.mlx_quirks import next_key
from ._core.requests import MAX_LENGTH, SETTINGS, Function, Sampling, Shape, Stream
from ._dispatch import PER_ROW, Call, prepared

Settings = tuple[float | mx.array, ...]

_RANGES: dict[str, tuple[str, Callable[[float], bool]]] = {
    "temperature": (
        "at least 0, and within float32's range",
        lambda value: 0 <= value <= FLOAT32_MAX or value == inf,
    ),
    "top_k": ("at least 0", lambda value: value >= 0),
    "top_p": ("above 0 and at most 1", lambda value: 0 < value <= 1),
    "min_p": ("from 0 to 1", lambda value: 0 <= value <= 1),
}


class TokensAndLogprobs(NamedTuple):
    """The uint32 tokens, and the float32 log-softmax of the untouched logits at each."""

    tokens: mx.array
    logprobs: mx.array


def sample(
    logits: mx.array,
    /,
    *,
    temperature: float | mx.array = 1.0,
    top_k: int | mx.array = 0,
    top_p: float | mx.array = 1.0,
    min_p: float | mx.array = 0.0,
    axis: int = -1,
    key: mx.array | None = None,
    stream: Stream = None,
) -> mx.array:
    """Draws a token from each row of logits.

    The four settings apply in the order below. Each is a number, or an array with one value a row.

    Args:
        logits: Scores in any real dtype, which need not be normalised.
        temperature: Divides the logits. 0 gives `argmax`.
        top_k: Keeps this many of the best tokens. 0 is off.
        top_p: Keeps each token whose betters hold less than this share of the mass. 1 is off.
        min_p: Keeps each token with at least this share of the best one's probability. 0 is off.
        axis: The axis of the tokens.
        key: One MLX key, or one a row. None uses the global random state.
        stream: Where to run. None is the default stream.

    Returns:
        The uint32 tokens, in the shape of `logits` without `axis`.

    Example:
        >>> mlx_argred.sample(mx.array([[0.0, 9.0, 1.0]]), temperature=0.7, top_p=0.9).tolist()
        [1]
    """
    return draw("sample", logits, (temperature, top_k, top_p, min_p), axis, key, stream)[0]


def sample_with_logprobs(
    logits: mx.array,
    /,
    *,
    temperature: float | mx.array = 1.0,
    top_k: int | mx.array = 0,
    top_p: float | mx.array = 1.0,
    min_p: float | mx.array = 0.0,
    axis: int = -1,
    key: mx.array | None = None,
    stream: Stream = None,
) -> TokensAndLogprobs:
    """The tokens of `sample`, and their log-probabilities.

    Args:
        logits, temperature, top_k, top_p, min_p, axis, key, stream: As in `sample`.

    Returns:
        `(tokens, logprobs)`: the float32 log-softmax of the untouched logits at each token.

    Example:
        >>> mlx_argred.sample_with_logprobs(mx.array([-mx.inf, 3.0])).logprobs.item()
        0.0
    """
    settings = (temperature, top_k, top_p, min_p)
    return TokensAndLogprobs(
        *draw("sample_with_logprobs", logits, settings, axis, key, stream, with_logprobs=True)
    )


def draw(
    op: str,
    logits: mx.array,
    settings: Settings,
    axis: int = -1,
    key: mx.array | None = None,
    stream: Stream = None,
    *,
    with_logprobs: bool = False,
    filter_first: bool = False,
    min_tokens: int = 1,
) -> list[mx.array]:
    """Check everything, and only then touch the random state."""
    key_rank = None if key is None else getattr(key, "ndim", 0)
    numbers = [PER_ROW if isinstance(value, mx.array) else value for value in settings]
    options = axis, key_rank, with_logprobs, filter_first, min_tokens
    return prepared(prepare_draw, op, logits, stream, *options, *numbers)(logits, key, settings)


def prepare_draw(
    call: Call,
    axis: int,
    key_rank: int | None,
    with_logprobs: bool,
    filter_first: bool,
    min_tokens: int,
    *numbers: Any,
) -> Function:
    op, shape, dtype, stream, backend = call
    check_real(op, dtype)
    (axis,) = indexed_axes(op, shape, integer(op, "axis", axis))
    rows = shape[:axis] + shape[axis + 1 :]
    checked = [
        None if value is PER_ROW else checked_setting(op, name, value)
        for name, value in zip(SETTINGS, numbers, strict=True)
    ]
    arrays = [(place, name) for place, name in enumerate(SETTINGS) if checked[place] is None]
    request = Sampling(
        rows_a_key=max(min(prod(rows), MAX_LENGTH), 1) if key_rank in (None, 1) else 1,
        key_is_global=key_rank is None,
        with_logprobs=with_logprobs,
        filter_first=filter_first,
        min_tokens=min(min_tokens, MAX_LENGTH),
    )
    is_float = mx.issubdtype(dtype, mx.floating)
    of_rows = Call(op, (*rows, shape[axis]), dtype if is_float else mx.float32, stream, backend)
    sampler = of_rows.function(request, (None, None, *checked))

    def run(logits: mx.array, key: mx.array | None, settings: Any = ()) -> list[mx.array]:
        others = [
            per_row(op, name, settings[place], rows, SETTINGS[name], stream)
            for place, name in arrays
        ]
        if key is None:
            key = next_key(stream)
        else:
            _check_key(op, key, rows)
        if axis != len(rows):
            logits = mx.moveaxis(logits, axis, -1, stream=stream)
        if not is_float:
            logits = logits.astype(mx.float32, stream=stream)
        return sampler(logits, key, *others)

    return run


def checked_setting(op: str, name: str, value: float) -> float:
    """A checked setting, within the range of its 32 bits."""
    if not isinstance(value, (float, int, Real)):
        raise TypeError(f"[{op}] {name} must be a number or an mx.array but got {value!r}.")
    wanted, in_range = _RANGES[name]
    if not in_range(value):
        raise ValueError(f"[{op}] {name} must be {wanted} but got {value}.")
    if name == "top_k":
        return min(integer(op, name, value), MAX_LENGTH)
    return float(value and max(value, FLOAT32_TINY))


def _check_key(op: str, key: mx.array, rows: Shape) -> None:
    if not isinstance(key, mx.array):
        raise TypeError(f"[{op}] key must be an mx.array from mx.random.key but got {key!r}.")
    if key.dtype != mx.uint32 or key.shape not in ((2,), (*rows, 2)):
        raise ValueError(
            f"[{op}] key must be uint32 with shape (2,), or {(*rows, 2)} for a key a row, but is "
            f"{key.dtype} with shape {key.shape}."
        )
