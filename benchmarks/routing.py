"""Tokens a second in a model of Qwen3-30B-A3B's shape, with our ops in its routers."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import mlx.core as mx
from mlx_lm.models import qwen3_moe

import mlx_argred

from .decoding import gain_cells, step_times, steps_of
from .models import QWEN3_30B_A3B, repeated_layer_model
from .table import Table

Choose = Callable[[mx.array, int], tuple[mx.array, mx.array]]


def by_argtopk(scores: mx.array, k: int) -> tuple[mx.array, mx.array]:
    experts = mlx_argred.argtopk(scores, k, ties="last")
    return mx.take_along_axis(scores, experts, -1), experts


SWAPS: dict[str, Choose] = {
    "argtopk": by_argtopk,
    "topk_with_indices": partial(mlx_argred.topk_with_indices, ties="last"),
}


def block_with(choose: Choose) -> Callable[[Any, mx.array], mx.array]:
    def call(block: Any, x: mx.array) -> mx.array:
        weights, experts = choose(mx.softmax(block.gate(x), -1, precise=True), block.top_k)
        weights = weights / weights.sum(-1, keepdims=True)
        mixed: mx.array = (block.switch_mlp(x, experts) * weights[..., None]).sum(-2)
        return mixed

    return call


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.routing", description=__doc__)
    parser.add_argument("--rounds", type=int, default=60)
    rounds = parser.parse_args().rounds
    print(f"{mx.device_info()['device_name']}, backend {mlx_argred.backend()}. {__doc__}\n")
    model, block = repeated_layer_model(QWEN3_30B_A3B), qwen3_moe.Qwen3MoeSparseMoeBlock
    calls = [block.__call__, *map(block_with, SWAPS.values())]
    rivals = [partial(setattr, block, "__call__", call) for call in calls]
    stock, *others = zip(*step_times(steps_of(model, None, 1), rivals, rounds), strict=True)
    table = Table()
    for name, ours in zip(SWAPS, others, strict=True):
        table.add({"router": name} | gain_cells(ours, stock, 1))


if __name__ == "__main__":
    main()
