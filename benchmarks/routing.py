"""Tokens a second in 4-bit mixture-of-experts models, with and without `lm.patch_model`."""

import argparse
from collections.abc import Callable, Generator
from copy import deepcopy
from functools import partial
from typing import Any

import mlx.core as mx

import mlx_argred

from .cases import BF16
from .decoding import gain_cells, step_times, steps_of
from .models import DEEPSEEK_V3_ROUTER, DEEPSEEK_V32_INDEXER, QWEN3_30B_A3B, repeated_layer_model
from .table import Table

MODELS = {"Qwen3-30B-A3B": QWEN3_30B_A3B, "DeepSeek-V3's router": DEEPSEEK_V3_ROUTER}
PROMPT_TOKENS = 256
CACHED_TOKENS = 1 << 18  # limits a batch with sparse attention, whose cache is then 11 GB

Steps = Generator[object, None, None]


def rivals_in(model: Any, part: str = "") -> list[Callable[[], None]]:
    """Functions that give `model` its own layers, or layers whose `part` is patched."""
    layers = model.model.layers
    patched = deepcopy(layers[0])
    if not mlx_argred.lm.patch_model(patched[part] if part else patched):
        raise SystemExit("Nothing was patched.")
    return [
        partial(setattr, model.model, "layers", each) for each in (layers, [patched] * len(layers))
    ]


def prefills(model: Any, cache: list[Any] | None = None) -> Steps:
    prompt = mx.random.randint(0, 1000, (1, PROMPT_TOKENS))
    while True:
        mx.eval(model.model(prompt, cache))
        yield None


def random_cache(model: Any, context: int) -> list[Any]:
    """A sparse-attention model's cache, with random keys in place of a prompt's."""
    caches: list[Any] = model.make_cache()
    args = model.args
    widths = (args.kv_lora_rank, args.qk_rope_head_dim), (args.index_head_dim,) * 2
    for cache in caches:
        for part, pair in zip(cache.caches, widths, strict=True):
            mx.eval(
                part.update_and_fetch(*(mx.random.normal((1, 1, context, n), BF16) for n in pair))
            )
    return caches


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.routing", description=__doc__)
    parser.add_argument("--rounds", type=int, default=60, help="a prefill takes a fifth as many")
    parser.add_argument("--batch", type=int, nargs="*", default=[1, 32])
    parser.add_argument(
        "--context", type=int, nargs="*", default=[16384, 131072], help="for sparse attention"
    )
    args = parser.parse_args()
    print(f"{mx.device_info()['device_name']}, backend {mlx_argred.backend()}. {__doc__}\n")
    table = Table()

    def add(name: str, job: str, times: list[list[float]], tokens: int) -> None:
        stock, ours = zip(*times, strict=True)
        table.add({"model": name, "job": job} | gain_cells(ours, stock, tokens))

    decoding_times = partial(step_times, rounds=args.rounds)
    prefill_times = partial(step_times, rounds=max(args.rounds // 5, 2), settling=0, timed_steps=1)
    for name, config in MODELS.items():
        rivals = rivals_in(model := repeated_layer_model(config))
        for batch in args.batch:
            add(name, f"batch {batch}", decoding_times(steps_of(model, None, batch), rivals), batch)
        add(name, "prefill", prefill_times(prefills(model), rivals), PROMPT_TOKENS)
    name = "DeepSeek-V3.2's indexer"
    for context in args.context:
        rivals = rivals_in(model := repeated_layer_model(DEEPSEEK_V32_INDEXER), "self_attn")
        for batch in sorted({min(batch, max(CACHED_TOKENS // context, 1)) for batch in args.batch}):
            steps = steps_of(model, None, batch, random_cache(model, context))
            add(name, f"batch {batch}, context {context}", decoding_times(steps, rivals), batch)
        steps = prefills(model, random_cache(model, context))
        add(name, f"prefill, context {context}", prefill_times(steps, rivals), PROMPT_TOKENS)


if __name__ == "__main__":
    main()
