"""Reductions without indices, over any set of axes."""

from collections.abc import Sequence
from numbers import Number
from typing import Any, cast

import mlx.core as mx

from ._core.arguments import check_flag, check_real, reduced_axes, refuse_shapeless
from ._core.dtypes import magnitude, scalar
from ._core.reductions import NEED_AN_ELEMENT, REDUCE_OPS
from ._core.requests import Function, Reduction, Stream
from ._dispatch import Call, prepared

Axes = int | Sequence[int] | None
Initial = bool | int | float | complex | mx.array | None


def sum(
    a: mx.array,
    /,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    initial: Initial = None,
    dtype: mx.Dtype | None = None,
    stream: Stream = None,
) -> mx.array:
    """The sum over `axis`. Half types accumulate in float32, and integers wrap.

    Args:
        a: The input, in any real dtype.
        axis: An axis, a sequence of axes, or None for all of them.
        keepdims: Whether those axes stay, with length 1.
        initial: A number, or an array that broadcasts to the result. It counts as one more element.
        dtype: A float dtype for the result. With float32, a half type's sum comes unrounded.
        stream: Where to run. None is the default stream.

    Returns:
        The sums, in the dtype that `mx.sum` gives.

    Example:
        >>> mlx_argred.sum(mx.array([[1, 2], [3, 4]]), axis=0, initial=10).tolist()
        [14, 16]
    """
    return _reduce("sum", a, axis, keepdims, initial, stream, dtype)


def prod(
    a: mx.array,
    /,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    initial: Initial = None,
    dtype: mx.Dtype | None = None,
    stream: Stream = None,
) -> mx.array:
    """The product over `axis`. A product of floats overflows only if its result does.

    Args:
        a, axis, keepdims, initial, dtype, stream: As in `sum`.

    Returns:
        The products, in the dtype that `mx.prod` gives.

    Example:
        >>> mlx_argred.prod(mx.array([2, 3, 4])).item()
        24
    """
    return _reduce("prod", a, axis, keepdims, initial, stream, dtype)


def max(
    a: mx.array,
    /,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    initial: Initial = None,
    stream: Stream = None,
) -> mx.array:
    """The largest value over `axis`. An empty axis needs `initial`.

    Args:
        a, axis, keepdims, initial, stream: As in `sum`.

    Returns:
        The maxima, with NaN wherever an element is NaN.

    Example:
        >>> mlx_argred.max(mx.array([-3, -1]), initial=0).item()
        0
    """
    return _reduce("max", a, axis, keepdims, initial, stream)


def min(
    a: mx.array,
    /,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    initial: Initial = None,
    stream: Stream = None,
) -> mx.array:
    """The smallest value over `axis`. An empty axis needs `initial`.

    Args:
        a, axis, keepdims, initial, stream: As in `sum`.

    Returns:
        The minima, with NaN wherever an element is NaN.

    Example:
        >>> mlx_argred.min(mx.array([3, 1, 2])).item()
        1
    """
    return _reduce("min", a, axis, keepdims, initial, stream)


def maxabs(
    a: mx.array,
    /,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    initial: Initial = None,
    stream: Stream = None,
) -> mx.array:
    """The largest magnitude over `axis`.

    Args:
        a, axis, keepdims, initial, stream: As in `sum`.

    Returns:
        The magnitudes. For a signed integer type they are unsigned, so that the lowest value fits.

    Example:
        >>> mlx_argred.maxabs(mx.array([-128, 5], mx.int8)).item()
        128
    """
    return _reduce("maxabs", a, axis, keepdims, initial, stream)


def any(
    a: mx.array,
    /,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    initial: Initial = None,
    stream: Stream = None,
) -> mx.array:
    """Whether any value over `axis` is non-zero.

    Args:
        a, axis, keepdims, initial, stream: As in `sum`.

    Returns:
        Booleans, which are False for an empty axis.

    Example:
        >>> mlx_argred.any(mx.array([0, 2])).item()
        True
    """
    return _reduce("any", a, axis, keepdims, initial, stream)


def all(
    a: mx.array,
    /,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    initial: Initial = None,
    stream: Stream = None,
) -> mx.array:
    """Whether every value over `axis` is non-zero.

    Args:
        a, axis, keepdims, initial, stream: As in `sum`.

    Returns:
        Booleans, which are True for an empty axis.

    Example:
        >>> mlx_argred.all(mx.array([0, 2])).item()
        False
    """
    return _reduce("all", a, axis, keepdims, initial, stream)


def mean(
    a: mx.array,
    /,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    dtype: mx.Dtype | None = None,
    stream: Stream = None,
) -> mx.array:
    """The mean over `axis`. Half types accumulate in float32, and integers are summed exactly.

    Args:
        a, axis, keepdims, dtype, stream: As in `sum`.

    Returns:
        The means, as float32 for integers. That of an empty axis is NaN.

    Example:
        >>> mlx_argred.mean(mx.array([1, 2])).item()
        1.5
    """
    return _reduce("mean", a, axis, keepdims, None, stream, dtype)


def logsumexp(
    a: mx.array,
    /,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    dtype: mx.Dtype | None = None,
    stream: Stream = None,
) -> mx.array:
    """The logarithm of the sum of exponentials over `axis`, without overflow.

    Args:
        a, axis, keepdims, dtype, stream: As in `sum`.

    Returns:
        The results, as float32 for integers.

    Example:
        >>> mlx_argred.logsumexp(mx.array([1000.0, -mx.inf])).item()
        1000.0
    """
    return _reduce("logsumexp", a, axis, keepdims, None, stream, dtype)


def decoding_logsumexp(logits: mx.array) -> mx.array:
    """`logsumexp` of each row, with its axis kept and a GPU plan that suits a decoding loop."""
    return prepared(_prepare, "logsumexp", logits, None, -1, True, True, None, True)(logits)[0]


def _reduce(
    op: str,
    a: mx.array,
    axis: Axes,
    keepdims: bool,
    initial: Initial,
    stream: Stream,
    dtype: mx.Dtype | None = None,
) -> mx.array:
    # The cache tells 1 from 1.0, but not inside a tuple.
    each_axis = axis if isinstance(axis, tuple) else ()
    options = axis, keepdims, initial is None, dtype, False
    (result,) = prepared(_prepare, op, a, stream, *options, *each_axis)(a)
    if initial is None or (combine := REDUCE_OPS[op].combine) is None:
        return result
    return combine(result, _initial(op, initial, result, stream), stream=stream)


def _prepare(
    call: Call,
    axis: Axes,
    keepdims: bool,
    lacks_initial: bool,
    wanted: mx.Dtype | None,
    decoding: bool,
    *_: int,
) -> Function:
    op, shape, dtype, stream = call[:4]
    if op == "maxabs" or wanted is not None:
        check_real(op, dtype)
    check_flag(op, "keepdims", keepdims)
    axes = reduced_axes(op, len(shape), axis)
    if op == "logsumexp" and 0 in shape:
        raise ValueError(f"[logsumexp] Cannot reduce an empty array of shape {shape}.")
    if op in NEED_AN_ELEMENT and lacks_initial and 0 in (shape[i] for i in axes):
        raise ValueError(
            f"[{op}] Cannot reduce empty axis {axis} of shape {shape} without `initial`."
        )
    if dtype == mx.complex64:

        def by_mlx(a: mx.array) -> list[mx.array]:
            refuse_shapeless(op, "A reduction of complex64")  # MLX can crash in the replay
            return [getattr(mx, op)(a, axes, keepdims, stream=stream)]

        return by_mlx

    # The input is read in one dtype, reduced to a second, and then given in the wanted one.
    read, reduced = dtype, REDUCE_OPS[op].result_dtype(dtype)
    if wanted is None:  # MLX widens small integers only where it has an axis
        wanted = dtype if not axes and op in ("sum", "prod") else reduced
    elif not isinstance(wanted, mx.Dtype) or not mx.issubdtype(wanted, mx.floating):
        raise TypeError(f"[{op}] dtype must be a float dtype or None but got {wanted!r}.")
    elif wanted != reduced:
        is_float = mx.issubdtype(reduced, mx.floating)
        reduced = mx.float64 if mx.float64 in (wanted, dtype) else mx.float32
        read = dtype if is_float and reduced == mx.float32 else reduced
    reduce = call._replace(dtype=read).function(Reduction(op, axes, keepdims, reduced, decoding))
    if read == dtype and reduced == wanted:
        return reduce
    return lambda a: [reduce(a.astype(read, stream=stream))[0].astype(wanted, stream=stream)]


def _initial(op: str, initial: Initial, result: mx.array, stream: Stream) -> mx.array:
    """`initial` in the result's dtype."""
    if isinstance(initial, mx.array):
        trailing = zip(initial.shape[::-1], result.shape[::-1], strict=False)
        if initial.ndim > result.ndim or [size for size, own in trailing if size not in (1, own)]:
            raise ValueError(
                f"[{op}] initial of shape {initial.shape} does not broadcast to {result.shape}."
            )
        initial = magnitude(initial, stream) if op == "maxabs" else initial
        return initial.astype(result.dtype, stream=stream)
    if getattr(initial, "shape", None) == ():  # a NumPy scalar, whose abs may wrap
        initial = cast(Any, initial).item()
    if not isinstance(initial, int | float | complex | Number):
        raise TypeError(f"[{op}] initial must be a number or an mx.array but got {initial!r}.")
    try:
        return scalar(abs(cast(Any, initial)) if op == "maxabs" else initial, result.dtype, stream)
    except (OverflowError, TypeError, ValueError):
        raise ValueError(f"[{op}] initial {initial} does not fit {result.dtype}.") from None
