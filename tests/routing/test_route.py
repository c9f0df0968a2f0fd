"""`route` against a plain NumPy router."""

from itertools import product

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlx_argred
from arrays import FLOATS, VIEWS, each_dtype, noise, numbers_of, skip_unless_supported
from mlx_argred import route
from oracle import best_first
from targets import checker_kernels, counting_variants, forcing, needs_checker

NAN, INF = float("nan"), float("inf")
STEPS = {mx.float16: 2**-10, mx.bfloat16: 2**-7, mx.float32: 2e-6, mx.float64: 2e-6}
KERNEL_FLOATS = [mx.float16, mx.bfloat16, mx.float32]
DEEPSEEK = {"score": "sigmoid", "groups": 8, "keep_groups": 4, "normalize": True, "scale": 2.5}


def routed(
    logits,
    k,
    score="softmax",
    bias=None,
    groups=1,
    keep_groups=1,
    normalize=False,
    scale=1.0,
    ties="first",
    dtype=None,
):
    scores = numbers_of(logits).astype(np.float32).astype(np.float64)
    with np.errstate(all="ignore"):
        if score == "softmax":
            scores = np.exp(scores - scores.max(-1, keepdims=True))
            scores /= scores.sum(-1, keepdims=True)
        elif score == "sigmoid":
            scores = 1 / (1 + np.exp(-scores))
        rounded = mx.array(scores.astype(np.float32)).astype(dtype or logits.dtype)
        scores = numbers_of(rounded).astype(np.float32)
        choices = scores + (0 if bias is None else numbers_of(bias).astype(np.float32))
        ranking = best_first(choices, -1, True, ties)
        if groups > 1:
            runs = choices.reshape(*choices.shape[:-1], groups, -1)
            merits = np.sort(runs, -1)[..., -2:].sum(-1)
            kept = best_first(merits, -1, True, ties)[..., :keep_groups]
            competes = (ranking[..., None] // runs.shape[-1] == kept[..., None, :]).any(-1)
            ranking = ranking[competes].reshape(*ranking.shape[:-1], -1)
        weights = np.take_along_axis(scores, ranking[..., :k], -1).astype(np.float64)
        return scale * weights / (weights.sum(-1, keepdims=True) if normalize else 1), ranking[
            ..., :k
        ]


def check_route(logits, k, result=None, **options):
    weights, experts = result or route(logits, k, **options)
    wanted_weights, wanted_experts = routed(logits, k, **options)
    dtype = options.get("dtype") or logits.dtype
    assert (weights.dtype, experts.dtype) == (dtype, mx.uint32)
    np.testing.assert_array_equal(np.array(experts), wanted_experts.astype(np.uint32), strict=True)
    np.testing.assert_allclose(numbers_of(weights), wanted_weights, STEPS[dtype], 1e-7)


def tied(shape, dtype=mx.float32, seed=0):
    """Logits on a grid, so that ties abound and rounding decides nothing."""
    return (mx.round(4 * noise(shape, seed=seed)) / 4).astype(dtype)


def bias_for(experts, dtype=mx.float32):
    return (noise((experts,), seed=5) / 4 - 0.5).astype(dtype)


@each_dtype(FLOATS)
@pytest.mark.parametrize("score", ["softmax", "sigmoid", None])
def test_each_score_with_and_without_groups(target, dtype, score):
    skip_unless_supported(target, dtype)
    logits = tied((2, 9, 64), dtype) + (5 if score is None else 0)
    for ties in ("first", "last"):
        check_route(logits, 6, score=score, ties=ties)
        check_route(logits, 6, score=score, ties=ties, normalize=True, scale=2.5)
        check_route(logits, 8, score=score, ties=ties, bias=bias_for(64), groups=8, keep_groups=3)


@pytest.mark.parametrize(
    ("experts", "k", "groups", "keep_groups"),
    [
        (1, 1, 1, 1),
        (6, 2, 3, 1),
        (160, 6, 8, 3),
        (256, 8, 8, 4),
        (384, 70, 3, 2),
        (1024, 1024, 1, 1),
        (1024, 9, 512, 40),
        (1023, 33, 33, 32),
        (1030, 8, 10, 3),
        (5000, 40, 1, 1),
    ],
)
def test_any_number_of_experts_and_groups(target, experts, k, groups, keep_groups):
    logits, options = (
        tied((5, experts), mx.bfloat16),
        DEEPSEEK | {"groups": groups, "keep_groups": keep_groups},
    )
    check_route(logits, k, **options, bias=bias_for(experts), dtype=mx.float32)
    check_route(
        logits, k, **options | {"score": None, "normalize": False}, ties="last", dtype=mx.float32
    )


@given(st.data())
def test_any_settings(lazy_target, data):
    groups, size = data.draw(st.integers(1, 9)), data.draw(st.integers(2, 7))
    keep_groups = data.draw(st.integers(1, groups))
    logits = tied(
        (data.draw(st.sampled_from([1, 40])), groups * size), seed=data.draw(st.integers(0, 99))
    )
    check_route(
        logits,
        data.draw(st.integers(1, keep_groups * size)),
        score=data.draw(st.sampled_from(["softmax", "sigmoid"])),
        bias=data.draw(st.sampled_from([None, bias_for(groups * size, mx.bfloat16)])),
        groups=groups,
        keep_groups=keep_groups,
        normalize=data.draw(st.booleans()),
        ties=data.draw(st.sampled_from(["first", "last"])),
        dtype=mx.bfloat16,
    )


@pytest.mark.parametrize("view", VIEWS)
def test_logits_and_bias_may_be_views(target, view):
    logits = VIEWS[view](tied((6, 10, 44)))
    experts = logits.shape[-1]
    check_route(logits, min(3, experts), score="sigmoid", bias=bias_for(2 * experts)[::-2])


def test_many_rows_take_several_blocks_and_threads(native_target):
    check_route(tied((3, 101, 256)).swapaxes(0, 1), 8, **DEEPSEEK, bias=bias_for(256))


def test_masked_experts_nan_and_tiny_scores(target):
    logits = mx.array(
        [[0, -INF, -80, -75, -INF, -INF], [1, 2, NAN, 0, 0, 0], [-INF] * 6, [0, INF] * 3]
    )
    for score in ("softmax", "sigmoid", None):
        check_route(logits, 4, score=score)
    # A kept expert beats a dropped one even at -inf.
    check_route(mx.array([-INF, -INF, -INF, 1, 1, -INF]), 3, score=None, groups=2)
    assert route(logits[0], 4).weights[3].item() == 0


def test_integers_and_empty_arrays(lazy_target):
    weights, experts = route(
        mx.array([[3, 9, 4]]), 2, score=None, bias=mx.array([2, 0, 0], mx.int8)
    )
    assert (weights.dtype, weights.tolist(), experts.tolist()) == (mx.float32, [[9, 3]], [[1, 0]])
    assert [a.shape for a in route(mx.zeros((0, 8)), 2)] == [(0, 2)] * 2
    assert [a.shape for a in route(mx.zeros((3, 8)), 0, normalize=True)] == [(3, 0)] * 2


def test_up_to_1024_experts_take_one_variant_whatever_the_settings(kernel_target):
    with counting_variants(kernel_target) as compiled:
        for rows, options in enumerate([{}, DEEPSEEK, {"score": None, "ties": "last"}]):
            check_route(tied((1, 1 + rows, 1024)), 3 + rows, **options)
        assert compiled() == 1


@each_dtype(KERNEL_FLOATS)
def test_every_pairing_of_dtypes_has_a_right_kernel(kernel_target, dtype):
    logits = tied((5, 100), dtype)
    for weights, bias in product(KERNEL_FLOATS, [None, *KERNEL_FLOATS]):
        check_route(logits, 4, score="sigmoid", dtype=weights, bias=bias and bias_for(100, bias))


@needs_checker
@pytest.mark.parametrize("version", [320, 400, 410])
def test_the_kernel_compiles_as_later_metal_versions(version):
    with mx.stream(mx.cpu), forcing("checker", None, checker_kernels(version)):
        check_route(tied((5, 64)), 4, **DEEPSEEK, bias=bias_for(64))


def test_compile_and_vmap(traced):
    logits, biases = tied((3, 5, 32)), noise((3, 32)) / 4

    def function(logits, bias):
        return tuple(route(logits, 4, **DEEPSEEK, bias=bias))

    for transformed in (
        mx.compile(function),
        mx.vmap(function, (0, None)),
        mx.vmap(function, (1, None), 1),
    ):
        check_route(logits, 4, transformed(logits, biases[0]), **DEEPSEEK, bias=biases[0])
    both, only_bias = (
        mx.vmap(function)(logits, biases),
        mx.vmap(function, (None, 1))(logits, biases.T),
    )
    nested = mx.vmap(mx.vmap(function, (None, 0)), (0, None))(logits, biases)
    for i, bias in enumerate(biases):
        check_route(logits[i], 4, [a[i] for a in both], **DEEPSEEK, bias=bias)
        check_route(logits, 4, [a[i] for a in only_bias], **DEEPSEEK, bias=bias)
        check_route(logits, 4, [a[:, i] for a in nested], **DEEPSEEK, bias=bias)
    with pytest.raises(ValueError):
        mx.eval(mx.compile(lambda *a: function(*a), shapeless=True)(logits, biases[0]))


@pytest.mark.parametrize("score", ["softmax", "sigmoid", None])
@pytest.mark.parametrize("normalize", [False, True])
def test_weights_have_the_slopes_of_finite_differences(traced, score, normalize):
    logits, bias, table = noise((3, 16)) + 3, bias_for(16), noise((16,), seed=1)
    options = {"score": score, "normalize": normalize, "scale": 1.5, "groups": 4, "keep_groups": 2}

    def loss(logits, bias):
        weights, experts = route(logits, 3, bias=bias, **options)
        return (weights * table[experts]).sum()

    experts = routed(logits, 3, bias=bias, **options)[1]

    def plain_loss(x):
        scores = {
            "softmax": np.exp(x) / np.exp(x).sum(-1, keepdims=True),
            "sigmoid": 1 / (1 + np.exp(-x)),
            None: x,
        }[score]
        weights = np.take_along_axis(scores, experts, -1)
        weights = weights / (weights.sum(-1, keepdims=True) if normalize else 1)
        return 1.5 * (weights * np.array(table)[experts]).sum()

    x, steps = np.array(logits, np.float64), 1e-6 * np.eye(48).reshape(48, 3, 16)
    slopes = np.reshape([(plain_loss(x + h) - plain_loss(x - h)) / 2e-6 for h in steps], (3, 16))
    of_logits, of_bias = mx.grad(loss, (0, 1))(logits, bias)
    np.testing.assert_allclose(of_logits, slopes, 1e-4, 1e-6)
    np.testing.assert_allclose(mx.vmap(mx.grad(loss), (0, None))(logits, bias), slopes, 1e-4, 1e-6)
    assert not of_bias.any()
    tangent = mx.jvp(lambda a: loss(a, bias), [logits], [logits])[1][0]
    np.testing.assert_allclose(tangent, (slopes * x).sum(), 1e-4, 1e-5)


@pytest.mark.parametrize(
    ("options", "error", "named"),
    [
        ({"k": 13}, ValueError, "k .* 12 .* 13"),
        ({"k": 2.0}, TypeError, "k .* 2.0"),
        ({"k": 5, "groups": 3}, ValueError, "k .* 4 experts .* 5"),
        ({"groups": 5}, ValueError, "groups .* 12 .* 5"),
        ({"groups": 12}, ValueError, "groups .* at least 2"),
        ({"groups": 0}, ValueError, "groups .* 0"),
        ({"groups": 2, "keep_groups": 3}, ValueError, "keep_groups .* 3"),
        ({"bias": [0] * 12}, TypeError, "bias .* list"),
        ({"bias": mx.zeros((2, 12))}, ValueError, r"bias .*\(12,\).*\(2, 12\)"),
        ({"bias": mx.zeros(12, mx.complex64)}, TypeError, "bias .*complex64"),
        ({"score": "tanh"}, ValueError, "score .* 'tanh'"),
        ({"normalize": 1}, TypeError, "normalize .* 1"),
        ({"scale": NAN}, ValueError, "scale .* nan"),
        ({"scale": "2"}, TypeError, "scale .* '2'"),
        ({"ties": "any"}, ValueError, "ties .* 'any'"),
        ({"dtype": mx.int32}, TypeError, "dtype .*int32"),
    ],
)
def test_a_bad_argument_names_itself(options, error, named):
    with pytest.raises(error, match=rf"\[route\] {named}"):
        mlx_argred.route(mx.zeros((2, 12)), **{"k": 2} | options)
