"""Tokens a second through mlx-lm, in a model of Qwen3-0.6B's shape with random weights."""

import argparse
from statistics import median, quantiles
from time import perf_counter
from typing import Any

import mlx.core as mx
from mlx_lm import sample_utils
from mlx_lm.generate import BatchGenerator
from mlx_lm.models import qwen3

import mlx_argred

from .cases import BF16, VOCABULARY
from .table import Table

DECODING: list[dict[str, Any]] = [{}, {"temp": 0.7, "top_k": 50, "top_p": 0.9}]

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
SETTLING_STEPS, TIMED_STEPS = 2, 6


def step_times(model: Any, settings: dict[str, Any], batch: int, rounds: int) -> list[list[float]]:
    """For each round, the seconds a step takes with our sampler and with mlx-lm's.

    They take short turns within one generation, since the host's speed drifts by more than either
    sampler costs.
    """
    samplers = [
        make(**settings) for make in (mlx_argred.lm.make_sampler, sample_utils.make_sampler)
    ]
    current = [samplers[0]]
    generator = BatchGenerator(
        model,
        max_tokens=10**6,
        sampler=lambda logprobs: current[0](logprobs),
        completion_batch_size=batch,
        prefill_batch_size=batch,
    )
    generator.insert([[1, 2, 3, 4]] * batch)

    def step() -> float:
        start = perf_counter()
        generator.next_generated()
        return perf_counter() - start

    def turn(sampler: Any) -> float:
        current[0] = sampler
        return median([step() for _ in range(SETTLING_STEPS + TIMED_STEPS)][SETTLING_STEPS:])

    times = []
    for number in range(rounds + 1):
        direction = -1 if number % 2 else 1  # each goes first as often, as the cache grows
        times.append([turn(sampler) for sampler in samplers[::direction]][::direction])
    generator.close()
    return times[1:]  # the first round compiles


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.decoding", description=__doc__)
    parser.add_argument("--batch", type=int, nargs="+", default=[1, 64])
    parser.add_argument("--rounds", type=int, default=50)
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
            times = step_times(model, settings, batch, args.rounds)
            ours, stock = (batch / median(column) for column in zip(*times, strict=True))
            low, gain, high = quantiles([stock / ours - 1 for ours, stock in times])
            table.add(
                {
                    "sampler": str(settings or "greedy"),
                    "batch": str(batch),
                    "ours": f"{ours:.0f}",
                    "mlx-lm": f"{stock:.0f}",
                    "median gain": f"{gain:+.1%}",
                    "quartiles": f"{low:+.1%} to {high:+.1%}",
                }
            )


if __name__ == "__main__":
    main()
