"""Repetition, presence and frequency penalties, for a whole batch of logits."""

from ctypes import c_float
from math import inf, prod
from numbers import Real
from typing import Any, cast

import mlx.core as mx

from ._backends.cpu import CpuBackend
from ._backends.gpu import GpuBackend
from ._core.arguments import check_real, integer, per_row, refuse_shapeless
from ._core.dtypes import FLOAT32_MAX, FLOAT32_TINY
from ._core.mlx_quirks import replayed, tracing
from ._core.requests import (
    MAX_LENGTH,
    PENALTY_SETTINGS,
    Function,
    Shape,
    Stream,
    on_stream,
    settled,
    with_numbers,
)
from ._dispatch import PER_ROW, Call, prepared
from ._transforms.batching import mapped_axis_first
from .topk import topk_with_indices

# One would do, but this many keep the rows aligned for wide loads.
_SPARE_COLUMNS = 8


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
    if not isinstance(history, mx.array) or not mx.issubdtype(history.dtype, mx.integer):
        kind = history.dtype if isinstance(history, mx.array) else type(history).__name__
        raise TypeError(f"[penalize] history must be an mx.array of integers but got {kind}.")
    settings = (
        repetition,
        presence,
        frequency,
        repetition_window,
        presence_window,
        frequency_window,
    )
    arrays = [value for value in settings if isinstance(value, mx.array)]
    numbers = [PER_ROW if isinstance(value, mx.array) else value for value in settings]
    function = prepared(_prepare, "penalize", logits, stream, history.shape, *numbers)
    return function(logits, history, *arrays)[0]


def _prepare(call: Call, history_shape: Shape, *numbers: Any) -> Function:
    """`numbers` has PER_ROW for each setting that is an array."""
    op, shape, dtype, stream, backend = call
    check_real(op, dtype)
    rows = shape[:-1]
    if not shape or len(history_shape) != len(shape) or history_shape[:-1] != rows:
        raise ValueError(
            f"[penalize] history must have a row for each row of logits, but their shapes are "
            f"{history_shape} and {shape}."
        )
    named = dict(zip(PENALTY_SETTINGS, numbers, strict=True))
    checked = [None if value is PER_ROW else _checked(name, value) for name, value in named.items()]
    array_names = [name for name, value in named.items() if value is PER_ROW]
    is_empty, kernel = 0 in shape + history_shape, None
    if isinstance(backend, GpuBackend | CpuBackend) and not is_empty:
        kernel = backend.penalties(shape, dtype, history_shape[-1], stream)

    def by_kernel(logits: mx.array, history: mx.array, *columns: mx.array) -> list[mx.array]:
        assert kernel
        return kernel(logits, history, *with_numbers(checked, columns))

    def by_sorting(logits: mx.array, history: mx.array, *columns: mx.array) -> list[mx.array]:
        settings = with_numbers(checked, (column.reshape(-1, 1) for column in columns))
        logits, history = logits.reshape(-1, shape[-1]), history.reshape(prod(rows), -1)
        return [_by_sorting(logits, history, settings).reshape(shape)]

    def again(logits: mx.array, history: mx.array, *columns: mx.array) -> list[mx.array]:
        return prepared(_prepare, op, logits, stream, history.shape, *numbers)(
            logits, history, *columns
        )

    def run(logits: mx.array, history: mx.array, *arrays: mx.array) -> list[mx.array]:
        refuse_shapeless(op, "This op")
        with on_stream(stream):
            columns = [
                per_row(op, name, array, rows, PENALTY_SETTINGS[name], None)
                for name, array in zip(array_names, arrays, strict=True)
            ]
            if is_empty:
                return [logits]
            if history.dtype.size == 8:
                history = mx.minimum(history.astype(mx.uint64), shape[-1])
            # As unsigned numbers, negative ids lie above every vocabulary.
            history = history.astype(mx.uint32)
            if kernel is None:
                return by_sorting(logits, history, *columns)
            if not tracing():
                return by_kernel(logits, history, *columns)
            return _with_rules(by_kernel, by_sorting, again, settled(stream))(
                logits, history, *columns
            )

    return replayed(run) if kernel and backend.replays else run


def _with_rules(kernel: Function, formula: Function, again: Function, stream: Stream) -> Function:
    """`kernel`, with the derivatives of `formula`. `again` takes the same arrays in any shape."""
    opaque = mx.custom_function(lambda arrays: kernel(*arrays))

    @opaque.vmap
    def _vmap(arrays: list[mx.array], axes: list[int | None]) -> tuple[list[mx.array], list[int]]:
        with on_stream(stream):
            return again(*mapped_axis_first(arrays, axes)), [0]

    @opaque.vjp
    def _vjp(arrays: list[mx.array], cotangents: list[mx.array], _: Any) -> list[mx.array]:
        with on_stream(stream):
            return mx.vjp(formula, arrays, cotangents)[1]

    @opaque.jvp
    def _jvp(arrays: list[mx.array], tangents: list[mx.array | None]) -> list[mx.array]:
        pairs = zip(arrays, tangents, strict=True)
        with on_stream(stream):
            slopes = [mx.zeros_like(a) if t is None else t for a, t in pairs]
            return mx.jvp(formula, arrays, slopes)[1]

    return lambda *arrays: cast(list[mx.array], opaque(list(arrays)))


def _by_sorting(logits: mx.array, history: mx.array, settings: list[Any]) -> mx.array:
    """The penalties from ops that follow every transform, in any dtype."""
    if mx.issubdtype(logits.dtype, mx.floating):
        return _penalized(logits, history, settings[:3], settings[3:])
    numbers = logits.astype(mx.float32)  # which may not hold the unseen logits exactly
    result = _by_sorting(numbers, history, settings)
    return mx.where(result == numbers, logits, result.astype(logits.dtype))


def _penalized(
    logits: mx.array, history: mx.array, penalties: list[Any], windows: list[Any]
) -> mx.array:
    """Sorting a row's history makes a run of each token, which ends with its latest occurrence.

    That last place writes the token's new logit. The others, and padding, write to a spare column.
    """
    (rows, vocabulary), length = logits.shape, history.shape[1]
    ids = mx.minimum(mx.stop_gradient(history), vocabulary)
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


def _checked(name: str, value: Any) -> float:
    is_window = PENALTY_SETTINGS[name] == mx.int32
    if is_window:
        value = integer("penalize", name, value)
    elif not isinstance(value, (float, int, Real)):
        raise TypeError(f"[penalize] {name} must be a number or an mx.array but got {value!r}.")
    above = -1 if is_window else 0 if name == "repetition" else -FLOAT32_MAX
    if not above < value < (inf if is_window else FLOAT32_MAX):
        wanted = "at least 0" if is_window else "finite" if above else "finite and above 0"
        raise ValueError(f"[penalize] {name} must be {wanted} but got {value}.")
    if is_window:
        return int(min(value, MAX_LENGTH))
    return c_float(max(value, FLOAT32_TINY) if name == "repetition" else value).value
