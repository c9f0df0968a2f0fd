"""The case that reaches the simdgroup reductions from a kernel outside the package's backends."""

from collections.abc import Callable
from importlib.resources import files

import mlx.core as mx

from .. import argreduce, reduce
from .._backends.gpu.kernels import Launch
from .._backends.gpu.planning import SIMD_SIZE
from ..simdgroup import kernel_header
from .cases import F32_ERROR, Case
from .inputs import awkward, near_one

_OUTPUTS: dict[str, tuple[Callable[[mx.array, int], mx.array], mx.Dtype]] = {
    "sums": (reduce.sum, mx.float32),
    "products": (reduce.prod, mx.float32),
    "maxima": (reduce.max, mx.float32),
    "minima": (reduce.min, mx.float32),
    "argmaxima": (argreduce.argmax, mx.uint32),
    "argminima": (argreduce.argmin, mx.uint32),
}


def user_kernel_case(make_kernel: Callable[..., Launch]) -> Case:
    """`make_kernel` has the signature of `mx.fast.metal_kernel`."""

    def launch(rows: mx.array) -> list[mx.array]:
        kernel = make_kernel(
            name="argred_user_kernel",
            input_names=["x"],
            output_names=list(_OUTPUTS),
            header=kernel_header(mx.gpu),
            source=(files(__package__) / "user_kernel.metal").read_text(encoding="utf-8"),
        )
        return kernel(
            inputs=[rows],
            output_shapes=[rows.shape[:1]] * len(_OUTPUTS),
            output_dtypes=[dtype for _, dtype in _OUTPUTS.values()],
            grid=(rows.size, 1, 1),
            threadgroup=(2 * SIMD_SIZE, 1, 1),
        )

    return Case(
        "kernel_header float32: a user's kernel",
        launch,
        lambda: mx.concatenate([make(mx.float32, SIMD_SIZE) for make in (awkward, near_one)]),
        tolerance=F32_ERROR,
        reference=lambda rows: [op(rows, 1) for op, _ in _OUTPUTS.values()],
    )
