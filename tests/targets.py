"""The places where the suite runs, and how to force a plan on those that run GPU kernels."""

from functools import cache, partial

import mlx.core as mx
import pytest

import metal_checker
from mlx_argred._backends import using
from mlx_argred._backends.gpu import GpuBackend, gpu_backend
from mlx_argred._backends.gpu.devices import apple_device
from mlx_argred._backends.gpu.kernels import Kernels
from mlx_argred._backends.gpu.plan import plan_reduction

HAS_GPU = mx.default_device() == mx.gpu
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="no GPU")
needs_checker = pytest.mark.skipif(not metal_checker.AVAILABLE, reason="needs x86-64 Linux")

CPU = "cpu"
STOCK = "stock"
CHECKER = pytest.param("checker", marks=needs_checker)
GPU = pytest.param("gpu", marks=needs_gpu)


@cache
def checker_kernels(version=310):
    return Kernels("metal", partial(metal_checker.metal_kernel, version=version))


@cache
def kernel_backend(target):
    if target == "gpu":
        return gpu_backend()
    return GpuBackend(checker_kernels(), partial(plan_reduction, device=apple_device("Apple M1")))


def forcing(target, plan):
    """A context in which every GPU launch follows `plan`."""
    return using(GpuBackend(kernel_backend(target).kernels, lambda problem: plan))
