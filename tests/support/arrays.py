"""Inputs for the tests, built bit for bit in NumPy."""

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import strategies as st

FLOATS = [mx.float16, mx.bfloat16, mx.float32, mx.float64]
INTEGERS = [mx.uint8, mx.uint16, mx.uint32, mx.uint64, mx.int8, mx.int16, mx.int32, mx.int64]
DTYPES = [mx.bool_, *INTEGERS, *FLOATS]
GPU_DTYPES = [dtype for dtype in DTYPES if dtype != mx.float64]
ONE_OF_EACH_WIDTH = [mx.int8, mx.bfloat16, mx.float32, mx.int64]

_UNSIGNED = {1: mx.uint8, 2: mx.uint16, 4: mx.uint32, 8: mx.uint64}
_MANTISSA_BITS = {mx.float16: 10, mx.bfloat16: 7, mx.float32: 23, mx.float64: 52}

# Each takes a (6, 10, 44) array. Rows of 44 are a whole number of packs in some dtypes only.
VIEWS = {
    "offset": lambda a: a[1:, 1:, 1:],
    "aligned-slice": lambda a: a[:, :, 8:40],
    "stepped": lambda a: a[::2, 1::3, ::3],
    "reversed": lambda a: a[::-1, ::-1, ::-1],
    "reversed-rows": lambda a: a[:, ::-1],
    "transposed": lambda a: a.transpose(2, 0, 1),
    "broadcast-rows": lambda a: mx.broadcast_to(a[:, :1], (6, 5, 44)),
    "broadcast-columns": lambda a: mx.broadcast_to(a[:, :, 3:4], (6, 10, 24)),
    "overlapping": lambda a: mx.as_strided(a, (4, 9, 40), (7, 3, 1), 5),
    "unit-axes": lambda a: a[2:3, :, 5:6],
}

# Each turns rows of noise into rows that are hard on a selection.
PATTERNS = {
    "sorted": lambda a: mx.sort(a, -1),
    "reversed": lambda a: mx.contiguous(mx.sort(a, -1)[..., ::-1]),
    "constant": mx.ones_like,
    "tied": mx.round,
    "masked": lambda a: mx.where(a > 2, a, float("-inf")),
}


def name_of(dtype):
    return str(dtype).removeprefix("mlx.core.")


def each_dtype(dtypes=DTYPES):
    return pytest.mark.parametrize("dtype", dtypes, ids=name_of)


def skip_unless_supported(target, dtype):
    if dtype == mx.float64 and (target == "checker" or mx.default_device() == mx.gpu):
        pytest.skip("float64 is for the CPU")


def from_bits(bits, dtype):
    bits = np.asarray(bits, f"u{dtype.size}")
    return mx.array(bits.reshape(-1)).view(dtype).reshape(bits.shape)


def bits_of(a):
    return np.array(a.view(_UNSIGNED[a.dtype.size]))


def numbers_of(a):
    """The exact values of `a`, in a dtype that NumPy has."""
    bits = bits_of(a)
    if a.dtype == mx.bfloat16:
        return np.asarray(bits.astype(np.uint32) << 16).view(np.float32)
    return bits.view(name_of(a.dtype))


def awkward_bits(dtype):
    """Extremes and their neighbours. For floats, both signs of zero, subnormals and NaN too."""
    if dtype == mx.bool_:
        return [0, 1]
    top = 1 << (8 * dtype.size - 1)
    magnitudes = [0, 1, 2, top // 2, top // 2 + 1, top - 2, top - 1]
    if dtype in FLOATS:
        smallest_normal = 1 << _MANTISSA_BITS[dtype]
        infinity = top - smallest_normal
        magnitudes += [smallest_normal - 1, smallest_normal, infinity - 1, infinity, infinity + 1]
    return magnitudes + [top + magnitude for magnitude in magnitudes]


def awkward(shape, dtype, axis=-1, seed=0):
    """Each row along `axis` draws from a few awkward values, so ties and rare winners abound."""
    rng = np.random.default_rng(seed)
    pool = np.array(awkward_bits(dtype), np.uint64)
    rows = np.moveaxis(np.empty(shape), axis, -1).shape
    choices = rng.integers(len(pool), size=(*rows[:-1], 4))
    picks = rng.choice(4, size=rows, p=[0.9, 0.07, 0.02, 0.01] if rows[-1] > 8 else None)
    return from_bits(np.moveaxis(pool[np.take_along_axis(choices, picks, -1)], -1, axis), dtype)


def noise(shape, dtype=mx.float32, seed=0):
    rng = np.random.default_rng(seed)
    if dtype in FLOATS:
        return mx.array(rng.standard_normal(shape, np.float32)).astype(dtype)
    high = 2 if dtype == mx.bool_ else 1 << 8 * dtype.size
    return from_bits(rng.integers(high, size=shape, dtype=np.uint64), dtype)


@st.composite
def strided_views(draw, dtype, max_axes=3):
    shape = draw(st.lists(st.sampled_from([1, 2, 3, 4, 8, 13, 40]), min_size=1, max_size=max_axes))
    pool = draw(st.lists(st.sampled_from(awkward_bits(dtype)), min_size=1, max_size=5))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    a = from_bits(rng.choice(np.array(pool, np.uint64), shape), dtype)
    steps = st.sampled_from([1, 1, 2, -1])
    a = a[tuple(slice(draw(st.integers(0, size - 1)), None, draw(steps)) for size in shape)]
    return a.transpose(draw(st.permutations(range(a.ndim))))


each_width = each_dtype([mx.int8, mx.bfloat16, mx.float32, mx.float64])
