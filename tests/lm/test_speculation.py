"""Speculative decoding in which the draft and the target share their noise."""

import copy
from importlib import import_module

import mlx.core as mx
import pytest
from mlx.utils import tree_map
from mlx_lm import sample_utils, stream_generate

from mlx_argred import lm

generation = import_module("mlx_lm.generate")
PROMPT = mx.array([3, 1, 4, 1, 5, 9, 2, 6])


@pytest.fixture(scope="module")
def draft(tiny):
    """The tiny model with disturbed weights."""
    mx.random.seed(1)
    model = copy.deepcopy(tiny)
    model.update(tree_map(lambda a: a * (1 + 0.1 * mx.random.normal(a.shape)), model.parameters()))
    return model


def steps(*models, penalties=None, tokens=60, temp=0.8, **options):
    mx.random.seed(7)
    generate = generation.speculative_generate_step if models[1:] else generation.generate_step
    options["sampler"] = sample_utils.make_sampler(temp, top_p=0.95)
    options["logits_processors"] = sample_utils.make_logits_processors(**penalties or {})
    return list(generate(PROMPT, *models, max_tokens=tokens, **options))


@pytest.mark.parametrize("drafts", [0, 1, 3])
@pytest.mark.parametrize("temp", [0.0, 0.8])
@pytest.mark.parametrize(
    "penalties",
    [{}, {"presence_penalty": 3.0, "repetition_penalty": 1.5, "repetition_context_size": 5}],
    ids=["plain", "penalties"],
)
def test_a_seed_gives_the_tokens_of_a_run_without_a_draft(tiny, draft, drafts, temp, penalties):
    lm.patch()
    speculative = steps(tiny, draft, penalties=penalties, temp=temp, num_draft_tokens=drafts)
    plain = steps(tiny, penalties=penalties, temp=temp)
    assert [step[0] for step in speculative] == [step[0] for step in plain]
    assert {step[2] for step in speculative} == {drafts > 0, False}


def test_far_more_drafts_are_accepted(tiny, draft):
    def accepted():
        return sum(from_draft for *_, from_draft in steps(tiny, draft, tokens=120))

    before = accepted()
    lm.patch()
    assert accepted() > max(60, 3 * before)


@pytest.mark.model
def test_the_real_model_accepts_all_of_its_own_drafts(model):
    lm.patch()
    mx.random.seed(0)
    options = {"draft_model": model[0], "sampler": sample_utils.make_sampler(1.5)}
    drafted = [step.from_draft for step in stream_generate(*model, "The sea", 6, **options)]
    assert drafted == [True, True, False] * 2
