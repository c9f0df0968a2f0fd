"""What a machine has to check."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import mlx.core as mx

from .._backends.cpu import CpuBackend, cpu_backend
from .._backends.gpu import AnyPlan, GpuBackend, this_gpu
from .._core.requests import Backend
from .cases import CASES, FLOAT64_CASES, Case
from .user_kernel import user_kernel_case


class Target(NamedTuple):
    name: str
    description: str
    device: mx.DeviceType
    backend: Callable[[AnyPlan | None], Backend]  # takes the GPU plan to force
    cases: Sequence[Case]


def local_targets() -> list[Target]:
    gpus = [_gpu()] if mx.default_device().type is mx.gpu else []
    if cpu_backend() is None:
        return gpus
    from .._backends.cpu._native import isas

    return gpus + [_extension(isa) for isa in isas()]


def _gpu() -> Target:
    kernels, device = this_gpu()
    make_kernel = getattr(mx.fast, f"{kernels.dialect}_kernel")
    return Target(
        kernels.dialect,
        ", ".join(f"{key} {value}" for key, value in sorted(mx.device_info(mx.gpu).items())),
        mx.gpu,
        partial(GpuBackend, kernels, device),
        [*CASES, user_kernel_case(make_kernel)],
    )


def _extension(isa: str) -> Target:
    from .._backends.cpu._native import Engine

    # Few enough bytes a thread that the larger cases are split, and the smaller ones are not.
    backend = CpuBackend(Engine(isa, threads=3, bytes_per_thread=16 << 10))
    description = f"the CPU extension on {mx.device_info(mx.cpu).get('device_name', 'this CPU')}"
    return Target(f"cpu-{isa}", description, mx.cpu, lambda _: backend, [*CASES, *FLOAT64_CASES])
