"""The package's results from stock MLX ops.

A shapeless trace keeps whatever shortcut a shape led to, so each one here must either hold for
every shape or make that trace raise.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial

import mlx.core as mx

from .base import (
    ArgReduction,
    Draw,
    Fold,
    Function,
    Order,
    Request,
    Sampling,
    Search,
    Shape,
    Stream,
    TopK,
)
from .folds import stock_fold
from .formats import SIGNED
from .gather import as_rows, from_rows, gather
from .sampling_rules import logprobs_at, no_tokens, with_sampling_rules
from .stock_sampling import draw_from_sorted
from .transforms import empty_results, is_empty, with_rules


class StockBackend:
    name = "stock"

    def prepare(self, shape: Shape, dtype: mx.Dtype, request: Request, stream: Stream) -> Function:
        if is_empty(shape, request):
            # MLX refuses some of these, and the rules make a shapeless trace raise.
            empty = partial(empty_results, request, stream)
            return with_rules(request, stream, empty, self.prepare)
        if isinstance(request, Fold):
            return lambda a: [stock_fold(a, request, stream)]
        return partial(_search, request, stream)

    def prepare_draw(
        self, shape: Shape, dtype: mx.Dtype, request: Sampling, stream: Stream
    ) -> Draw:
        if 0 in shape:
            empty = partial(no_tokens, request, stream)
            return with_sampling_rules(request, stream, empty, self.prepare_draw)
        return partial(_draw, request, stream)


def _search(search: Search, stream: Stream, a: mx.array) -> list[mx.array]:
    rows = as_rows(mx.stop_gradient(a, stream=stream), search.axes, stream)
    if isinstance(search, ArgReduction):
        chosen = _first_best(rows, search.order, stream)
    else:
        chosen = _best_k(rows, search, stream)
    indices = from_rows(chosen, search, stream)
    return [indices, gather(a, indices, search, stream)] if search.with_values else [indices]


def _draw(request: Sampling, stream: Stream, arrays: Sequence[mx.array]) -> list[mx.array]:
    logits = arrays[0]
    with nullcontext() if stream is None else mx.stream(stream):
        fixed = [mx.stop_gradient(a) for a in arrays]
        everything = TopK((logits.ndim - 1,), logits.shape[-1], True, False, False)
        tokens = draw_from_sorted(fixed, _best_k(fixed[0], everything, None), request)
    return [tokens, logprobs_at(logits, tokens, stream)] if request.with_logprobs else [tokens]


def _first_best(rows: mx.array, order: Order, stream: Stream) -> mx.array:
    if rows.shape[-1] == 1:
        # MLX would answer with constant zeros. A row followed by itself has the same first best.
        rows = mx.concatenate([rows, rows], -1, stream=stream)
    if order.skip_nan and mx.issubdtype(rows.dtype, mx.floating):
        # Replacing NaN is not enough: it would then tie with a real infinity.
        worst = float("-inf" if order.largest else "inf")
        numbers = mx.where(mx.isnan(rows, stream=stream), worst, rows, stream=stream)
        best = (mx.max if order.largest else mx.min)(numbers, -1, keepdims=True, stream=stream)
        return mx.argmax(mx.equal(rows, best, stream=stream), -1, True, stream=stream)
    return (mx.argmax if order.largest else mx.argmin)(rows, -1, True, stream=stream)


def _best_k(rows: mx.array, request: TopK, stream: Stream) -> mx.array:
    length = rows.shape[-1]
    keys = _ascending_keys(rows, request.largest, stream)
    if request.ties_last:
        keys = mx.flip(keys, -1, stream=stream)
    ranked = mx.argsort(keys, -1, stream=stream)
    if request.k == length:  # MLX would drop the split below, which is what makes the trace raise
        ranked = mx.concatenate([ranked, ranked], -1, stream=stream)
    chosen = mx.split(ranked, [request.k], -1, stream=stream)[0]
    return mx.subtract(length - 1, chosen, stream=stream) if request.ties_last else chosen


def _ascending_keys(rows: mx.array, largest: bool, stream: Stream) -> mx.array:
    """Integers that put the best element first."""
    if not mx.issubdtype(rows.dtype, mx.floating):
        keys = rows.astype(mx.uint8, stream=stream) if rows.dtype == mx.bool_ else rows
        return mx.bitwise_invert(keys, stream=stream) if largest else keys
    bits = mx.view(rows, SIGNED[rows.dtype.size], stream=stream)
    limits = mx.iinfo(bits.dtype)
    negative = mx.less(bits, 0, stream=stream)
    unsigned = mx.subtract(bits, mx.array(limits.min, bits.dtype), stream=stream)
    magnitude = mx.where(negative, unsigned, bits, stream=stream)
    falling = mx.logical_not(negative, stream=stream) if largest else negative
    keys = mx.where(falling, mx.negative(magnitude, stream=stream), magnitude, stream=stream)
    return mx.where(
        mx.isnan(rows, stream=stream), mx.array(limits.min, bits.dtype), keys, stream=stream
    )
