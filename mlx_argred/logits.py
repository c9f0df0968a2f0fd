"""What a server does to a whole batch of logits besides sampling."""

from math import inf, prod
from numbers import Real
from typing import Any

import mlx.core as mx

from ._core.arguments import (
    check_array,
    check_real,
    indexed_axes,
    integer,
    per_row,
    refuse_shapeless,
)
from ._core.requests import Shape, Stream
from ._dispatch import on_stream
from .argreduce import ValuesAndIndices
from .reduce import logsumexp
from .topk import topk_with_indices

# One would do, but this many keep the rows aligned for wide loads.
_SPARE_COLUMNS = 8


def top_logprobs(
    logits: mx.array, /, n: int, axis: int = -1, *, stream: Stream = None
) -> ValuesAndIndices:
    """The `n` most likely tokens along `axis`, best first, and their log-probabilities.

    Args:
        logits: Scores in any real dtype, which need not be normalised.
        n: How many tokens to take, from 0 to the length of the axis.
        axis: The axis of the tokens.
        stream: Where to run. None is the default stream.

    Returns:
        `(values, indices)`: the float32 log-softmax at those tokens, and the uint32 tokens.

    Example:
        >>> mlx_argred.top_logprobs(mx.array([0.0, 30.0, 10.0]), 2).values.tolist()
        [0.0, -20.0]
    """
    op = "top_logprobs"
    check_array(op, logits)
    check_real(op, logits.dtype)
    (axis,) = indexed_axes(op, logits.shape, integer(op, "axis", axis))
    if not 0 <= integer(op, "n", n) <= logits.shape[axis]:
        raise ValueError(f"[{op}] n must be from 0 to {logits.shape[axis]} but got {n}.")
    with on_stream(op, stream):
        values, tokens = topk_with_indices(logits, n, axis)
        if logits.size:
            wide = mx.float64 if logits.dtype == mx.float64 else mx.float32
            values = values - logsumexp(logits, axis, True, dtype=wide)
        else:
            refuse_shapeless(op, "A call on empty logits")
        return ValuesAndIndices(values.astype(mx.float32), tokens)


def penalize(
    logits: mx.array,
    /,
    history: mx.array,
    *,
    repetition: float | mx.array = 1.0,
    presence: float | mx.array = 0.0,
    frequency: float | mx.array = 0.0,
    repetition_window: int | mx.array = 0,
    presence_window: int | mx.array = 0,
    frequency_window: int | mx.array = 0,
    stream: Stream = None,
) -> mx.array:
    """Lowers the logits of the tokens that each row has seen.

    The penalties apply in the order below. Each setting is a number, or has one value a row.

    Args:
        logits: Scores in any real dtype, with the tokens on the last axis.
        history: A row of token ids for each row of logits, oldest first. An id outside the
            vocabulary, such as -1, is padding.
        repetition: Divides a seen token's logit if that is positive, and multiplies it if not.
        presence: Is subtracted once from a seen token's logit.
        frequency: Is subtracted once for each time that the token was seen.
        repetition_window, presence_window, frequency_window: How many of the last places of
            `history` that penalty looks at. 0 is all of them.
        stream: Where to run. None is the default stream.

    Returns:
        Logits of the same shape and dtype.

    Example:
        >>> logits, history = mx.array([4.0, -1.0, 2.0]), mx.array([0, 1, 0, -1])
        >>> mlx_argred.penalize(logits, history, repetition=2, frequency=0.5).tolist()
        [1.0, -2.5, 2.0]
    """
    _check_history(logits, history)
    refuse_shapeless("penalize", "This op")
    shape, rows = logits.shape, logits.shape[:-1]
    with on_stream("penalize", stream):
        penalties = [
            _setting("repetition", repetition, rows, mx.float32, above=0),
            _setting("presence", presence, rows, mx.float32),
            _setting("frequency", frequency, rows, mx.float32),
        ]
        windows = [
            _setting("repetition_window", repetition_window, rows, mx.int32, above=-1),
            _setting("presence_window", presence_window, rows, mx.int32, above=-1),
            _setting("frequency_window", frequency_window, rows, mx.int32, above=-1),
        ]
        if not logits.size or not history.size:
            return logits
        logits, history = logits.reshape(-1, shape[-1]), history.reshape(prod(rows), -1)
        if mx.issubdtype(logits.dtype, mx.floating):
            return _penalized(logits, history, penalties, windows).reshape(shape)
        numbers = logits.astype(mx.float32)  # which may not hold the unseen logits exactly
        result = _penalized(numbers, history, penalties, windows)
        return mx.where(result == numbers, logits, result.astype(logits.dtype)).reshape(shape)


def _penalized(
    logits: mx.array, history: mx.array, penalties: list[Any], windows: list[Any]
) -> mx.array:
    """Sorting a row's history makes a run of each token, which ends with its latest occurrence.

    That last place writes the token's new logit. The others, and padding, write to a spare column.
    """
    (rows, vocabulary), length = logits.shape, history.shape[1]
    history = mx.stop_gradient(history)
    if history.dtype.size == 8:
        history = mx.minimum(history.astype(mx.uint64), vocabulary)
    # As unsigned numbers, negative ids lie above every vocabulary.
    ids = mx.minimum(history.astype(mx.uint32), vocabulary)
    tokens, places = map(mx.stop_gradient, topk_with_indices(ids, length, largest=False))
    spare = mx.array(vocabulary, mx.uint32)
    following = mx.concatenate([tokens[:, 1:], mx.broadcast_to(spare, (rows, 1))], 1)

    def within(window: Any) -> Any:
        if isinstance(window, int):
            return places >= length - window if 0 < window < length else True
        return places >= mx.where(window > 0, length - window, 0)

    columns = mx.broadcast_to(mx.array(0, logits.dtype), (rows, _SPARE_COLUMNS))
    logits = mx.concatenate([logits, columns], 1)
    values = mx.take_along_axis(logits, tokens, 1)
    values = values if values.dtype == mx.float64 else values.astype(mx.float32)
    repetition, presence, frequency = penalties
    if isinstance(repetition, mx.array) or repetition != 1:
        factor = _where(within(windows[0]), repetition, 1.0)
        values = mx.where(values < 0, values * factor, values / factor)
    if isinstance(presence, mx.array) or presence:
        values = values - _where(within(windows[1]), presence, 0.0)
    if isinstance(frequency, mx.array) or frequency:
        seen = mx.cumsum(mx.broadcast_to(mx.array(within(windows[2])), tokens.shape), 1)
        at_ends = seen * (tokens != following)
        in_earlier_runs = mx.maximum(mx.cummax(at_ends, 1, inclusive=False), 0)
        values = values - (seen - in_earlier_runs) * frequency
    targets = mx.where(tokens == following, spare, tokens)
    return mx.put_along_axis(logits, targets, values.astype(logits.dtype), 1)[:, :vocabulary]


def _where(condition: Any, value: Any, otherwise: float) -> Any:
    return value if condition is True else mx.where(condition, value, otherwise)


def _check_history(logits: mx.array, history: mx.array) -> None:
    check_array("penalize", logits)
    check_real("penalize", logits.dtype)
    if not isinstance(history, mx.array) or not mx.issubdtype(history.dtype, mx.integer):
        kind = history.dtype if isinstance(history, mx.array) else type(history).__name__
        raise TypeError(f"[penalize] history must be an mx.array of integers but got {kind}.")
    if not logits.ndim or history.ndim != logits.ndim or history.shape[:-1] != logits.shape[:-1]:
        raise ValueError(
            f"[penalize] history must have a row for each row of logits, but their shapes are "
            f"{history.shape} and {logits.shape}."
        )


def _setting(name: str, value: Any, rows: Shape, dtype: mx.Dtype, above: float = -inf) -> Any:
    """A checked number, or a column with a value for each row."""
    if isinstance(value, mx.array):
        return per_row("penalize", name, value, rows, dtype, None).reshape(-1, 1)
    if dtype == mx.int32:
        value = integer("penalize", name, value)
    elif not isinstance(value, (float, int, Real)):
        raise TypeError(f"[penalize] {name} must be a number or an mx.array but got {value!r}.")
    if not above < value < inf:
        wanted = {-inf: "finite", -1: "at least 0", 0: "finite and above 0"}[above]
        raise ValueError(f"[penalize] {name} must be {wanted} but got {value}.")
    return value if dtype == mx.int32 else float(value)
