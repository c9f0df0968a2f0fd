"""The package's results from stock MLX ops.

A shapeless trace keeps whatever shortcut a shape led to, so each one here must either hold for
every shape or make that trace raise.
"""

from functools import partial

import mlx.core as mx

from .base import ArgReduction, Order, Stream
from .gather import as_rows, gather, with_kept_dims
from .transforms import empty_results, with_rules


class StockBackend:
    name = "stock"

    def arg_reduce(self, a: mx.array, reduction: ArgReduction, stream: Stream) -> list[mx.array]:
        if a.size == 0:  # mx.argmax refuses an empty batch
            return with_rules(partial(empty_results, reduction, stream), self, reduction, stream)(a)
        rows = as_rows(mx.stop_gradient(a, stream=stream), reduction, stream)
        indices = with_kept_dims(_first_best(rows, reduction.order, stream), reduction, stream)
        if not reduction.with_values:
            return [indices]
        return [indices, gather(a, indices, reduction, stream)]


def _first_best(rows: mx.array, order: Order, stream: Stream) -> mx.array:
    if rows.shape[-1] == 1:
        # MLX would answer with constant zeros. A row followed by itself has the same first best.
        rows = mx.concatenate([rows, rows], -1, stream=stream)
    if order.skip_nan and mx.issubdtype(rows.dtype, mx.floating):
        # Replacing NaN is not enough: it would then tie with a real infinity.
        worst = float("-inf" if order.largest else "inf")
        numbers = mx.where(mx.isnan(rows, stream=stream), worst, rows, stream=stream)
        best = (mx.max if order.largest else mx.min)(numbers, -1, keepdims=True, stream=stream)
        return mx.argmax(mx.equal(rows, best, stream=stream), -1, stream=stream)
    return (mx.argmax if order.largest else mx.argmin)(rows, -1, stream=stream)
