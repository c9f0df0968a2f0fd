"""The places where the suite runs, and how to force a plan on those that run GPU kernels."""

import os
from contextlib import contextmanager
from functools import cache, partial

import mlx.core as mx
import pytest

import metal_checker
from metal_checker.capture import capture
from mlx_argred._backends import using
from mlx_argred._backends.gpu import GpuBackend, this_gpu
from mlx_argred._backends.gpu.devices import apple_device
from mlx_argred._backends.gpu.kernels import Kernels
from mlx_argred._backends.gpu.reduce.plan import Plan
from mlx_argred._backends.stock import StockBackend
from mlx_argred._transforms.rules import with_rules

HAS_GPU = mx.default_device() == mx.gpu
needs_checker = pytest.mark.skipif(not metal_checker.AVAILABLE, reason="needs x86-64 Linux")
needs_cuda = pytest.mark.skipif(not mx.cuda.is_available(), reason="needs an NVIDIA GPU")

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

CPU = "cpu"
STOCK = "stock"
CHECKER = pytest.param("checker", marks=needs_checker)
GPU = pytest.param("gpu", marks=pytest.mark.gpu)


@cache
def checker_kernels(version=310):
    """READABLE_METAL=1 keeps the names and lines of the source, to make sense of an error."""
    make_kernel = partial(metal_checker.metal_kernel, version=version)
    return Kernels("metal", make_kernel, shrink=not os.environ.get("READABLE_METAL"), lazy=False)


@contextmanager
def metal_sources():
    """Kernels that run nothing, and the set of sources that MLX would hand to Metal for them."""
    sources = set()

    def make_kernel(**definition):
        kernel = mx.fast.metal_kernel(**definition)

        def launch(*, inputs, stream, **arguments):
            sources.add(capture(kernel, inputs, **arguments).source)
            outputs = zip(arguments["output_shapes"], arguments["output_dtypes"], strict=True)
            return [mx.zeros(shape, dtype) for shape, dtype in outputs]

        return launch

    with mx.stream(mx.cpu):
        yield Kernels("metal", make_kernel, lazy=False), sources


@contextmanager
def counting_variants(target):
    """A backend that has compiled nothing yet, and a function that says how much it has since."""
    shared = kernels_of(target)
    kernels = Kernels(shared.dialect, shared._make_kernel, lazy=shared.lazy)
    with using(GpuBackend(kernels, device_of(target))):
        yield lambda: kernels.variant.cache_info().currsize


def kernels_of(target):
    return this_gpu()[0] if target == "gpu" else checker_kernels()


def device_of(target):
    return this_gpu()[1] if target == "gpu" else apple_device("Apple M1")


@cache
def backend_of(target):
    return GpuBackend(kernels_of(target), device_of(target))


def forcing(target, plan, kernels=None):
    """A context in which GPU launches follow `plan`."""
    return using(GpuBackend(kernels or kernels_of(target), device_of(target), plan))


class RulesBackend:
    """The GPU backend's transform rules, around code that a machine with no GPU can trace.

    Like a kernel, that code has no gradient of its own.
    """

    name = "rules"
    replays = True

    def prepare(self, *call):
        return with_rules(self._bare, *call)

    def _bare(self, *call):
        run = StockBackend().prepare(*call)
        return lambda a, *others: run(mx.stop_gradient(a, stream=call[-1]), *others)


RULES = RulesBackend()


PLANS = {
    "thread": Plan(lanes=1, across=64),
    "4-lanes": Plan(lanes=4, across=8),
    "simdgroup": Plan(lanes=32, across=2),
    "2-simdgroups": Plan(lanes=64, across=4),
    "threadgroup": Plan(lanes=256, across=1),
    "wrapped-grid": Plan(lanes=64, across=1, max_groups=2),
    "split": Plan(lanes=32, across=1, splits=3),
    "split-short-teams": Plan(lanes=2, across=16, splits=2),
    "64-bit-count": Plan(lanes=8, across=4, max_groups=3, count_bits=64),
    "column": Plan(lanes=1, across=32, columns=1),
    "column-teams": Plan(lanes=8, across=4, columns=1),
    "column-split": Plan(lanes=4, across=64, splits=3, columns=1),
    "column-pack": Plan(lanes=1, across=32, columns=4),
    "column-pack-teams": Plan(lanes=32, across=8, max_groups=1, columns=4),
    "column-pack-split": Plan(lanes=16, across=2, splits=2, columns=4),
    "column-64-bit-count": Plan(lanes=8, across=4, max_groups=2, columns=4, count_bits=64),
    "rows-or-columns": Plan(lanes=16, across=4, other=Plan(lanes=8, across=8, columns=4)),
    "rows-or-columns-split": Plan(lanes=64, across=1, splits=2, other=Plan(32, 2, columns=1)),
    "columns-or-rows": Plan(lanes=8, across=8, columns=4, other=Plan(lanes=64, across=1)),
}


def for_dtype(plan, dtype):
    other = plan.other and for_dtype(plan.other, dtype)
    return plan._replace(columns=min(plan.columns, 16 // dtype.size), other=other)


def along_plan(rows, plan):
    """`rows` laid out as `plan` prefers, and the axis to reduce."""
    return (mx.contiguous(rows.T), 0) if plan.columns else (rows, 1)
