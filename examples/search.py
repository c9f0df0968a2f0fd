"""Exact nearest neighbours by cosine, among a model's tokens or the rows of a .npy file.

python examples/search.py king Paris
python examples/search.py --vectors points.npy 0 17
mlx.launch -n 2 -- python examples/search.py king
"""

import argparse
import os
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import mlx.core as mx
import numpy as np

import mlx_argred


class Table(NamedTuple):
    size: int
    rows: Callable[[int, int], mx.array]  # from a start up to an end
    find: Callable[[str], int]  # the row that a query names
    name: Callable[[int], str]


class Neighbours(NamedTuple):
    """For each query, best first. A NaN score, as a zero vector has, marks an empty place."""

    scores: mx.array
    rows: mx.array


def file_table(path: str) -> Table:
    """The file is mapped, so only a block of it is ever copied."""
    vectors = np.lib.format.open_memmap(path, "r")
    if vectors.ndim != 2 or vectors.dtype.kind not in "fiu":
        raise ValueError(f"{path} must hold one matrix of real numbers, with a vector in each row")
    if not vectors.size or len(vectors) >= 2**31:
        raise ValueError(
            f"{path} must have from 1 to 2^31 - 1 vectors, but has shape {vectors.shape}"
        )

    def find(query: str) -> int:
        if not query.isdecimal() or int(query) >= len(vectors):
            raise ValueError(f"a query must be a row from 0 to {len(vectors) - 1}, not {query!r}")
        return int(query)

    def rows(start: int, end: int) -> mx.array:
        block = np.asarray(vectors[start:end], np.float64)
        exponents = np.frexp(np.abs(block).max(1, keepdims=True))[1]
        return mx.array(np.ldexp(block, -exponents).astype(np.float32))  # so that any float64 fits

    return Table(len(vectors), rows, find, str)


def model_table(name: str) -> Table:
    """The model is loaded lazily, so nothing but its embedding is read."""
    from mlx_lm import load

    model, tokenizer = load(name, lazy=True)[:2]
    embeddings = [
        (path, module)
        for path, module in model.named_modules()
        if type(module).__name__.endswith("Embedding") and "weight" in module
    ]
    # Tables of positions have fewer rows, and those for each layer or for n-grams longer paths.
    embedding: Any = min(
        embeddings, key=lambda item: (item[0].count("."), -len(item[1].weight), len(item[0]))
    )[1]

    def find(word: str) -> int:
        for text in (f" {word}", word):
            if len(tokens := tokenizer.encode(text, add_special_tokens=False)) == 1:
                return int(tokens[0])
        raise ValueError(f"{word!r} is not a single token of {name}")

    def rows(start: int, end: int) -> mx.array:
        return cast(mx.array, embedding(mx.arange(start, end)).astype(mx.float32))

    return Table(embedding.weight.shape[0], rows, find, lambda row: repr(tokenizer.decode([row])))


def directions(vectors: mx.array) -> mx.array:
    """Unit vectors. Scaling by the largest element first keeps the squares from overflowing."""
    vectors = vectors / mlx_argred.maxabs(vectors, -1, True)
    return vectors * mx.rsqrt(mlx_argred.sum(vectors * vectors, -1, True))


def merged(parts: list[Neighbours], k: int) -> Neighbours:
    """Ties go to the first, so parts in the order of their rows give what one search would."""
    scores, rows = (mx.concatenate(list(arrays), -1) for arrays in zip(*parts, strict=True))
    scores, places = mlx_argred.topk_with_indices(scores, k, skip_nan=True)
    return Neighbours(scores, mx.take_along_axis(rows, places, -1))


def search(table: Table, shard: range, queries: mx.array, k: int, block: int) -> Neighbours:
    """Always k places, so that a shard of fewer rows can be gathered with the others."""
    best = Neighbours(mx.full((len(queries), k), mx.nan), mx.zeros((len(queries), k), mx.uint32))
    for start in shard[::block]:
        scores = queries @ directions(table.rows(start, min(start + block, shard.stop))).T
        scores, rows = mlx_argred.topk_with_indices(scores, min(k, scores.shape[1]), skip_nan=True)
        best = merged([best, Neighbours(scores, rows + start)], k)
        mx.eval(best)  # which frees the block
    return best


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("queries", nargs="+", help="words, or with --vectors row numbers")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    source.add_argument("--vectors", metavar="FILE")
    parser.add_argument("-k", type=int, default=8, help="neighbours for each query")
    parser.add_argument("--block", type=int, default=8192, help="rows scored at a time")
    args = parser.parse_args()
    if min(args.k, args.block) < 1:
        parser.error(f"-k and --block must be at least 1, not {min(args.k, args.block)}")
    try:
        table = file_table(args.vectors) if args.vectors else model_table(args.model)
        asked = [table.find(query) for query in args.queries]
    except (OSError, EOFError, ValueError) as error:
        parser.error(str(error))

    os.environ["MLX_ENABLE_TF32"] = "0"  # NVIDIA's matrix units would round the vectors
    world, k = mx.distributed.init(), min(args.k, table.size)
    shard = range(*(table.size * (world.rank() + end) // world.size() for end in (0, 1)))
    queries = directions(mx.concatenate([table.rows(row, row + 1) for row in asked]))
    own = search(table, shard, queries, k, args.block)
    scores, rows = (mx.distributed.all_gather(a[None], group=world) for a in own)
    best = merged(list(map(Neighbours, scores, rows)), k)
    mx.eval(best)

    if world.rank() == 0:
        for query, *found in zip(args.queries, *map(np.array, best), strict=True):
            pairs = [
                f"{table.name(int(row))} {score:.4f}"
                for score, row in zip(*found, strict=True)
                if not np.isnan(score)
            ]
            print(f"{query}: {', '.join(pairs) or 'it has no direction, and so no neighbours'}")


if __name__ == "__main__":
    main()
