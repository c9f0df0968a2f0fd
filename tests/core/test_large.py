"""Offsets and counts past 2^31."""

import mlx.core as mx
import numpy as np
import pytest

import mlx_argred
from oracle import ARGMAX, MAX_WITH_INDICES

SHAPE = (32769, 65536)


@pytest.fixture
def large():
    """Over 2^31 zero bytes, with a few winners in the last rows."""
    numbers = np.zeros(SHAPE, np.uint8)
    numbers[-1, 65535] = 9
    numbers[-1, 100] = 8
    numbers[-2, 40000] = 7
    yield mx.array(numbers)
    mx.clear_cache()


def test_a_small_view_reaches_past_offset_2_to_the_31(target, large):
    corners = large[::16384, 7:]
    assert ARGMAX(corners, 1).tolist() == [0, 0, 65528]
    assert ARGMAX(corners).item() == 3 * 65529 - 1
    assert ARGMAX(large[::16384, 96:104], 0).tolist() == [0, 0, 0, 0, 2, 0, 0, 0]


def test_every_row_of_a_view_past_2_to_the_31_elements(lazy_target, large):
    values, indices = MAX_WITH_INDICES(large[:, 7:], 1)
    assert indices.tolist() == [0] * 32767 + [39993, 65528]
    assert values.tolist() == [0] * 32767 + [7, 9]


@pytest.mark.gpu
def test_every_column_past_2_to_the_31_elements(large):
    expected = np.zeros(65536, np.uint32)
    expected[[100, 40000, 65535]] = 32768, 32767, 32768
    np.testing.assert_array_equal(ARGMAX(large, 0), expected)


@pytest.mark.gpu
def test_the_longest_axis_that_an_index_addresses(large):
    longest = mx.as_strided(large, (2**31 - 1,), (1,), 65537)
    assert ARGMAX(longest).item() == 2**31 - 2


@pytest.mark.gpu
@pytest.mark.skipif(mx.device_info().get("total_memory", 0) < 40e9, reason="needs 40 GB")
@pytest.mark.parametrize("axis", [0, -1])
def test_more_than_2_to_the_31_results(large, axis):
    # Each pair is an element and the one a row below it.
    pairs = mx.as_strided(large, (2, 32768, 65536), (65536, 65536, 1))
    indices = ARGMAX(mx.moveaxis(pairs, 0, axis), axis)
    assert np.argwhere(np.array(indices[-2:])).tolist() == [[0, 40000], [1, 100], [1, 65535]]


def test_top_k_reaches_past_offset_2_to_the_31(target, large):
    assert mlx_argred.argtopk(large[::16384, 7:], 3).tolist()[-1] == [65528, 93, 0]


@pytest.mark.gpu
def test_top_k_of_more_than_2_to_the_31_elements(large):
    assert mlx_argred.argtopk(large, 2)[-2:].tolist() == [[40000, 0], [65535, 100]]
    longest = mx.as_strided(large, (2**31 - 1,), (1,), 65537)
    assert mlx_argred.topk(longest, 4).tolist() == [9, 8, 7, 0]


def test_a_sum_of_more_than_2_to_the_31_elements(lazy_target, large):
    if mlx_argred.backend() == "stock":
        pytest.skip("as fast and as right as MLX's own")
    assert mlx_argred.sum(large).item() == 24
    assert mlx_argred.max(large[:, 7:]).item() == 9
    assert mlx_argred.mean(large).item() == pytest.approx(24 / large.size)


@pytest.mark.gpu
def test_sampling_from_more_than_2_to_the_31_logits(large):
    logits = large.astype(mx.float16) * 10
    for settings in ({}, {"top_k": 5}, {"top_p": 0.5}):
        tokens = mlx_argred.sample(logits, temperature=0.1, **settings)
        assert tokens[-2:].tolist() == [40000, 65535]
