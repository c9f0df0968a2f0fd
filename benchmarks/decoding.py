"""Tokens a second through mlx-lm, in a model of Qwen3-0.6B's shape with random weights."""

import argparse
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from math import sqrt
from random import Random
from statistics import median
from time import perf_counter
from typing import Any

import mlx.core as mx
from mlx_lm import sample_utils
from mlx_lm.generate import BatchGenerator, generate_step

import mlx_argred
from mlx_argred.lm.sampler import Sampler

from .cases import BF16
from .models import QWEN3_0_6B, random_model
from .table import Table

DECODING: list[dict[str, Any]] = [{}, {"temp": 0.7}, {"temp": 0.7, "top_k": 50, "top_p": 0.9}]

# A step overlaps the next, so the first steps of a turn still belong to the rival before.
SETTLING_STEPS, TIMED_STEPS = 2, 3


def steps_of(
    model: Any, sampler: Sampler | None, batch: int, cache: list[Any] | None = None
) -> Generator[object, None, None]:
    """The decoding loop behind `generate`, or for several prompts that behind `batch_generate`.

    After a `cache`, each prompt is one token, which takes no prefill.
    """
    prompt = [1] if cache else [1, 2, 3, 4]
    if batch == 1:
        yield from generate_step(
            mx.array(prompt), model, max_tokens=-1, sampler=sampler, prompt_cache=cache
        )
    sizes = {"completion_batch_size": batch, "prefill_batch_size": batch}
    with closing(BatchGenerator(model, max_tokens=10**6, sampler=sampler, **sizes)) as generator:
        generator.insert([prompt] * batch, caches=cache and [cache] * batch)
        while True:
            yield generator.next_generated()


def step_times(
    steps: Generator[object, None, None],
    rivals: Sequence[Callable[[], object]],
    rounds: int,
    settling: int = SETTLING_STEPS,
    timed_steps: int = TIMED_STEPS,
) -> list[list[float]]:
    """For each round, the seconds a step takes after each of `rivals` has put itself in place.

    They take short turns within one generation, since the host's speed drifts by more than they
    differ.
    """

    def step() -> float:
        start = perf_counter()
        next(steps)
        return perf_counter() - start

    def turn(rival: int) -> float:
        rivals[rival]()
        return median([step() for _ in range(settling + timed_steps)][settling:])

    times, rng = [], Random(0)
    with closing(steps):
        for _ in range(rounds + 1):
            # A fixed order could fall in step with the cache's growth.
            timed = {rival: turn(rival) for rival in rng.sample(range(len(rivals)), len(rivals))}
            times.append([timed[rival] for rival in range(len(rivals))])
    return times[1:]  # the first round compiles


def sampler_times(
    model: Any, samplers: list[Sampler], batch: int, rounds: int
) -> list[list[float]]:
    current = [samplers[0]]
    steps = steps_of(model, lambda logprobs: current[0](logprobs), batch)
    return step_times(steps, [partial(current.__setitem__, 0, each) for each in samplers], rounds)


def gain_cells(ours: Sequence[float], stock: Sequence[float], tokens: int) -> dict[str, str]:
    """Tokens a second and the gain, from each round's seconds for that many tokens."""
    gains = [theirs / own - 1 for own, theirs in zip(ours, stock, strict=True)]
    low, high = median_interval(gains)
    return {
        "ours": f"{tokens / median(ours):.0f}",
        "mlx-lm": f"{tokens / median(stock):.0f}",
        "median gain": f"{median(gains):+.1%}",
        "95% interval": f"{low:+.1%} to {high:+.1%}",
    }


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
    model = random_model(QWEN3_0_6B, BF16)
    table = Table()
    for batch in args.batch:
        for settings in DECODING:
            makers = mlx_argred.lm.make_sampler, sample_utils.make_sampler
            times = sampler_times(model, [make(**settings) for make in makers], batch, args.rounds)
            ours, stock = zip(*times, strict=True)
            cells = {"sampler": str(settings or "greedy"), "batch": str(batch)}
            table.add(cells | gain_cells(ours, stock, batch))


if __name__ == "__main__":
    main()
