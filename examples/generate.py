"""Stream greedy text from a language model, choosing each token with mlx_argred.argmax."""

import argparse

import mlx.core as mx
from mlx_lm import load, stream_generate

import mlx_argred

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def greedy(logprobs: mx.array) -> mx.array:
    return mlx_argred.argmax(logprobs, axis=-1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompt", required=True)
    parser.add_argument("--max-tokens", type=int, default=100)
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a Hugging Face name or a folder")
    args = parser.parse_args()
    if args.max_tokens < 1:
        parser.error(f"--max-tokens must be at least 1, not {args.max_tokens}")

    try:
        model, tokenizer = load(args.model)[:2]
    except (OSError, ValueError) as error:
        parser.error(f"cannot load model {args.model!r}: {error}")
    prompt = args.prompt
    if tokenizer.has_chat_template:
        messages = [{"role": "user", "content": prompt}]
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True)

    for response in stream_generate(model, tokenizer, prompt, args.max_tokens, sampler=greedy):
        print(response.text, end="", flush=True)
    print(
        f"\n\nbackend: {mlx_argred.backend()}, {response.generation_tokens} tokens, "
        f"{response.generation_tps:.1f} tokens/s"
    )


if __name__ == "__main__":
    main()
