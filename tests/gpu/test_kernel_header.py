"""The simdgroup reductions, called from a user's kernel through `kernel_header`."""

from functools import partial

import mlx.core as mx
import numpy as np
import pytest

import metal_checker
import mlx_argred
from arrays import awkward, each_dtype, noise
from mlx_argred import simdgroup
from targets import checker_kernels


@pytest.fixture
def user_kernel(kernel_target, monkeypatch):
    """Runs one expression of `value` and `lane` in each thread, a simdgroup a row of 32."""
    stream, make = None, mx.fast.metal_kernel if mx.metal.is_available() else mx.fast.cuda_kernel
    if kernel_target == "checker":
        monkeypatch.setattr(simdgroup, "this_gpu", lambda: (checker_kernels(), None))
        stream, make = mx.gpu, metal_checker.metal_kernel

    def run(expression, rows, dtype=None):
        source = f"""
            uint32_t i = thread_position_in_grid.x, lane = thread_index_in_simdgroup;
            auto value = x[i];
            out[i] = {expression};
        """
        header = mlx_argred.kernel_header(stream)
        kernel = make(
            name="user", input_names=["x"], output_names=["out"], source=source, header=header
        )
        launch = partial(kernel, grid=(rows.size, 1, 1), threadgroup=(64, 1, 1))
        (out,) = launch(
            inputs=[rows], output_shapes=[rows.shape], output_dtypes=[dtype or rows.dtype]
        )
        out = np.array(out)
        np.testing.assert_array_equal(out, np.broadcast_to(out[:, :1], out.shape))
        return out[:, 0]

    return run


def test_lane_ids_in_each_of_two_simdgroups(user_kernel):
    rows = mx.zeros((2, 32), mx.uint32)
    for op, result in {"sum": 496, "max": 31, "min": 0}.items():
        assert user_kernel(f"argred_simd_{op}(lane)", rows).tolist() == [result] * 2


def test_a_product_of_32_values_near_one(user_kernel):
    rows = 1 + noise((2, 32)) / 20
    expected = np.array(rows, np.float64).prod(1)
    np.testing.assert_allclose(user_kernel("argred_simd_product(value)", rows), expected, 1e-5)


@each_dtype([mx.float32, mx.int32, mx.uint32])
def test_a_row_a_simdgroup_of_a_matrix(user_kernel, dtype):
    rows = noise((32, 32), dtype)
    numbers = np.array(rows)
    sums = user_kernel("argred_simd_sum(value)", rows)
    np.testing.assert_allclose(sums, numbers.sum(1, numbers.dtype), atol=1e-5, rtol=0)
    if dtype != mx.float32:
        odd = rows | 1
        products = user_kernel("argred_simd_product(value)", odd)
        np.testing.assert_array_equal(products, np.array(odd).prod(1, numbers.dtype))
    rows = mx.concatenate([rows, awkward((32, 32), dtype)])
    for op in ("max", "min"):
        best = user_kernel(f"argred_simd_{op}(value)", rows)
        np.testing.assert_array_equal(best, getattr(np, op)(np.array(rows), 1))
        places = user_kernel(f"argred_simd_arg{op}(value, 100 + lane)", rows, mx.uint32)
        np.testing.assert_array_equal(places, 100 + getattr(np, f"arg{op}")(np.array(rows), 1))


def test_nan_in_any_lane_wins(user_kernel):
    rows = mx.where(mx.eye(32) > 0, float("nan"), noise((32, 32)))
    for op in ("sum", "product", "max", "min"):
        assert np.isnan(user_kernel(f"argred_simd_{op}(value)", rows)).all()
    for op in ("argmax", "argmin"):
        places = user_kernel(f"argred_simd_{op}(value, lane)", rows, mx.uint32)
        assert places.tolist() == list(range(32))


def test_the_header_has_no_traversal_or_operator(user_kernel, kernel_target):
    header = mlx_argred.kernel_header(mx.gpu)
    assert header.endswith("\n")
    assert not [
        name for name in ("ArgredOp", "ArgredAxes", "ArgredEntry", "ARGRED_BITS") if name in header
    ]


def test_a_cpu_stream_has_no_header():
    with pytest.raises(ValueError, match=r"^\[kernel_header\] .*CPU stream"):
        mlx_argred.kernel_header(mx.cpu)
