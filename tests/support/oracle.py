"""The table of ops, and what NumPy says each should return."""

from typing import NamedTuple

import mlx.core as mx
import numpy as np
import pytest

import mlx_argred
from arrays import bits_of, name_of, numbers_of


class Op(NamedTuple):
    name: str
    largest: bool
    skip_nan: bool = False
    with_values: bool = False

    def __call__(self, *args, **kwargs):
        return getattr(mlx_argred, self.name)(*args, **kwargs)

    def indices(self, *args, **kwargs):
        result = self(*args, **kwargs)
        return result.indices if self.with_values else result


ARGMAX = Op("argmax", largest=True)
ARGMIN = Op("argmin", largest=False)
MAX_WITH_INDICES = Op("max_with_indices", largest=True, with_values=True)
MIN_WITH_INDICES = Op("min_with_indices", largest=False, with_values=True)
OPS = [
    ARGMAX,
    ARGMIN,
    Op("nanargmax", largest=True, skip_nan=True),
    Op("nanargmin", largest=False, skip_nan=True),
    MAX_WITH_INDICES,
    MIN_WITH_INDICES,
]


def each_op(ops=OPS):
    return pytest.mark.parametrize("op", ops, ids=lambda op: op.name)


def expected_indices(op, numbers, axis, keepdims=False):
    if op.skip_nan and numbers.dtype.kind == "f":
        # np.nanargmax lets a NaN tie with -inf, and raises on a row of NaN.
        worst = -np.inf if op.largest else np.inf
        real = np.where(np.isnan(numbers), worst, numbers)
        best = (np.max if op.largest else np.min)(real, axis, keepdims=True)
        return np.argmax(numbers == best, axis, keepdims=keepdims)
    return (np.argmax if op.largest else np.argmin)(numbers, axis, keepdims=keepdims)


def check_result(op, result, a, axis, keepdims=False):
    indices = result.indices if op.with_values else result
    expected = expected_indices(op, numbers_of(a), axis, keepdims)
    assert (indices.dtype, indices.shape) == (mx.uint32, expected.shape)
    np.testing.assert_array_equal(np.array(indices), expected)
    if op.with_values:
        assert (result.values.dtype, result.values.shape) == (a.dtype, expected.shape)
        if axis is None:
            bits = bits_of(a).ravel()[expected]
        else:
            positions = expected if keepdims else np.expand_dims(expected, axis)
            bits = np.take_along_axis(bits_of(a), positions, axis).reshape(expected.shape)
        np.testing.assert_array_equal(bits_of(result.values), bits)


def best_first(numbers, axis, largest, ties, lengths=None, skip_nan=False):
    """Every index along `axis`, ranked by a stable sort."""
    rows = np.moveaxis(numbers, axis, -1)
    nan = rows != rows
    # Ranks among the distinct numbers can be negated in any dtype, and make -0 equal +0.
    ranks = np.unique(np.where(nan, rows.dtype.type(0), rows), return_inverse=True)[1].reshape(
        rows.shape
    )
    places = np.broadcast_to(np.arange(rows.shape[-1]), rows.shape)
    ranks = np.where(nan, 0, ranks)
    keys = (places if ties == "first" else -places, -ranks if largest else ranks, nan == skip_nan)
    if lengths is not None:
        keys += (np.where(places < np.array(lengths, object)[..., None], -1, places),)
    return np.moveaxis(np.lexsort(keys), -1, axis)


def worst_bits(dtype, largest):
    if dtype == mx.bool_:
        return np.uint8(not largest)
    if mx.issubdtype(dtype, mx.floating):
        return bits_of(mx.array(-np.inf if largest else np.inf, dtype))
    limits = np.iinfo(name_of(dtype))
    return np.array(limits.min if largest else limits.max, limits.dtype).view(f"u{dtype.size}")


def check_top_k_result(
    values,
    indices,
    a,
    k,
    axis=-1,
    largest=True,
    ties="first",
    lengths=None,
    skip_nan=False,
    sorted=True,
):
    numbers, bits = numbers_of(a), bits_of(a)
    if axis is None:
        numbers, bits, axis = numbers.ravel(), bits.ravel(), 0
    lengths = lengths.tolist() if isinstance(lengths, mx.array) else lengths
    expected = np.take(
        best_first(numbers, axis, largest, ties, lengths, skip_nan), np.arange(k), axis
    )
    if not sorted:
        np.testing.assert_array_equal(np.sort(indices, axis), np.sort(expected, axis))
        expected = np.array(indices)
    if indices is not None:
        assert (indices.dtype, indices.shape) == (mx.uint32, expected.shape)
        np.testing.assert_array_equal(np.array(indices), expected)
    if values is not None:
        assert (values.dtype, values.shape) == (a.dtype, expected.shape)
        wanted = np.take_along_axis(bits, expected, axis)
        if lengths is not None:
            counts = np.moveaxis(expected, axis, -1) < np.array(lengths, object)[..., None]
            wanted = np.where(np.moveaxis(counts, -1, axis), wanted, worst_bits(a.dtype, largest))
        np.testing.assert_array_equal(bits_of(values), wanted)


def check_top_k(a, k, axis=-1, **order):
    check_top_k_result(*mlx_argred.topk_with_indices(a, k, axis, **order), a, k, axis, **order)


def check(op, a, axis, keepdims=False):
    check_result(op, op(a, axis, keepdims), a, axis, keepdims)
