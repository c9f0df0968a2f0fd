"""The answers of argmax and its relatives, on every backend."""

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlx_argred
from arrays import (
    FLOATS,
    ONE_OF_EACH_WIDTH,
    VIEWS,
    awkward,
    each_dtype,
    from_bits,
    noise,
    numbers_of,
    skip_unless_supported,
    strided_views,
)
from oracle import ARGMAX, ARGMIN, MAX_WITH_INDICES, MIN_WITH_INDICES, OPS, check, each_op

NAN, INF = float("nan"), float("inf")


@each_dtype()
@each_op()
def test_awkward_values_give_numpys_answer(target, op, dtype):
    skip_unless_supported(target, dtype)
    for shape, axis in [((40, 3), 1), ((40, 37), 1), ((9, 700), 1), ((70, 12), 0), ((5, 3, 7), 1)]:
        check(op, awkward(shape, dtype, axis), axis)
        check(op, noise(shape, dtype), axis)


@each_dtype(ONE_OF_EACH_WIDTH)
@each_op([ARGMAX, ARGMIN])
def test_it_agrees_with_the_stock_op(target, op, dtype):
    for a in (awkward((12, 1000), dtype), noise((12, 1000), dtype)):
        for axis in (0, -1, None):
            stock = getattr(mx, op.name)(a, axis, stream=mx.cpu)
            assert op(a, axis).tolist() == stock.tolist()


@each_dtype(ONE_OF_EACH_WIDTH)
def test_every_view_gives_numpys_answer_on_every_axis(target, dtype):
    for base in (noise((6, 10, 44), dtype), awkward((6, 10, 44), dtype)):
        for view in VIEWS.values():
            for axis in (0, 1, 2, None):
                check(MAX_WITH_INDICES, view(base), axis)


@each_dtype(ONE_OF_EACH_WIDTH)
def test_rows_may_start_and_end_at_any_alignment(target, dtype):
    base = noise((3, 80), dtype)
    for start in range(16 // dtype.size + 1):
        for length in (1, 2, 15, 16, 17, 33, 63):
            check(ARGMIN, base[:, start : start + length], 1)


@each_dtype(ONE_OF_EACH_WIDTH)
def test_inputs_of_1_7_and_8_elements_work(target, dtype):
    # Metal passes an input in another address space when it has under 8 elements.
    for shape in [(1,), (7,), (8,), (1, 7), (7, 1), (2, 3), (1, 4), (2, 4), (8, 1)]:
        for axis in range(len(shape)):
            check(MIN_WITH_INDICES, noise(shape, dtype), axis)


@pytest.mark.parametrize("keepdims", [False, True])
def test_result_shapes_are_numpys(target, keepdims):
    for shape in [(), (5,), (1, 1), (4, 1, 3), (2, 6, 4, 1)]:
        for axis in (None, *range(-len(shape), len(shape))):
            check(MAX_WITH_INDICES, noise(shape), axis, keepdims)


def test_more_axes_than_a_cuda_kernel_takes(target):
    if target == "stock" and mx.cuda.is_available():
        pytest.skip("MLX's own CUDA ops stop at ten axes")
    a = noise((2, 1, 3, 1, 1, 2, 1, 1, 4, 1, 1, 5))
    for axis in (None, 2, -1):
        assert ARGMAX(a, axis).tolist() == np.argmax(np.array(a), axis).tolist()


@each_op()
def test_an_empty_batch_gives_an_empty_result(target, op):
    for shape, axis in [((0, 3), 1), ((3, 0), 0), ((2, 5, 0), 1)]:
        for keepdims in (False, True):
            check(op, mx.zeros(shape), axis, keepdims)


@each_dtype([mx.float16, mx.bfloat16])
@each_op(OPS[:4])
def test_all_65536_patterns_fall_in_order(target, op, dtype):
    patterns = np.arange(65536)
    ranked = patterns[np.argsort(numbers_of(from_bits(patterns, dtype)), kind="stable")]
    # Neighbours in the order, each way round, pin down the whole order and its ties.
    pairs = np.stack([ranked, np.roll(ranked, 1)])
    for ordered in (pairs, pairs[::-1]):
        check(op, from_bits(ordered, dtype), 0)
    shuffle = np.random.default_rng(0)
    check(op, from_bits(shuffle.permuted(ranked.reshape(-1, 8), axis=1), dtype), 1)
    check(op, from_bits(shuffle.permutation(patterns).reshape(-1, 32), dtype), 1)


@pytest.mark.parametrize(
    ("op", "values", "axis", "expected"),
    [
        ("argmax", [3, NAN, 1, 5], None, 1),
        ("argmin", [3, NAN, 1, 5], None, 1),
        ("argmax", [[1, 2, 3], [NAN, 5, 6]], 0, [1, 1, 1]),
        ("argmax", [1, -NAN, NAN], None, 1),
        ("argmin", [INF] * 5, None, 0),
        ("argmax", [-0.0, 0.0], None, 0),
        ("argmin", [0.0, -0.0], None, 0),
        ("nanargmax", [3, NAN, 1, 5], None, 3),
        ("nanargmax", [NAN, -INF], None, 1),
        ("nanargmin", [NAN, INF, NAN], None, 1),
    ],
)
def test_known_answers(target, op, values, axis, expected):
    for dtype in (mx.float32, mx.bfloat16):
        assert getattr(mlx_argred, op)(mx.array(values, dtype), axis).tolist() == expected


def test_subnormals_compare_exactly(target):
    a = from_bits([0, 1, 0x80000001, 0], mx.float32)
    assert (ARGMAX(a).item(), ARGMIN(a).item()) == (1, 2)


@each_op()
def test_a_constant_row_gives_zero_at_any_length(target, op):
    for length in (1, 33, 1001, 70001):
        a = mx.broadcast_to(mx.array([[NAN], [-INF], [INF], [0.0]]), (4, length))
        check(op, mx.contiguous(a), 1)
        assert op.indices(a, 1).tolist() == [0] * 4


@each_dtype(FLOATS)
@pytest.mark.parametrize("winner", [9.0, NAN])
def test_equal_maxima_far_apart_go_to_the_lowest_index(target, dtype, winner):
    skip_unless_supported(target, dtype)
    a = noise((1, 151936), dtype)
    a[0, mx.array([33, 70001, 151935])] = winner
    assert ARGMAX(a, -1).tolist() == [33]


@pytest.mark.parametrize(
    ("op", "dtype"), list(zip(OPS[2:], [mx.float16, mx.float32, mx.int64, mx.uint8], strict=True))
)
@given(data=st.data())
def test_any_view_axis_and_values_give_numpys_answer(target, op, dtype, data):
    a = data.draw(strided_views(dtype))
    axis = data.draw(st.none() | st.integers(-a.ndim, a.ndim - 1))
    check(op, a, axis, data.draw(st.booleans()))
