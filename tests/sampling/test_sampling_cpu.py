"""The CPU extension's sampler, across its widths, threads and layouts."""

import mlx.core as mx
import numpy as np
import pytest

import mlx_argred
from arrays import FLOATS, each_dtype, noise
from mlx_argred._backends import using
from mlx_argred._backends.cpu import cpu_backend
from mlx_argred.sampling import draw

NAN, INF = float("nan"), float("inf")
KEY = mx.random.key(3)
SETTINGS = [(1.0, 0, 1.0, 0.0), (0.7, 0, 0.4, 0.0), (3.0, 700, 0.8, 0.01), (50.0, 9, 0.95, 0.6)]


def drawn(logits, settings, key=KEY, **options):
    return [a.tolist() for a in draw("sample", logits, settings, key=key, **options)]


@each_dtype(FLOATS)
@pytest.mark.parametrize("length", [5, 1024, 4099])
def test_tokens_and_logprobs_are_the_same_bits_at_any_width_and_thread_count(
    native_target, dtype, length
):
    logits = (3 * noise((40, length))).astype(dtype)
    for settings in SETTINGS:
        with using(cpu_backend()):
            expected = drawn(logits, settings, with_logprobs=True)
        assert drawn(logits, settings, with_logprobs=True) == expected


@each_dtype(FLOATS)
@pytest.mark.parametrize("length", [1, 2, 33, 96])
def test_short_rows_drawn_together_get_the_bits_that_each_gets_alone(native_target, dtype, length):
    logits = 3 * noise((50, length))
    logits[3, -1], logits[7, 0], logits[20], logits[21, :-1] = NAN, INF, -INF, -INF
    logits, keys = logits.astype(dtype), mx.random.split(KEY, 50)
    temperature = mx.array([0.1 + row for row in range(50)])
    top_k = mx.array([2 * (row == 40) for row in range(50)])
    together = drawn(logits, (temperature, top_k, 1.0, 0.0), keys, with_logprobs=True)
    alone = [
        drawn(logits[row], (temperature[row], top_k[row], 1.0, 0.0), keys[row], with_logprobs=True)
        for row in range(50)
    ]
    np.testing.assert_array_equal(np.transpose(together), alone)


def test_a_group_of_short_rows_may_span_axes_that_do_not_join(native_target):
    logits = (3 * noise((5, 7, 4, 23)))[:, 1:, :, ::-2]
    view = mx.moveaxis(logits, 2, -1)
    settings = (1.0, 0, 1.0, 0.0)
    assert drawn(view, settings, KEY) == drawn(mx.contiguous(view), settings, KEY)


@pytest.mark.parametrize("min_tokens", [1, 2, 9])
@pytest.mark.parametrize("length", [7, 600])
def test_filtering_first_draws_the_stock_tokens_from_tied_rows(native_target, min_tokens, length):
    logits = mx.round(2 * noise((60, length)))
    for settings in SETTINGS:
        with mlx_argred.stock_ops():
            expected = drawn(logits, settings, filter_first=True, min_tokens=min_tokens)
        assert drawn(logits, settings, filter_first=True, min_tokens=min_tokens) == expected


def test_keys_and_settings_may_each_have_their_own_layout(native_target):
    logits = noise((4, 90, 3)).transpose(2, 0, 1)[:, :, ::-1]
    keys = mx.contiguous(mx.random.split(KEY, 12).T).T.reshape(3, 4, 2)[::-1]
    top_k = (7 * mx.arange(12)).reshape(4, 3).T
    top_p = mx.broadcast_to(mx.array([0.2, 0.5, 0.9, 1.0]), (3, 4))
    with mlx_argred.stock_ops():
        expected = drawn(logits, (1.0, top_k, top_p, 0.0), keys)
    assert drawn(logits, (1.0, top_k, top_p, 0.0), keys) == expected


@pytest.mark.parametrize(
    ("dtype", "logit", "step"), [(mx.float16, 0.0, 2.0**-24), (mx.float64, 1.0, 2.0**-50)]
)
def test_top_p_tells_apart_the_closest_logits(native_target, dtype, logit, step):
    row = logit + step * mx.array([0, 3, 1, 2], dtype)
    (tokens,) = drawn(mx.broadcast_to(row, (200, 4)), (1.0, 0, 0.4, 0.0))
    assert set(tokens) == {1, 3}
