"""The package's results from stock MLX ops. This folder's functions run on the default stream."""

from contextlib import nullcontext
from functools import partial
from typing import Any

import mlx.core as mx

from ..._core.mlx_quirks import tracing, tracing_shapeless
from ..._core.requests import ArgReduction, Function, Reduction, Request, Shape, Stream, TopK
from ..._transforms.gather import from_rows, gather, logprobs_at
from ..._transforms.rules import empty_results, is_empty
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
    with nullcontext() if stream is None else mx.stream(stream):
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
        raise ValueError("[mlx_argred] Top-k and sampling on stock ops cannot be shapeless.")
    if isinstance(request, TopK):
        rows = Axes(request.axes).rows(mx.stop_gradient(a))
        indices = from_rows(
            best_k(rows, request.k, request.largest, request.ties_last), request, None
        )
        return [indices, gather(a, indices, request, None)] if request.with_values else [indices]
    tokens = draw(request, a, *others)
    return [tokens, logprobs_at(a, tokens, None)] if request.with_logprobs else [tokens]
