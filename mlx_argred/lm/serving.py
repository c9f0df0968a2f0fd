"""What the server accepts in a request, and how it reports a token's logprob."""

from collections.abc import Callable, Mapping
from math import isfinite
from typing import Any

from .._core.dtypes import FLOAT32_MAX
from .._core.requests import MAX_LENGTH

NUMBERS = (
    *("temperature", "top_p", "min_p", "xtc_probability", "xtc_threshold"),
    *("repetition_penalty", "presence_penalty", "frequency_penalty"),
)
_COUNTS = ("top_k", "repetition_context_size", "presence_context_size", "frequency_context_size")


class BadRequest(ValueError):
    """The client gets a 400 with this message."""


def check_body(body: Mapping[str, Any]) -> None:
    """What mlx-lm's own checks, which come first, let through."""
    for name in NUMBERS:
        _require(abs(body.get(name, 0)) <= FLOAT32_MAX, f"{name} must be a finite float32")
    for name in _COUNTS:
        count = body.get(name, 0)
        _require(
            type(count) is int and count <= MAX_LENGTH, f"{name} must be from 0 to {MAX_LENGTH}"
        )
    if body.get("xtc_probability"):
        _require(body.get("xtc_threshold", 0) <= 0.5, "xtc_threshold must be at most 0.5")
    _require(0 <= (body.get("seed") or 0) < 2**64, "seed must be from 0 to 2^64 - 1")
    for bias in map(float, (body.get("logit_bias") or {}).values()):
        _require(bias <= FLOAT32_MAX, "logit_bias must not be NaN or above float32's range")

    stop, messages = body.get("stop") or [], body.get("messages", [])
    _require(isinstance(stop, str) or _is_list_of(stop, str), "stop must be a string or strings")
    _require(_is_list_of(messages, dict), "messages must be a list of objects")
    _require(isinstance(body.get("draft_model"), str | None), "draft_model must be a string")
    _require(
        isinstance(body.get("stream_options"), dict | None), "stream_options must be an object"
    )


def check_prompt(
    prompt: list[int], bias: Mapping[int, float], xtc_top_k: int, count_tokens: Callable[[], int]
) -> None:
    """What only the model and its tokenizer can tell. `count_tokens` is slow."""
    _require(bool(prompt), "the prompt must not be empty")
    _require(_is_list_of(prompt, int), "the prompt must be one string")
    if not bias and not xtc_top_k:
        return
    vocabulary = count_tokens()
    for token in bias:
        _require(0 <= token < vocabulary, f"logit_bias has token {token}, outside the vocabulary")
    _require(xtc_top_k < vocabulary, f"with XTC, top_k must be below {vocabulary}")


def logprob_entry(token: int, text: str, logprob: float) -> dict[str, Any]:
    """JSON has no infinity or NaN. OpenAI's clients know -9999 as a token that cannot be drawn."""
    return {"id": token, "token": text, "logprob": logprob if isfinite(logprob) else -9999.0}


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise BadRequest(message)


def _is_list_of(value: object, kind: type) -> bool:
    return isinstance(value, list) and all(isinstance(item, kind) for item in value)
