"""Hooks in mlx-lm's samplers, batches and speculative decoding."""

import inspect
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from math import isfinite
from typing import Any, cast

import mlx.core as mx

from ..._backends import backend
from ..._core.requests import MAX_LENGTH, PENALTIES
from ..batch import Batch
from ..logprobs import Step
from ..patching import Hook, unpatched
from ..processors import KnownProcessor
from ..sampler import GREEDY, OwnSampler, Sampler, make_sampler
from ..speculation import SharedNoise
from .hooks import around, mlx_lm_module, names_in, takes, uses

_generate, _sampling, _cache = map(mlx_lm_module, ("generate", "sample_utils", "models.cache"))


def stock_sampler(*settings: Any) -> Sampler:
    sampler: Sampler = unpatched(_sampling, "make_sampler")(*settings)
    return sampler


def features() -> dict[str, list[Hook]]:
    batch = getattr(_generate, "GenerationBatch", None)
    penalty = takes("penalty context_size")
    return {
        "samplers": [
            Hook(
                _sampling,
                "make_sampler",
                around(lambda _, *args, **kwargs: make_sampler(*args, **kwargs)),
                takes(*inspect.signature(make_sampler).parameters),
            ),
            Hook(
                _sampling,
                "greedy_sampler",
                around(lambda _, logprobs: GREEDY(logprobs)),
                takes("logprobs"),
            ),
        ],
        "penalties in a batch": [
            Hook(_sampling, "make_logits_processors", around(_label_bias), uses("logit_bias")),
            *(
                Hook(
                    _sampling,
                    f"make_{kind}_penalty",
                    around(partial(_label_penalty, kind)),
                    penalty,
                )
                for kind in PENALTIES
            ),
        ],
        "the batch step": [Hook(batch, "_step", around(_step), _is_known_step)],
        "speculative decoding": [
            Hook(
                _generate,
                "speculative_generate_step",
                around(_speculate),
                uses("prompt model draft_model sampler logits_processors"),
            )
        ],
    }


# Logits processors


def _label_penalty(kind: str, make: Any, penalty: Any, context_size: Any = 20) -> Any:
    processor = make(penalty, context_size)
    is_number = isinstance(penalty, int | float) and isfinite(penalty) and penalty != 0
    if is_number and isinstance(context_size, int) and 0 <= context_size <= MAX_LENGTH:
        return KnownProcessor(processor, kind, penalty, context_size)
    return processor


def _label_bias(make: Any, logit_bias: Any = None, *args: Any, **kwargs: Any) -> Any:
    processors = make(logit_bias, *args, **kwargs)
    if logit_bias:
        processors[0] = KnownProcessor(processors[0], "bias", dict(logit_bias))
    return processors


# The batch step

# `_step` is replaced whole, so mlx-lm's must mention these attributes of a batch, and nothing else
# but what any version of the same job might.
_STEP_STATE = """model prompt_cache uids tokens samplers fallback_sampler logits_processors
    _token_context _current_tokens _current_logprobs _next_tokens _next_logprobs update_and_fetch"""
_STEP_TOOLS = """mx all any append async_eval concatenate enumerate eval len list logsumexp range
    tolist zip"""


def _is_known_step(step: Any) -> bool:
    return names_in(step) - set(_STEP_TOOLS.split()) == set(_STEP_STATE.split())


def _step(own_step: Any, batch: Any) -> tuple[list[int], list[mx.array]]:
    """Starts the next step, and then returns the tokens and logprobs of the one before."""
    is_plain = len(batch.uids) == 1 and not any(batch.logits_processors or ())
    if is_plain and not Step.expects_reads() and backend() == "cuda":
        return cast(tuple[list[int], list[mx.array]], _plain_step(own_step, batch))
    inputs = batch._current_tokens = batch._next_tokens
    finished = batch._current_logprobs = batch._next_logprobs
    logits = batch.model(inputs[:, None], cache=batch.prompt_cache)[:, -1]

    contexts: list[mx.array] = []

    def context(row: int) -> mx.array:
        contexts.append(batch._token_context[row].update_and_fetch(inputs[row : row + 1]))
        return contexts[-1]

    batch._next_tokens, logprobs = _settings_of(batch).step(logits, inputs, context)
    step = Step(batch._next_tokens, logprobs)
    batch._next_logprobs = step.rows()
    mx.async_eval(step.arrays(), batch._next_logprobs, contexts)  # type: ignore[no-untyped-call]

    mx.eval(inputs, finished)
    tokens = inputs.tolist()
    for history, token in zip(batch.tokens, tokens, strict=True):
        history.append(token)
    return tokens, finished


def _plain_step(own_step: Any, batch: Any) -> Any:
    """On NVIDIA one request waits for the host, which only a launch less would help.

    So mlx-lm's step runs, and for a greedy request mlx-lm's sampler too.
    """
    samplers = batch.samplers
    if _samplers_of(batch)[0] is GREEDY:
        batch.samplers = [unpatched(_sampling, "greedy_sampler")]
    try:
        return own_step(batch)
    finally:
        batch.samplers = samplers


def _samplers_of(batch: Any) -> list[Any]:
    """Each row's, with ours in place of mlx-lm's greedy one."""
    greedy = _sampling.greedy_sampler, unpatched(_sampling, "greedy_sampler")
    named = (
        batch.fallback_sampler if s is None else s
        for s in batch.samplers or [None] * len(batch.uids)
    )
    return [
        GREEDY if sampler is greedy[0] or sampler is greedy[1] else sampler for sampler in named
    ]


def _settings_of(batch: Any) -> Batch:
    """Made again when rows join or leave, or when steps were taken without it."""
    rows, first = len(batch.uids), batch.tokens[0]
    samplers = _samplers_of(batch)
    processors = [tuple(row or ()) for row in batch.logits_processors or [()] * rows]
    identity = [
        *batch.uids,
        *map(id, samplers),
        *(id(p) for row in processors for p in (*row, None)),
    ]
    kept = vars(batch).get("_argred")
    if kept and kept[:2] == (identity, len(first)) and kept[2].steps_left:
        settings: Batch = kept[2]
    else:
        settings = Batch(samplers, processors, batch.tokens)
        for row in range(rows):
            if row not in settings.other_processors:
                batch._token_context[row] = _LateContext(batch.tokens[row])
    # The objects are kept too, so that their ids stay theirs.
    batch._argred = identity, len(first) + 1, settings, samplers, processors
    return settings


class _LateContext:
    """Stands in for the token buffer of a row whose processors we apply, until one is needed."""

    def __init__(self, tokens: list[int]) -> None:
        self._tokens = tokens
        self._buffer: Any = None

    def update_and_fetch(self, new: mx.array) -> Any:
        self._buffer = self._buffer or _cache.TokenBuffer(self._tokens)
        return self._buffer.update_and_fetch(new)


# Speculative decoding


def _speculate(
    generate: Any, prompt: mx.array, model: Any, draft_model: Any, *args: Any, **kwargs: Any
) -> Iterator[Any]:
    accepted: list[int] = []

    # In a plain run mlx-lm shows processors the whole text. Here they get only the prompt's last
    # token and what follows it, and with no draft tokens it also drops the accepted ones.
    def with_text(processor: Any) -> Any:
        if type(processor) is not KnownProcessor or processor.kind == "bias":
            return processor
        start = -processor.window
        if kwargs.get("num_draft_tokens") == 0:
            text = cast(list[int], prompt[start:].tolist())
            return lambda _, logits: processor(mx.array(text + accepted[start:]), logits)
        earlier = prompt[start - 1 if start else 0 : -1].astype(mx.uint32)
        return lambda tokens, logits: processor(mx.concatenate([earlier, tokens]), logits)

    if kwargs.get("logits_processors"):
        kwargs["logits_processors"] = list(map(with_text, kwargs["logits_processors"]))
    models, noise, sampler = (model, draft_model), None, kwargs.get("sampler")
    if type(sampler) is OwnSampler and sampler.temp != 0:
        noise = kwargs["sampler"] = SharedNoise(sampler)
        models = noise.watching(model), noise.watching(draft_model)
    with closing(generate(prompt, *models, *args, **kwargs)) as results:
        for result in results:
            accepted.append(result[0])
            if noise:
                noise.accept()
            yield result
