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

__all__ = [
    "ValuesAndIndices",
    "argmax",
    "argmin",
    "backend",
    "max_with_indices",
    "min_with_indices",
    "nanargmax",
    "nanargmin",
    "stock_ops",
]
