"""The self-check: runs each case on each target and compares it with stock ops on the CPU."""

import math
import platform
from collections.abc import Sequence
from textwrap import indent
from typing import Any

import mlx.core as mx

from .. import __version__
from .._backends import stock_ops, using
from .._core.mlx_quirks import mlx_version
from .cases import Case, Op
from .targets import Target


def check(targets: Sequence[Target]) -> int:
    """Prints a report as it goes, and returns the exit status."""
    print(_versions())
    if not targets:
        print("No GPU and no CPU extension: only stock MLX ops run here. Nothing to check.")
        return 0
    for target in targets:
        print(f"{target.name}: {target.description}")
    print()

    cases = dict.fromkeys(case for target in targets for case in target.cases)
    failures = []
    for number, case in enumerate(cases, 1):
        # Flushed first, so that a crash or a hang leaves the name of its case on the screen.
        print(f"[{number:2}/{len(cases)}] {case.name} ...", end="", flush=True)
        failed = _failures(case, [target for target in targets if case in target.cases])
        print(" FAILED" if failed else " ok")
        for name, problem in failed.items():
            print(indent(f"{name}: {problem}", " " * 4))
        if failed:
            failures.append(f"{case.name} ({', '.join(failed)})")

    if failures:
        print(f"\n{len(failures)} of {len(cases)} cases failed:", *failures, sep="\n    ")
        print("MLX_ARGRED_BACKEND=stock in the environment turns these kernels off.")
        print("Please include all of this output in a bug report.")
        return 1
    print(f"\nAll {len(cases)} cases passed on {', '.join(target.name for target in targets)}.")
    return 0


def _versions() -> str:
    versions = f"mlx-argred {__version__}, MLX {mlx_version()}, Python {platform.python_version()}"
    return f"{versions}, {platform.platform()}"


def _failures(case: Case, targets: Sequence[Target]) -> dict[str, str]:
    """What went wrong, by the name of the target."""
    with mx.stream(mx.cpu), stock_ops():
        a = case.input()
        expected = _evaluate(case.reference or case.op, a)
    failures = {}
    for target in targets:
        try:
            with mx.stream(target.device), using(target.backend(case.plan)):
                results = _evaluate(case.op, a)
            problem = _mismatch(results, expected, case.tolerance)
        except Exception as error:  # a compiler's complaint has no type of its own
            problem = f"{type(error).__name__}: {error}"
        if problem:
            failures[target.name] = problem
    return failures


def _evaluate(op: Op, a: mx.array) -> list[mx.array]:
    result = op(a)
    results = [result] if isinstance(result, mx.array) else list(result)
    mx.eval(results)
    return results


def _mismatch(results: list[mx.array], expected: list[mx.array], tolerance: float) -> str | None:
    for number, (result, wanted) in enumerate(zip(results, expected, strict=True)):
        if (result.dtype, result.shape) != (wanted.dtype, wanted.shape):
            return (
                f"result {number} is {result.dtype} {result.shape}, "
                f"but stock ops give {wanted.dtype} {wanted.shape}"
            )
        pairs = list(zip(_numbers(result), _numbers(wanted), strict=True))
        if wrong := [place for place, pair in enumerate(pairs) if not _agree(*pair, tolerance)]:
            ours, theirs = pairs[wrong[0]]
            return (
                f"result {number} differs in {len(wrong)} of {len(pairs)} elements: "
                f"element {wrong[0]} is {ours}, but stock ops give {theirs}"
            )
    return None


def _numbers(a: mx.array) -> Any:
    """Python's own numbers, so that no device takes part in judging its results."""
    return mx.reshape(a, [-1], stream=mx.cpu).tolist()


def _agree(a: float, b: float, tolerance: float) -> bool:
    if isinstance(a, int):
        return a == b
    both_nan = math.isnan(a) and math.isnan(b)
    return both_nan or math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance)
