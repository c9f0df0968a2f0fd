"""argmax and top-k."""

import mlx.core as mx

from ..._core.dtypes import SIGNED, UNSIGNED, scalar, worst_of
from ..._core.mlx_quirks import lowest_k
from ..._core.requests import ArgReduction, Order
from ..._transforms.gather import from_rows
from .axes import Axes


def first_best(a: mx.array, request: ArgReduction, axes: Axes) -> list[mx.array]:
    rows = axes.rows(a)
    last = type(axes)((rows.ndim - 1,))
    rows = last.checked(rows, refuse_empty=True)
    find = _by_argmax if type(axes) is Axes else _by_counting
    places = find(mx.stop_gradient(rows), request.order, last)
    chosen = [places, mx.take_along_axis(rows, places, -1)] if request.with_values else [places]
    return [from_rows(result, request) for result in chosen]


def _by_argmax(rows: mx.array, order: Order, last: Axes) -> mx.array:
    find = mx.argmax if order.largest else mx.argmin
    if not order.skip_nan or not mx.issubdtype(rows.dtype, mx.floating):
        return find(rows, -1, True)
    nan = mx.isnan(rows)
    places = find(mx.where(nan, -mx.inf if order.largest else mx.inf, rows), -1, True)
    # A replaced NaN wins only if every number ties with it, and then the first number is the best.
    return mx.where(mx.take_along_axis(nan, places, -1), mx.argmin(nan, -1, True), places)


def _by_counting(rows: mx.array, order: Order, last: Axes) -> mx.array:
    """Counts the elements before the best. `mx.argmax` cannot be traced on an empty batch."""
    nan, numbers = mx.not_equal(rows, rows), rows
    if order.skip_nan and mx.issubdtype(rows.dtype, mx.floating):
        lowest = mx.log(last.constant(0, rows))
        numbers = mx.where(nan, lowest if order.largest else -lowest, rows)
    wins = mx.equal(rows, last.apply(mx.max if order.largest else mx.min, numbers))
    wins = wins if order.skip_nan else mx.logical_or(wins, nan)
    before = mx.logical_and(mx.logical_not(mx.cumsum(wins, -1)), last.apply(mx.any, wins))
    return last.total(before.astype(mx.uint32))


def best_k(
    rows: mx.array,
    k: int,
    largest: bool = True,
    ties_last: bool = False,
    skip_nan: bool = False,
    lengths: mx.array | None = None,
) -> mx.array:
    """The indices of each row's best `k`, best first."""
    keys = _ascending_keys(rows, largest, skip_nan)
    if lengths is None:
        if ties_last:
            return rows.shape[-1] - 1 - _lowest_in_order(mx.flip(keys, -1), k)
        return _lowest_in_order(keys, k)
    # What lies past a row's length gets the worst key, and stays last so as to lose ties too.
    places, ends = mx.arange(rows.shape[-1]), mx.minimum(lengths, rows.shape[-1])[..., None]
    keys = mx.where(places < ends, keys, worst_of(keys.dtype, largest=False))
    if not ties_last:
        return _lowest_in_order(keys, k)
    turned = mx.stop_gradient(mx.where(places < ends, ends - 1 - places, places).astype(mx.uint32))
    return mx.take_along_axis(turned, _lowest_in_order(mx.take_along_axis(keys, turned, -1), k), -1)


def _lowest_in_order(keys: mx.array, k: int) -> mx.array:
    if 2 * k > keys.shape[-1]:
        return mx.argsort(keys, -1)[..., :k]
    chosen = mx.sort(lowest_k(keys, k), -1)
    return mx.take_along_axis(chosen, mx.argsort(mx.take_along_axis(keys, chosen, -1)), -1)


def _ascending_keys(rows: mx.array, largest: bool, skip_nan: bool) -> mx.array:
    """Integers that put the best element first."""
    if not mx.issubdtype(rows.dtype, mx.floating):
        keys = rows.astype(mx.uint8) if rows.dtype == mx.bool_ else rows
        limits = mx.iinfo(keys.dtype)  # this inverts the bits, and unlike `~` it can be exported
        return scalar(limits.min + limits.max, keys.dtype, None) - keys if largest else keys
    bits = mx.view(rows, SIGNED[rows.dtype.size])
    sign = mx.array(mx.iinfo(bits.dtype).min, bits.dtype)
    # One of these is the magnitude, and the other 0. A choice by the sign would be much slower.
    unsigned = UNSIGNED[rows.dtype.size]  # in which the sign bit may overflow
    negated = (bits.astype(unsigned) + sign.astype(unsigned)).astype(bits.dtype)
    if_positive, if_negative = mx.maximum(bits, 0), mx.maximum(negated, 0)
    keys = if_negative - if_positive if largest else if_positive - if_negative
    return mx.where(mx.isnan(rows), worst_of(keys.dtype, largest=False) if skip_nan else sign, keys)
