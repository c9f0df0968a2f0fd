"""The one module that imports mlx-lm and knows its private names. It is written for mlx-lm 0.32.2.

Each hook says what it expects of the function that it replaces. A feature is patched only if all
its hooks fit.
"""

import inspect
import logging
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial, wraps
from importlib import import_module
from math import isfinite
from types import CodeType
from typing import Any, cast
from weakref import WeakSet

import mlx.core as mx

from .._core.requests import MAX_LENGTH
from .batch import Batch
from .logprobs import Step, best_of
from .patching import Hook, unpatched
from .processors import PENALTIES, KnownProcessor
from .sampler import GREEDY, OwnSampler, Sampler, make_sampler
from .serving import NUMBERS, BadRequest, check_body, check_prompt, logprob_entry
from .speculation import SharedNoise

# By name, since the package `mlx_lm` has a function `generate` that hides the module.
_generate, _sampling, _server, _cache = (
    import_module(f"mlx_lm.{name}")
    for name in ("generate", "sample_utils", "server", "models.cache")
)


def command_named(name: str) -> Callable[[], None]:
    main: Callable[[], None] = import_module(f"mlx_lm.{name}").main
    return main


def stock_sampler(*settings: Any) -> Sampler:
    sampler: Sampler = unpatched(_sampling, "make_sampler")(*settings)
    return sampler


def features() -> dict[str, list[Hook]]:
    batch, generator, handler = (
        getattr(_generate, "GenerationBatch", None),
        getattr(_server, "ResponseGenerator", None),
        getattr(_server, "APIHandler", None),
    )
    penalty = _takes("penalty context_size")
    return {
        "samplers": [
            Hook(
                _sampling,
                "make_sampler",
                _around(lambda _, *args, **kwargs: make_sampler(*args, **kwargs)),
                _takes(*inspect.signature(make_sampler).parameters),
            ),
            Hook(
                _sampling,
                "greedy_sampler",
                _around(lambda _, logprobs: GREEDY(logprobs)),
                _takes("logprobs"),
            ),
        ],
        "penalties in a batch": [
            Hook(_sampling, "make_logits_processors", _around(_label_bias), _uses("logit_bias")),
            *(
                Hook(
                    _sampling,
                    f"make_{kind}_penalty",
                    _around(partial(_label_penalty, kind)),
                    penalty,
                )
                for kind in PENALTIES
            ),
        ],
        "the batch step": [Hook(batch, "_step", _around(_step), _is_known_step)],
        "speculative decoding": [
            Hook(
                _generate,
                "speculative_generate_step",
                _around(_speculate),
                _uses("prompt model draft_model sampler logits_processors"),
            )
        ],
        "the server's logprobs": [
            Hook(
                _server,
                "_format_top_logprobs",
                _around(_alternatives),
                _takes("logprobs top_n tokenizer"),
            ),
        ],
        "the server's checks and replies": [
            Hook(handler, "validate_model_parameters", _around(_validate), _takes("self")),
            Hook(
                handler,
                "handle_completion",
                _around(_complete),
                _uses(
                    "request response_generator generate generate_response _set_completion_headers"
                ),
            ),
            Hook(generator, "_tokenize", _around(_tokenize), _takes("self tokenizer request args")),
            Hook(
                generator,
                "_generate",
                _around(_keep_generating),
                _uses("_next_request _is_distributed fetch_nearest_cache _make_state_machine"),
            ),
        ],
    }


def _around(function: Callable[..., Any]) -> Callable[[Any], Any]:
    """A replacement that calls `function` with the original in front of its arguments."""
    return lambda original: wraps(original)(
        lambda *args, **kwargs: function(original, *args, **kwargs)
    )


def _takes(*parameters: str) -> Callable[[Any], bool]:
    return lambda function: (
        list(inspect.signature(function).parameters) == " ".join(parameters).split()
    )


def _uses(names: str) -> Callable[[Any], bool]:
    return lambda function: (
        set(names.split()) <= {*_names(function), *inspect.signature(function).parameters}
    )


def _names(function: Any) -> set[str]:
    """The attributes and globals that a function's code mentions."""
    code = getattr(function, "__code__", function)
    inner = (part for part in getattr(code, "co_consts", ()) if isinstance(part, CodeType))
    return set(getattr(code, "co_names", ())).union(*map(_names, inner))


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
    return _names(step) - set(_STEP_TOOLS.split()) == set(_STEP_STATE.split())


def _step(_: Any, batch: Any) -> tuple[list[int], list[mx.array]]:
    """Starts the next step, and then returns the tokens and logprobs of the one before."""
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


def _settings_of(batch: Any) -> Batch:
    """Made again when rows join or leave, or when steps were taken without it."""
    rows, first = len(batch.uids), batch.tokens[0]
    samplers = [batch.fallback_sampler if s is None else s for s in batch.samplers or [None] * rows]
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
        greedy = _sampling.greedy_sampler, unpatched(_sampling, "greedy_sampler")
        own = [
            GREEDY if sampler is greedy[0] or sampler is greedy[1] else sampler
            for sampler in samplers
        ]
        settings = Batch(own, processors, batch.tokens)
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


# The server


def _alternatives(_: Any, logprobs: mx.array, top_n: int, tokenizer: Any) -> tuple[Any, ...]:
    if top_n <= 0:
        return ()
    values, tokens = best_of(logprobs, top_n)
    return tuple(map(logprob_entry, tokens, tokenizer.convert_ids_to_tokens(tokens), values))


def _validate(validate: Any, handler: Any) -> None:
    try:
        validate(handler)
        check_body(handler.body)
    except (TypeError, OverflowError) as error:  # mlx-lm answers only a ValueError with a 400
        raise BadRequest(f"a setting has the wrong type or size: {error}") from error
    for name in NUMBERS:  # MLX refuses an integer of over 64 bits
        setattr(handler, name, float(getattr(handler, name)))
    if handler.stream_options is not None:
        handler.stream_options.setdefault("include_usage", False)


def _tokenize(tokenize: Any, generator: Any, tokenizer: Any, request: Any, args: Any) -> Any:
    """The last point at which mlx-lm hands an error to the client, so what can fail is tried."""

    def count_tokens() -> int:
        """A model may have more logits than its tokenizer has tokens, or fewer."""
        logits = generator.model_provider.model(mx.array([[0]]))  # never evaluated
        return min(len(tokenizer), int(logits.shape[-1]))

    try:
        result = tokenize(generator, tokenizer, request, args)
        generator._make_state_machine(
            generator.model_provider.model_key, tokenizer, args.stop_words
        )
        xtc_top_k = args.sampling.top_k if args.sampling.xtc_probability else 0
        check_prompt(result[0], args.logits.logit_bias or {}, xtc_top_k, count_tokens)
    except Exception as error:
        raise BadRequest(str(error)) from error
    request.argred_tokenizer = tokenizer
    return result


def _complete(complete: Any, handler: Any, *args: Any) -> None:
    """Runs mlx-lm's handler with three of its attributes replaced, for this request only."""
    exchange = _Exchange(handler.response_generator)
    set_headers, make_reply = handler._set_completion_headers, handler.generate_response

    def reply(*args: Any, **kwargs: Any) -> Any:
        response = make_reply(*args, **kwargs)
        if exchange.entries:
            response["choices"][0]["logprobs"], exchange.entries = {"content": exchange.entries}, []
        return response

    handler.response_generator, handler.generate_response = exchange, reply
    handler._set_completion_headers = lambda status=200: set_headers(exchange.status or status)
    try:
        complete(handler, *args)
    finally:
        handler.response_generator = exchange.generator
        del handler.generate_response, handler._set_completion_headers


class _Exchange:
    """One request's view of the response generator. It notes each token's entry in `logprobs`."""

    def __init__(self, generator: Any) -> None:
        self.generator, self.status = generator, 0
        self.entries: list[dict[str, Any]] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self.generator, name)

    def generate(self, request: Any, args: Any, **kwargs: Any) -> tuple[Any, Iterator[Any]]:
        try:
            context, responses = self.generator.generate(request, args, **kwargs)
        except BadRequest:
            self.status = 400
            raise
        wanted = args.logprobs or args.top_logprobs > 0
        return context, map(partial(self._note, request), responses) if wanted else responses

    def _note(self, request: Any, response: Any) -> Any:
        (text,) = request.argred_tokenizer.convert_ids_to_tokens([response.token])
        entry = logprob_entry(response.token, text, response.logprob)
        self.entries.append({**entry, "top_logprobs": response.top_tokens})
        return response


def _keep_generating(generate: Any, generator: Any) -> None:
    """Starts mlx-lm's loop again after an error, which only the requests under way then get."""
    next_request, fetch = generator._next_request, generator.prompt_cache.fetch_nearest_cache
    queues: WeakSet[Any] = WeakSet()

    def noting_queue(*args: Any) -> Any:
        if request := next_request(*args):
            queues.add(request[0])
        return request

    def leaving_a_token(model: Any, tokens: list[int]) -> Any:
        """mlx-lm cannot go on from a cache that holds the whole prompt."""
        cache, rest = fetch(model, tokens)
        if rest or len(tokens) < 2:
            return (cache, rest) if rest else (None, tokens)
        cache, rest = fetch(model, tokens[:-1])
        return cache, [*rest, tokens[-1]]

    generator._next_request = noting_queue
    generator.prompt_cache.fetch_nearest_cache = leaving_a_token
    while True:
        try:
            generate(generator)
            return
        except Exception as error:
            # With no request to blame it would fail again, and ranks could not restart in step.
            if not queues or generator._is_distributed:
                raise
            logging.exception("Generation failed for the requests under way.")
            while queues:
                queues.pop().put(RuntimeError(f"generation failed: {error}"))
