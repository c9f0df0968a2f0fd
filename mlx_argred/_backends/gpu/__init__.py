"""The GPU backend: one set of kernel files, run through Metal or CUDA."""

from collections.abc import Callable
from functools import cache, lru_cache, partial

import mlx.core as mx

from ..base import ArgReduction, Stream
from ..transforms import empty_results, with_rules
from .devices import NVIDIA, apple_device
from .kernels import Kernels
from .plan import Plan, Problem, plan_reduction
from .reduction import prepare_reduction


class GpuBackend:
    def __init__(self, kernels: Kernels, planner: Callable[[Problem], Plan]) -> None:
        self.name = kernels.dialect
        self.kernels = kernels
        # Bounded, because a length that grows with every token never repeats.
        self._prepare = lru_cache(maxsize=1024)(partial(prepare_reduction, kernels, planner))

    def arg_reduce(self, a: mx.array, reduction: ArgReduction, stream: Stream) -> list[mx.array]:
        return with_rules(self._launch, reduction, stream)(a)

    def _launch(self, a: mx.array, reduction: ArgReduction, stream: Stream) -> list[mx.array]:
        if a.size == 0:
            return empty_results(a, reduction, stream)
        return self._prepare(a.shape, a.dtype, reduction)(a, stream)


@cache
def gpu_backend() -> GpuBackend:
    """The backend for this machine's GPU."""
    if mx.metal.is_available():
        kernels = Kernels("metal", mx.fast.metal_kernel)
        device = apple_device(str(mx.device_info(mx.gpu)["device_name"]))
    elif mx.cuda.is_available():
        kernels, device = Kernels("cuda", mx.fast.cuda_kernel), NVIDIA
    else:
        raise ValueError("[mlx_argred] Cannot use a GPU stream: MLX has no GPU backend here.")
    return GpuBackend(kernels, partial(plan_reduction, device=device))
