"""`lengths`, `skip_nan` and `sorted=False`, on every backend and under every transform."""

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlx_argred
from arrays import (
    DTYPES,
    awkward,
    each_dtype,
    each_width,
    noise,
    skip_unless_supported,
    strided_views,
)
from mlx_argred import argtopk, topk, topk_with_indices
from oracle import check_top_k, check_top_k_result
from targets import counting_variants

NAN, INF = float("nan"), float("inf")


def lengths_for(shape, length, seed=0):
    return mx.array(np.random.default_rng(seed).integers(-1, length + 2, shape, np.int32))


def test_what_lies_past_a_length_ranks_behind_even_a_skipped_nan(target):
    a = mx.array([NAN, -INF, 3.0, 9.0, 8.0])
    for lengths in (3, mx.array(3)):
        values, indices = topk_with_indices(a, 5, lengths=lengths, skip_nan=True, ties="last")
        assert indices.tolist() == [2, 1, 0, 3, 4]
        np.testing.assert_array_equal(values, [3, -INF, NAN, -INF, -INF])


@each_dtype(DTYPES)
@pytest.mark.parametrize("largest", [True, False])
def test_the_padding_is_the_dtypes_worst(lazy_target, dtype, largest):
    skip_unless_supported(lazy_target, dtype)
    check_top_k(awkward((9, 12), dtype), 7, lengths=lengths_for(9, 12), largest=largest)


@each_width
@pytest.mark.parametrize(
    ("rows", "length", "k"), [(70, 9, 4), (40, 256, 8), (7, 700, 90), (1, 40000, 20)]
)
def test_rows_and_columns_with_lengths(native_target, dtype, rows, length, k):
    for seed, ties in enumerate(("first", "last") * 3):
        a = awkward((rows, length), dtype, seed=seed) if seed < 4 else noise((rows, length), dtype)
        options = {"lengths": lengths_for(rows, length, seed), "ties": ties, "skip_nan": seed > 1}
        check_top_k(a, k, **options)
        check_top_k(mx.contiguous(a.T), k, 0, sorted=False, **options)


@pytest.mark.parametrize("length", [0, 5, 63, 70, 33000, 33030, 65990])
def test_long_columns_that_end_anywhere_in_a_piece(native_target, length):
    a, lengths = mx.round(noise((66000, 2))), mx.array([length, 66000])
    for ties in ("first", "last"):
        check_top_k(a, 20, 0, lengths=lengths, ties=ties)


@given(st.data())
def test_any_view_with_any_options(lazy_target, data):
    a = data.draw(strided_views(data.draw(st.sampled_from([mx.float32, mx.bfloat16, mx.int8]))))
    axis = data.draw(st.none() | st.integers(0, a.ndim - 1))
    length = a.size if axis is None else a.shape[axis]
    rows = () if axis is None else a.shape[:axis] + a.shape[axis + 1 :]
    shape = [
        data.draw(st.sampled_from([1, n])) for n in rows[data.draw(st.integers(0, len(rows))) :]
    ]
    options = {
        "lengths": data.draw(
            st.none() | st.integers(-1, length + 1) | st.just(lengths_for(shape, length))
        ),
        "ties": data.draw(st.sampled_from(["first", "last"])),
        **{name: data.draw(st.booleans()) for name in ("largest", "skip_nan", "sorted")},
    }
    check_top_k(a, data.draw(st.integers(0, length)), axis, **options)


@pytest.mark.parametrize("dtype", [mx.uint8, mx.uint32, mx.int64, mx.uint64], ids=str)
def test_lengths_of_any_integer_type_are_clipped_and_never_wrap(lazy_target, dtype):
    lengths = mx.array([0, 2, min(mx.iinfo(dtype).max, 2**32 + 1)], dtype)
    check_top_k(noise((3, 6)), 4, lengths=lengths)
    check_top_k(noise((3, 6)), 4, lengths=10**30)


@pytest.mark.parametrize("shape", [(0, 5), (3, 0), (3, 1), ()])
def test_empty_and_single_elements(target, shape):
    a, axis = noise(shape), -1 if shape else None
    check_top_k(a, int(0 not in shape[-1:]), axis, lengths=lengths_for(shape[:-1], 0, 1))


def test_lengths_follow_every_transform(traced):
    a, lengths = noise((3, 9, 4)), lengths_for((3, 4), 9)

    def select(a, lengths):
        return tuple(topk_with_indices(a, 5, -2, lengths=lengths))

    check_top_k_result(*mx.compile(select)(a, lengths), a, 5, 1, lengths=lengths)
    check_top_k_result(*mx.vmap(select)(a, lengths), a, 5, 1, lengths=lengths)
    moved = mx.vmap(select, (2, 1))(mx.moveaxis(a, 0, 2), lengths.T)
    check_top_k_result(*moved, a, 5, 1, lengths=lengths)
    check_top_k_result(*mx.vmap(select, (0, None))(a, lengths[0]), a, 5, 1, lengths=lengths[0])
    shared = mx.broadcast_to(a[0], a.shape)
    check_top_k_result(*mx.vmap(select, (None, 0))(a[0], lengths), shared, 5, 1, lengths=lengths)

    indices, expected = np.array(select(a, lengths)[1]), np.zeros(a.shape, np.float32)
    counts = indices < np.array(lengths)[:, None]
    np.put_along_axis(expected, indices, counts, 1)
    np.testing.assert_array_equal(mx.grad(lambda a: select(a, lengths)[0].sum())(a), expected)
    tangent = mx.jvp(lambda a: select(a, lengths)[0], [a], [mx.ones_like(a)])[1][0]
    np.testing.assert_array_equal(tangent, counts)
    by_number = mx.grad(lambda a: topk(a, 2, lengths=3).sum())(mx.array([1.0, 3, 2, 9]))
    assert by_number.tolist() == [0, 1, 1, 0]


def test_the_padding_passes_no_nan_to_a_gradient(traced):
    def loss(a):
        values, indices = topk_with_indices(a, 3, lengths=mx.array(2))
        return mx.where(indices < 2, values * values, 0).sum()

    assert mx.grad(loss)(mx.array([1.0, 2, 3, 4])).tolist() == [2, 4, 0, 0]


@pytest.mark.parametrize("lengths", [2, 9, mx.array([3, 1])], ids=str)
def test_lengths_cannot_be_shapeless(lazy_target, lengths):
    with pytest.raises(ValueError):
        mx.eval(mx.compile(lambda a: argtopk(a, 2, lengths=lengths), shapeless=True)(noise((2, 5))))


def test_new_lengths_compile_nothing_new(kernel_target):
    scores = noise((2, 20000))
    with counting_variants(kernel_target) as compiled:
        for length in (0, 2049, 9000, 20000):
            check_top_k(scores, 2048, lengths=mx.array([length, length // 2]), sorted=False)
            assert compiled() == 2


@pytest.mark.parametrize(
    ("options", "error", "named"),
    [
        ({"lengths": 1.5}, TypeError, "lengths .* 1.5"),
        ({"lengths": [1, 2]}, TypeError, r"lengths .* \[1, 2\]"),
        ({"lengths": mx.array([1.0, 2.0])}, TypeError, "lengths .*float32"),
        ({"lengths": mx.array([1, 2, 3])}, ValueError, r"lengths .*\(2,\).*\(3,\)"),
        ({"lengths": mx.array([[1], [2]])}, ValueError, r"lengths .*\(2, 1\)"),
        ({"skip_nan": 1}, TypeError, "skip_nan .* 1"),
        ({"sorted": None}, TypeError, "sorted .* None"),
    ],
)
def test_a_bad_option_names_itself(options, error, named):
    with pytest.raises(error, match=named):
        mlx_argred.topk(mx.zeros((2, 5)), 2, **options)
