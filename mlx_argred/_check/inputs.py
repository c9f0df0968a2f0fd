"""Inputs that are the same on every run."""

import mlx.core as mx

from .._core.dtypes import FORMATS

_NAN, _INF = float("nan"), float("inf")


def noise(*shape: int) -> mx.array:
    return mx.random.normal(shape, key=mx.random.key(0))


def awkward(dtype: mx.Dtype, length: int) -> mx.array:
    """Eight rows, with ties, extremes, and for floats NaN, infinities and subnormals."""
    plain = noise(8, length)
    if FORMATS[dtype].kind != "FLOAT":
        bits, limits = _random_bits(dtype, 8, length), mx.iinfo(dtype)
        lowest = mx.array(limits.min, dtype)
        extremes = mx.where(plain[0] > 2, lowest, mx.where(plain[0] < -2, ~lowest, bits[0]))
        return mx.stack([extremes, mx.full(length, lowest), *(bits[2:5] & 3), *bits[5:]])
    rows = [
        plain[0],
        mx.round(plain[1]),
        mx.where(plain[2] > 2, _NAN, mx.where(plain[2] < -2, -_NAN, plain[2])),
        mx.where(plain[3] > 2, _INF, plain[3]),
        mx.where(plain[4] > 0, 0.0, -0.0),
        mx.full(length, -_INF),
        mx.sort(plain[6]),
    ]
    # From their bits, since arithmetic may flush them to zero.
    unsigned = getattr(mx, f"uint{8 * dtype.size}")
    sign = (plain[7] > 0).astype(unsigned) << (8 * dtype.size - 1)
    subnormals = mx.view(sign | (_random_bits(unsigned, length) & 127) | 1, dtype)
    return mx.stack([*(row.astype(dtype) for row in rows), subnormals])


def columns(dtype: mx.Dtype, length: int) -> mx.array:
    """The rows of `awkward`, several times over, as columns."""
    return mx.contiguous(mx.tile(awkward(dtype, length), (5, 1)).T)


def misaligned(dtype: mx.Dtype, length: int) -> mx.array:
    return awkward(dtype, length + 3)[:, 1:-2]


def strided(dtype: mx.Dtype, length: int) -> mx.array:
    return awkward(dtype, 2 * length)[::-1, ::2]


def two_rows(dtype: mx.Dtype, length: int) -> mx.array:
    """Integers at an odd offset, so that some are read one at a time."""
    return _random_bits(dtype, 2, length + 1)[:, 1:]


def tiny(dtype: mx.Dtype, length: int) -> mx.array:
    """One row at an odd offset. Metal binds an input of under 8 elements in constant space."""
    return mx.round(noise(1, length + 1)).astype(dtype)[:, 1:]


def near_one(dtype: mx.Dtype, length: int) -> mx.array:
    """Rows whose products neither vanish nor overflow."""
    return (1 + noise(8, length) / 50).astype(dtype)


def odd(dtype: mx.Dtype, length: int) -> mx.array:
    """Rows whose products never wrap to zero."""
    return _random_bits(dtype, 8, length) | 1


def sparse(dtype: mx.Dtype, length: int) -> mx.array:
    """Four rows with a single one near the end, and four with none."""
    return mx.eye(8, length, k=length - 4).astype(dtype)


def logits(dtype: mx.Dtype, length: int) -> mx.array:
    """Flat, peaked, tied and masked rows, and one with NaN."""
    plain = noise(8, length)
    rows = [
        *plain[:2],
        *(4 * plain[2:5]),
        mx.round(plain[5]),
        mx.where(plain[6] > 1, plain[6], -_INF),
        mx.where(plain[7] > 2, _NAN, plain[7]),
    ]
    return mx.stack(rows).astype(dtype)


def _random_bits(dtype: mx.Dtype, *shape: int) -> mx.array:
    octets = mx.random.randint(0, 256, (*shape[:-1], shape[-1] * dtype.size), key=mx.random.key(1))
    return mx.view(octets.astype(mx.uint8), dtype)
