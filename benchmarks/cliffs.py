"""Maps the kernel time of top-k and sampling, and lists the steepest steps and MLX's wins.

On a GPU MLX sorts the whole row whatever k is, so it is timed once for each shape.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import mlx.core as mx

import mlx_argred

from .cases import BF16, F32, VOCABULARY, Case
from .chart import draw_map
from .libraries import Mlx
from .stock import stock_op
from .table import Table, format_time
from .timing import copies_to_rotate, has_kernel_clock, kernel_times

STEEP = 2.5
_STOCK_ROWS = 65535  # the most that MLX sorts on CUDA


class Point(NamedTuple):
    """A top-k, or with a `top_p` a draw, whose `k` is its `top_k`."""

    rows: int
    length: int
    k: int
    top_p: float | None = None


Times = dict[Point, tuple[float, float | None]]  # ours, and stock MLX's


def doublings(first: int, last: float) -> list[int]:
    return [first << n for n in range(40) if first << n <= last]


def rotating(case: Case) -> Iterator[mx.array]:
    return cycle(Mlx().load(case, copies_to_rotate(case)))


def timed(
    jobs: list[tuple[Iterator[mx.array], Callable[[mx.array], Any]]], repeats: int = 5
) -> list[float]:
    calls = [
        partial(lambda inputs, function: mx.eval(function(next(inputs))), *job) for job in jobs
    ]
    for call in calls:
        call()
    return kernel_times(calls, [repeats] * len(calls))


def top_k_times(
    first_length: int, rows: list[int], dtype: mx.Dtype, most: float, is_sorted: bool
) -> Times:
    times: Times = {}
    for count in rows:
        lengths = doublings(first_length, min(1.1e7, most / count))
        inputs = {length: rotating(Case("argtopk", (count, length), dtype)) for length in lengths}
        points = [Point(count, n, k) for n in lengths for k in doublings(1, min(n, 1e4))]
        ours = [
            (inputs[p.length], partial(mlx_argred.argtopk, k=p.k, sorted=is_sorted)) for p in points
        ]
        stock = [
            (inputs[n], partial(stock_op("argtopk"), k=1, axis=-1))
            for n in lengths
            if count <= _STOCK_ROWS
        ]
        results = timed([*ours, *stock])
        theirs = dict(zip(lengths, results[len(ours) :], strict=False))
        times |= {
            point: (time, theirs.get(point.length))
            for point, time in zip(points, results, strict=False)
        }
        mx.clear_cache()
    return times


def sampler_times(length: int) -> Times:
    times: Times = {}
    for rows in (1, 64):
        logits = rotating(Case("sample", (rows, length), BF16))
        points = [
            Point(rows, length, k, p)
            for k in (0, *doublings(1, 2e4))
            for p in (0.06, 0.12, 0.24, 0.48, 0.96, 1.0)
        ]
        draws = [
            (logits, partial(mlx_argred.sample, top_k=p.k, top_p=p.top_p or 1)) for p in points
        ]
        medians = timed([*draws], 41)  # many, since the number of rounds varies with the key
        times |= {point: (time, None) for point, time in zip(points, medians, strict=True)}
    return times


def steps(times: Times) -> Iterator[tuple[float, str, Point]]:
    """What doubling, or for top_p also halving, each field of each point multiplies its time by."""
    for point, (time, _) in times.items():
        for name, value in point._asdict().items():
            if value and (doubled := point._replace(**{name: 2 * value})) in times:
                ratio = times[doubled][0] / time
                yield max(ratio, 1 / ratio) if name == "top_p" else ratio, name, point


def report(times: Times, worst: int) -> None:
    steep = sorted(steps(times), key=lambda step: -step[0])
    speed_ups = sorted((stock / ours, point) for point, (ours, stock) in times.items() if stock)
    cliffs = sum(ratio > STEEP for ratio, _, _ in steep)
    losses = sum(ratio < 1 for ratio, _ in speed_ups)
    print(f"{cliffs} of {len(steep)} doublings cost over {STEEP} times.")
    print(f"Stock MLX wins at {losses} of {len(speed_ups)} points.\n")
    rows = [(f"doubling {name}", ratio, point) for ratio, name, point in steep[:worst]]
    table = Table()
    for what, ratio, point in rows + [("speed-up over MLX", *pair) for pair in speed_ups[:worst]]:
        table.add(
            {
                "what": what,
                "times": f"{ratio:.2f}",
                "at": str(point),
                "ours": format_time(times[point][0]),
            }
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cliffs", description=__doc__)
    parser.add_argument(
        "--first-length", type=int, default=16, help="another one gives fresh shapes"
    )
    parser.add_argument("--rows", type=int, nargs="+", default=doublings(1, 32768))
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--unsorted", action="store_true")
    parser.add_argument("--vocabulary", type=int, default=VOCABULARY)
    parser.add_argument("--elements", type=float, default=2**26, help="the most in one input")
    parser.add_argument("--worst", type=int, default=8, help="how many points to list")
    parser.add_argument(
        "--times", type=Path, help="a JSON file: read if it exists, or else written"
    )
    parser.add_argument("--chart", metavar="FILE", help="also draw the map, with Matplotlib")
    args = parser.parse_args()
    if args.times and args.times.exists():
        times = {Point(*point): tuple(pair) for point, pair in json.loads(args.times.read_text())}
    elif not has_kernel_clock():
        parser.error("kernel times need an NVIDIA GPU and PyTorch")
    else:
        print(f"{mx.device_info()['device_name']}, backend {mlx_argred.backend()}, times in us")
        dtype = F32 if args.dtype == "float32" else BF16
        times = top_k_times(args.first_length, args.rows, dtype, args.elements, not args.unsorted)
        times |= sampler_times(args.vocabulary)
        if args.times:
            args.times.write_text(json.dumps(list(times.items())))
    report(times, args.worst)
    if args.chart:
        draw_map({point: ours for point, (ours, _) in times.items()}, args.chart)


if __name__ == "__main__":
    main()
