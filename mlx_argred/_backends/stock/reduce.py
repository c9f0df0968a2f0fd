"""The reductions without indices. MLX's own sums drift and its products overflow on the way."""

from collections.abc import Callable

import mlx.core as mx

from ..._core.dtypes import magnitude
from ..._core.reductions import NEED_AN_ELEMENT
from ..._core.requests import Reduction
from .axes import Axes, in_blocks, widest_float


def reduce(a: mx.array, request: Reduction, axes: Axes) -> mx.array:
    a = axes.checked(axes.readable(a), request.op in NEED_AN_ELEMENT)
    if a.dtype in (mx.float16, mx.bfloat16):
        a = a.astype(mx.float32)
    result = _STEPS[request.op](a, axes, request.dtype)
    return (result if request.keepdims else mx.squeeze(result, request.axes)).astype(request.dtype)


def _sum(a: mx.array, axes: Axes, dtype: mx.Dtype) -> mx.array:
    return axes.total(a if a.dtype.size >= 4 else a.astype(dtype))


def _mean(a: mx.array, axes: Axes, dtype: mx.Dtype) -> mx.array:
    length, wide = axes.length(a), widest_float()
    if mx.issubdtype(a.dtype, mx.floating):
        return axes.total(a).astype(wide) / length
    if a.dtype.size < 8:
        return axes.total(a.astype(mx.int64)).astype(wide) / length
    # The integer sum is exact but for multiples of 2^64, which a float sum can count.
    wrapped, rough = axes.total(a).astype(wide), axes.total(a.astype(wide))
    turn = axes.constant(2**64, rough)
    return (wrapped + mx.round((rough - wrapped) / turn) * turn) / length


def _prod(a: mx.array, axes: Axes, dtype: mx.Dtype) -> mx.array:
    if not mx.issubdtype(a.dtype, mx.floating):
        return axes.apply(mx.prod, a.astype(dtype), 1)
    if a.dtype == mx.float32 and (a := a.astype(widest_float())).dtype == mx.float64:
        longest = max(axes.axes, key=a.shape.__getitem__, default=None)
        if type(axes) is Axes and longest is not None and a.shape[longest] > 6:
            a = in_blocks(mx.prod, a, longest, 6)  # six float32 factors always fit a float64
    a = axes.padded(a, 1)
    one, fixed = axes.constant(1, a), mx.stop_gradient(a)
    ordinary = mx.not_equal(mx.abs(fixed), mx.abs(fixed + fixed))  # not zero or infinite
    ordinary = mx.logical_and(ordinary, mx.equal(fixed, fixed))
    signs = axes.apply(mx.prod, mx.where(ordinary, mx.sign(fixed), a), 1)
    sizes = mx.where(ordinary, mx.abs(a), one)
    # Multiply where no order of the factors can overflow, and add their logarithms elsewhere.
    logs = mx.log2(sizes)
    reach = axes.total(mx.abs(mx.stop_gradient(logs)))
    safe = reach < axes.constant(1000 if a.dtype == mx.float64 else 120, reach)
    size = axes.apply(mx.prod, mx.where(safe, sizes, one), 1) * mx.power(
        axes.constant(2, reach), axes.total(mx.where(safe, axes.constant(0, a), logs))
    )
    # A zero or an infinity decides the result, however far the other factors go the other way.
    return signs * mx.where(mx.isnan(mx.stop_gradient(signs * size)), axes.constant(1, size), size)


def _logsumexp(a: mx.array, axes: Axes, dtype: mx.Dtype) -> mx.array:
    a = a if a.dtype == mx.float64 else a.astype(mx.float32)
    peak = axes.apply(mx.max, mx.stop_gradient(a))
    peak = mx.where(mx.isnan(peak - peak), axes.constant(0, peak), peak)
    return mx.log(axes.total(mx.exp(a - peak))) + peak


# Each reduces only through `axes`, which keeps it right in a shapeless trace.
_STEPS: dict[str, Callable[[mx.array, Axes, mx.Dtype], mx.array]] = {
    "sum": _sum,
    "mean": _mean,
    "prod": _prod,
    "logsumexp": _logsumexp,
    "maxabs": lambda a, axes, _: axes.apply(mx.max, magnitude(a, None), 0),
    "max": lambda a, axes, _: axes.apply(mx.max, a),
    "min": lambda a, axes, _: axes.apply(mx.min, a),
    "any": lambda a, axes, _: axes.apply(mx.any, a),
    "all": lambda a, axes, _: axes.apply(mx.all, a),
}
