"""`penalize`, `top_logprobs` and `dtype=`, against plain NumPy."""

from functools import partial

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlx_argred
from arrays import FLOATS, bits_of, each_dtype, noise, numbers_of, skip_unless_supported
from mlx_argred import penalize, top_logprobs
from oracle import best_first
from targets import checker_kernels, forcing, needs_checker

NAN, INF = float("nan"), float("inf")
OFF = {"repetition": 1.0, "presence": 0.0, "frequency": 0.0}
ERRORS = {mx.float16: 2**-10, mx.bfloat16: 2**-7, mx.float32: 1e-6, mx.float64: 1e-6}


def penalized(logits, history, **settings):
    result = numbers_of(logits).astype(np.float64)
    for row in np.ndindex(result.shape[:-1]):
        own = {
            name: np.broadcast_to(value, result.shape[:-1])[row]
            for name, value in (OFF | settings).items()
        }
        seen = {
            name: np.array(history)[row].tolist()[-own.get(f"{name}_window", 0) :] for name in OFF
        }
        for token in range(result.shape[-1]):
            value = result[row][token]
            if token in seen["repetition"]:
                value = value * own["repetition"] if value < 0 else value / own["repetition"]
            value -= own["presence"] * (token in seen["presence"])
            result[row][token] = value - own["frequency"] * seen["frequency"].count(token)
    return result


def history_for(rows, length, vocabulary, seed=0):
    return mx.array(
        np.random.default_rng(seed).integers(-3, vocabulary + 3, (*rows, length), np.int32)
    )


@each_dtype(FLOATS)
@pytest.mark.parametrize("length", [1, 20, 700])
def test_penalties_are_those_of_a_plain_loop(target, dtype, length):
    skip_unless_supported(target, dtype)
    logits, history = (3 * noise((2, 3, 40))).astype(dtype), history_for((2, 3), length, 40)
    settings = {"repetition": 1.3, "presence": 0.5, "frequency": -0.25}
    result = penalize(logits, history, **settings)
    assert (result.shape, result.dtype) == (logits.shape, dtype)
    np.testing.assert_allclose(
        numbers_of(result), penalized(logits, history, **settings), ERRORS[dtype], 1e-6
    )


@given(st.data())
def test_each_row_may_have_its_own_penalties_and_windows(target, data):
    def setting(values):
        return data.draw(values | st.lists(values, min_size=3, max_size=3).map(mx.array))

    settings = {name: setting(st.sampled_from([0.5, 1.0, 2.0])) for name in OFF}
    settings |= {f"{name}_window": setting(st.integers(0, 14)) for name in OFF}
    logits, history = noise((3, 6)), history_for((3,), 12, 6, data.draw(st.integers(0, 99)))
    np.testing.assert_allclose(
        penalize(logits, history, **settings), penalized(logits, history, **settings), 1e-6, 1e-6
    )


@pytest.mark.parametrize("dtype", [mx.int8, mx.uint16, mx.uint32, mx.int64], ids=str)
def test_unseen_logits_keep_their_bits_whatever_the_padding(target, dtype):
    logits = mx.array([-0.0, -INF, NAN, 2.0, -INF] + [1.0] * 300)
    padding = (
        [2**32 + 1, -1] if dtype == mx.int64 else [-1, -128] if dtype == mx.int8 else [305, 999]
    )
    result = penalize(logits, mx.array([3, 4, *padding], dtype), repetition=2, presence=1)
    logits[3] = 0
    np.testing.assert_array_equal(bits_of(result), bits_of(logits))


def test_integer_logits_views_and_empty_arrays(target):
    result = penalize(mx.array([2**40 + 1, 9, -9]), mx.array([1, 2]), repetition=2)
    assert (result.dtype, result.tolist()) == (mx.int64, [2**40 + 1, 4, -18])
    logits, history = noise((30, 4)).T[:, ::-2], history_for((9,), 4, 15).T
    np.testing.assert_allclose(
        penalize(logits, history, frequency=1), penalized(logits, history, frequency=1), 1e-6
    )
    assert (
        penalize(mx.ones((2, 3)), mx.zeros((2, 0), mx.int32), presence=1).tolist() == [[1] * 3] * 2
    )
    assert penalize(mx.ones((0, 3)), mx.zeros((0, 5), mx.int32), presence=1).shape == (0, 3)


@pytest.mark.parametrize("length", [300, 20000])
def test_a_wide_vocabulary_and_a_long_history(target, length):
    logits, history = noise((2, 2500)), history_for((2,), length, 2500)
    counts = np.stack([np.bincount(row + 3, minlength=2506)[3:2503] for row in np.array(history)])
    expected = np.array(logits) - 0.5 * (counts > 0) - 0.25 * counts
    result = penalize(logits, history, presence=0.5, frequency=0.25, presence_window=2**40)
    np.testing.assert_allclose(result, expected, 1e-6, 1e-6)


@needs_checker
@pytest.mark.parametrize("version", [320, 400, 410])
def test_the_kernel_compiles_as_later_metal_versions(version):
    logits, history = noise((2, 40)), history_for((2,), 9, 40)
    with mx.stream(mx.cpu), forcing("checker", None, checker_kernels(version)):
        result = penalize(logits, history, presence=1)
    np.testing.assert_allclose(result, penalized(logits, history, presence=1), 1e-6)


def test_very_many_short_rows(lazy_target):
    logits, history = noise((70000, 3)), history_for((70000,), 2, 3)
    counts = (np.array(history)[..., None] == np.arange(3)).sum(1)
    np.testing.assert_allclose(
        penalize(logits, history, frequency=1), np.array(logits) - counts, 1e-6, 1e-6
    )


def test_settings_with_a_value_a_row_differentiate_and_map(traced):
    logits, history = noise((3, 4, 9)), history_for((3, 4), 12, 9)
    presence, windows = noise((3, 4), seed=1), mx.array([0, 1, 5, 12])

    def function(presence, logits, history):
        return penalize(
            logits,
            history,
            presence=presence,
            presence_window=mx.broadcast_to(windows, presence.shape),
        )

    expected = penalized(logits, history, presence=presence, presence_window=windows)
    np.testing.assert_allclose(mx.vmap(function)(presence, logits, history), expected, 1e-6, 1e-6)
    seen = np.array(logits) - penalized(logits, history, presence=1.0, presence_window=windows)
    gradient = mx.grad(lambda *arrays: function(*arrays).sum())
    for each in (gradient, mx.vmap(gradient), mx.compile(gradient)):
        np.testing.assert_allclose(each(presence, logits, history), -seen.sum(-1), 1e-5)
    tangent = mx.jvp(lambda a: function(a, logits, history), [presence], [mx.ones((3, 4))])[1][0]
    np.testing.assert_allclose(tangent, -seen, 1e-5, 1e-6)


def test_settings_are_float32_on_every_path_but_never_0():
    with mx.stream(mx.cpu):
        logits, history = mx.array([1, 0, -1], mx.float64), mx.array([0, 1, 2])
        function = partial(penalize, history=history, repetition=1.1, presence=0.1)
        assert function(logits).tolist() == mx.vmap(function)(logits[None])[0].tolist()
        assert penalize(logits, history, repetition=1e-50)[1].item() == 0


def test_penalize_follows_every_transform(traced):
    def function(logits, history):
        return penalize(logits, history, repetition=2.0, frequency=0.5)

    logits, history = noise((3, 4, 9)), history_for((3, 4), 12, 9)
    expected = penalized(logits, history, repetition=2.0, frequency=0.5)
    for transformed in (mx.compile(function), mx.vmap(function), mx.vmap(function, 1, 1)):
        np.testing.assert_allclose(transformed(logits, history), expected, 1e-6, 1e-6)
    shared = mx.vmap(function, (0, None))(logits, history[0])
    np.testing.assert_allclose(shared[1], function(logits[1], history[0]), 1e-6)
    slopes = penalized(logits, history, repetition=2.0) / np.array(logits)
    np.testing.assert_allclose(mx.grad(lambda a: function(a, history).sum())(logits), slopes, 1e-6)
    tangent = mx.jvp(lambda a: function(a, history), [logits], [mx.ones_like(logits)])[1][0]
    np.testing.assert_allclose(tangent, slopes, 1e-6)
    with pytest.raises(ValueError):
        mx.eval(mx.compile(lambda *a: function(*a), shapeless=True)(logits, history))


@pytest.mark.parametrize(
    ("settings", "error", "named"),
    [
        ({"history": [1, 2]}, TypeError, "history .* list"),
        ({"history": mx.zeros((2, 3))}, TypeError, "history .*float32"),
        ({"history": mx.zeros((3, 3), mx.int32)}, ValueError, r"history .*\(3, 3\)"),
        ({"repetition": 0}, ValueError, "repetition .* 0"),
        ({"presence": NAN}, ValueError, "presence .* nan"),
        ({"frequency": "1"}, TypeError, "frequency .* '1'"),
        ({"frequency": mx.zeros(3)}, ValueError, r"frequency .*\(2,\)"),
        ({"presence_window": -1}, ValueError, "presence_window .* -1"),
        ({"presence_window": 1.5}, TypeError, "presence_window .* 1.5"),
    ],
)
def test_a_bad_penalty_names_itself(settings, error, named):
    with pytest.raises(error, match=rf"^\[penalize\] {named}"):
        penalize(mx.zeros((2, 5)), **{"history": mx.zeros((2, 3), mx.int32), **settings})


@each_dtype([*FLOATS, mx.int8])
@pytest.mark.parametrize("axis", [0, -1])
def test_top_logprobs_are_the_best_of_the_log_softmax(target, dtype, axis):
    skip_unless_supported(target, dtype)
    logits = (4 * noise((30, 1001)) + 20).astype(dtype)
    numbers = numbers_of(logits).astype(np.float64)
    values, tokens = top_logprobs(logits, 5, axis)
    expected = np.take(best_first(numbers, axis, True, "first"), range(5), axis)
    assert (values.dtype, tokens.dtype, tokens.tolist()) == (
        mx.float32,
        mx.uint32,
        expected.tolist(),
    )
    log_softmax = numbers - np.logaddexp.reduce(numbers, axis, keepdims=True)
    np.testing.assert_allclose(values, np.take_along_axis(log_softmax, expected, axis), atol=2e-5)


def test_top_logprobs_follows_every_transform(traced):
    logits = noise((3, 50))
    softmax = np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)
    best = np.eye(50)[np.array(logits).argmax(-1)]
    gradient = mx.compile(mx.vmap(mx.grad(lambda row: top_logprobs(row, 1).values.sum())))
    np.testing.assert_allclose(gradient(logits), best - softmax, atol=1e-6)


def test_top_logprobs_of_nothing_and_bad_calls():
    assert top_logprobs(mx.zeros((0, 9)), 2).values.shape == (0, 2)
    assert top_logprobs(mx.zeros((3, 9)), 0).values.shape == (3, 0)
    for arguments, error in [((10,), ValueError), ((1.0,), TypeError), ((1, 2), IndexError)]:
        with pytest.raises(error, match=r"^\[top_logprobs\] "):
            top_logprobs(mx.zeros((3, 9)), *arguments)


@each_dtype([mx.float16, mx.bfloat16])
@pytest.mark.parametrize("op", ["sum", "prod", "mean", "logsumexp"])
def test_float32_gives_a_half_types_result_unrounded(target, op, dtype):
    for shape, axis in [((3, 2001), 1), ((50, 70), 0), ((70, 1), 1)]:
        a = (1 + noise(shape) / 64).astype(dtype)
        numbers = numbers_of(a).astype(np.float64)
        expected = (np.logaddexp.reduce if op == "logsumexp" else getattr(np, op))(numbers, axis)
        result = getattr(mlx_argred, op)(a, axis, dtype=mx.float32)
        assert result.dtype == mx.float32
        np.testing.assert_allclose(result, expected, 1e-5)


def test_float32_results_copy_no_input(lazy_target):
    if mlx_argred.backend() == "stock":
        pytest.skip("stock ops convert their input")
    mx.eval(a := mx.contiguous(mx.ones((64, 100000), mx.bfloat16)))
    mx.reset_peak_memory()
    before = mx.get_active_memory()
    assert mlx_argred.sum(a, 1, dtype=mx.float32).tolist() == [100000] * 64
    assert mx.get_peak_memory() - before < a.nbytes / 10


def test_any_float_dtype_may_be_asked_for(traced):
    total = mlx_argred.sum(mx.full(4, 2**30, mx.int32), dtype=mx.float32, initial=0.0)
    assert (total.dtype, total.item()) == (mx.float32, 2**32)
    assert mlx_argred.mean(mx.full(3, 1000, mx.float16), dtype=mx.bfloat16).dtype == mx.bfloat16
    gradient = mx.grad(lambda a: mlx_argred.mean(a, dtype=mx.float32))(mx.ones(4, mx.bfloat16))
    assert (gradient.dtype, gradient.tolist()) == (mx.bfloat16, [0.25] * 4)
    with pytest.raises(TypeError, match=r"^\[sum\] dtype .*int32"):
        mlx_argred.sum(mx.ones(3), dtype=mx.int32)


def test_costs():
    assert mlx_argred.cost("top_logprobs", (2, 10), mx.bfloat16, k=3) == (2 * 9 * 29, 40 + 48)
    assert mlx_argred.cost("penalize", (2, 10), mx.bfloat16, k=20) == (2 * 20 * 8, 80 + 160)
