"""The sampler. Only top-p without top-k, a top-k for each row, or `min_tokens` sort a whole row."""

from typing import Any

import mlx.core as mx

from ..._core.requests import Sampling
from ..._transforms.rules import after_key
from .axes import Axes
from .noise import gumbel, seeds
from .search import best_k

_Setting = Any  # a number, or an array with a last axis of length 1


def draw(request: Sampling, logits: mx.array, key: mx.array, *settings: Any) -> mx.array:
    temperature, top_k, top_p, min_p = (
        mx.stop_gradient(value)[..., None] if isinstance(value, mx.array) else value
        for value in settings
    )
    logits = mx.stop_gradient(logits)
    logits = logits if logits.dtype == mx.float64 else logits.astype(mx.float32)
    if _is(temperature, 0) or logits.shape[-1] == 1:
        return after_key([mx.argmax(logits, -1)], key, None)[0]

    # The candidates are a row's top k, best first, or else the whole row.
    length = logits.shape[-1]
    if isinstance(top_k, int) and 0 < top_k < length and request.min_tokens == 1:
        tokens, top_k = best_k(logits, top_k), 0
        values = ranked = mx.take_along_axis(logits, tokens, -1)
        best = mx.zeros_like(tokens[..., :1])
    else:
        tokens, values = mx.arange(length, dtype=mx.uint32), logits
        ranked, best = mx.flip(mx.sort(logits, -1), -1), mx.argmax(logits, -1, True)
    peak = mx.take_along_axis(values, best, -1)

    def exponents(a: mx.array) -> mx.array:
        """Of the masses that top-p and min-p weigh."""
        return _tempered(a, peak, 1.0 if request.filter_first else temperature)

    kept, allowed = None, mx.array(True)
    if not _is(top_k, 0):
        kept = mx.where(mx.array(top_k) > 0, mx.minimum(top_k, length), length)
        allowed = _among_best(values, ranked, kept)
    if not _is(min_p, 0):
        spared = mx.array(False)
        if request.min_tokens > 1:
            spared = _among_best(values, ranked, mx.array(min(request.min_tokens, length)), True)
        allowed = mx.where(exponents(values) >= mx.log(mx.maximum(min_p, 0.0)), allowed, spared)
    if not _is(top_p, 1):
        weights = mx.exp(exponents(ranked))
        if kept is not None and not request.filter_first:
            weights = weights * (mx.arange(length) < kept)
        # Adding from the small end keeps the tail's mass, which a running float32 sum would drop.
        from_here = mx.cumsum(weights, -1, reverse=True)
        total = from_here[..., :1]
        if request.filter_first and values is not logits:
            total = Axes((logits.ndim - 1,)).total(mx.exp(exponents(logits)))
        inside = mx.sum(from_here[..., :1] - from_here < top_p * total, -1, True)
        floor = mx.take_along_axis(ranked, mx.maximum(inside - 1, 0), -1)
        allowed = mx.logical_and(allowed, values >= mx.where(mx.array(top_p) >= 1, -mx.inf, floor))

    noise = gumbel(seeds(key, logits.shape[:-1], request.rows_a_key), tokens)
    scores = _tempered(values, peak, temperature) + noise
    drawn = mx.argmax(mx.where(allowed, scores, -mx.inf) if allowed.ndim else scores, -1, True)
    for valid in (mx.isfinite(peak), temperature > 0, top_p > 0, min_p <= 1):
        drawn = drawn if valid is True else mx.where(valid, drawn, best)
    return mx.squeeze(drawn if values is logits else mx.take_along_axis(tokens, drawn, -1), -1)


def _is(setting: _Setting, number: float) -> bool:
    return not isinstance(setting, mx.array) and bool(setting == number)


def _tempered(values: mx.array, peak: mx.array, temperature: _Setting) -> mx.array:
    if not isinstance(temperature, mx.array) and temperature <= 2.0**64:
        return mx.divide((values - peak).astype(mx.float32), temperature)
    # Scaling first keeps the difference finite, and a finite divisor keeps -inf from becoming NaN.
    gain = mx.where(mx.array(temperature) > 2.0**64, 2.0**-64, 1.0)
    return (values * gain - peak * gain).astype(mx.float32) / mx.minimum(
        temperature * gain, 2.0**120
    )


def _among_best(
    values: mx.array, ranked: mx.array, k: mx.array, ties_last: bool = False
) -> mx.array:
    """Whether each of `values` is one of the best `k`. `ranked` is the same values, best first."""
    kth = mx.take_along_axis(ranked, mx.broadcast_to(k - 1, (*ranked.shape[:-1], 1)), -1)
    above, tied = values > kth, values == kth
    wanted = mx.cumsum(tied, -1, reverse=ties_last) <= k - mx.sum(above, -1, True)
    return mx.where(tied, wanted, above)
