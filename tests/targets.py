"""The places where the suite runs, and how to force a plan on those that run GPU kernels."""

from contextlib import contextmanager
from functools import cache, partial

import mlx.core as mx
import pytest

import metal_checker
from mlx_argred._backends import using
from mlx_argred._backends.gpu import kernel_backend, this_gpu
from mlx_argred._backends.gpu.devices import apple_device
from mlx_argred._backends.gpu.kernels import Kernels
from mlx_argred._backends.replay import ReplayBackend
from mlx_argred._backends.stock import StockBackend

HAS_GPU = mx.default_device() == mx.gpu
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="no GPU")
needs_checker = pytest.mark.skipif(not metal_checker.AVAILABLE, reason="needs x86-64 Linux")

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

CPU = "cpu"
STOCK = "stock"
CHECKER = pytest.param("checker", marks=needs_checker)
GPU = pytest.param("gpu", marks=needs_gpu)


@cache
def checker_kernels(version=310):
    return Kernels("metal", partial(metal_checker.metal_kernel, version=version))


@contextmanager
def eager():
    """The checker runs each launch at once, so nothing may trace it."""
    mx.disable_compile()
    try:
        yield
    finally:
        mx.enable_compile()


def kernels_of(target):
    return this_gpu()[0] if target == "gpu" else checker_kernels()


def device_of(target):
    return this_gpu()[1] if target == "gpu" else apple_device("Apple M1")


@cache
def backend_of(target):
    return kernel_backend(kernels_of(target), device_of(target))


def forcing(target, plan, kernels=None):
    """A context in which GPU launches follow `plan`."""
    return using(kernel_backend(kernels or kernels_of(target), device_of(target), plan))


class StockLauncher:
    def search(self, shape, dtype, search, stream):
        return lambda a: StockBackend().search(a, search, stream)

    def sample(self, shape, dtype, request, stream):
        return lambda arrays: StockBackend().sample(arrays, request, stream)


# The GPU backend's transform rules, around code that a machine with no GPU can trace.
RULES = ReplayBackend("rules", StockLauncher())
