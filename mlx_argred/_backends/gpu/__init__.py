"""The GPU backend: one set of kernel files, run through Metal or CUDA."""

from functools import cache
from math import prod
from typing import NamedTuple, TypeVar

import mlx.core as mx

from ..base import ArgReduction, Backend, Draw, Function, Request, Sampling, Shape, Stream, TopK
from ..replay import ReplayBackend
from .devices import NVIDIA, Device, apple_device
from .kernels import Kernels
from .plan import Plan, plan_reduction
from .reduction import prepare_reduction
from .sampling import prepare_sampling
from .sampling_plan import SamplingPlan, plan_sampling
from .top_k import prepare_top_k
from .top_k_plan import TopKPlan, plan_top_k
from .units import prepare_unit, prepare_unit_draw
from .view import View

AnyPlan = Plan | TopKPlan | SamplingPlan
_Plan = TypeVar("_Plan", bound=AnyPlan)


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


def kernel_backend(kernels: Kernels, device: Device, forced: AnyPlan | None = None) -> Backend:
    """A backend that plans for `device`. Tests and tuning can force a plan on its kind of op."""
    launcher = _Launcher(kernels, device, forced)
    return ReplayBackend(kernels.dialect, launcher.prepare, launcher.prepare_draw)


class _Launcher(NamedTuple):
    kernels: Kernels
    device: Device
    forced: AnyPlan | None

    def prepare(self, shape: Shape, dtype: mx.Dtype, request: Request, stream: Stream) -> Function:
        view = self._view(shape, dtype, request.axes)
        if view.length * view.parts == 1:
            return prepare_unit(shape, dtype, request, stream)
        if isinstance(request, TopK):
            top_plan = self._or_forced(plan_top_k(view.problem(dtype), request.k, self.device))
            return prepare_top_k(self.kernels, top_plan, view, shape, dtype, request, stream)
        host_bound = isinstance(request, ArgReduction) and request.host_bound
        plan = self._or_forced(plan_reduction(view.problem(dtype), self.device, host_bound))
        return prepare_reduction(self.kernels, plan, view, shape, dtype, request, stream)

    def prepare_draw(
        self, shape: Shape, dtype: mx.Dtype, request: Sampling, stream: Stream
    ) -> Draw:
        view = self._view(shape, dtype, (len(shape) - 1,))
        if view.length == 1:
            return prepare_unit_draw(shape, request, stream)
        plan = self._or_forced(plan_sampling(view.problem(dtype), self.device))
        return prepare_sampling(self.kernels, plan, view, shape, dtype, request, stream)

    def _view(self, shape: Shape, dtype: mx.Dtype, axes: tuple[int, ...]) -> View:
        if dtype == mx.float64:
            raise ValueError(
                "[mlx_argred] float64 is not supported on the GPU. Pass stream=mx.cpu."
            )
        # Metal binds under 8 elements in constant space, where an offset must be a multiple of 4.
        realign = self.kernels.dialect == "metal" and dtype.size < 4 and prod(shape) < 8
        return View(shape, axes, realign)

    def _or_forced(self, plan: _Plan) -> _Plan:
        return self.forced if isinstance(self.forced, type(plan)) else plan
