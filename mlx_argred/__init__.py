"""Fast, NaN-propagating argmax, top-k, routing, reductions and sampling, as lazy MLX ops."""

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
from .cost import Cost, cost
from .logits import top_logprobs
from .penalties import penalize
from .reduce import all, any, logsumexp, max, maxabs, mean, min, prod, sum
from .routing import WeightsAndExperts, route
from .sampling import TokensAndLogprobs, sample, sample_with_logprobs
from .simdgroup import kernel_header
from .topk import argtopk, topk, topk_with_indices

__version__ = "0.2.0"

__all__ = [
    "Cost",
    "TokensAndLogprobs",
    "ValuesAndIndices",
    "WeightsAndExperts",
    "all",
    "any",
    "argmax",
    "argmin",
    "argtopk",
    "backend",
    "cost",
    "kernel_header",
    "lm",
    "logsumexp",
    "max",
    "max_with_indices",
    "maxabs",
    "mean",
    "min",
    "min_with_indices",
    "nanargmax",
    "nanargmin",
    "penalize",
    "prod",
    "route",
    "sample",
    "sample_with_logprobs",
    "stock_ops",
    "sum",
    "top_logprobs",
    "topk",
    "topk_with_indices",
]
