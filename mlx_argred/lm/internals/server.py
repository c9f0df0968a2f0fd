"""Hooks in mlx-lm's server."""

import logging
from collections.abc import Iterator
from functools import partial
from typing import Any
from weakref import WeakSet

import mlx.core as mx

from ..logprobs import best_of
from ..patching import Hook
from ..serving import NUMBERS, BadRequest, check_body, check_prompt, logprob_entry
from .hooks import around, mlx_lm_module, takes, uses

_server = mlx_lm_module("server")


def features() -> dict[str, list[Hook]]:
    generator, handler = (
        getattr(_server, name, None) for name in ("ResponseGenerator", "APIHandler")
    )
    return {
        "the server's logprobs": [
            Hook(
                _server,
                "_format_top_logprobs",
                around(_alternatives),
                takes("logprobs top_n tokenizer"),
            ),
        ],
        "the server's checks and replies": [
            Hook(handler, "validate_model_parameters", around(_validate), takes("self")),
            Hook(
                handler,
                "handle_completion",
                around(_complete),
                uses(
                    "request response_generator generate generate_response _set_completion_headers"
                ),
            ),
            Hook(generator, "_tokenize", around(_tokenize), takes("self tokenizer request args")),
            Hook(
                generator,
                "_generate",
                around(_keep_generating),
                uses("_next_request _is_distributed fetch_nearest_cache _make_state_machine"),
            ),
        ],
    }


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
