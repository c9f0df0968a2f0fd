"""The checks that keep a bad request away from the server's generation thread."""

from collections.abc import Mapping
from typing import Any

from .._core.dtypes import FLOAT32_MAX
from .._core.requests import MAX_LENGTH

_NUMBERS = (
    *("temperature", "top_p", "min_p", "xtc_probability", "xtc_threshold"),
    *("repetition_penalty", "presence_penalty", "frequency_penalty"),
)
_COUNTS = ("top_k", "repetition_context_size", "presence_context_size", "frequency_context_size")


class BadRequest(ValueError):
    """The client gets a 400 with this message."""


def check_body(body: Mapping[str, Any]) -> None:
    """What mlx-lm's own checks, which come first, let through."""
    for name in _NUMBERS:
        _require(abs(body.get(name, 0)) <= FLOAT32_MAX, f"{name} must be a finite float32")
    for name in _COUNTS:
        _require(body.get(name, 0) <= MAX_LENGTH, f"{name} must be at most {MAX_LENGTH}")
    if body.get("xtc_probability"):
        _require(body.get("xtc_threshold", 0) <= 0.5, "xtc_threshold must be at most 0.5")
    _require(0 <= (body.get("seed") or 0) < 2**64, "seed must be from 0 to 2^64 - 1")
    for bias in map(float, (body.get("logit_bias") or {}).values()):
        _require(bias <= FLOAT32_MAX, "logit_bias must not be NaN or above float32's range")

    stop, messages = body.get("stop") or [], body.get("messages", [])
    _require(isinstance(stop, str) or _is_list_of(stop, str), "stop must be a string or strings")
    _require(_is_list_of(messages, dict), "messages must be a list of objects")
    _require(isinstance(body.get("draft_model"), str | None), "draft_model must be a string")


def check_prompt(
    prompt: list[int], bias: Mapping[int, float], xtc_top_k: int, vocabulary: int
) -> None:
    """What only the model's tokenizer can tell."""
    _require(bool(prompt), "the prompt must not be empty")
    for token in bias:
        _require(0 <= token < vocabulary, f"logit_bias has token {token}, outside the vocabulary")
    _require(xtc_top_k < vocabulary, f"with XTC, top_k must be below {vocabulary}")


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise BadRequest(message)


def _is_list_of(value: object, kind: type) -> bool:
    return isinstance(value, list) and all(isinstance(item, kind) for item in value)
