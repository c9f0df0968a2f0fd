"""The package's results from stock MLX ops. This folder's functions run on the default stream."""

from functools import partial
from typing import Any

import mlx.core as mx

from ..._core.mlx_quirks import tracing, tracing_shapeless
from ..._core.requests import (
    ArgReduction,
    Function,
    Reduction,
    Request,
    Routing,
    Shape,
    Stream,
    TopK,
    on_stream,
)
from ..._transforms.gather import from_rows, gather, gather_within, logprobs_at
from ..._transforms.rules import empty_results, is_empty
from ..routing_steps import routing_in_steps
from .axes import Axes, ShapelessAxes
from .reduce import reduce
from .sampling import draw
from .search import best_k, first_best


class StockBackend:
    name = "stock"
    replays = False  # MLX would fuse its ops, and compile them

    def prepare(self, request: Request, shape: Shape, dtype: mx.Dtype, stream: Stream) -> Function:
        return partial(_on_stream, request, stream)


def _on_stream(request: Request, stream: Stream, *arguments: Any) -> list[mx.array]:
    with on_stream(stream):
        return _results(request, *arguments)


def _results(request: Request, a: mx.array, *others: Any) -> list[mx.array]:
    shapeless = tracing() and tracing_shapeless()
    if not shapeless and is_empty(request, a.shape):
        return empty_results(request, None, a, *others)
    if isinstance(request, Reduction | ArgReduction):
        axes = (ShapelessAxes if shapeless else Axes)(request.axes)
        if isinstance(request, Reduction):
            return [reduce(a, request, axes)]
        return first_best(a, request, axes)
    if shapeless:
        raise ValueError(
            "[mlx_argred] Top-k, routing and sampling on stock ops cannot be shapeless."
        )
    if isinstance(request, TopK):
        return _top_k(request, a, *others)
    if isinstance(request, Routing):
        return routing_in_steps(StockBackend().prepare, request, None)(a, *others)
    tokens = draw(request, a, *others)
    return [tokens, logprobs_at(a, tokens)] if request.with_logprobs else [tokens]


def _top_k(request: TopK, a: mx.array, lengths: mx.array | None = None) -> list[mx.array]:
    rows = Axes(request.axes).rows(mx.stop_gradient(a))
    chosen = best_k(rows, request.k, request.largest, request.ties_last, request.skip_nan, lengths)
    indices = from_rows(chosen, request)
    if not request.with_values:
        return [indices]
    if lengths is None:
        return [indices, gather(a, indices, request)]
    return [indices, gather_within(a, indices, request, lengths)]
