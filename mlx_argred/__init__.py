"""Fast, NaN-propagating reductions as lazy MLX ops."""

from . import lm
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
from .sampling import TokensAndLogprobs, sample, sample_with_logprobs
from .topk import argtopk, topk, topk_with_indices

__all__ = [
    "TokensAndLogprobs",
    "ValuesAndIndices",
    "argmax",
    "argmin",
    "argtopk",
    "backend",
    "lm",
    "max_with_indices",
    "min_with_indices",
    "nanargmax",
    "nanargmin",
    "sample",
    "sample_with_logprobs",
    "stock_ops",
    "topk",
    "topk_with_indices",
]
