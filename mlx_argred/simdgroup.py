"""Simdgroup reductions for users' own GPU kernels."""

import mlx.core as mx

from ._backends import device_type
from ._backends.gpu import this_gpu
from ._core.requests import Stream


def kernel_header(stream: Stream = None) -> str:
    """Source for the `header` of `mx.fast.metal_kernel` or `cuda_kernel`, whichever `stream` runs.

    It defines `argred_simd_sum`, `_product`, `_max`, `_min`, `_argmax` and `_argmin`.
    docs/kernels.md has a whole kernel as an example.

    Args:
        stream: A GPU stream. None is the default stream.

    Returns:
        The source, which ends in a newline.
    """
    if device_type("kernel_header", stream) is not mx.gpu:
        raise ValueError("[kernel_header] Custom kernels need a GPU stream, but got a CPU stream.")
    return this_gpu()[0].header(["platform/simdgroup.h"])
