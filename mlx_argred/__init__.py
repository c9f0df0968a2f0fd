"""Fast, NaN-propagating reductions as lazy MLX ops."""

from ._backends import backend, stock_ops
from .argreduce import (
    ValuesAndIndices,
    argmax,
    argmin,
    max_with_indices,
    min_with_indices,
    nanargmax,
    nanargmin,
)
from .topk import argtopk, topk, topk_with_indices

__all__ = [
    "ValuesAndIndices",
    "argmax",
    "argmin",
    "argtopk",
    "backend",
    "max_with_indices",
    "min_with_indices",
    "nanargmax",
    "nanargmin",
    "stock_ops",
    "topk",
    "topk_with_indices",
]
