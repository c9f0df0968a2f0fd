"""Compiles, checks and runs MLX's Metal kernels on a machine without Metal.

    capture     the source and launch that `mx.fast.metal_kernel` generates
    translate   that source to C++ for OpenCL, which also has address spaces
    lint        the rules that Metal has and OpenCL lacks
    instrument  its accesses and its arithmetic
    build       a shared library, against the stand-in headers in stdlib/
    launch      it on the checking runtime in runtime/, with the arrays bound by `buffers`

This is not Apple's compiler. The stand-in headers are an allow-list, so a kernel that needs more
of Metal's library must add it there, with the signature that Metal gives it.
"""

import platform

from .errors import Fault, Rejected
from .kernel import metal_kernel

__all__ = ["AVAILABLE", "Fault", "Rejected", "metal_kernel"]

AVAILABLE = platform.system() == "Linux" and platform.machine() == "x86_64"
