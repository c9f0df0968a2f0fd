"""The answers of top-k, on every backend."""

from itertools import product

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlx_argred
from arrays import (
    ONE_OF_EACH_WIDTH,
    PATTERNS,
    VIEWS,
    awkward,
    each_dtype,
    from_bits,
    noise,
    skip_unless_supported,
    strided_views,
)
from oracle import check_top_k, check_top_k_result

NAN = float("nan")
each_direction = pytest.mark.parametrize("largest", [True, False], ids=["largest", "smallest"])
TIES = ("first", "last")


@each_dtype()
@each_direction
def test_awkward_values_rank_as_a_stable_sort_does(target, dtype, largest):
    skip_unless_supported(target, dtype)
    for (shape, k), ties in product([((9, 100), 7), ((3, 900), 40), ((2, 20001), 30)], TIES):
        check_top_k(awkward(shape, dtype), k, largest=largest, ties=ties)
        check_top_k(noise(shape, dtype), k, largest=largest, ties=ties)


@pytest.mark.parametrize("length", [1, 7, 8, 33, 160, 513, 3000, 9001])
def test_any_k_from_none_to_all(target, length):
    a = mx.round(8 * noise((2, length)))
    for k in {0, 1, 2, 32, 33, 256, 257, 1100, 2048, 2600, length - 1, length}:
        if k <= length:
            check_top_k(a, k)


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize(
    ("length", "k", "dtype"),
    [
        (256, 8, mx.float32),
        (50257, 50, mx.bfloat16),
        (40001, 2048, mx.float32),
        (40001, 3000, mx.float32),
    ],
)
def test_sorted_constant_tied_and_masked_rows(target, pattern, length, k, dtype):
    a = PATTERNS[pattern](noise((2, length))).astype(dtype)
    for ties in TIES:
        check_top_k(a, k, ties=ties)


@each_dtype([mx.bfloat16, mx.float32])
def test_every_view_on_every_axis(target, dtype):
    base = noise((6, 10, 44), dtype)
    for view, axis in product(VIEWS.values(), (0, 1, 2, None)):
        a = view(base)
        check_top_k(a, min(5, a.size if axis is None else a.shape[axis]), axis)


@each_dtype(ONE_OF_EACH_WIDTH)
def test_long_rows_may_start_and_end_at_any_alignment(target, dtype):
    base = noise((1, 20000), dtype)
    for start, length in product(range(0, 16 // dtype.size + 1), (600, 18001)):
        check_top_k(base[:, start : start + length], 20)


def test_results_over_one_element_serve_as_any_array_does(target):
    a = noise((5, 1, 7, 1))[::-1, :, 1::2]
    results = [mlx_argred.topk_with_indices(a, 1, 1), mlx_argred.min_with_indices(a, 1)]
    results.append(mx.vmap(lambda a: list(mlx_argred.topk_with_indices(a, 1, None)))(a[:, :, :1]))
    for (values, indices), expected in zip(results, [a, a[:, 0], a[:, 0, 0]], strict=True):
        assert (values + 0).tolist() == np.array(values).tolist() == expected.tolist()
        indices[0] = 3
        assert (indices.dtype, indices.shape) == (mx.uint32, values.shape)
        assert indices.sum().item() == 3 * indices[0].size


def test_a_middle_axis(target):
    check_top_k(noise((2, 1, 2048, 4), mx.bfloat16), 250, -2)
    check_top_k(noise((9000, 3)), 10, 0, largest=False)


@each_dtype([mx.float16, mx.bfloat16])
@each_direction
def test_all_65536_patterns_sort(target, dtype, largest):
    a = from_bits(np.random.default_rng(0).permutation(65536), dtype)
    check_top_k(a, 65536, largest=largest)
    check_top_k(a.reshape(2, -1), 2000, largest=largest)


def test_the_three_ops_agree(target):
    a = awkward((5, 700), mx.float32)
    for k in (3, 100):
        check_top_k_result(mlx_argred.topk(a, k), mlx_argred.argtopk(a, k), a, k)


@each_direction
def test_a_k_of_one_is_argmax_or_argmin(target, largest):
    a = awkward((30, 100), mx.float32)
    best = (mlx_argred.argmax if largest else mlx_argred.argmin)(a, -1, True)
    assert mlx_argred.topk_with_indices(a, 1, largest=largest).indices.tolist() == best.tolist()


def test_known_answers(target):
    assert np.isnan(mlx_argred.topk(mx.array([3, -NAN, 1, 5]), 1).item())
    reversed_rows = mx.arange(12).reshape(3, 4)[::-1]
    assert mlx_argred.topk(reversed_rows, 2).tolist() == [[11, 10], [7, 6], [3, 2]]
    assert mlx_argred.topk(mx.array(4.0), 1, None).tolist() == [4]


def test_empty_batches_and_empty_axes(target):
    check_top_k(mx.zeros((0, 3)), 2)
    check_top_k(mx.zeros((2, 0)), 0)
    check_top_k(mx.zeros((2, 5, 0)), 3, 1)


@pytest.mark.gpu
def test_each_tie_rule_picks_what_its_argpartition_idiom_does_on_a_gpu():
    a, k = mx.round(noise((8, 160))), 20
    first = mx.argpartition(-a, k - 1)[..., :k]
    last = mx.argpartition(a, -k)[..., -k:]
    assert mlx_argred.argtopk(a, k).tolist() == first.tolist()
    assert mlx_argred.argtopk(a, k, ties="last")[..., ::-1].tolist() == last.tolist()


@each_dtype([mx.bfloat16, mx.int64])
@given(data=st.data())
def test_any_view_axis_k_and_values_rank_as_a_stable_sort_does(target, dtype, data):
    a = data.draw(strided_views(dtype, max_axes=2))
    axis = data.draw(st.none() | st.integers(-a.ndim, a.ndim - 1))
    k = data.draw(st.integers(0, a.size if axis is None else a.shape[axis]))
    check_top_k(a, k, axis, ties=data.draw(st.sampled_from(TIES)))


@pytest.mark.parametrize("op", ["topk", "argtopk", "topk_with_indices"])
@pytest.mark.parametrize(
    ("args", "error", "named"),
    [
        ((4,), ValueError, "0 to 3 .* got 4"),
        ((-1,), ValueError, "got -1"),
        ((1.0,), TypeError, "k .* 1.0"),
        ((1, 2), IndexError, "axis 2"),
    ],
)
def test_a_bad_call_raises_what_mlx_raises_and_names_the_cause(op, args, error, named):
    with pytest.raises(error):
        mx.topk(mx.zeros((2, 3)), *args)
    with pytest.raises(error, match=rf"^\[{op}\] .*{named}"):
        getattr(mlx_argred, op)(mx.zeros((2, 3)), *args)


def test_a_bad_option_is_named():
    with pytest.raises(ValueError, match=r"ties .* 'any'"):
        mlx_argred.argtopk(mx.zeros(3), 1, ties="any")
    with pytest.raises(TypeError, match=r"largest .* 'no'"):
        mlx_argred.topk(mx.zeros(3), 1, largest="no")


def test_complex_goes_to_the_stock_op_or_is_refused():
    a = mx.array([1j, 3, 2])
    assert mlx_argred.topk(a, 2, stream=mx.cpu).tolist() == mx.topk(a, 2, stream=mx.cpu).tolist()
    with pytest.raises(TypeError, match="complex64"):
        mlx_argred.topk(a, 2, largest=False)
    with pytest.raises(TypeError, match="complex64"):
        mlx_argred.argtopk(a, 2)
