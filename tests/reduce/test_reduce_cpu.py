"""The CPU extension's reductions without indices: its traversals, its merges and its rules."""

import mlx.core as mx
import numpy as np
import pytest

import mlx_argred
from arrays import bits_of, each_dtype, noise
from reduce_oracle import check_reduction, check_reduction_result, each_reduction, input_for

NEEDS_AN_ELEMENT = ["max", "min", "logsumexp"]


@each_dtype([mx.int8, mx.uint16, mx.float16, mx.float32, mx.int64, mx.float64])
@each_reduction(["sum", "mean", "min", "logsumexp"])
def test_every_traversal_gives_numpys_answer(native_target, op, dtype):
    for shape, axes in [
        ((2, 70001), 1),
        ((300, 21), 1),
        ((9001, 3), 0),
        ((600, 130), 0),
        ((70, 8, 3), 1),
        ((9, 100, 21), 1),
        ((7, 70, 5), (0, 2)),
        ((70, 3, 90), (0, 2)),
    ]:
        check_reduction(op, input_for(op, shape, dtype), axes)
    check_reduction(op, input_for(op, (2, 20001), dtype)[:, ::-2], 1)


@each_dtype([mx.float16, mx.bfloat16])
def test_half_sums_round_as_a_cast_does(native_target, dtype):
    every = mx.arange(2**16).astype(mx.uint16).view(dtype)
    for other in (mx.zeros_like(every), mx.roll(every, 1), mx.roll(every, 1500)):
        wanted = (every.astype(mx.float32) + other.astype(mx.float32)).astype(dtype)
        result = mlx_argred.sum(mx.stack([every, other]), 0)
        assert mx.array_equal(result, wanted, equal_nan=True)


@each_dtype([mx.bool_, mx.int16, mx.int64, mx.float32])
@each_reduction()
def test_an_axis_of_one_element_in_any_view(native_target, op, dtype):
    a, dense = input_for(op, (6, 3, 10), dtype), input_for(op, (7, 1, 45), dtype)
    views = [a[:, 1:2], a[::-1, :1, ::3], a[:, 2:].T, mx.broadcast_to(a[:1, :1], (4, 1, 10))]
    views += [dense[1:], dense.T, dense[::-1], dense[1:, :, ::-1], dense[..., 1:]]
    for view in (*views, mx.broadcast_to(dense[:, :, None], (7, 1, 3, 45))):
        check_reduction(op, view, 1)
        check_reduction(op, view, 1, keepdims=True)


def test_sums_of_the_largest_bytes_do_not_wrap(native_target):
    for value, dtype in [(255, mx.uint8), (-128, mx.int8)]:
        a = mx.contiguous(mx.full((700, 9000), value, dtype))
        assert set(mlx_argred.sum(a, 0).tolist()) == {700 * value}
        assert set(mlx_argred.sum(a, 1).tolist()) == {9000 * value}


def test_a_sum_does_not_depend_on_where_its_input_starts(native_target):
    row = noise((50000,))
    moved = [mx.concatenate([row[:shift], row])[shift:] for shift in range(5)]
    assert len({bits_of(mlx_argred.sum(a)).item() for a in moved}) == 1


@each_reduction()
def test_a_shapeless_trace_follows_any_shape_and_checks_it_again(native_target, op):
    compiled = mx.compile(lambda a: getattr(mlx_argred, op)(a, 1), shapeless=True)
    for shape in [(2, 1), (4, 300), (70, 3)]:
        a = input_for(op, shape, mx.float32)
        check_reduction_result(op, compiled(a), a, 1)
    empty = mx.zeros((2, 0))
    if op in NEEDS_AN_ELEMENT:
        with pytest.raises(ValueError, match="empty axis"):
            compiled(empty)
    else:
        np.testing.assert_array_equal(compiled(empty), getattr(mlx_argred, op)(empty, 1))


def test_the_derivatives_over_an_empty_axis_are_zero(native_target):
    def fold(a):
        return mlx_argred.maxabs(a, 0)

    empty = mx.zeros((0, 3))
    assert mx.jvp(fold, [empty], [empty])[1][0].tolist() == [0, 0, 0]
    assert mx.vjp(fold, [empty], [mx.ones(3)])[1][0].shape == (0, 3)


def test_compile_keeps_folds_apart_that_differ_in_one_option(native_target):
    def folds(a):
        options = [(0, False), (1, False), (1, True)]
        return [op(a, *each) for op in (mlx_argred.sum, mlx_argred.mean) for each in options]

    a = noise((4, 4))
    assert [x.tolist() for x in mx.compile(folds)(a)] == [x.tolist() for x in folds(a)]
