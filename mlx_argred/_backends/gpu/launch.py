"""What the launches of every op share."""

from functools import cache

import mlx.core as mx

from ..._core.dtypes import FORMATS
from ..._core.requests import Order
from .kernels import Macros
from .planning import ceil_div
from .source import constant

# The input whose strides are a kernel's settings.
CARRIER = ("carrier", mx.bool_)

# The numbers by which kernels know the float dtypes.
FLOAT_FORMATS = {
    dtype: constant("common/halves.h", name)
    for dtype, name in {
        mx.bfloat16: "BFLOAT16",
        mx.float16: "FLOAT16",
        mx.float32: "FLOAT32",
    }.items()
}


@cache
def order_macros(dtype: mx.Dtype, order: Order) -> Macros:
    kind, width, exponent = FORMATS[dtype]
    return (
        ("WIDTH", width),
        ("BITS", f"uint{width}_t"),
        ("WORD", f"uint{max(width, 32)}_t"),
        ("KIND", f"ARGRED_{kind}"),
        ("EXPONENT", exponent),
        ("LARGEST", int(order.largest)),
        ("SKIP_NAN", int(order.skip_nan and kind == "FLOAT")),
    )


def wrapped_grid(groups: int, y: int, max_groups: int) -> tuple[int, int, int]:
    """Threadgroups for `argred_group_number` to count: along x, with the overflow along z."""
    along_x = min(groups, max_groups)
    return along_x, y, ceil_div(groups, along_x)
