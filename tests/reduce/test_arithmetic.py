"""Results that are easy to get wrong through overflow or rounding on the way."""

from contextlib import nullcontext
from fractions import Fraction

import mlx.core as mx
import numpy as np
import pytest

import mlx_argred
from arrays import INTEGERS, each_dtype, noise, skip_unless_supported
from targets import PLANS, forcing

NAN, INF, FLT_MAX = float("nan"), float("inf"), float(np.finfo(np.float32).max)


def along_each_axis(op, row):
    """`op` of `row`, as a row of a matrix and as a column."""
    rows = mx.stack([row] * 3)
    return [op(rows, 1)[1].item(), op(mx.contiguous(rows.T), 0)[1].item()]


@each_dtype([mx.bfloat16, mx.float32, mx.float64])
def test_a_product_overflows_only_if_its_result_does(target, dtype):
    skip_unless_supported(target, dtype)
    for row, product in [
        (list(range(64)), 0),
        (list(range(300))[::-1], 0),
        ([2, 0.5] * 200, 1),
        ([2.0**100] * 3000 + [-3] + [2.0**-100] * 3000, -3),
        ([2.0**-100] * 50 + [-INF], -INF),
        ([2.0**100] * 50, INF),
        ([2.0**-100] * 50, 0),
        ([2.0**-130, 2.0**100, 2.0**31], 2),
        ([0, INF, 1], NAN),
    ]:
        results = along_each_axis(mlx_argred.prod, mx.array(row, mx.float32).astype(dtype))
        np.testing.assert_allclose(
            results, product, 1e-3 if mx.default_device() == mx.gpu and target == "stock" else 1e-11
        )


def test_the_gradient_of_a_product_with_a_zero(traced):
    assert mx.grad(mlx_argred.prod)(mx.array([2.0, 0, 3] + [1] * 10)).tolist()[:3] == [0, 6, 0]


@pytest.mark.parametrize(
    "column", [[-3 * 2.0**103, FLT_MAX], [-(2.0**127), -3 * 2.0**102, FLT_MAX]]
)
def test_a_sum_near_the_largest_float_stays_finite(target, column):
    columns = mx.array([column] * 2).T
    with forcing(target, PLANS["column"]) if target in ("checker", "gpu") else nullcontext():
        np.testing.assert_allclose(mlx_argred.sum(mx.contiguous(columns), 0), sum(column), 1e-6)


@each_dtype(INTEGERS)
def test_the_mean_of_integers_comes_from_their_exact_sum(target, dtype):
    low, high = mx.iinfo(dtype).min, mx.iinfo(dtype).max
    for row in (
        [high // 2 + 1, -(high // 2) if low else 0],
        [high] * 1500 + [low + 1] * 1500 + [3],
        [low] * 9,
    ):
        a = mx.array(np.array(row, str(dtype).rpartition(".")[2]))
        np.testing.assert_allclose(
            along_each_axis(mlx_argred.mean, a), float(Fraction(sum(row), len(row))), 1e-6
        )


@pytest.mark.parametrize("op", ["max", "min", "maxabs"])
def test_more_ties_than_float16_counts_share_the_gradient(traced, op):
    gradient = mx.grad(getattr(mlx_argred, op))(mx.ones(70000, mx.float16))
    assert set(gradient.tolist()) == {float(np.float16(1 / 70000))}


def test_numpy_scalars_serve_as_initial():
    assert mlx_argred.maxabs(mx.array([5], mx.int8), initial=np.int8(-128)).item() == 128
    assert mlx_argred.any(mx.array([0]), initial=np.True_).item()
    assert mlx_argred.sum(mx.array([1.0]), initial=np.float16(0.5)).item() == 1.5


@pytest.mark.parametrize(("shape", "k"), [((3, 5), 0), ((0, 5), 2)])
def test_an_empty_top_k_exports(tmp_path, shape, k):
    path, a = str(tmp_path / "function.mlxfn"), noise(shape)
    with mlx_argred.stock_ops():
        mx.export_function(path, lambda a: list(mlx_argred.topk_with_indices(a, k)), a)
    assert [result.shape for result in mx.import_function(path)(a)] == [(shape[0], k)] * 2
