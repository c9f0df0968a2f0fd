"""Compares a module's own routing with ours, on this device, without touching its weights.

Both run on a stand-in for the module. Its gate passes the input on as logits, and its experts are
unit vectors, so a whole block gives its weights as its output.
"""

from collections.abc import Callable, Iterator
from copy import copy
from functools import cache, partial, reduce
from typing import Any, NamedTuple

import mlx.core as mx
from mlx.utils import tree_flatten

from .models import Method

_TOKENS, _SINGLE_TOKENS = 680, 4

# Rounding may decide between two experts, or move a weight further, in this share of the tokens.
_ALLOWED_SHARE = 0.001


class Parts(NamedTuple):
    """The names of a module's members."""

    gate: str  # the layer, or the matrix, that makes the logits
    bias: str = ""
    experts: str = ""  # in a block that runs them too
    shards: str = ""  # what is not None once that block is sharded


def dtype_of(module: Any) -> mx.Dtype:
    """The likely dtype of a module's input: that of its largest float parameter."""
    floats = [a for a in _arrays(module.parameters()) if mx.issubdtype(a.dtype, mx.floating)]
    return max(floats, key=lambda a: a.size).dtype if floats else mx.float32


def agrees(
    original: Method,
    forward: Callable[[Any], Method],
    route: Method,
    module: Any,
    parts: Parts,
    dtype: mx.Dtype,
) -> bool:
    """Whether `forward(route)` uses its route, and gives what `original` does."""
    routed = []

    def noting(*arguments: Any) -> Any:
        routed.append(True)
        return route(*arguments)

    ours, experts = forward(noting), count_experts(module[parts.gate])
    same = []
    for seed, bias in enumerate(_biases(module.get(parts.bias), experts)):
        logits = _logits(experts, seed).astype(dtype)
        # MLX may choose other kernels for a single token.
        for x in (logits, *mx.split(logits[:, :_SINGLE_TOKENS], _SINGLE_TOKENS, 1)):
            wanted, result = (_run(method, module, parts, bias, x) for method in (original, ours))
            same.append(_same_tokens(wanted, result, dtype))
    return bool(routed) and mx.concatenate(same).mean().item() >= 1 - _ALLOWED_SHARE  # type: ignore[operator]


@cache
def summed_in_turn(dtype: mx.Dtype, k: int, device: mx.DeviceType) -> int:
    """The `run` of Routing with which a sum of k scores most often rounds as `mx.sum` does."""
    with mx.stream(device):
        scores = mx.abs(noise((64, k), 0)).astype(dtype)
        sums = scores.sum(-1)

        def matches(run: int) -> Any:
            parts = (reduce(mx.add, scores.T[first : first + run]) for first in range(0, k, run))
            total = reduce(mx.add, (part.astype(mx.float32) for part in parts))
            return (total.astype(dtype) == sums).sum().item()

        return max((1, 2, 4, 8, k), key=matches)


def noise(shape: tuple[int, ...], seed: int) -> mx.array:
    """It has a key of its own, and so leaves the program's random state alone."""
    return mx.random.normal(shape, key=mx.random.key(seed))


def _arrays(tree: Any) -> list[mx.array]:
    return [a for _, a in tree_flatten(tree)]  # type: ignore[misc, str-unpack]


def count_experts(gate: Any) -> int:
    """Quantised or with an adapter, the gate still has one `weight` with a row for each."""
    if isinstance(gate, mx.array):
        return gate.shape[0]
    return int(next(m["weight"] for m in gate.modules() if "weight" in m).shape[0])


def _logits(experts: int, seed: int) -> mx.array:
    """Half the tokens are full of ties, and a quarter of scores that only rounding makes equal.

    The last few have scores that an epsilon outweighs.
    """
    logits, token = 2 * noise((1, _TOKENS, experts), seed), mx.arange(_TOKENS)[:, None]
    # Off centre, so that no two sigmoids add up to 1 but for rounding.
    logits = mx.where(token % 2, mx.round(logits) + 0.125, logits)
    logits = mx.where(token % 4, logits, logits / 8)
    return mx.where(token < _TOKENS - 8, logits, logits - 54)


def _biases(bias: mx.array | None, experts: int) -> Iterator[mx.array | None]:
    """Zeros leave the ties, and a negative bias shows what becomes of a dropped group."""
    for seed, (spread, centre) in enumerate([(0, 0), (0.1, 0), (0.2, -1)]):
        yield (
            None
            if bias is None
            else (spread * noise((experts,), 9 + seed) + centre).astype(bias.dtype)
        )


def _run(
    method: Method, module: Any, parts: Parts, bias: Any, x: mx.array
) -> tuple[mx.array, mx.array, bool]:
    """The experts, then the weights or a block's output, and whether it is the former."""
    stand_in, width, chosen = copy(module), x.shape[-1], []

    def experts(x: mx.array, indices: mx.array) -> mx.array:
        chosen.append(indices)
        return (indices[..., None] == mx.arange(width)).astype(x.dtype)

    for name, member in module.items():
        if isinstance(member, mx.array) and member.ndim == 1:
            stand_in[name] = (1 + noise((width,), 0) / 8).astype(member.dtype)
        elif callable(member):
            stand_in[name] = lambda x: mx.abs(x) / 64
    gate = module[parts.gate]
    if isinstance(gate, mx.array):
        stand_in[parts.gate] = mx.eye(width, dtype=gate.dtype)
    else:
        stand_in[parts.gate] = partial(mx.astype, dtype=mx.result_type(x.dtype, dtype_of(gate)))
    if bias is not None:
        stand_in[parts.bias] = bias
    if not parts.experts:
        indices, weights = method(stand_in, x)
        return indices, weights, True
    stand_in[parts.experts], vars(stand_in)[parts.shards] = experts, None
    output = method(stand_in, x)
    return chosen[0], output, False


def _same_tokens(
    theirs: tuple[mx.array, mx.array, bool], ours: tuple[mx.array, mx.array, bool], dtype: mx.Dtype
) -> mx.array:
    """For each token: the same experts, and weights within a unit in `dtype`'s last place."""
    if [(a.shape, a.dtype) for a in theirs[:2]] != [(a.shape, a.dtype) for a in ours[:2]]:
        return mx.zeros((theirs[0].shape[1],), mx.bool_)
    (experts, weights), (our_experts, our_weights) = _comparable(*theirs), _comparable(*ours)
    # In float32 the last few places depend on the exponential and on the order of a sum.
    unit = 2 ** mx.floor(mx.log2(mx.abs(weights))) * max(mx.finfo(dtype).eps, 2e-5)
    if mx.default_device().type is mx.cpu:  # a sum in half precision also depends on that order
        unit = 4 * unit
    close = mx.abs(weights - our_weights) <= mx.maximum(unit, 1e-30)
    close = close | (mx.isnan(weights) & mx.isnan(our_weights))
    return ((experts == our_experts).all(-1) & close.all(-1)).flatten()


def _comparable(experts: mx.array, weights: mx.array, by_rank: bool) -> tuple[mx.array, mx.array]:
    """On a GPU `mx.argpartition` sorts. On the CPU it leaves its choice in no order to keep."""
    weights = weights.astype(mx.float32)
    if mx.default_device().type is mx.gpu:
        return experts, weights
    order = mx.argsort(experts, -1)
    return mx.take_along_axis(experts, order, -1), mx.take_along_axis(
        weights, order, -1
    ) if by_rank else weights
