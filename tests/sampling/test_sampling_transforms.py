"""The sampler under compile, vmap, gradients and threads."""

import io
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import mlx.core as mx
import numpy as np
import pytest

from arrays import noise
from mlx_argred import backend, sample, sample_with_logprobs
from mlx_argred._backends import backend_for, using

KEYS = mx.random.split(mx.random.key(0), 4)
mx.eval(KEYS)
nucleus = partial(sample, top_k=30, top_p=0.9)


def test_a_compiled_function_takes_its_key_and_settings(traced):
    logits = noise((3, 500))

    def draw(key, temperature):
        return nucleus(logits * 2, temperature=temperature, key=key)

    compiled = mx.compile(draw)
    for key, temperature in zip(KEYS, mx.array([0.5, 1, 2, 0]), strict=True):
        assert compiled(key, temperature).tolist() == draw(key, temperature).tolist()


@pytest.mark.parametrize("shape", [(3, 1), (0, 5), (3, 5)])
def test_evaluated_draws_leave_no_graph_behind_the_random_state(traced, shape):
    if shape[-1] == 1 and backend() in ("stock", "rules"):
        pytest.skip("MLX's argmax of one element evaluates nothing, in its own sampler too")

    def graph_after(draws):
        for _ in range(draws):
            mx.eval(sample(mx.zeros(shape)))
        mx.export_to_dot(graph := io.StringIO(), mx.random.state[0])
        return graph.getvalue().count("->")

    assert graph_after(2) == graph_after(10)


@pytest.mark.parametrize("shape", [(3, 5), (3, 1), (3, 0, 5)], ids=str)
def test_vmap_of_a_draw_that_ignores_its_key(traced, shape):
    logits, keys = noise(shape), mx.random.split(mx.random.key(0), 3)
    tokens = mx.vmap(lambda row, key: sample(row, temperature=0, key=key))(logits, keys)
    assert (tokens.dtype, tokens.tolist()) == (mx.uint32, np.argmax(np.array(logits), -1).tolist())


def test_transforms_reach_logits_that_an_inner_gradient_has_used(traced):
    def score(logits, inner):
        if inner:
            mx.grad(lambda scale: (logits * scale).sum())(mx.array(1.0))
        tokens, logprobs = sample_with_logprobs(logits, key=KEYS[0])
        return logprobs.sum() + mx.take_along_axis(logits, tokens[..., None], -1).sum()

    logits = noise((2, 3, 40))
    for transform in (mx.grad, mx.vmap):
        expected = transform(partial(score, inner=False))(logits)
        for plain in (logits, logits[0]) * 2:  # so that there is a graph to replay wrongly
            score(plain, inner=False)
        np.testing.assert_array_equal(transform(partial(score, inner=True))(logits), expected)


def test_a_compiled_function_captures_the_random_state(traced):
    def draws(function):
        mx.random.seed(3)
        return [function(mx.zeros((2, 1000))).tolist() for _ in range(3)]

    compiled = mx.compile(lambda a: sample(a), inputs=mx.random.state, outputs=mx.random.state)
    first, second, third = draws(compiled)
    assert [first, second, third] == draws(sample)
    assert first != second != third


@pytest.mark.parametrize(
    "axes", [(0, 0, 0), (1, None, 0), (None, 0, None), (2, None, None), (None, None, 0)]
)
@pytest.mark.parametrize("per_row", [False, True])
def test_vmap_over_logits_keys_or_settings_equals_a_loop(traced, axes, per_row):
    def draw(logits, key, top_p):
        key = mx.random.split(key, 3) if per_row else key
        return list(sample_with_logprobs(logits, top_p=top_p, key=key))

    top_p = mx.array([0.3, 0.6, 0.9, 1.0])
    stacks = [
        noise((4, 3, 200)),
        KEYS,
        mx.stack([top_p, top_p[::-1], top_p], 1) if per_row else top_p,
    ]
    pairs = list(zip(stacks, axes, strict=True))
    tokens, logprobs = mx.vmap(draw, axes)(
        *(a[0] if axis is None else mx.moveaxis(a, 0, axis) for a, axis in pairs)
    )
    for i in range(4):
        expected = draw(*(a[0 if axis is None else i] for a, axis in pairs))
        assert tokens[i].tolist() == expected[0].tolist()
        np.testing.assert_allclose(logprobs[i], expected[1], atol=1e-5)


def test_nested_vmap_over_keys_equals_a_key_a_row(traced):
    logits, keys = noise((2, 2, 300)), KEYS.reshape(2, 2, 2)
    nested = mx.vmap(mx.vmap(lambda row, key: nucleus(row, key=key)))
    assert nested(logits, keys).tolist() == nucleus(logits, key=keys).tolist()


def test_logprobs_differentiate_as_the_log_softmax_at_the_token(traced):
    logits, tangent = noise((3, 50)), noise((3, 50), seed=1)
    tokens = np.array(nucleus(logits, key=KEYS[0]))
    softmax = np.exp(np.array(logits)) / np.exp(np.array(logits)).sum(-1, keepdims=True)
    expected = np.eye(50)[tokens] - softmax

    def fused(logits):
        return sample_with_logprobs(logits, top_k=30, top_p=0.9, key=KEYS[0]).logprobs.sum()

    def gathered(logits):
        drawn = mx.take_along_axis(logits, nucleus(logits, key=KEYS[0])[:, None], -1)
        return drawn.sum() - mx.logsumexp(logits, -1).sum()

    for loss in (fused, gathered):
        np.testing.assert_allclose(mx.grad(loss)(logits), expected, atol=1e-6)
        slope = mx.jvp(loss, [logits], [tangent])[1][0].item()
        assert slope == pytest.approx((expected * np.array(tangent)).sum(), abs=1e-4)


@pytest.mark.parametrize("first_shape", [(0, 3), (2, 1), (1, 32)])
def test_a_shapeless_trace_raises(traced, first_shape):
    compiled = mx.compile(lambda a: sample(a, key=KEYS[0]), shapeless=True)
    with pytest.raises(ValueError):
        mx.eval(compiled(noise(first_shape)))
        compiled(noise((4, 32)))


def test_a_seeded_worker_thread_draws_what_the_main_thread_does(traced):
    device, backend = mx.default_device(), backend_for("sample", None)

    def draws():
        with using(backend):
            mx.random.seed(5)
            return [nucleus(mx.array([0.0] * 100), stream=device).item() for _ in range(5)]

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(draws).result() == draws()
