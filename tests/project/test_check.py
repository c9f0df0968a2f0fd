"""`python -m mlx_argred check`."""

import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import mlx.core as mx
import pytest

import metal_checker
from mlx_argred import simdgroup
from mlx_argred._backends.cpu import cpu_backend
from mlx_argred._backends.gpu import GpuBackend
from mlx_argred._backends.gpu.kernels import Kernels
from mlx_argred._backends.stock import StockBackend
from mlx_argred._check import check
from mlx_argred._check.cases import CASES, Case
from mlx_argred._check.targets import Target
from mlx_argred._check.user_kernel import user_kernel_case
from mlx_argred._core.reductions import REDUCE_OPS
from targets import HAS_GPU, checker_kernels, device_of, needs_checker

METAL = Path(__file__).parents[2] / "metal"
NAN, INF = float("nan"), float("inf")


def check_on_the_checker(make_kernel, cases):
    backend = partial(
        GpuBackend, Kernels("metal", make_kernel, shrink=False, lazy=False), device_of("checker")
    )
    return check([Target("checker", "no device", mx.cpu, backend, cases)])


def command(*arguments):
    # None in sys.modules makes an import fail.
    code = "import runpy, sys; sys.modules['numpy'] = None; "
    code += "runpy.run_module('mlx_argred', run_name='__main__')"
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


@needs_checker
def test_the_check_passes_and_launches_every_body_and_monoid(monkeypatch, capsys):
    monkeypatch.setattr(simdgroup, "this_gpu", lambda: (checker_kernels(), None))
    launched = {}

    def recording(**definition):
        def launch(**arguments):
            launched[definition["name"]] = definition["header"]
            return metal_checker.metal_kernel(**definition)(**arguments)

        return launch

    assert check_on_the_checker(recording, [*CASES, user_kernel_case(recording)]) == 0
    assert f"All {len(CASES) + 1} cases passed on checker." in capsys.readouterr().out

    sources = {f"{path.parent.name}_{path.stem}" for path in METAL.rglob("*.metal")}
    bodies = {name.removeprefix("argred_").rpartition("_")[0] for name in launched}
    assert bodies >= sources

    def values_of(macro):
        return set(re.findall(rf"#define ARGRED_{macro} (.+)", "".join(launched.values())))

    monoids = {m for op in REDUCE_OPS.values() for m in (op.float_monoid, op.integer_monoid) if m}
    assert values_of("MONOID") == monoids
    assert values_of("BITS") == {f"uint{width}_t" for width in (8, 16, 32, 64)}
    assert values_of("COLUMNS") == {"0", "1", "4"}
    assert values_of("SORTS") == {"0", "1"}
    # Each takes a second or two to compile, and the check should take about a minute.
    assert len(launched) <= 44


@needs_checker
@pytest.mark.parametrize(
    ("planted", "report"),
    [
        ("0", "but stock ops give"),
        ("not Metal", "Rejected"),
    ],
    ids=["wrong-answer", "compile-error"],
)
def test_a_broken_kernel_fails_its_case_and_the_rest_still_run(planted, report, capsys):
    def breaking_rows(*, name, header, **definition):
        if "#define ARGRED_ROWS 1" in header:
            header = header.replace("#define ARGRED_LARGEST 1", f"#define ARGRED_LARGEST {planted}")
        return metal_checker.metal_kernel(name=name, header=header, **definition)

    broken, sound = (
        next(case for case in CASES if case.name.endswith(what))
        for what in ("a simdgroup a row", "a thread a column")
    )
    assert check_on_the_checker(breaking_rows, [broken, sound]) == 1
    output = capsys.readouterr().out
    assert f"{broken.name} ... FAILED" in output and report in output
    assert f"{sound.name} ... ok" in output
    assert "MLX_ARGRED_BACKEND=stock" in output
    assert f"1 of 2 cases failed:\n    {broken.name} (checker)" in output


@pytest.mark.parametrize(
    ("ours", "stock", "tolerance", "status"),
    [
        ([NAN, INF, 0.0], [NAN, INF, -0.0], 0, 0),
        ([1.0], [1.001], 0.01, 0),
        ([1.0], [1.1], 0.01, 1),
        ([NAN], [1.0], 0.01, 1),
        ([INF], [-INF], 0.01, 1),
        ([0.0], [1e-40], 0, 1),
        ([1000], [1001], 0.01, 1),
        ([1], [1.0], 0, 1),
        ([[1]], [1], 0, 1),
    ],
)
def test_only_floats_may_differ_and_only_by_rounding(ours, stock, tolerance, status):
    case = Case(
        "case", lambda _: mx.array(ours), partial(mx.array, stock), None, tolerance, mx.array
    )
    assert check([Target("stock", "", mx.cpu, lambda _: StockBackend(), [case])]) == status


def test_every_case_has_its_own_name():
    assert len({case.name for case in CASES}) == len(CASES)


def test_the_command_checks_what_this_machine_has_without_numpy():
    done = command("check")
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"MLX {mx.__version__}" in done.stdout
    assert ("cases passed" if HAS_GPU or cpu_backend() else "only stock MLX ops") in done.stdout
    assert len(re.findall(r" \d+ x \d+ +\d+ +\d+ +\d+\.\d+$", done.stdout, re.MULTILINE)) == 6


@pytest.mark.parametrize("arguments", [(), ("chekc",)])
def test_a_missing_or_wrong_command_is_a_usage_error(arguments):
    done = command(*arguments)
    assert done.returncode == 2
    assert done.stderr.startswith("usage: mlx-argred")
