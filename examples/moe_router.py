"""A router like DeepSeek-V3's as one call of `route`, checked and timed beside stock ops."""

import argparse
from collections.abc import Callable
from statistics import median
from timeit import repeat

import mlx.core as mx

import mlx_argred

EXPERTS, GROUPS, KEPT_GROUPS, K, SCALE = 256, 8, 4, 8, 2.5

Router = Callable[[mx.array, mx.array], tuple[mx.array, mx.array]]


def our_router(logits: mx.array, bias: mx.array) -> tuple[mx.array, mx.array]:
    return mlx_argred.route(
        logits,
        K,
        score="sigmoid",
        bias=bias,
        groups=GROUPS,
        keep_groups=KEPT_GROUPS,
        normalize=True,
        scale=SCALE,
        dtype=mx.float32,
    )


def stock_router(logits: mx.array, bias: mx.array) -> tuple[mx.array, mx.array]:
    scores = mx.sigmoid(logits.astype(mx.float32))
    grouped = (scores + bias).reshape(-1, GROUPS, EXPERTS // GROUPS)
    merits = mx.topk(grouped, 2).sum(-1, keepdims=True)
    competes = mx.argsort(mx.argsort(-merits, 1), 1) < KEPT_GROUPS
    experts = mx.argsort(mx.where(competes, -grouped, mx.inf).reshape(-1, EXPERTS))[:, :K]
    chosen = mx.take_along_axis(scores, experts, -1)
    return SCALE * chosen / chosen.sum(-1, keepdims=True), experts


def microseconds(router: Router, logits: mx.array, bias: mx.array) -> float:
    return median(repeat(lambda: mx.eval(router(logits, bias)), number=1, repeat=30)) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, nargs="+", default=[1, 64, 2048])
    counts = parser.parse_args().tokens
    if not 1 <= min(counts) <= max(counts) <= 8000:  # MLX sorts at most 65535 groups on CUDA
        parser.error(f"--tokens must be from 1 to 8000, not {counts}")

    mx.random.seed(0)
    bias = mx.random.normal((EXPERTS,)) / 10
    print(f"backend: {mlx_argred.backend()}, {K} of {EXPERTS} experts")
    for tokens in counts:
        logits = mx.random.normal((tokens, EXPERTS)).astype(mx.bfloat16)
        (weights, experts), wanted = our_router(logits, bias), stock_router(logits, bias)
        agree = mx.all((experts == wanted[1]) & mx.isclose(weights, wanted[0]), -1)
        stock, ours = (microseconds(router, logits, bias) for router in (stock_router, our_router))
        alike = agree.sum().item()
        print(f"{tokens} tokens: {alike} routed alike, stock {stock:.0f} us, ours {ours:.0f} us")


if __name__ == "__main__":
    main()
