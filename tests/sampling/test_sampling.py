"""What the sampler draws, on every backend."""

from functools import partial
from itertools import product

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlx_argred
from arrays import FLOATS, each_dtype, noise, numbers_of, skip_unless_supported
from mlx_argred import sample, sample_with_logprobs
from mlx_argred._backends.gpu.sampling.plan import SamplingPlan
from mlx_argred.sampling import draw
from sampling_oracle import assert_drawn_from, distribution
from targets import checker_kernels, counting_variants, forcing, needs_checker

NAN, INF = float("nan"), float("inf")
KEY = mx.random.key(7)
ROWS = {
    "peaked": lambda n: mx.array(
        np.random.default_rng(0).permutation(-1.5 * np.log(np.arange(1, n + 1))), mx.float32
    ),
    "flat": lambda n: noise((n,)),
    "tied": lambda n: mx.round(noise((n,))),
}
SETTINGS = [
    {},
    {"temperature": 0.6},
    {"top_k": 40},
    {"top_k": 300, "top_p": 0.8, "temperature": 2.0},
    {"top_k": 1000, "temperature": 3.0},
    {"top_k": 1500, "top_p": 0.8, "temperature": 2.0},
    {"top_p": 0.9},
    {"top_p": 0.2, "temperature": 1.5},
    {"min_p": 0.05},
    {"temperature": 1.3, "top_k": 100, "top_p": 0.9, "min_p": 0.02},
]


def many(row, count):
    return mx.broadcast_to(row, (count, row.size))


def keys(count, seed=0):
    return mx.random.split(mx.random.key(seed), count)


def reference(logits, **settings):
    with mlx_argred.stock_ops():
        return sample(logits, **settings, stream=mx.cpu).tolist()


@pytest.mark.parametrize("kind", ROWS)
@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_draws_follow_the_float64_distribution(target, kind, settings):
    row = ROWS[kind](700)
    # The slow backends draw the very tokens of the fast ones, as another test shows.
    count = {"checker": 100, "gpu": 100000, "cpu": 20000}.get(target, 2000)
    if mlx_argred.backend() == "stock":
        count = 2000
    tokens = sample(many(row, count), **settings, key=KEY)
    assert (tokens.dtype, tokens.shape) == (mx.uint32, (count,))
    assert_drawn_from(np.array(tokens), distribution(row, **settings))


@pytest.mark.parametrize("settings", [{}, {"top_p": 0.95}], ids=str)
def test_the_tail_of_a_whole_vocabulary_is_drawn_as_often_as_it_should_be(lazy_target, settings):
    row = ROWS["peaked"](151936) * 0.7
    count = 100 if mlx_argred.backend() == "stock" else 10000
    tokens = sample(many(row, count), **settings, key=KEY)
    assert_drawn_from(np.array(tokens), distribution(row, **settings))


@each_dtype(FLOATS)
@pytest.mark.parametrize("length", [1, 3, 129, 1000, 20011])
def test_every_backend_draws_the_same_tokens(target, dtype, length):
    skip_unless_supported(target, dtype)
    logits = mx.stack([row(length) for row in ROWS.values()] * 2).astype(dtype)
    for settings in SETTINGS:
        assert sample(logits, **settings, key=KEY).tolist() == reference(
            logits, **settings, key=KEY
        )


PLANS = [
    SamplingPlan(16, 256),
    SamplingPlan(1, 256, max_tiles=400, max_groups=2),
    SamplingPlan(4, 256, count_bits=64),
]
SHORT_PLANS = [SamplingPlan(1), SamplingPlan(4, max_groups=1, count_bits=64), SamplingPlan(32)]


def assert_the_same_under(target, plans, function):
    results = []
    for plan in plans:
        with forcing(target, plan):
            tokens, logprobs = function()
            results.append((tokens.tolist(), np.nan_to_num(logprobs, nan=1).tolist()))
    assert results == [results[0]] * len(plans)


def columns_of(settings):
    """Settings with one value a row."""
    defaults = {"temperature": 1.0, "top_k": 0, "top_p": 1.0, "min_p": 0.0}
    return {
        name: mx.array([row.get(name, off) for row in settings]) for name, off in defaults.items()
    }


@each_dtype([mx.bfloat16, mx.float32])
def test_a_large_top_k_ends_exactly_among_ties(kernel_target, dtype):
    rows = mx.stack(
        [mx.zeros(6001), mx.round(noise((6001,))) / 64, -mx.round(noise((6001,)) ** 2) / 64]
    )
    rows = mx.tile(rows, (8, 1)).astype(dtype)
    for top_k in (257, 3000, 5999):
        for each in (rows, mx.where(mx.arange(6001) < 5800, rows, -50)):
            assert sample(each, top_k=top_k, key=KEY).tolist() == reference(
                each, top_k=top_k, key=KEY
            )


@pytest.mark.parametrize(("length", "top_k"), [(70001, 300), (201088, 1024)])
def test_a_long_list_is_selected_among_tiles(kernel_target, length, top_k):
    logits = noise((3, length), mx.bfloat16)
    for top_p in (1.0, 0.7):
        settings = {"top_k": top_k, "top_p": top_p, "key": KEY}
        assert sample(logits, **settings).tolist() == reference(logits, **settings)


@each_dtype([mx.bfloat16, mx.float32])
def test_top_p_weighs_a_large_top_k_whether_or_not_it_is_listed(kernel_target, dtype):
    """A list has room for 1280 tokens in 256 threads, and for 3584 in NVIDIA's 512."""
    rows = [row(24001) for row in ROWS.values()]
    logits = mx.stack([*rows, mx.where(rows[1] > 2, rows[1], -INF), -(rows[1] ** 2)]).astype(dtype)
    plans = [PLANS[0]] + [SamplingPlan(8, 512)] * (mlx_argred.backend() == "cuda")
    for top_k, plan in product((1025, 2800, 7000), plans):
        settings = {"top_k": top_k, "top_p": 0.9, "temperature": 8.0, "key": KEY}
        with forcing(kernel_target, plan):
            tokens = sample(logits, **settings).tolist()
        assert tokens == reference(logits, **settings)


@pytest.mark.parametrize("min_tokens", [1030, 4000])
def test_min_p_leaves_many_tokens_of_a_long_row(kernel_target, min_tokens):
    logits = 8 * mx.stack([row(24001) for row in ROWS.values()])
    as_mlx_lm = {"filter_first": True, "min_tokens": min_tokens, "with_logprobs": True}
    function = partial(draw, "sample", logits, (500.0, 0, 1.0, 0.5), key=KEY, **as_mlx_lm)
    tokens = function()[0].tolist()
    with mlx_argred.stock_ops(), mx.stream(mx.cpu):
        assert tokens == function()[0].tolist()


def test_every_plan_draws_the_same_tokens(kernel_target):
    logits = mx.stack([row(60001) for row in ROWS.values()]).astype(mx.bfloat16)
    plans = PLANS + [SamplingPlan(8, 512)] * (mlx_argred.backend() == "cuda")
    for settings in SETTINGS:
        function = partial(sample_with_logprobs, logits, **settings, key=KEY)
        assert_the_same_under(kernel_target, plans, function)


@each_dtype([mx.float16, mx.bfloat16, mx.float32])
@pytest.mark.parametrize("length", [2, 45, 601])
def test_teams_draw_what_two_launches_do_whatever_their_neighbours_need(
    kernel_target, dtype, length
):
    kinds = [row(length) for row in ROWS.values()]
    kinds += [mx.where(kinds[1] > 1, kinds[1], -INF), mx.where(kinds[1] > 1, NAN, kinds[1])]
    settings = [*SETTINGS, {"temperature": 0}, {"top_k": 1}, {"top_k": 7, "top_p": 0.3}]
    logits = mx.stack(kinds * len(settings) * (1 if kernel_target == "checker" else 200))
    columns = columns_of(settings * (len(logits) // len(settings)))
    plans = [PLANS[0], *SHORT_PLANS]
    arguments = logits.astype(dtype), tuple(columns.values())
    for as_mlx_lm in ({}, {"filter_first": True}):
        function = partial(draw, "sample", *arguments, key=KEY, with_logprobs=True, **as_mlx_lm)
        assert_the_same_under(kernel_target, plans, function)
    for min_tokens in (5, 300, 1100):
        function = partial(draw, "sample", arguments[0], (3.0, 0, 0.97, 0.4), key=KEY)
        as_mlx_lm = {"with_logprobs": True, "filter_first": True, "min_tokens": min_tokens}
        assert_the_same_under(kernel_target, plans, partial(function, **as_mlx_lm))


@needs_checker
@pytest.mark.parametrize("version", [320, 400, 410])
def test_the_kernels_compile_as_later_metal_versions(version):
    logits = noise((2, 500))
    for plan in (PLANS[0], SHORT_PLANS[0]):
        with mx.stream(mx.cpu), forcing("checker", plan, checker_kernels(version)):
            tokens = sample_with_logprobs(logits, top_p=0.5, key=KEY).tokens
            assert tokens.tolist() == reference(logits, top_p=0.5, key=KEY)


def test_a_tiny_float64_setting_does_not_round_to_zero():
    with mx.stream(mx.cpu):
        temperature = mx.array(1e-60, mx.float64)
        tokens = sample(mx.zeros((200, 4)), temperature=temperature, key=mx.random.key(0))
    assert set(tokens.tolist()) == {0, 1, 2, 3}


def test_a_new_setting_compiles_nothing(kernel_target):
    logits = noise((2, 3000))
    with counting_variants(kernel_target) as compiled:
        mx.eval([sample(logits, **settings) for settings in [*SETTINGS, {"temperature": 0}]])
    assert compiled() == 2


def test_with_its_own_key_and_settings_a_row_depends_on_no_other(target):
    logits, row_keys = noise((len(SETTINGS), 5001), mx.bfloat16), keys(len(SETTINGS))
    columns = columns_of(SETTINGS)
    alone = [
        sample(row, **settings, key=key).item()
        for row, settings, key in zip(logits, SETTINGS, row_keys, strict=True)
    ]
    assert sample(logits, **columns, key=row_keys).tolist() == alone
    backwards = {name: column[::-1] for name, column in columns.items()}
    assert sample(logits[::-1], **backwards, key=row_keys[::-1]).tolist() == alone[::-1]


def test_any_axis_and_view_draws_as_its_copy_does(target):
    base = noise((3, 300, 4))
    for logits in (base, base[::-1, 1::2], base.transpose(2, 1, 0)):
        copy = mx.contiguous(mx.moveaxis(logits, 1, -1))
        assert sample(logits, top_p=0.8, axis=1, key=KEY).tolist() == reference(
            copy, top_p=0.8, key=KEY
        )


@each_dtype(FLOATS)
def test_logprobs_are_the_log_softmax_of_the_untouched_logits(target, dtype):
    skip_unless_supported(target, dtype)
    logits = (4 * noise((4, 3001)) + 100).astype(dtype)
    numbers = numbers_of(logits).astype(np.float64)
    log_softmax = numbers - np.logaddexp.reduce(numbers, -1, keepdims=True)
    for settings in ({"temperature": 0}, *SETTINGS):
        tokens, logprobs = sample_with_logprobs(logits, **settings, key=KEY)
        assert logprobs.dtype == mx.float32
        assert tokens.tolist() == sample(logits, **settings, key=KEY).tolist()
        np.testing.assert_allclose(logprobs, log_softmax[range(4), np.array(tokens)], atol=2e-5)


@pytest.mark.parametrize("settings", [{}, {"top_k": 3}, {"top_k": 400, "top_p": 0.5}], ids=str)
def test_a_broken_row_gives_argmax_and_nan(target, settings):
    logits = noise((5, 1000))
    logits[0, 700], logits[0, 900], logits[1, 5], logits[1, 600] = NAN, NAN, INF, INF
    logits[2], logits[3], logits[3, 999] = -INF, -INF, -1e30
    tokens, logprobs = sample_with_logprobs(logits, **settings)
    assert tokens.tolist()[:4] == [700, 5, 0, 999]
    assert np.isnan(logprobs).tolist() == [True, True, True, False, False]


@each_dtype(FLOATS)
def test_a_row_of_one_token(target, dtype):
    skip_unless_supported(target, dtype)
    tokens, logprobs = sample_with_logprobs(mx.array([[3], [NAN], [INF], [-INF]], dtype), top_p=0.5)
    assert (tokens.dtype, tokens.tolist(), logprobs.dtype) == (mx.uint32, [0] * 4, mx.float32)
    np.testing.assert_array_equal(logprobs, [0, NAN, NAN, NAN])


def test_a_row_with_a_setting_out_of_range_gives_argmax(target):
    logits = noise((4, 1000))
    for name, values in {
        "temperature": [0.0, -1.0, NAN, -INF],
        "top_p": [0.0, -INF, NAN, -1.0],
        "min_p": [INF, 1.5, NAN, 1.0],
    }.items():
        assert sample(logits, **{name: mx.array(values)}).tolist() == mx.argmax(logits, -1).tolist()


@pytest.mark.parametrize("length", [50, 1000])
def test_a_filter_that_is_past_its_off_value_in_an_array_is_off(target, length):
    logits = noise((4, length))
    for name, values in [
        ("top_k", mx.array([-1, -2, -(2**31), 0])),
        ("top_k", mx.array([-1, -(2**40), 2**40, 0], mx.int64)),
        ("top_p", mx.array([1.5, INF, 1.0001, 1.0])),
        ("min_p", mx.array([-0.1, -INF, -1.0, 0.0])),
    ]:
        assert (
            sample(logits, **{name: values}, key=KEY).tolist() == sample(logits, key=KEY).tolist()
        )


@pytest.mark.parametrize("padding", [0, 300])
@pytest.mark.parametrize(
    ("row", "temperature"),
    [([0, -1e38], 1e38), ([3e38, -3e38, 0], 3e38), ([0, -3e38], INF), ([0, -2e-38], 2e-38)],
)
def test_no_temperature_is_clamped(target, row, temperature, padding):
    logits = mx.array(row + [-INF] * padding)
    weights = np.exp((np.array(row) - max(row)) / temperature)
    for setting in (temperature, mx.array(temperature)):
        tokens, logprobs = sample_with_logprobs(many(logits, 400), temperature=setting, key=KEY)
        assert_drawn_from(np.array(tokens), weights / weights.sum())
        best = np.array(logprobs)[np.array(tokens) == 0]
        np.testing.assert_allclose(best, -np.log(np.exp(np.array(row) - max(row)).sum()), 0, 1e-6)


def test_a_token_far_above_the_rest_is_always_drawn(target):
    row = mx.zeros(151936, mx.bfloat16)
    row[1234] = 100
    count = 8 if mlx_argred.backend() in ("stock", "metal") else 3000
    assert set(sample(many(row, count), key=KEY).tolist()) == {1234}


def test_extreme_settings(target):
    logits = noise((20, 1000))
    best = mx.argmax(logits, -1).tolist()
    for settings in ({"top_p": 1e-8}, {"top_p": 1e-60}, {"top_k": 1, "top_p": 0.8}, {"min_p": 1}):
        assert sample(logits, **settings).tolist() == best
    assert sample(mx.array([0, 1, 0.5, 3], mx.float16), temperature=1e-5).item() == 3
    unfiltered = sample(logits, key=KEY).tolist()
    for top_k in (1000, 1001, 10**30, mx.array(2**40)):
        assert sample(logits, top_k=top_k, key=KEY).tolist() == unfiltered


def test_tied_best_tokens_share_the_draws_at_any_temperature_and_offset(target):
    row = mx.array([5e4, -INF, 5e4, 4e4, 5e4, -INF])
    for temperature, weights in [(1e-30, [1, 0, 1, 0, 1, 0]), (INF, [1, 0, 1, 1, 1, 0])]:
        tokens = sample(many(row, 300), temperature=temperature, key=KEY)
        assert_drawn_from(np.array(tokens), np.array(weights) / sum(weights))


def test_integer_logits_and_an_empty_batch(target):
    logits = mx.array([[1, 4, 2, 4]] * 5, mx.int8)
    assert sample(logits, key=KEY).tolist() == reference(logits.astype(mx.float32), key=KEY)
    assert [a.shape for a in sample_with_logprobs(mx.zeros((0, 9)))] == [(0,), (0,)]


def test_the_global_state_is_seeded_and_moves_on(target):
    def draws(seed):
        mx.random.seed(seed)
        return [sample(mx.zeros(1000)).item() for _ in range(4)]

    assert draws(1) == draws(1) != draws(2)
    assert len(set(draws(1))) == 4


@given(
    st.lists(st.sampled_from([-INF, -3.0, -0.5, 0.0, 0.25, 2.0]), max_size=40),
    st.sampled_from([0.3, 1.0, 4.0]),
    st.integers(0, 45),
    st.sampled_from([0.013, 0.31, 0.77, 1.0]),
    st.sampled_from([0.0, 0.11, 0.6]),
)
def test_no_token_outside_the_filters_is_drawn(target, row, temperature, top_k, top_p, min_p):
    row = [*row, -1.0]
    settings = {"temperature": temperature, "top_k": top_k, "top_p": top_p, "min_p": min_p}
    tokens = sample(many(mx.array(row), 20), **settings, key=KEY)
    assert distribution(row, **settings)[np.array(tokens)].min() > 0


@pytest.mark.parametrize(
    ("settings", "error", "named"),
    [
        ({"temperature": -1}, ValueError, "temperature .* -1"),
        ({"temperature": NAN}, ValueError, "temperature .* nan"),
        ({"temperature": 1e39}, ValueError, r"temperature .* 1e\+39"),
        ({"temperature": "1"}, TypeError, "temperature .* '1'"),
        ({"top_k": -1}, ValueError, "top_k .* -1"),
        ({"top_k": 2.5}, TypeError, "top_k .* 2.5"),
        ({"top_k": mx.array([1.0, 2.0])}, TypeError, "top_k .*float32"),
        ({"top_p": 0}, ValueError, "top_p .* 0"),
        ({"top_p": 1.5}, ValueError, "top_p .* 1.5"),
        ({"min_p": 2}, ValueError, "min_p .* 2"),
        ({"min_p": mx.array([0.1] * 3)}, ValueError, r"min_p .*\(2,\).*\(3,\)"),
        ({"axis": 2}, IndexError, "axis 2"),
        ({"key": 3}, TypeError, "key .* 3"),
        ({"key": mx.array([1, 2])}, ValueError, "key .*int32"),
        ({"key": mx.array([[1, 2]] * 3, mx.uint32)}, ValueError, r"key .*\(3, 2\)"),
    ],
)
def test_a_bad_setting_names_itself_and_leaves_the_random_state(settings, error, named):
    before = mx.random.state[0].tolist()
    with pytest.raises(error, match=rf"^\[sample\] .*{named}"):
        sample(mx.zeros((2, 5)), **settings)
    assert mx.random.state[0].tolist() == before
