"""Stream text from a language model. mlx_argred.argmax picks each token, unless --temp is set."""

import argparse

import mlx.core as mx
from mlx_lm import load, stream_generate

import mlx_argred

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompt", required=True)
    parser.add_argument("--max-tokens", type=int, default=100)
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a Hugging Face name or a folder")
    parser.add_argument("--temp", type=float, default=0.0, help="0 is greedy, and ignores filters")
    parser.add_argument("--top-k", type=int, default=0, help="0 is off")
    parser.add_argument("--top-p", type=float, default=1.0, help="1 is off")
    parser.add_argument("--min-p", type=float, default=0.0, help="0 is off")
    parser.add_argument("--seed", type=int)
    args = parser.parse_args()
    if args.max_tokens < 1:
        parser.error(f"--max-tokens must be at least 1, not {args.max_tokens}")

    try:
        sampler = mlx_argred.lm.make_sampler(args.temp, args.top_p, args.min_p, top_k=args.top_k)
    except ValueError as error:
        parser.error(str(error))
    if args.seed is not None and not 0 <= args.seed < 2**64:
        parser.error(f"--seed must be from 0 to 2^64 - 1, not {args.seed}")

    try:
        model, tokenizer = load(args.model)[:2]
    except (OSError, ValueError) as error:
        parser.error(f"cannot load model {args.model!r}: {error}")
    prompt = args.prompt
    if tokenizer.has_chat_template:
        messages = [{"role": "user", "content": prompt}]
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True)

    if args.seed is not None:
        mx.random.seed(args.seed)
    for response in stream_generate(model, tokenizer, prompt, args.max_tokens, sampler=sampler):
        print(response.text, end="", flush=True)
    print(
        f"\n\nbackend: {mlx_argred.backend()}, {response.generation_tokens} tokens, "
        f"{response.generation_tps:.1f} tokens/s"
    )


if __name__ == "__main__":
    main()
