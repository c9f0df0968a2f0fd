"""`lm.patch()` against stock mlx-lm: what it replaces, and the batch step."""

import inspect
import io
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib import import_module
from types import SimpleNamespace

import mlx.core as mx
import numpy as np
import pytest
from mlx_lm import batch_generate, sample_utils, server
from mlx_lm.generate import BatchGenerator, GenerationBatch
from mlx_lm.sample_utils import make_logits_processors, make_sampler

from mlx_argred import lm
from mlx_argred.lm import logprobs as rows_module
from sampling_oracle import assert_drawn_from

generation = import_module("mlx_lm.generate")
TOKENIZER = SimpleNamespace(convert_ids_to_tokens=lambda tokens: list(map(str, tokens)))
PROCESSORS = [
    {},
    {"repetition_penalty": 1.8},
    {"presence_penalty": 1.5, "presence_context_size": 3, "frequency_penalty": 0.4},
    {"logit_bias": {7: 2.5, -1: 1.0}, "repetition_penalty": 2, "repetition_context_size": 0},
    {"frequency_penalty": -0.2, "frequency_context_size": 300, "logit_bias": {9: -100}},
]
SAMPLERS = [
    {},
    {"temp": 0.7, "top_k": 20, "top_p": 0.8},
    {"temp": 1.5, "top_p": 0.5},
    {"temp": 0.8, "min_p": 0.3},
]


def snapshot():
    owners = [sample_utils, generation, server, GenerationBatch, server.APIHandler]
    return [dict(vars(owner)) for owner in [*owners, server.ResponseGenerator]]


def test_importing_changes_nothing_and_needs_no_mlx_lm():
    code = "import sys, mlx_argred; mlx_argred.lm.make_sampler(0.7); print('mlx_lm' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["False"]


def test_patch_fits_without_a_warning_and_unpatch_puts_everything_back():
    before, signature = snapshot(), inspect.signature(make_sampler)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        lm.patch()
    patched = snapshot()
    assert all(new != old for new, old in zip(patched, before, strict=True))
    assert make_sampler(0.7) is lm.make_sampler(0.7)  # a name that was imported earlier
    assert inspect.signature(make_sampler) == signature
    lm.patch()
    assert snapshot() == patched
    lm.unpatch()
    assert snapshot() == before
    assert make_sampler(0.7) is not lm.make_sampler(0.7)


def test_what_does_not_fit_stays_mlx_lms_with_one_warning(monkeypatch, tiny):
    step = GenerationBatch._step

    def changed_step(self):
        self.steps_taken = 1
        return step(self)

    monkeypatch.setattr(GenerationBatch, "_step", changed_step)
    monkeypatch.delattr(server, "_format_top_logprobs")
    expected = decode(tiny, lambda: [(None, make_logits_processors(**PROCESSORS[1]))])
    with pytest.warns(RuntimeWarning, match="the batch step, the server's logprobs") as caught:
        lm.patch()
        lm.patch()
    assert (len(caught), GenerationBatch._step) == (1, changed_step)
    assert_same(decode(tiny, lambda: [(None, make_logits_processors(**PROCESSORS[1]))]), expected)


def decode(model, make_rows, steps=30, between=lambda step: None):
    """Each row's tokens and logprobs. Rows join every third step, and have different lengths."""
    generator, results = BatchGenerator(model, completion_batch_size=4, prefill_batch_size=2), {}
    waiting = list(enumerate(make_rows()))
    for step in range(10**6):
        between(step)
        if waiting and step % 3 == 0:
            row, (sampler, processors) = waiting.pop(0)
            prompt = [(5 * row + n) % 11 for n in range(1 + 7 * row)]
            generator.insert(
                [prompt], [steps + 2 * row], samplers=[sampler], logits_processors=[processors]
            )
        prompts, responses = generator.next()
        for response in responses:
            results.setdefault(response.uid, []).append(
                (response.token, np.array(response.logprobs))
            )
        if not (waiting or prompts or responses):
            return results


def assert_same(results, expected):
    assert results.keys() == expected.keys()
    for uid, steps in expected.items():
        assert [token for token, _ in results[uid]] == [token for token, _ in steps]
        np.testing.assert_allclose(
            [row for _, row in results[uid]], [row for _, row in steps], 0, 2e-3
        )


def greedy_rows():
    return [(make_sampler(), make_logits_processors(**settings)) for settings in PROCESSORS * 2]


def test_greedy_rows_with_penalties_join_and_leave_as_in_mlx_lm(tiny):
    expected = decode(tiny, greedy_rows)
    lm.patch()
    assert_same(decode(tiny, greedy_rows), expected)


def test_a_window_of_the_whole_text_keeps_growing(tiny):
    def rows():
        return [(None, make_logits_processors(frequency_penalty=0.3, frequency_context_size=0))]

    expected = decode(tiny, rows, 530)
    lm.patch()
    assert_same(decode(tiny, rows, 530), expected)


def test_patching_may_change_while_a_batch_runs(tiny):
    expected = decode(tiny, greedy_rows)
    lm.patch()
    assert_same(
        decode(tiny, greedy_rows, between=lambda step: (lm.patch, lm.unpatch)[step // 4 % 2]()),
        expected,
    )


def test_a_users_sampler_and_processor_see_what_they_would_have_seen(tiny):
    seen = []

    def processor(tokens, logits):
        seen.append((tokens.tolist(), np.array(logits)))
        return logits * 2

    def second_best(logprobs):
        seen.append((logprobs.shape, np.array(logprobs)))
        return mx.argsort(logprobs)[:, -2].astype(mx.int32)

    def rows():
        ours = make_logits_processors(**PROCESSORS[2])
        xtc = make_sampler(1.0, top_k=1, xtc_probability=1e-9)
        return [
            (None, [*ours, processor]),
            (second_best, ours[::-1]),
            (xtc, [processor, *ours]),
            (None, ours),
        ]

    expected, expected_seen = decode(tiny, rows), seen.copy()
    seen.clear()
    lm.patch()
    assert_same(decode(tiny, rows), expected)
    assert_same({0: seen}, {0: expected_seen})


class Constant:
    """A model whose logits never change."""

    layers = ()

    def __init__(self, logits):
        self.logits = logits

    def __call__(self, inputs, cache):
        return mx.broadcast_to(self.logits, (*inputs.shape, self.logits.size))


def batch_of(model, rows, samplers=SAMPLERS, processors=({},)):
    sizes = {"completion_batch_size": rows, "prefill_batch_size": rows}
    generator = BatchGenerator(model, max_tokens=10**6, **sizes)
    generator.insert(
        [[1]] * rows,
        samplers=[make_sampler(**samplers[row % len(samplers)]) for row in range(rows)],
        logits_processors=[
            make_logits_processors(**processors[row % len(processors)]) for row in range(rows)
        ],
    )
    return generator


def test_each_row_draws_from_mlx_lms_distribution(monkeypatch):
    logits = 2 * mx.random.normal((300,), key=mx.random.key(0))
    samplers = [*SAMPLERS[1:], {"temp": 5.0, "min_p": 0.9, "min_tokens_to_keep": 6}]
    with monkeypatch.context() as patch:
        patch.setattr(sample_utils, "categorical_sampling", lambda a, temp: mx.softmax(a / temp))
        expected = [make_sampler(**each)(logits[None] - mx.logsumexp(logits)) for each in samplers]
    lm.patch()
    mx.random.seed(0)
    generator = batch_of(Constant(logits), 32, samplers)
    tokens = np.array([[r.token for r in generator.next_generated()] for _ in range(200)])
    for kind, probabilities in enumerate(expected):
        assert_drawn_from(tokens[:, kind::4], np.array(probabilities[0], np.float64))


def test_launches_and_host_reads_do_not_grow_with_the_batch(monkeypatch):
    views = ("Slice", "Squeeze", "Split", "Reshape")
    async_eval, listed, counts = mx.async_eval, rows_module._listed, []

    def counting_eval(*arrays):
        mx.export_to_dot(graph := io.StringIO(), *arrays)
        labels = [line for line in graph.getvalue().splitlines() if "label" in line]
        counts[-1]["ops"] = sum(not any(view in label for view in views) for label in labels)
        async_eval(*arrays)

    def counting_read(a):
        counts[-1]["reads"] += 1
        return listed(a)

    monkeypatch.setattr(mx, "async_eval", counting_eval)
    monkeypatch.setattr(rows_module, "_listed", counting_read)
    lm.patch()
    last = []
    for rows in (10, 40):
        generator = batch_of(Constant(mx.arange(300.0) / 50), rows, SAMPLERS, PROCESSORS)
        for _ in range(4):
            counts.append({"reads": 0})
            for response in generator.next_generated():
                mx.export_to_dot(graph := io.StringIO(), response.logprobs[response.token])
                assert "label" not in graph.getvalue()
                server._format_top_logprobs(response.logprobs, 5, TOKENIZER)
        last.append(counts[-1])
    assert last[0] == last[1]
    assert last[0]["reads"] == 4


def test_a_responses_logprobs_are_an_ordinary_array(tiny):
    lm.patch()
    response = batch_of(tiny, 4).next_generated()[1]
    row, token = response.logprobs, response.token
    numbers = ThreadPoolExecutor(1).submit(np.array, row).result()
    assert isinstance(row, mx.array) and row.shape == (300,)
    assert [row[i].item() for i in (token, 5, -1)] == numbers[[token, 5, -1]].tolist()
    for n in (2, 11, 3):
        best = server._format_top_logprobs(row, n, TOKENIZER)
        assert [entry["id"] for entry in best] == np.argsort(-numbers, kind="stable")[:n].tolist()
    row[token] = 5.0
    assert (row[token].item(), server._format_top_logprobs(row, 1, TOKENIZER)[0]["id"]) == (
        5,
        token,
    )


@pytest.mark.model
def test_the_real_model_gives_the_same_greedy_texts(model):
    def texts():
        prompts = [model[1].encode(text) for text in ("The capital of France is", "One, two, two,")]
        processors = make_logits_processors(repetition_penalty=1.5)
        return batch_generate(*model, prompts, max_tokens=4, logits_processors=processors).texts

    expected = texts()
    lm.patch()
    assert texts() == expected


@pytest.mark.parametrize("token", [300, -301])
def test_a_bias_outside_the_vocabulary_raises_and_reaches_no_other_row(tiny, token):
    lm.patch()
    with closing(BatchGenerator(tiny, max_tokens=3)) as generator:
        processors = [make_logits_processors({token: 100.0}), []]
        generator.insert([[1, 2, 3], [4, 5]], logits_processors=processors)
        with pytest.raises(ValueError, match="logit_bias"):
            generator.next_generated()
