"""Swap our top-k into mlx-lm's Qwen3-MoE router, compare the experts, and time both."""

import argparse
from collections.abc import Callable
from statistics import median
from timeit import repeat
from types import SimpleNamespace
from typing import Any

import mlx.core as mx
from mlx_lm.models.qwen3_moe import Qwen3MoeSparseMoeBlock

import mlx_argred

# The router of Qwen3-30B-A3B. The weights are random, and the experts are tiny since none runs.
CONFIG = SimpleNamespace(
    hidden_size=2048,
    moe_intermediate_size=8,
    num_experts=128,
    num_experts_per_tok=8,
    norm_topk_prob=True,
)

Route = Callable[[mx.array, int], tuple[mx.array, mx.array]]


def stock_route(gates: mx.array, k: int) -> tuple[mx.array, mx.array]:
    """mlx-lm's choice. On a GPU, argpartition is a stable sort."""
    experts = mx.argpartition(gates, kth=-k, axis=-1)[..., -k:]
    return mx.take_along_axis(gates, experts, axis=-1), experts


def our_route(gates: mx.array, k: int) -> tuple[mx.array, mx.array]:
    """The same experts, best first. The end of an ascending sort prefers the later of two ties."""
    return mlx_argred.topk_with_indices(gates, k, ties="last")


def experts_of_the_block(block: Any, x: mx.array) -> mx.array:
    """The experts that mlx-lm's own code hands on, caught where it would run them."""
    caught = []

    def catch(x: mx.array, experts: mx.array) -> mx.array:
        caught.append(experts)
        return mx.zeros((*experts.shape, x.shape[-1]), x.dtype)

    block.switch_mlp = catch
    block(x)
    return caught[0]


def microseconds(route: Route, gates: mx.array, k: int) -> float:
    return median(repeat(lambda: mx.eval(route(gates, k)), number=1, repeat=100)) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, nargs="+", default=[1, 64, 2048])
    counts = parser.parse_args().tokens
    if min(counts) < 1:
        parser.error(f"--tokens must be at least 1, not {min(counts)}")

    mx.random.seed(0)
    block, k = Qwen3MoeSparseMoeBlock(CONFIG), CONFIG.num_experts_per_tok
    block.set_dtype(mx.bfloat16)
    print(f"backend: {mlx_argred.backend()}, {k} of {CONFIG.num_experts} experts")
    for tokens in counts:
        x = mx.random.normal((1, tokens, CONFIG.hidden_size)).astype(mx.bfloat16)
        gates = mx.softmax(block.gate(x), axis=-1, precise=True)
        ours = our_route(gates, k)[1][..., ::-1]
        if not mx.array_equal(ours, mx.argsort(gates, axis=-1)[..., -k:]):
            raise SystemExit(f"{tokens} tokens: the experts differ from those of a stable sort")
        if not mx.array_equal(mx.sort(ours), mx.sort(experts_of_the_block(block, x))):
            raise SystemExit(f"{tokens} tokens: the experts differ from mlx-lm's")
        stock_time, our_time = (microseconds(route, gates, k) for route in (stock_route, our_route))
        print(f"{tokens} tokens: same experts, stock {stock_time:.0f} us, ours {our_time:.0f} us")


if __name__ == "__main__":
    main()
