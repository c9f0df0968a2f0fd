"""Time our sampler beside mlx-lm's, alone and inside a decoding model."""

import argparse
from functools import partial
from statistics import median
from time import perf_counter
from typing import Any, cast

import mlx.core as mx
from mlx_lm import load, sample_utils
from mlx_lm.generate import BatchGenerator
from mlx_lm.models import qwen3

import mlx_argred

from .cases import BF16, VOCABULARY, Case
from .libraries import Mlx
from .table import Table, format_time
from .timing import copies_to_rotate, has_kernel_clock, kernel_times, rotating_call, wall_times

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = (
    "The ferry left the harbour at dawn, and by noon the passengers could see the island. Nobody "
    "had lived there since the war, yet smoke rose from one of the chimneys. The captain, who had "
    "made the crossing for thirty years, put down his cup and asked the mate to fetch the old "
    "charts from the cabin below the bridge."
)

# Each with the kernel times to aim for on an H100, at batch 1 and 64.
FILTERS: list[tuple[dict[str, Any], dict[int, float]]] = [
    ({}, {1: 7, 64: 15}),
    ({"top_k": 50}, {1: 12, 64: 25}),
    ({"top_p": 0.9}, {1: 14, 64: 45}),
    ({"min_p": 0.05}, {1: 10, 64: 25}),
    ({"top_k": 50, "top_p": 0.9}, {1: 12, 64: 25}),
    ({"top_p": 0.3}, {}),
    ({"top_k": 1000, "top_p": 0.95}, {}),
]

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


def real_logits() -> mx.array:
    """A small model's logits at 64 places in a text."""
    model, tokenizer = load(MODEL)[:2]
    logits: mx.array = model(mx.array([tokenizer.encode(TEXT)[:64]]))[0]
    return logits


def time_samplers(real: mx.array, batches: list[int], seconds: float) -> None:
    real = mx.tile(real, (1, 1 + VOCABULARY // real.shape[1]))[:, :VOCABULARY].astype(BF16)
    table = Table()
    for batch in batches:
        case = Case("sample", (batch, VOCABULARY), BF16)
        copies = copies_to_rotate(case)
        rows = [(mx.arange(batch) + 4 * copy) % len(real) for copy in range(copies)]
        kinds = {"flat": Mlx().load(case, copies), "real": [real[chosen] for chosen in rows]}
        for kind, logits in kinds.items():
            inputs = [a - mx.logsumexp(a, -1, keepdims=True) for a in logits]
            mx.eval(inputs)
            for filters, targets in FILTERS:
                samplers = {
                    "ours": partial(mlx_argred.sample, **filters),
                    "ours lm": mlx_argred.lm.make_sampler(1.0, **filters),
                    "mlx-lm": sample_utils.make_sampler(1.0, **filters),
                }
                calls = [rotating_call(Mlx(), sampler, inputs) for sampler in samplers.values()]
                for call in calls:
                    call()
                cells = {"filters": str(filters or "none"), "batch": str(batch), "logits": kind}
                clocks = {"wall": wall_times(calls, seconds)}
                if has_kernel_clock():
                    cells["target"] = format_time(targets.get(batch))
                    clocks = {"kernel": kernel_times(calls, [32] * len(calls)), **clocks}
                for clock, times in clocks.items():
                    names = (f"{clock} {name}" for name in samplers)
                    cells |= zip(names, map(format_time, times), strict=True)
                table.add(cells)


def tokens_a_second(model: Any, sampler: Any, batch: int, tokens: int) -> float:
    generator = BatchGenerator(
        model,
        max_tokens=tokens + 8,
        sampler=sampler,
        completion_batch_size=batch,
        prefill_batch_size=batch,
    )
    generator.insert([[1, 2, 3, 4]] * batch)
    for _ in range(4):
        generator.next_generated()
    start = perf_counter()
    made = sum(len(generator.next_generated()) for _ in range(tokens))
    elapsed = perf_counter() - start
    generator.close()
    return made / elapsed


def time_decoding(batches: list[int], tokens: int, rounds: int) -> None:
    print(
        "\nTokens a second through mlx-lm, in a model of Qwen3-0.6B's shape with random weights\n"
    )
    model = qwen3.Model(qwen3.ModelArgs(**QWEN3_0_6B))
    model.set_dtype(BF16)
    mx.eval(model.parameters())
    table = Table()
    for batch in batches:
        for settings in DECODING:
            samplers = [
                make(**settings) for make in (mlx_argred.lm.make_sampler, sample_utils.make_sampler)
            ]
            # The two take turns, and the first round only warms up.
            turns = [
                [tokens_a_second(model, s, batch, tokens) for s in samplers]
                for _ in range(rounds + 1)
            ][1:]
            gains = sorted(ours / stock - 1 for ours, stock in turns)
            ours, stock = (median(rates) for rates in zip(*turns, strict=True))
            table.add(
                {
                    "sampler": str(settings or "greedy"),
                    "batch": str(batch),
                    "ours": f"{ours:.0f}",
                    "mlx-lm": f"{stock:.0f}",
                    "gain": f"{median(gains):+.1%}",
                    "range of rounds": f"{gains[0]:+.1%} to {gains[-1]:+.1%}",
                }
            )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sampling", description=__doc__)
    parser.add_argument("--batch", type=int, nargs="+", default=[1, 64])
    parser.add_argument("--seconds", type=float, default=0.2, help="for each case and sampler")
    parser.add_argument(
        "--logits", help="a .safetensors file with real `logits`, in place of the model"
    )
    parser.add_argument(
        "--decode", type=int, metavar="TOKENS", help="also time decoding this many tokens"
    )
    args = parser.parse_args()
    device = mx.device_info()["device_name"]
    print(f"{device}, backend {mlx_argred.backend()}. Times are in microseconds.\n")
    real = (
        cast(dict[str, mx.array], mx.load(args.logits))["logits"] if args.logits else real_logits()
    )
    time_samplers(real, args.batch, args.seconds)
    if args.decode:
        time_decoding(args.batch, args.decode, rounds=5)


if __name__ == "__main__":
    main()
