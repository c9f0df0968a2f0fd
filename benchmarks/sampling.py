"""Time our sampler beside mlx-lm's."""

import argparse
from functools import partial
from typing import Any, cast

import mlx.core as mx
from mlx_lm import load, sample_utils

import mlx_argred
from mlx_argred._check.timing import wall_times

from .cases import BF16, VOCABULARY, Case
from .libraries import Mlx
from .table import Table, format_time
from .timing import copies_to_rotate, has_kernel_clock, kernel_times, rotating_call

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
    ({"top_p": 0.3}, {64: 50}),
    ({"top_k": 1000}, {1: 35}),
    ({"top_k": 1000, "top_p": 0.95}, {}),
]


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


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sampling", description=__doc__)
    parser.add_argument("--batch", type=int, nargs="+", default=[1, 64])
    parser.add_argument("--seconds", type=float, default=0.2, help="for each case and sampler")
    parser.add_argument(
        "--logits", help="a .safetensors file with real `logits`, in place of the model"
    )
    args = parser.parse_args()
    device = mx.device_info()["device_name"]
    print(f"{device}, backend {mlx_argred.backend()}. Times are in microseconds.\n")
    real = (
        cast(dict[str, mx.array], mx.load(args.logits))["logits"] if args.logits else real_logits()
    )
    time_samplers(real, args.batch, args.seconds)


if __name__ == "__main__":
    main()
