"""Speculative decoding with SmolLM2-135M drafting for 360M, with and without `lm.patch()`."""

import argparse
from time import perf_counter
from typing import Any

import mlx.core as mx
from mlx_lm import load, sample_utils, stream_generate

import mlx_argred

from .table import Table

QUESTIONS = [
    "Tell me a short story about a lighthouse.",
    "Write a Python function that counts words.",
    "Why is the sea salty?",
    "Plan a weekend in a city by a river.",
]


def loaded(size: str) -> tuple[Any, Any]:
    model, tokenizer = load(f"HuggingFaceTB/SmolLM2-{size}-Instruct")[:2]
    if mx.default_device() == mx.cpu:  # where MLX multiplies only float32 quickly
        model.set_dtype(mx.float32)
    mx.eval(model.parameters())
    return model, tokenizer


def best_acceptance(
    target: Any, draft: Any, tokens: list[int], start: int, temp: float
) -> mx.array:
    """At each position from `start`, the most that any scheme could accept."""
    p, q = (
        mx.softmax(model(mx.array([tokens[:-1]]))[0, start - 1 :] / temp, -1, precise=True)
        for model in (target, draft)
    )
    return mx.minimum(p, q).astype(mx.float32).sum(-1)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speculation", description=__doc__)
    parser.add_argument("--tokens", type=int, default=100, help="for each question")
    parser.add_argument("--drafts", type=int, default=3)
    args = parser.parse_args()
    (target, tokenizer), (draft, _) = loaded("360M"), loaded("135M")
    print(f"{mx.device_info()['device_name']}, backend {mlx_argred.backend()}. {__doc__}\n")

    table = Table()
    for temp in (0.7, 1.0):
        for name, switch in {
            "mlx-lm": mlx_argred.lm.unpatch,
            "patched": mlx_argred.lm.patch,
        }.items():
            switch()
            seconds, accepted, tried, passes, limits = 0.0, 0, 0, 0, []
            for seed, question in enumerate(QUESTIONS):
                messages = [{"role": "user", "content": question}]
                prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True)
                options = {
                    "sampler": sample_utils.make_sampler(temp),
                    "num_draft_tokens": args.drafts,
                }
                mx.random.seed(seed)
                start = perf_counter()
                steps = list(
                    stream_generate(target, tokenizer, prompt, args.tokens, draft, **options)
                )
                seconds += perf_counter() - start
                run = 0  # the token after a whole run of accepted drafts had no draft
                for step in steps:
                    tried += step.from_draft or run < args.drafts
                    run = run + 1 if step.from_draft else 0
                accepted += sum(step.from_draft for step in steps)
                passes += sum(not step.from_draft for step in steps)
                text = prompt + [step.token for step in steps]
                limits.append(best_acceptance(target, draft, text, len(prompt), temp))
            table.add(
                {
                    "temperature": str(temp),
                    "code": name,
                    "drafts tried": str(tried),
                    "accepted": f"{accepted / tried:.0%}",
                    "the most possible": f"{mx.concatenate(limits).mean().item():.0%}",
                    "tokens a pass": f"{(accepted + passes) / passes:.2f}",
                    "tokens/s": f"{(accepted + passes) / seconds:.2f}",
                }
            )


if __name__ == "__main__":
    main()
