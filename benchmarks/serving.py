"""Batched decoding in mlx-lm, with and without `lm.patch()`, by what the requests ask for."""

import argparse
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, sleep
from types import SimpleNamespace
from typing import Any, NamedTuple
from urllib.request import Request, urlopen

import mlx.core as mx
from mlx_lm import sample_utils, server
from mlx_lm.generate import BatchGenerator

import mlx_argred
from mlx_argred.lm.logprobs import Step

from .cases import BF16, F32, VOCABULARY
from .models import QWEN3_0_6B, SMALL, random_model, save_model
from .servers import running_server
from .table import Table


class Workload(NamedTuple):
    samplers: list[dict[str, Any]]  # the requests take these in turn
    penalties: dict[str, float]
    top_logprobs: int = 0


_MIXED: list[dict[str, Any]] = [
    {"temp": 0.7, "top_k": 20, "top_p": 0.8},
    {"temp": 0.6, "top_k": 20, "top_p": 0.95},
    {"temp": 1.0, "top_p": 0.9},
    {"temp": 0.8, "min_p": 0.05},
]
_PENALTIES = {"presence_penalty": 1.5, "repetition_penalty": 1.1}
WORKLOADS = {
    "greedy": Workload([{"temp": 0.0}], {}),
    "equal top-k and top-p": Workload(_MIXED[:1], {}),
    "four settings": Workload(_MIXED, {}),
    "with two penalties": Workload(_MIXED, _PENALTIES),
    "and 5 top logprobs": Workload(_MIXED, _PENALTIES, 5),
}
_SETTLING_STEPS, _TIMED_STEPS, _HTTP_TOKENS = 2, 3, 64


class FixedLogits:
    """A model that costs nothing, so that a step is only what follows the logits."""

    layers = ()

    def __init__(self, batch: int) -> None:
        self.logits = mx.random.normal((batch, 1, VOCABULARY)).astype(BF16)

    def __call__(self, inputs: mx.array, cache: object) -> mx.array:
        return self.logits[: len(inputs)]


def loop_turn(model: Any, batch: int, work: Workload, patched: bool) -> Callable[[], float]:
    """A function that takes a few steps as the server would, and gives the seconds of one."""
    switch = mlx_argred.lm.patch if patched else mlx_argred.lm.unpatch
    switch()
    sizes = {"completion_batch_size": batch, "prefill_batch_size": batch}
    generator = BatchGenerator(model, max_tokens=10**6, **sizes)
    generator.insert(
        [list(range(1, 25))] * batch,  # longer than the penalties' window
        samplers=[
            sample_utils.make_sampler(**work.samplers[row % len(work.samplers)])
            for row in range(batch)
        ],
        logits_processors=[
            sample_utils.make_logits_processors(**work.penalties) for _ in range(batch)
        ],
    )
    tokenizer = SimpleNamespace(convert_ids_to_tokens=lambda tokens: tokens)

    def step() -> float:
        start = perf_counter()
        for response in generator.next_generated():
            response.logprobs[response.token].item()
            server._format_top_logprobs(response.logprobs, work.top_logprobs, tokenizer)
        return perf_counter() - start

    def turn() -> float:
        switch()
        Step._expected_for = 0  # or another turn's reads of top logprobs would cost this one too
        times = [step() for _ in range(_SETTLING_STEPS + _TIMED_STEPS)]
        mx.synchronize(generator.stream)
        return median(times[_SETTLING_STEPS:])

    return turn


def http_turn(address: str, batch: int, work: Workload) -> float:
    """Sends `batch` requests at once, and gives the seconds for one token of each."""

    def complete(row: int) -> int:
        settings = dict(work.samplers[row % len(work.samplers)])
        body = {
            "prompt": f"w1 w2 w{row + 3}",
            "max_tokens": _HTTP_TOKENS,
            "temperature": settings.pop("temp"),
        }
        body |= settings | work.penalties | {"top_logprobs": work.top_logprobs}
        with urlopen(Request(f"{address}/completions", json.dumps(body).encode())) as response:
            return int(json.load(response)["usage"]["completion_tokens"])

    with ThreadPoolExecutor(batch) as pool:
        start, requests = perf_counter(), []
        for row in range(batch):
            requests.append(pool.submit(complete, row))
            sleep(0.001)  # the server's socket queues only five connections
        tokens = sum(request.result() for request in requests)
        return (perf_counter() - start) * batch / tokens


def compare(
    table: Table, batch: int, turns: dict[str, list[Callable[[], float]]], rounds: int
) -> None:
    """All take short turns, since the host's speed drifts. The first round compiles."""
    times = [
        {name: [turn() for turn in pair] for name, pair in turns.items()} for _ in range(rounds + 1)
    ]
    for name in turns:
        stock, ours = (median(each[name][side] for each in times[1:]) for side in (0, 1))
        cells = {"mlx-lm ms": f"{stock * 1e3:.2f}", "patched ms": f"{ours * 1e3:.2f}"}
        cells |= {
            "mlx-lm tokens/s": f"{batch / stock:.0f}",
            "patched tokens/s": f"{batch / ours:.0f}",
        }
        table.add(
            {"requests": name, "batch": str(batch), **cells, "speed-up": f"{stock / ours:.2f}"}
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.serving", description=__doc__)
    parser.add_argument(
        "--through",
        choices=["loop", "http", "logits"],
        default="loop",
        help="BatchGenerator, the server, or BatchGenerator without a model",
    )
    parser.add_argument("--batch", type=int, nargs="+", default=[1, 8, 32])
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--requests", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    args = parser.parse_args()
    config, dtype = (QWEN3_0_6B, BF16) if mx.default_device() == mx.gpu else (SMALL, F32)
    print(f"{mx.device_info()['device_name']}, backend {mlx_argred.backend()}. {__doc__}\n")

    table = Table()
    with ExitStack() as stack:
        if args.through == "http":
            folder = stack.enter_context(TemporaryDirectory())
            save_model(Path(folder), config, dtype)
            commands = [
                ("-m", package, "server", "--model", folder) for package in ("mlx_lm", "mlx_argred")
            ]
            addresses = [stack.enter_context(running_server(*command))[0] for command in commands]
        model = (
            random_model(config, dtype) if args.through == "loop" else FixedLogits(max(args.batch))
        )
        for batch in args.batch:
            turns: dict[str, list[Callable[[], float]]] = {}
            for name in args.requests:
                if args.through == "http":
                    turns[name] = [
                        partial(http_turn, at, batch, WORKLOADS[name]) for at in addresses
                    ]
                else:
                    turns[name] = [
                        loop_turn(model, batch, WORKLOADS[name], on) for on in (False, True)
                    ]
            compare(table, batch, turns, args.rounds)


if __name__ == "__main__":
    main()
