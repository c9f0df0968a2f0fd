"""The edges of the CPU extension's top-k, and its primitive's own rules."""

from itertools import product

import mlx.core as mx
import numpy as np
import pytest

import mlx_argred
from arrays import PATTERNS, awkward, bits_of, each_dtype, each_width, from_bits, noise
from oracle import check_top_k, check_top_k_result

pytestmark = pytest.mark.usefixtures("on_the_extension")


def check_both_ways(shape, dtype, k, axis=-1, view=lambda a: a):
    check_top_k(view(noise(shape, dtype)), k, axis, largest=False)
    check_top_k(view(awkward(shape, dtype, axis or 0)), k, axis, ties="last")


@each_width
def test_short_rows_fill_any_number_of_lanes_at_every_small_k(native_target, dtype):
    for k in range(1, 34):
        check_both_ways((67, 35), dtype, k)
    for rows, length in product((3, 64, 131), (2, 3, 16, 255, 256, 257, 512, 513)):
        check_both_ways((rows, length), dtype, 2)
        check_both_ways((length, rows), dtype, 2, 0)


@each_width
def test_rows_end_anywhere_in_a_mask_or_a_block(native_target, dtype):
    for length, k in product((63, 64, 65, 167, 168, 169, 193, 1023, 1024, 1025, 1089), (20, 63)):
        check_both_ways((2, length), dtype, k)


@each_width
def test_the_worst_value_of_a_dtype_can_be_chosen(native_target, dtype):
    worst = mx.iinfo(dtype).min if dtype == mx.int8 else float("-inf")
    for (shape, k), ties in product([((70, 9), 4), ((2, 5000), 40)], ("first", "last")):
        check_top_k(mx.full(shape, worst, dtype), k, ties=ties)


@each_dtype([mx.bfloat16, mx.float32])
@pytest.mark.parametrize("period", [2, 16, 64])
def test_a_row_whose_best_share_a_few_groups_overflows_its_shortlist(native_target, dtype, period):
    position = mx.arange(30000)
    for rise, ties in product((position, 30000 - position), ("first", "last")):
        check_top_k(mx.where(position % period == 1, rise, 0).astype(dtype), 64, ties=ties)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_shortlist_carries_over_from_piece_to_piece(native_target, pattern):
    columns = mx.contiguous(PATTERNS[pattern](noise((17, 7000))).T)
    for k, ties in product((3, 300), ("first", "last")):
        check_top_k(columns, k, 0, ties=ties)


@each_width
def test_columns_of_any_width(native_target, dtype):
    for width in (2, 3, 5, 16, 17, 65):
        check_both_ways((700, width), dtype, 20, 0)
    check_both_ways((50000, 3), dtype, 20, 0)
    check_both_ways((70, 9, 3), dtype, 4, 1)


@each_dtype([mx.bfloat16, mx.float32])
def test_a_row_of_several_axes_is_read_in_index_order(native_target, dtype):
    for view in (mx.transpose, lambda a: a[:, :, :7], lambda a: a[::-1, 1:, ::2]):
        check_both_ways((130, 77, 9), dtype, 30, None, view)
    check_both_ways((301, 333), dtype, 30, None, mx.transpose)


@each_dtype([mx.float32, mx.float64])
def test_keys_that_differ_only_in_their_lowest_bits_are_ranked(native_target, dtype):
    rng = np.random.default_rng(0)
    for clusters in (3, 100, 1500):
        centres = bits_of(noise((clusters,), dtype))
        bits = rng.choice(centres, 2000) ^ rng.integers(200, size=2000, dtype=centres.dtype)
        check_top_k(from_bits(bits, dtype), 2000)


def test_axes_that_are_neighbours_in_memory_stay_apart_around_the_ranks(native_target):
    for length, k in [(9, 2), (700, 40)]:
        check_top_k(noise((length, 4, 5)).transpose(1, 0, 2), k, 1)


def test_elements_need_not_be_aligned(native_target):
    a = noise((8 * 3000 + 1,), mx.uint8)[1:].view(mx.int64)
    for shape, k, axis in [((3000,), 20, 0), ((1000, 3), 2, 1), ((100, 30), 20, 0)]:
        check_top_k(a.reshape(shape), k, axis)


@pytest.mark.parametrize("axis", [0, 1, None])
@pytest.mark.parametrize("mapped", [0, 1, 2])
def test_vmap_puts_the_ranks_in_place_of_the_searched_axes(native_target, axis, mapped):
    a = mx.round(4 * noise((6, 7, 8)))
    search = mx.vmap(lambda a: tuple(mlx_argred.topk_with_indices(a, 3, axis)), mapped)
    for values, indices, one in zip(*search(a), mx.moveaxis(a, mapped, 0), strict=True):
        check_top_k_result(values, indices, one, 3, axis)


@pytest.mark.parametrize("axis", [0, 1, None])
def test_derivatives_follow_the_chosen_elements(axis):
    a, tangent = noise((5, 6)), noise((5, 6), seed=1)
    indices = mlx_argred.argtopk(a, 3, axis)
    cotangent = noise(indices.shape, seed=2)
    for rule, seed in [(mx.vjp, cotangent), (mx.jvp, tangent)]:
        ours = rule(lambda a: mlx_argred.topk(a, 3, axis), [a], [seed])
        stock = rule(lambda a: mx.take_along_axis(a, indices, axis), [a], [seed])
        np.testing.assert_array_equal(np.array(ours[1][0]), np.array(stock[1][0]))


@pytest.mark.parametrize("first", [(0, 3), (2, 3), (1, 40)])
def test_a_shapeless_trace_follows_any_shape_and_checks_k_again(first):
    compiled = mx.compile(lambda a: list(mlx_argred.topk_with_indices(a, 3)), shapeless=True)
    for shape in [first, (2, 3), (70, 9), (4, 3000), (0, 5)]:
        a = noise(shape)
        check_top_k_result(*compiled(a), a, 3)
    with pytest.raises(ValueError, match="0 to 2 but got 3"):
        compiled(mx.zeros((4, 2)))


def test_compile_keeps_searches_apart_that_differ_in_one_option():
    options = [(2, True, "first"), (3, True, "first"), (2, False, "first"), (2, True, "last")]

    def searches(a):
        return [mlx_argred.argtopk(a, k, largest=big, ties=ties) for k, big, ties in options]

    found = mx.compile(searches)(mx.array([1, 5, 5, 0, 5]))
    assert [indices.tolist() for indices in found] == [[1, 2], [1, 2, 4], [3, 0], [4, 2]]


def test_a_shapeless_trace_of_one_element_may_follow_an_inner_gradient():
    def best(a):
        mx.grad(lambda weight: (weight * a).sum())(mx.array(1.0))
        return mlx_argred.topk(a, 1)

    compiled = mx.compile(best, shapeless=True)
    compiled(mx.ones((2, 1)))
    assert compiled(mx.array([[1.0, 5, 3], [9, 2, 4]])).tolist() == [[5], [9]]


def test_a_shapeless_trace_of_one_element_may_begin_inside_another_transform():
    best = mx.compile(lambda a: mlx_argred.topk(a, 1), shapeless=True)
    mx.grad(lambda weight: (weight * best(mx.ones((2, 1)))).sum())(mx.array(1.0))
    assert best(mx.array([[1.0, 5, 3], [9, 2, 4]])).tolist() == [[5], [9]]
