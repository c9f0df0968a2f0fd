"""The GPU backend: one set of kernel files, run through Metal or CUDA."""

from functools import cache

import mlx.core as mx

from ..base import ArgReduction, Backend, Search, Shape, Stream
from ..replay import ReplayBackend
from ..transforms import Function
from .devices import NVIDIA, Device, apple_device
from .kernels import Kernels
from .plan import Plan, plan_reduction
from .reduction import prepare_reduction
from .top_k import prepare_top_k
from .top_k_plan import TopKPlan, plan_top_k
from .view import View


@cache
def gpu_backend() -> Backend:
    return kernel_backend(*this_gpu())


@cache
def this_gpu() -> tuple[Kernels, Device]:
    if mx.metal.is_available():
        name = str(mx.device_info(mx.gpu)["device_name"])
        return Kernels("metal", mx.fast.metal_kernel), apple_device(name)
    if mx.cuda.is_available():
        return Kernels("cuda", mx.fast.cuda_kernel), NVIDIA
    raise ValueError("[mlx_argred] Cannot use a GPU stream: MLX has no GPU backend here.")


def kernel_backend(
    kernels: Kernels, device: Device, forced: Plan | TopKPlan | None = None
) -> Backend:
    """A backend that plans for `device`. Tests and tuning can force a plan on its kind of op."""

    def prepare(shape: Shape, dtype: mx.Dtype, search: Search, stream: Stream) -> Function:
        view = View(shape, search.axes)
        problem = view.problem(dtype)
        if isinstance(search, ArgReduction):
            plan = forced if isinstance(forced, Plan) else plan_reduction(problem, device)
            return prepare_reduction(kernels, plan, view, shape, dtype, search, stream)
        top_plan = forced if isinstance(forced, TopKPlan) else plan_top_k(problem, search.k, device)
        return prepare_top_k(kernels, top_plan, view, shape, dtype, search, stream)

    return ReplayBackend(kernels.dialect, prepare)
