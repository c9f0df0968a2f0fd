"""The sampler's noise.

Under vmap, MLX's bitwise operators go wrong when only one operand is mapped. So division stands in
for a shift.
"""

from math import prod

import mlx.core as mx

from ..._core.dtypes import scalar


def seeds(key: mx.array, rows: tuple[int, ...], rows_a_key: int) -> mx.array:
    """As argred_seed in metal/common/gumbel.h."""
    words = key.astype(mx.uint64)
    row = (mx.arange(prod(rows), dtype=mx.uint32) % rows_a_key).reshape(rows).astype(mx.uint64)
    mixed = (
        words[..., 0] * scalar(2**32, mx.uint64)
        + words[..., 1]
        + (row + 1) * scalar(0x9E3779B97F4A7C15, mx.uint64)
    )
    mixed = _xorshift(mixed, 30) * scalar(0xBF58476D1CE4E5B9, mx.uint64)
    mixed = _xorshift(mixed, 27) * scalar(0x94D049BB133111EB, mx.uint64)
    return _xorshift(mixed, 31)[..., None]


def gumbel(seeds: mx.array, indices: mx.array) -> mx.array:
    """As argred_hash there and argred_noise in metal/sampling/sampler.h, but in base e."""
    low, high = seeds.astype(mx.uint32), (seeds // scalar(2**32, mx.uint64)).astype(mx.uint32)
    mixed = (indices + low) * mx.array(0xED5AD4BB, mx.uint32)
    mixed = _xorshift(mixed, 15) * mx.array(0xAC4C1B51, mx.uint32) + high
    mixed = _xorshift(mixed, 16) * mx.array(0x31848BAB, mx.uint32)
    uniform = mx.minimum((mixed.astype(mx.float32) + 0.5) * 2.0**-32, 1 - 2.0**-24)
    return -mx.log(-mx.log1p(-uniform))


def _xorshift(words: mx.array, shift: int) -> mx.array:
    return words ^ words // mx.array(2**shift, words.dtype)
