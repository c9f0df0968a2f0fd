"""`lm.make_sampler` against mlx-lm's own, and inside mlx-lm's generators and server."""

import inspect
from concurrent.futures import ThreadPoolExecutor

import mlx.core as mx
import numpy as np
import pytest
from mlx_lm import generate, sample_utils, stream_generate
from mlx_lm.generate import BatchGenerator

from arrays import noise
from mlx_argred import stock_ops
from mlx_argred._core.call_cache import CACHED_CALLS, cache
from mlx_argred.lm import make_sampler
from oracle import ARGMAX, check_result
from sampling_oracle import assert_drawn_from

PROMPT = "The capital of France is"


def stock_distribution(monkeypatch, logprobs, **settings):
    """What mlx-lm's sampler would draw from, caught at its last step."""
    with monkeypatch.context() as patch:
        patch.setattr(sample_utils, "categorical_sampling", lambda logits, temp: logits / temp)
        logits = np.array(sample_utils.make_sampler(**settings)(logprobs[None])[0], np.float64)
    return np.exp(logits - np.logaddexp.reduce(logits))


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {"temp": 0.7},
        {"temp": 2.0, "top_p": 0.6},
        {"temp": 3.0, "min_p": 0.2},
        {"temp": 1.5, "top_p": 0.5, "top_k": 60},
        {"temp": 1.5, "top_p": 0.95, "top_k": 10},
        {"temp": 4.0, "top_p": 0.97, "top_k": 300},
        {"temp": 5.0, "min_p": 0.9, "min_tokens_to_keep": 6},
        {"temp": 5.0, "min_p": 0.01, "min_tokens_to_keep": 3},
        {"temp": 5.0, "min_p": 0.9, "min_tokens_to_keep": 100, "top_k": 5},
        {"temp": 5.0, "min_p": 0.9, "min_tokens_to_keep": 9, "top_k": 10},
        {"temp": 5.0, "min_p": 0.9, "min_tokens_to_keep": 280, "top_p": 0.99},
    ],
    ids=str,
)
def test_the_distribution_is_mlx_lms(target, monkeypatch, settings, tied):
    logits = mx.round(2 * noise((500,))) if tied else 2 * noise((500,))
    logprobs = logits - mx.logsumexp(logits)
    mx.random.seed(0)
    count = 150 if target == "checker" else 3000
    tokens = make_sampler(**settings)(mx.broadcast_to(logprobs, (count, 500)))
    assert_drawn_from(np.array(tokens), stock_distribution(monkeypatch, logprobs, **settings))


def test_the_signature_is_mlx_lms():
    def defaults(function):
        return [(name, p.default) for name, p in inspect.signature(function).parameters.items()]

    assert defaults(make_sampler) == defaults(sample_utils.make_sampler)


def test_equal_settings_give_the_same_object():
    assert make_sampler(0.7, 0.9) is make_sampler(top_p=0.9, temp=0.7, xtc_special_tokens=[1])
    assert make_sampler(1, top_p=0) is make_sampler(1.0, top_p=1.0)
    assert make_sampler() is make_sampler(0, top_k=5)
    assert make_sampler(0.7) is not make_sampler(0.8)


def test_xtc_gets_mlx_lms_own_sampler():
    settings = {"temp": 1.0, "xtc_probability": 0.5, "xtc_special_tokens": [3]}
    assert make_sampler(**settings).__module__ == sample_utils.__name__
    assert make_sampler(**settings) is make_sampler(**settings)


@pytest.mark.parametrize("name", ["temp", "min_p", "min_tokens_to_keep"])
def test_a_bad_setting_raises_when_the_sampler_is_made(name):
    with pytest.raises(ValueError, match=rf"^\[make_sampler\] {name}.* -1"):
        make_sampler(**{"temp": 1.0, "min_p": 0.1, name: -1})


@pytest.mark.parametrize(
    "unused", [{"min_tokens_to_keep": None}, {"min_tokens_to_keep": 0}, {"top_k": 0.0}]
)
def test_a_setting_that_mlx_lm_ignores_is_ignored(unused):
    assert make_sampler(0.5, **unused) is make_sampler(0.5)


def test_a_seed_gives_the_tokens_of_the_stock_backend_in_any_thread(lazy_target):
    logprobs, device = noise((4, 300)), mx.default_device()
    mx.eval(logprobs)

    def draws():
        mx.random.seed(2)
        with mx.stream(device):
            return [make_sampler(1.0, top_k=20)(logprobs).tolist() for _ in range(3)]

    first, second, third = tokens = draws()
    assert first != second != third
    with ThreadPoolExecutor(1) as pool, stock_ops():
        assert pool.submit(draws).result() == tokens == draws()


@pytest.mark.parametrize("temp", [0.0, 1.0])
@pytest.mark.parametrize(
    ("logprobs", "error"),
    [(mx.zeros((2, 0)), ValueError), (mx.array(1.0), IndexError), (np.zeros(3), TypeError)],
)
def test_bad_logprobs_raise_and_leave_the_random_state(temp, logprobs, error):
    before = mx.random.state[0].tolist()
    for _ in range(2):
        with pytest.raises(error, match=r"^\[(argmax|make_sampler)\] "):
            make_sampler(temp)(logprobs)
    assert mx.random.state[0].tolist() == before


@pytest.mark.parametrize("temp", [0.0, 1.0])
def test_gathering_by_tokens_has_a_gradient_after_an_inner_one(lazy_target, temp):
    def chosen(logprobs):
        mx.grad(lambda weight: (weight * logprobs).sum())(mx.array(1.0))
        return mx.take_along_axis(logprobs, make_sampler(temp)(logprobs)[:, None], -1).sum()

    assert mx.grad(chosen)(mx.array([[1.0, 99, 3]])).tolist() == [[0, 1, 0]]


def test_samplers_keep_a_bounded_number_of_shapes():
    logprobs = mx.arange(400.0)
    with mx.stream(mx.cpu):
        for length in range(1, 400):
            assert make_sampler()(logprobs[:length]).item() == length - 1
    assert cache.get.cache_info().currsize == CACHED_CALLS


@pytest.mark.parametrize("name", ["temp", "top_p", "min_p", "xtc_probability"])
def test_a_setting_is_anything_that_stands_for_a_number(name):
    settings = {"temp": 1.0, name: 0.5}
    assert make_sampler(**{**settings, name: np.float32(0.5)}) is make_sampler(**settings)
    with pytest.raises(TypeError, match=rf"^\[make_sampler\] {name} .* None"):
        make_sampler(**{**settings, name: None})


def test_the_greedy_sampler_is_argmax(target):
    for shape in [(1, 151936), (3, 50257), (7,)]:
        logprobs = mx.round(noise(shape)).astype(mx.bfloat16)
        check_result(ARGMAX, make_sampler()(logprobs), logprobs, -1)


@pytest.mark.model
def test_every_generator_takes_the_sampler(model):
    # With one token left to draw, each must give the greedy text.
    sampler, (network, tokenizer) = make_sampler(1.0, top_k=1), model
    greedy = [step.token for step in stream_generate(*model, PROMPT, 4)]
    assert (
        generate(*model, PROMPT, max_tokens=4, sampler=sampler) == tokenizer.decode(greedy).strip()
    )
    speculative = stream_generate(*model, PROMPT, 4, draft_model=network, sampler=sampler)
    assert [step.token for step in speculative] == greedy

    batch = BatchGenerator(network, max_tokens=4)
    uids = batch.insert([tokenizer.encode(PROMPT)] * 2, samplers=[sampler] * 2)
    tokens = {uid: [] for uid in uids}
    while responses := batch.next_generated():
        for response in responses:
            tokens[response.uid].append(response.token)
    batch.close()
    assert list(tokens.values()) == [greedy] * 2
