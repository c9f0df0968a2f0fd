"""The GPU backend: one set of kernel files, run through Metal or CUDA."""

from collections.abc import Callable
from functools import cache, partial

import mlx.core as mx

from ..base import Backend
from ..replay import ReplayBackend
from .devices import NVIDIA, Device, apple_device
from .kernels import Kernels
from .plan import Plan, Problem, plan_reduction
from .reduction import prepare_reduction


def planned_backend(kernels: Kernels, planner: Callable[[Problem], Plan]) -> Backend:
    return ReplayBackend(kernels.dialect, partial(prepare_reduction, kernels, planner))


@cache
def gpu_backend() -> Backend:
    kernels, device = this_gpu()
    return planned_backend(kernels, partial(plan_reduction, device=device))


@cache
def this_gpu() -> tuple[Kernels, Device]:
    if mx.metal.is_available():
        name = str(mx.device_info(mx.gpu)["device_name"])
        return Kernels("metal", mx.fast.metal_kernel), apple_device(name)
    if mx.cuda.is_available():
        return Kernels("cuda", mx.fast.cuda_kernel), NVIDIA
    raise ValueError("[mlx_argred] Cannot use a GPU stream: MLX has no GPU backend here.")
