"""Time seeded random problems, to find where a call is slower than stock MLX's."""

import argparse
from collections.abc import Callable
from math import exp, log, prod
from random import Random
from statistics import geometric_mean
from typing import Any, NamedTuple

import mlx.core as mx
import numpy as np

import mlx_argred
from mlx_argred._check.timing import wall_times
from mlx_argred._core.dtypes import FORMATS

from .cases import Case
from .libraries import INTERFACES, Library, Ours, PyTorch, installed_peers, use_device
from .measure import agree
from .table import Table, format_time
from .timing import Call, rotating_call

SEARCHES = ["argmax", "argmin", "nanargmax", "nanargmin", "max_with_indices", "min_with_indices"]
TOP_K = ["topk", "argtopk", "topk_with_indices"]
REDUCTIONS = ["sum", "prod", "mean", "max", "min", "maxabs", "any", "all", "logsumexp"]
ON_LAST_AXIS = ["route", "penalize"]
ON_LOGITS = ["top_logprobs", *ON_LAST_AXIS]
SAMPLERS = ["sample", "sample_with_logprobs"]

Shape = tuple[int, ...]

# The shape to allocate for a view's shape, and how to take the view in any library.
VIEWS: dict[str, tuple[Callable[[Shape], Shape], Callable[[Any], Any]]] = {
    "plain": (lambda shape: shape, lambda a: a),
    "sliced": (lambda shape: (*shape[:-1], shape[-1] + 3), lambda a: a[..., 1:-2]),
    "stepped": (lambda shape: (*shape[:-1], shape[-1] * 2), lambda a: a[..., ::2]),
    "reversed": (lambda shape: shape, lambda a: a[..., ::-1]),
    "transposed": (
        lambda shape: (shape[-1], *shape[1:-1], shape[0])[: len(shape)],
        lambda a: a.swapaxes(0, -1),
    ),
}


class Problem(NamedTuple):
    case: Case
    view: str
    interface: str

    def __str__(self) -> str:
        return f"{self.case}, {self.view}, {self.interface}"


class Timed(NamedTuple):
    problem: Problem
    ours: float
    stock: float
    best_peer: float

    @property
    def share_of_limit(self) -> float:
        return self.ours / (1.15 * self.stock + 15)


def draw_problem(rng: Random, max_elements: float) -> Problem:
    def log_uniform(low: float, high: float) -> int:
        return round(exp(rng.uniform(log(low), log(high))))

    op, interface = (
        rng.choice(SEARCHES + TOP_K + REDUCTIONS + SAMPLERS + ON_LOGITS),
        rng.choice(INTERFACES),
    )
    dtypes = [dtype for dtype in FORMATS if dtype != mx.float64 or mx.default_device() == mx.cpu]
    if op in SAMPLERS + ON_LOGITS:
        dtypes = [dtype for dtype in dtypes if mx.issubdtype(dtype, mx.floating)]
    left, sizes = log_uniform(10, max_elements), []
    for _ in range(rng.randint(interface == "vmapped", 3)):
        sizes.append(log_uniform(1, left))
        left = max(left // sizes[-1], 1)
    sizes.append(left)
    rng.shuffle(sizes)
    # vmap needs an axis to map.
    count = rng.randint(1, len(sizes) - (interface == "vmapped")) if op in REDUCTIONS else 1
    axes = [len(sizes) - 1] if op in ON_LAST_AXIS else sorted(rng.sample(range(len(sizes)), count))
    k = log_uniform(1, min(sizes[axes[0]], 4096)) if op in TOP_K + ON_LOGITS else None
    case = Case(op, tuple(sizes), rng.choice(dtypes), tuple(axes) if count > 1 else axes[0], k)
    if op in TOP_K:
        options = {
            "sorted": False,
            "skip_nan": True,
            "lengths": mx.array(rng.randint(0, sizes[axes[0]])),
        }
        case = case._replace(options=tuple(item for item in options.items() if rng.random() < 0.25))
    return Problem(case, rng.choice(["plain", *VIEWS]), interface)


def make_input(problem: Problem, library: Library) -> Any:
    allocated, take = VIEWS[problem.view]
    a = take(library.noise(problem.case._replace(shape=allocated(problem.case.shape))))
    library.wait(a)
    return a


def prepared_call(problem: Problem, library: Library) -> Call | None:
    """A warm call, unless the library cannot solve the problem."""
    function = library.function(problem.case)
    if function is None or (isinstance(library, PyTorch) and problem.view == "reversed"):
        return None
    call = rotating_call(library, function, [make_input(problem, library)])
    try:
        call()
    except (NotImplementedError, RuntimeError, ValueError):
        # PyTorch lacks most ops on unsigned types. MLX sorts at most 65535 rows on CUDA, and cannot
        # vmap every categorical draw.
        if isinstance(library, Ours):
            raise
        return None
    return call


def check_answer(problem: Problem) -> None:
    """It has its own input, since MLX moves what a CPU stream reads to another kind of memory."""
    case = problem.case
    if prod(case.shape) >= 1e6 or case.op in ("prod", *SAMPLERS):
        return
    # On the CPU, which can sort any number of rows but compiles slowly.
    ours = Ours(problem.interface)
    plain = Ours() if problem.interface == "compiled" else ours
    a = make_input(problem, ours)
    mx.eval(result := ours.function(case)(a))  # type: ignore[misc]
    with mlx_argred.stock_ops(), mx.stream(mx.cpu):
        mx.eval(expected := plain.function(case)(a))  # type: ignore[misc]
    if case.op in TOP_K and problem.interface == "vmapped" and case.axes == (0,):
        a, case = a.swapaxes(0, 1), case._replace(axis=1)  # results have the mapped axis first
    if case.op == "route":  # rounding may decide between two experts, but hardly moves a weight
        case, result, expected = case._replace(op="mean", k=None), result[0], expected[0]
    elif case.op == "topk" and ("sorted", False) in case.options[:1]:
        result, expected = (
            mx.array(np.sort(np.array(values.astype(mx.float32)), case.axes[0]))
            for values in (result, expected)
        )
    if not agree(case, a, result, expected):
        raise SystemExit(f"{problem}: our answer differs from that inside stock_ops()")


def time_problem(problem: Problem, skip: list[str], seconds: float) -> Timed | None:
    """The problem's times, unless stock MLX cannot solve it."""
    mx.random.seed(0)  # MLX's draws of one token leave a graph behind the random state
    peers = [peer for peer in installed_peers(problem.interface) if peer.name not in skip]
    stock, *others = (prepared_call(problem, peer) for peer in peers)
    if stock is None:
        return None
    calls = [prepared_call(problem, Ours(problem.interface)), stock, *others]
    # The time that a thread takes to wake drifts by tens of microseconds, so turns are short.
    ours, *times = wall_times(
        [call for call in calls if call], seconds, rounds=max(round(seconds / 0.005), 1)
    )
    return Timed(problem, ours, times[0], min(times))


def report(results: list[Timed], worst: int) -> None:
    for name, speed_ups in {
        "stock MLX": [timed.stock / timed.ours for timed in results],
        "the best peer": [timed.best_peer / timed.ours for timed in results],
    }.items():
        mean = geometric_mean(speed_ups)
        print(f"Speed-up over {name}: geometric mean {mean:.2f}, worst {min(speed_ups):.2f}")
    over = sum(timed.share_of_limit > 1 for timed in results)
    print(
        f"{over} of {len(results)} are above the limit of 1.15 times stock MLX's time plus 15 us.\n"
    )
    table = Table()
    for timed in sorted(results, key=lambda timed: -timed.share_of_limit)[:worst]:
        times = zip(("ours", "stock", "best peer"), map(format_time, timed[1:]), strict=True)
        table.add(
            {
                "problem": str(timed.problem),
                **dict(times),
                "of limit": f"{timed.share_of_limit:.2f}",
            }
        )


def problems(seed: int, count: int) -> list[Problem]:
    rng, max_elements = Random(seed), 1e9 if mx.default_device() == mx.gpu else 2e7
    return [draw_problem(rng, max_elements) for _ in range(count)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("--device", choices=["cpu", "gpu"], help="default: MLX's default device")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--skip", nargs="+", choices=["PyTorch", "CuPy", "NumPy"], default=[])
    parser.add_argument("--seconds", type=float, default=0.02, help="for each problem and library")
    parser.add_argument("--worst", type=int, default=10, help="how many problems to list")
    args = parser.parse_args()
    use_device(parser, args.device)
    print(f"{mx.device_info()['device_name']}, backend {mlx_argred.backend()}, wall time in us")
    results = []
    for problem in problems(args.seed, args.count):
        timed = time_problem(problem, args.skip, args.seconds)
        # A short measurement can be unlucky, so a longer one decides.
        if timed and timed.share_of_limit > 1:
            timed = time_problem(problem, args.skip, 5 * args.seconds)
        if timed:
            check_answer(problem)
            results.append(timed)
        mx.clear_cache()
    report(results, args.worst)


if __name__ == "__main__":
    main()
