"""Tokens a second through mlx-lm, in a model of Qwen3-0.6B's shape with random weights."""

import argparse
from collections.abc import Generator
from contextlib import closing
from math import sqrt
from random import Random
from statistics import median
from time import perf_counter
from typing import Any

import mlx.core as mx
from mlx_lm import sample_utils
from mlx_lm.generate import BatchGenerator, generate_step
from mlx_lm.models import qwen3

import mlx_argred
from mlx_argred.lm.sampler import Sampler

from .cases import BF16, VOCABULARY
from .table import Table

DECODING: list[dict[str, Any]] = [{}, {"temp": 0.7}, {"temp": 0.7, "top_k": 50, "top_p": 0.9}]

QWEN3_0_6B = {
    "model_type": "qwen3",
    "hidden_size": 1024,
    "num_hidden_layers": 28,
    "intermediate_size": 3072,
    "num_attention_heads": 16,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "rms_norm_eps": 1e-6,
    "vocab_size": VOCABULARY,
    "max_position_embeddings": 40960,
    "rope_theta": 1e6,
    "tie_word_embeddings": True,
}


# A step overlaps the next, so the first steps of a turn still belong to the other sampler.
SETTLING_STEPS, TIMED_STEPS = 2, 3


def steps_of(model: Any, sampler: Sampler, batch: int) -> Generator[object, None, None]:
    """The decoding loop behind `generate`, or for several prompts that behind `batch_generate`."""
    prompt = [1, 2, 3, 4]
    if batch == 1:
        yield from generate_step(mx.array(prompt), model, max_tokens=-1, sampler=sampler)
    sizes = {"completion_batch_size": batch, "prefill_batch_size": batch}
    with closing(BatchGenerator(model, max_tokens=10**6, sampler=sampler, **sizes)) as generator:
        generator.insert([prompt] * batch)
        while True:
            yield generator.next_generated()


def step_times(model: Any, samplers: list[Sampler], batch: int, rounds: int) -> list[list[float]]:
    """For each round, the seconds a step takes with each sampler.

    They take short turns within one generation, since the host's speed drifts by more than either
    sampler costs.
    """
    current = [samplers[0]]
    steps = steps_of(model, lambda logprobs: current[0](logprobs), batch)

    def step() -> float:
        start = perf_counter()
        next(steps)
        return perf_counter() - start

    def turn(sampler: Sampler) -> float:
        current[0] = sampler
        return median([step() for _ in range(SETTLING_STEPS + TIMED_STEPS)][SETTLING_STEPS:])

    times, rng = [], Random(0)
    with closing(steps):
        for _ in range(rounds + 1):
            # A fixed order could fall in step with the cache's growth.
            direction = rng.choice([1, -1])
            times.append([turn(sampler) for sampler in samplers[::direction]][::direction])
    return times[1:]  # the first round compiles


def median_interval(numbers: list[float]) -> tuple[float, float]:
    """Holds the true median with 95% confidence, whatever the distribution."""
    outside = max(int(len(numbers) / 2 - 0.98 * sqrt(len(numbers))), 0)
    return sorted(numbers)[outside], sorted(numbers)[-1 - outside]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.decoding", description=__doc__)
    parser.add_argument("--batch", type=int, nargs="+", default=[1, 64])
    parser.add_argument("--rounds", type=int, default=150)
    args = parser.parse_args()
    if args.rounds < 2:
        parser.error(f"--rounds must be at least 2, not {args.rounds}")
    print(f"{mx.device_info()['device_name']}, backend {mlx_argred.backend()}. {__doc__}\n")
    model = qwen3.Model(qwen3.ModelArgs(**QWEN3_0_6B))
    model.set_dtype(BF16)
    mx.eval(model.parameters())
    table = Table()
    for batch in args.batch:
        for settings in DECODING:
            makers = mlx_argred.lm.make_sampler, sample_utils.make_sampler
            times = step_times(model, [make(**settings) for make in makers], batch, args.rounds)
            ours, stock = (batch / median(column) for column in zip(*times, strict=True))
            gains = [stock / ours - 1 for ours, stock in times]
            low, high = median_interval(gains)
            table.add(
                {
                    "sampler": str(settings or "greedy"),
                    "batch": str(batch),
                    "ours": f"{ours:.0f}",
                    "mlx-lm": f"{stock:.0f}",
                    "median gain": f"{median(gains):+.1%}",
                    "95% interval": f"{low:+.1%} to {high:+.1%}",
                }
            )


if __name__ == "__main__":
    main()
