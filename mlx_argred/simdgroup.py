"""Simdgroup reductions for users' own GPU kernels."""

import mlx.core as mx

from ._backends import device_type
from ._backends.base import Stream
from ._backends.gpu import this_gpu


def kernel_header(stream: Stream = None) -> str:
    """Source for the `header` of `mx.fast.metal_kernel` or `cuda_kernel`, whichever `stream` runs.

    It defines `argred_simd_sum`, `_product`, `_max`, `_min`, `_argmax` and `_argmin`.
    """
    if device_type("kernel_header", stream) is not mx.gpu:
        raise ValueError("[kernel_header] Custom kernels need a GPU stream, but got a CPU stream.")
    return this_gpu()[0].header(["simdgroup.h"])
