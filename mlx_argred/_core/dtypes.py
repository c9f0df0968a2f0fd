"""How each real dtype stores a number, in the terms of `metal/common/order.h`."""

from typing import Any, Literal, NamedTuple

import mlx.core as mx

from .requests import Stream


class Format(NamedTuple):
    kind: Literal["UNSIGNED", "SIGNED", "FLOAT"]
    width: int
    exponent: int = 0


FORMATS = {
    mx.bool_: Format("UNSIGNED", 8),
    mx.uint8: Format("UNSIGNED", 8),
    mx.uint16: Format("UNSIGNED", 16),
    mx.uint32: Format("UNSIGNED", 32),
    mx.uint64: Format("UNSIGNED", 64),
    mx.int8: Format("SIGNED", 8),
    mx.int16: Format("SIGNED", 16),
    mx.int32: Format("SIGNED", 32),
    mx.int64: Format("SIGNED", 64),
    mx.float16: Format("FLOAT", 16, 5),
    mx.bfloat16: Format("FLOAT", 16, 8),
    mx.float32: Format("FLOAT", 32, 8),
    mx.float64: Format("FLOAT", 64, 11),
}

FLOAT32_MAX = 3.4028234663852886e38
FLOAT32_TINY = 2.0**-149  # a positive setting is at least this, since 0 means something else

# The integer types by their size in bytes.
SIGNED = {1: mx.int8, 2: mx.int16, 4: mx.int32, 8: mx.int64}
UNSIGNED = {1: mx.uint8, 2: mx.uint16, 4: mx.uint32, 8: mx.uint64}


def scalar(value: Any, dtype: mx.Dtype, stream: Stream = None) -> mx.array:
    """The number `value` in `dtype`. It raises OverflowError where an integer would wrap."""
    if dtype == mx.bool_:
        return mx.array(bool(value))
    if not mx.issubdtype(dtype, mx.integer):
        return mx.array(complex(value) if dtype == mx.complex64 else float(value), dtype)
    value, limits = int(value), mx.iinfo(dtype)
    if not limits.min <= value <= limits.max:
        raise OverflowError(value)
    # MLX reads a Python integer as a signed one.
    return mx.array(value if value < 2**63 else value - 2**64, mx.int64).astype(
        dtype, stream=stream
    )


def worst_of(dtype: mx.Dtype, largest: bool) -> mx.array:
    """The number that loses to all others."""
    if mx.issubdtype(dtype, mx.integer):
        return scalar(mx.iinfo(dtype).min if largest else mx.iinfo(dtype).max, dtype)
    return scalar(not largest if dtype == mx.bool_ else -mx.inf if largest else mx.inf, dtype)


def magnitude(a: mx.array, stream: Stream) -> mx.array:
    """abs, which for a signed integer type is unsigned so that the lowest value fits."""
    if mx.issubdtype(a.dtype, mx.signedinteger):
        bits = a.astype(UNSIGNED[a.dtype.size], stream=stream)
        return mx.minimum(bits, mx.negative(bits, stream=stream), stream=stream)
    return mx.abs(a, stream=stream) if mx.issubdtype(a.dtype, mx.inexact) else a
