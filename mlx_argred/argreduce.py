"""argmax and its relatives: the position of the best element along an axis."""

from typing import NamedTuple

import mlx.core as mx

from ._core.arguments import check_flag, check_real, indexed_axes
from ._core.requests import ArgReduction, Function, Order, Stream
from ._dispatch import Call, prepared


class ValuesAndIndices(NamedTuple):
    """The chosen elements, with the input's own bits, and their uint32 positions."""

    values: mx.array
    indices: mx.array


def argmax(
    a: mx.array, /, axis: int | None = None, keepdims: bool = False, *, stream: Stream = None
) -> mx.array:
    """Indices of the largest values along `axis`. NaN wins, and ties go to the lowest index.

    Args:
        a: The input, in any real dtype.
        axis: The axis to search. None searches the flattened array.
        keepdims: Whether that axis stays, with length 1.
        stream: Where to run. None is the default stream.

    Returns:
        The uint32 indices.

    Example:
        >>> mlx_argred.argmax(mx.array([[1, 5, 5], [7, 0, 2]]), axis=1).tolist()
        [1, 0]
    """
    return prepared(prepare_arg_reduction, "argmax", a, stream, axis, keepdims)(a)[0]


def argmin(
    a: mx.array, /, axis: int | None = None, keepdims: bool = False, *, stream: Stream = None
) -> mx.array:
    """Indices of the smallest values along `axis`. NaN wins, and ties go to the lowest index.

    Args:
        a, axis, keepdims, stream: As in `argmax`.

    Returns:
        The uint32 indices.

    Example:
        >>> mlx_argred.argmin(mx.array([3, 1, 1])).item()
        1
    """
    return prepared(prepare_arg_reduction, "argmin", a, stream, axis, keepdims)(a)[0]


def nanargmax(
    a: mx.array, /, axis: int | None = None, keepdims: bool = False, *, stream: Stream = None
) -> mx.array:
    """`argmax` that skips NaN.

    Args:
        a, axis, keepdims, stream: As in `argmax`.

    Returns:
        The uint32 indices. A row of nothing but NaN gives 0.

    Example:
        >>> mlx_argred.nanargmax(mx.array([mx.nan, 1, 2])).item()
        2
    """
    return prepared(prepare_arg_reduction, "nanargmax", a, stream, axis, keepdims)(a)[0]


def nanargmin(
    a: mx.array, /, axis: int | None = None, keepdims: bool = False, *, stream: Stream = None
) -> mx.array:
    """`argmin` that skips NaN.

    Args:
        a, axis, keepdims, stream: As in `argmax`.

    Returns:
        The uint32 indices. A row of nothing but NaN gives 0.

    Example:
        >>> mlx_argred.nanargmin(mx.array([mx.nan, 1, 2])).item()
        1
    """
    return prepared(prepare_arg_reduction, "nanargmin", a, stream, axis, keepdims)(a)[0]


def max_with_indices(
    a: mx.array, /, axis: int | None = None, keepdims: bool = False, *, stream: Stream = None
) -> ValuesAndIndices:
    """The elements that `argmax` picks and their indices, in one pass.

    Args:
        a, axis, keepdims, stream: As in `argmax`.

    Returns:
        `(values, indices)`. The gradient of the values goes to the chosen elements.

    Example:
        >>> mlx_argred.max_with_indices(mx.array([2, 5, 3])).values.item()
        5
    """
    indices, values = prepared(
        prepare_arg_reduction, "max_with_indices", a, stream, axis, keepdims
    )(a)
    return ValuesAndIndices(values, indices)


def min_with_indices(
    a: mx.array, /, axis: int | None = None, keepdims: bool = False, *, stream: Stream = None
) -> ValuesAndIndices:
    """The elements that `argmin` picks and their indices, in one pass.

    Args:
        a, axis, keepdims, stream: As in `argmax`.

    Returns:
        `(values, indices)`. The gradient of the values goes to the chosen elements.

    Example:
        >>> mlx_argred.min_with_indices(mx.array([2, 5, 3])).values.item()
        2
    """
    indices, values = prepared(
        prepare_arg_reduction, "min_with_indices", a, stream, axis, keepdims
    )(a)
    return ValuesAndIndices(values, indices)


def prepare_arg_reduction(
    call: Call, axis: int | None, keepdims: bool, decoding: bool = False
) -> Function:
    op, shape, dtype, stream, _ = call
    if dtype == mx.complex64 and op in ("argmax", "argmin"):
        return lambda a: [getattr(mx, op)(a, axis, keepdims, stream=stream)]
    check_real(op, dtype)
    check_flag(op, "keepdims", keepdims)
    order = Order(largest="max" in op, skip_nan=op.startswith("nan"))
    axes, with_values = indexed_axes(op, shape, axis), op.endswith("with_indices")
    search = ArgReduction(axes, keepdims, order, with_values, decoding)
    return call.function(search)
