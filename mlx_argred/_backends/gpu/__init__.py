"""The GPU backend: one set of kernel files, run through Metal or CUDA."""

from functools import cache
from math import prod
from typing import TypeVar

import mlx.core as mx

from ..._core.mlx_quirks import MIN_DEVICE_ELEMENTS
from ..._core.requests import Function, Request, Routing, Sampling, Shape, Stream, TopK
from ..._transforms.rules import with_rules
from ..routing_steps import routing_in_steps
from .devices import NVIDIA, Device, apple_device
from .inputs import SmallInputs
from .kernels import Kernels
from .penalties import prepare_penalties
from .reduce.launch import prepare_reduction
from .reduce.plan import Plan, plan_reduction
from .routing import MAX_EXPERTS, prepare_routing
from .sampling.launch import prepare_sampling
from .sampling.plan import SamplingPlan, plan_sampling
from .single_element import prepare_single
from .topk.launch import prepare_top_k
from .topk.plan import TopKPlan, plan_top_k
from .view import View

AnyPlan = Plan | TopKPlan | SamplingPlan
_Plan = TypeVar("_Plan", bound=AnyPlan)


class GpuBackend:
    """Plans for `device`. Tests and tuning can force a plan on its kind of op."""

    def __init__(self, kernels: Kernels, device: Device, forced: AnyPlan | None = None) -> None:
        self.name, self._kernels, self._device = kernels.dialect, kernels, device
        self._forced, self.replays = forced, kernels.lazy

    def prepare(self, request: Request, shape: Shape, dtype: mx.Dtype, stream: Stream) -> Function:
        return with_rules(self._bare, request, shape, dtype, stream)

    def penalties(
        self, shape: Shape, dtype: mx.Dtype, places: int, stream: Stream
    ) -> Function | None:
        """`penalize` in one launch, without transform rules. None if it has no kernel."""
        view = self._view(shape, dtype, (len(shape) - 1,))
        return prepare_penalties(self._kernels, view, places, self._small(stream), stream)

    def _bare(self, request: Request, shape: Shape, dtype: mx.Dtype, stream: Stream) -> Function:
        if isinstance(request, Routing):
            if shape[-1] > MAX_EXPERTS or request.bias_per_row:
                return routing_in_steps(self._bare, request, stream)
            view = self._view(shape, dtype, (len(shape) - 1,))
            if len(shape) == 3:
                view.keep_unit_axes()  # which saves a model a reshape in every layer of every step
            return prepare_routing(self._kernels, view, request, stream)
        axes = (len(shape) - 1,) if isinstance(request, Sampling) else request.axes
        view, kernels, device = self._view(shape, dtype, axes), self._kernels, self._device
        if view.length * view.parts == 1 and (run := prepare_single(request, shape, dtype, stream)):
            return run
        if isinstance(request, TopK):
            top_plan = self._or_forced(plan_top_k(view.problem, request.k, device, request.sorted))
            return prepare_top_k(kernels, top_plan, view, request, self._small(stream), stream)
        if isinstance(request, Sampling):
            draw_plan = self._or_forced(plan_sampling(view.problem, device))
            return prepare_sampling(kernels, draw_plan, view, request, self._small(stream), stream)
        plan = self._or_forced(plan_reduction(view.problem, device, request.decoding))
        return prepare_reduction(kernels, plan, view, request, stream)

    def _view(self, shape: Shape, dtype: mx.Dtype, axes: tuple[int, ...]) -> View:
        if dtype == mx.float64:
            raise ValueError(
                "[mlx_argred] float64 is not supported on the GPU. Pass stream=mx.cpu."
            )
        realign = self.name == "metal" and dtype.size < 4 and prod(shape) < MIN_DEVICE_ELEMENTS
        return View(shape, dtype, axes, realign)

    def _small(self, stream: Stream) -> SmallInputs:
        return SmallInputs(self.name, self._device.host_bytes, stream)

    def _or_forced(self, plan: _Plan) -> _Plan:
        return self._forced if isinstance(self._forced, type(plan)) else plan


@cache
def gpu_backend() -> GpuBackend:
    return GpuBackend(*this_gpu())


@cache
def this_gpu() -> tuple[Kernels, Device]:
    if mx.metal.is_available():
        name = str(mx.device_info(mx.gpu)["device_name"])
        return Kernels("metal", mx.fast.metal_kernel), apple_device(name)
    if mx.cuda.is_available():
        return Kernels("cuda", mx.fast.cuda_kernel), NVIDIA
    raise ValueError("[mlx_argred] Cannot use a GPU stream: MLX has no GPU backend here.")
