"""The reductions without indices, on every backend."""

from itertools import combinations, permutations, product

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlx_argred
from arrays import (
    GPU_DTYPES,
    VIEWS,
    awkward,
    bits_of,
    each_dtype,
    noise,
    skip_unless_supported,
    strided_views,
)
from mlx_argred._backends.gpu import view
from reduce_oracle import (
    REDUCTIONS,
    check_reduction,
    check_reduction_result,
    each_reduction,
    input_for,
)
from targets import PLANS, along_plan, checker_kernels, for_dtype, forcing, needs_checker

NAN, INF = float("nan"), float("inf")
EXACT = ["max", "min", "maxabs", "any", "all"]
WITH_INITIAL = [op for op in REDUCTIONS if op not in ("mean", "logsumexp")]


@each_dtype()
@each_reduction()
def test_each_op_gives_numpys_answer(target, op, dtype):
    skip_unless_supported(target, dtype)
    for shape, axis in [((40, 3), 1), ((40, 37), 1), ((9, 700), 1), ((70, 12), 0)]:
        check_reduction(op, input_for(op, shape, dtype), axis)
        if op in EXACT:
            check_reduction(op, awkward(shape, dtype, axis), axis)


@each_dtype([mx.uint8, mx.bfloat16, mx.int64])
@each_reduction()
def test_every_plan_gives_numpys_answer(kernel_target, op, dtype):
    rows = input_for(op, (16, 150), dtype)
    for plan in PLANS.values():
        if plan.count_bits == 32:
            with forcing(kernel_target, for_dtype(plan, dtype)):
                check_reduction(op, *along_plan(rows, plan))


@pytest.mark.parametrize("name", ["4-lanes", "column-pack", "rows-or-columns", "columns-or-rows"])
def test_axes_in_any_order_of_memory(kernel_target, name):
    base = noise((3, 5, 4, 22), mx.int16)
    with forcing(kernel_target, PLANS[name]):
        for order, axes in product(permutations(range(4)), [(0, 2), (1, 2, 3)]):
            check_reduction("sum", base.transpose(order), axes)


@each_dtype()
@each_reduction()
def test_an_axis_of_one_element(target, op, dtype):
    skip_unless_supported(target, dtype)
    a = awkward((40, 1, 3), dtype) if op in EXACT else input_for(op, (40, 1, 3), dtype)
    check_reduction(op, a[::-1], 1)


@needs_checker
@each_dtype(GPU_DTYPES)
@each_reduction()
def test_every_variant_passes_the_checker(op, dtype):
    with mx.stream(mx.cpu):
        rows = input_for(op, (8, 70), dtype)
        for name in (
            "split",
            "column-split",
            "column-pack",
            "column-pack-split",
            "columns-or-rows",
        ):
            with forcing("checker", for_dtype(PLANS[name], dtype)):
                check_reduction(op, *along_plan(rows, PLANS[name]))


@needs_checker
@pytest.mark.parametrize("version", [320, 400, 410])
def test_the_kernels_compile_as_later_metal_versions(version):
    with mx.stream(mx.cpu), forcing("checker", PLANS["split"], checker_kernels(version)):
        for op in REDUCTIONS:
            check_reduction(op, input_for(op, (2, 100), mx.bfloat16), 1)


@pytest.mark.parametrize("keepdims", [False, True])
def test_any_set_of_axes(target, keepdims):
    for shape in [(), (5,), (3, 1, 5, 8), (4, 3, 2, 7)]:
        a = noise(shape)
        for count in range(1, len(shape) + 1):
            for axes in combinations(range(len(shape)), count):
                check_reduction("sum", a, axes, keepdims)
        check_reduction("sum", a, None, keepdims)
    assert mlx_argred.sum(a, [-1, 0]).shape == (3, 2)


def test_every_view_on_every_set_of_axes(target):
    base = noise((6, 10, 44), mx.int16)
    for make_view, axes in product(VIEWS.values(), [0, 1, 2, (0, 1), (0, 2), (1, 2), None]):
        check_reduction("sum", make_view(base), axes)


@each_reduction([op for op in REDUCTIONS if op != "maxabs"])
def test_no_axes_gives_what_mlx_does(target, op):
    a = mx.array([[3, 0], [-2, 1]], mx.int8)
    ours, stock = getattr(mlx_argred, op)(a, ()), getattr(mx, op)(a, ())
    assert (ours.dtype, ours.tolist()) == (stock.dtype, stock.tolist())


@each_reduction()
def test_nan_and_infinities_anywhere_in_a_row(target, op):
    for length in (5, 1000, 40001):
        a = input_for(op, (8, length), mx.float32)
        a[0, 0], a[1, -1], a[2, length // 2], a[3, 1], a[4, 2] = NAN, NAN, -NAN, INF, -INF
        a[5, 0], a[5, -1], a[6], a[7] = INF, -INF, -INF, INF
        if op == "prod":
            a = mx.where(mx.isfinite(a), 1, a)
        check_reduction(op, a, 1)
        check_reduction(op, mx.contiguous(a.T), 0)


def test_half_types_accumulate_in_float32(target):
    assert mlx_argred.sum(mx.ones(70000, mx.bfloat16)).item() == 70144
    assert mlx_argred.mean(mx.full(1000, 100, mx.float16)).item() == 100
    assert mlx_argred.prod(mx.array([300, 300, 1 / 256], mx.float16)).item() == 351.5


def test_integers_do_not_overflow_where_the_result_fits(target):
    assert mlx_argred.mean(mx.full(1000, 2**31 - 1, mx.int32)).item() == pytest.approx(2**31, 1e-5)
    assert mlx_argred.maxabs(mx.array([-128, 5], mx.int8)).item() == 128
    assert mlx_argred.maxabs(mx.array([-(2**63), 5])).item() == 2**63


def test_long_sums_keep_their_accuracy(target):
    if target != "checker":
        assert mlx_argred.sum(mx.ones(2**24 + 4096)).item() == 2**24 + 4096
        check_reduction("sum", mx.full(10**7, 0.1))
    tenths = mx.full((200000, 3), 0.1)
    for op in ("sum", "mean", "logsumexp"):
        check_reduction(op, tenths, 0)
        if target in ("checker", "gpu"):
            with forcing(target, PLANS["column"]):
                check_reduction(op, tenths, 0)


@each_reduction(["sum", "logsumexp"])
def test_a_result_repeats_bit_for_bit(target, op):
    for shape, axis in [((2, 100003), 1), ((20001, 5), 0)]:
        first, *others = (getattr(mlx_argred, op)(noise(shape), axis) for _ in range(3))
        assert [bits_of(other).tolist() for other in others] == [bits_of(first).tolist()] * 2


def test_empty_axes_and_batches(target):
    empty = mx.zeros((0, 3))
    for op, identity in {"sum": 0, "prod": 1, "maxabs": 0, "any": False, "all": True}.items():
        assert getattr(mlx_argred, op)(empty, 0).tolist() == [identity] * 3
    assert np.isnan(mlx_argred.mean(empty, 0)).all()
    assert mlx_argred.max(empty, 1).shape == (0,)
    for dtype, op in product([mx.bool_, mx.uint64, mx.int8, mx.float16], ["max", "min"]):
        for initial in (0, 1):
            result = getattr(mlx_argred, op)(empty.astype(dtype), 0, initial=initial)
            assert (result.dtype, result.tolist()) == (dtype, [initial] * 3)


@each_reduction(WITH_INITIAL)
@each_dtype([mx.int8, mx.float32])
def test_initial_counts_as_one_more_element(target, op, dtype):
    rows = mx.array([[0, 0, 0], [2, -3, 1], [1, 4, 2]], dtype)
    for initial in (-5, 0, mx.array([3, 0, -7], dtype), mx.array([2], dtype)):
        joined = mx.concatenate([rows, mx.broadcast_to(mx.array(initial, dtype), (3,))[:, None]], 1)
        check_reduction_result(op, getattr(mlx_argred, op)(rows, 1, initial=initial), joined, 1)


def test_initial_takes_the_results_dtype():
    result = mlx_argred.sum(mx.array([1, 2], mx.uint8), initial=mx.array(300.7))
    assert (result.dtype, result.item()) == (mx.uint32, 303)
    assert mlx_argred.min(mx.zeros(0, mx.uint64), initial=2**64 - 1).item() == 2**64 - 1
    assert (
        mlx_argred.max(mx.zeros(1, mx.float64, stream=mx.cpu), initial=0.1, stream=mx.cpu).item()
        == 0.1
    )


@pytest.mark.parametrize(
    ("op", "dtype"), [("sum", mx.int32), ("min", mx.float16), ("all", mx.float32)]
)
@given(data=st.data())
def test_any_view_and_axes_give_numpys_answer(target, op, dtype, data):
    a = data.draw(strided_views(dtype))
    axes = tuple(data.draw(st.sets(st.integers(0, a.ndim - 1), min_size=1)))
    check_reduction(op, a, axes, data.draw(st.booleans()))


@pytest.mark.parametrize(
    ("op", "args", "error", "named"),
    [
        ("sum", (mx.zeros((2, 3)), 2), IndexError, "axis 2"),
        ("prod", (mx.zeros((2, 3)), (0, -3)), IndexError, "axis -3"),
        ("mean", (mx.zeros((2, 3)), (1, -1)), ValueError, r"Duplicate .*\(1, -1\)"),
        ("any", (mx.zeros((2, 3)), 1.0), TypeError, "axis .* 1.0"),
        ("any", (mx.zeros((2, 3)), ""), TypeError, "axis .* ''"),
        ("all", ([1, 2],), TypeError, "list"),
        ("min", (mx.zeros((2, 3)), 0, 1), TypeError, "keepdims"),
        ("max", (mx.zeros((0, 3)), 0), ValueError, r"empty axis 0 .*\(0, 3\)"),
        ("logsumexp", (mx.zeros((0, 3)), 0), ValueError, r"empty .*\(0, 3\)"),
    ],
)
def test_a_bad_call_raises_what_mlx_raises_and_names_the_cause(op, args, error, named):
    with pytest.raises(error):
        getattr(mx, op)(*args)
    with pytest.raises(error, match=rf"^\[{op}\] .*{named}"):
        getattr(mlx_argred, op)(*args)


@pytest.mark.parametrize(
    ("initial", "error"),
    [("1", TypeError), (mx.zeros(2), ValueError), (2**31, ValueError), (NAN, ValueError)],
)
def test_a_bad_initial_is_named(initial, error):
    with pytest.raises(error, match=r"^\[sum\] initial"):
        mlx_argred.sum(mx.zeros((2, 3), mx.int32), 0, initial=initial)


def test_complex_goes_to_the_stock_op_or_is_refused():
    assert mlx_argred.sum(mx.array([1j, 2]), initial=3j).item() == 2 + 4j
    with pytest.raises(TypeError, match=r"^\[maxabs\] complex64"):
        mlx_argred.maxabs(mx.array([1j]))


def test_axes_too_long_for_one_count_meet_in_the_merge(kernel_target, monkeypatch):
    monkeypatch.setattr(view, "MAX_LENGTH", 50)
    for op, (shape, axes) in product(
        ("sum", "mean"), [((9, 41), None), ((41, 2, 8), (0, 2)), ((6, 7, 9, 4), (0, 1, 2))]
    ):
        check_reduction(op, noise(shape), axes)
