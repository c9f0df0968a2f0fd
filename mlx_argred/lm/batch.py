"""All that follows the logits in a step of batched decoding, for every row at once."""

from collections.abc import Callable, Sequence
from typing import Any

import mlx.core as mx

from .._core.requests import MAX_LENGTH, PENALTIES, SETTINGS
from ..penalties import penalize
from ..reduce import decoding_logsumexp
from ..sampling import draw
from .processors import KnownProcessor, Processor, split_known
from .sampler import GREEDY, OwnSampler, Sampler

# A history with a long window grows by this many places at a time, so its shape seldom changes.
_HISTORY_STEP = 256


class Batch:
    """The settings of a fixed set of rows as arrays, and each row's recent tokens.

    `tokens` has each row's tokens before the next step's input.
    """

    def __init__(
        self,
        samplers: Sequence[Sampler],
        processors: Sequence[Sequence[Processor]],
        tokens: Sequence[Sequence[int]],
    ) -> None:
        known, others = zip(*map(split_known, processors), strict=True)
        self.other_processors = {row: rest for row, rest in enumerate(others) if rest}
        biases: list[dict[int, float]] = [
            row["bias"].value if "bias" in row else {} for row in known
        ]
        self._bias = _bias(biases)
        self._least_vocabulary = max((max(t + 1, -t) for row in biases for t in row), default=0)
        self._penalties = _penalties(known)
        self._sampler, self._other_samplers = _shared_sampler(samplers)

        # It must be made again after this many steps, when a row outgrows the history.
        self.steps_left = MAX_LENGTH
        reaches = [
            max((p.window or MAX_LENGTH for k, p in row.items() if k in PENALTIES), default=0)
            for row in known
        ]
        longest = max(min(len(row), reach) for row, reach in zip(tokens, reaches, strict=True))
        width = min(max(reaches), longest + _HISTORY_STEP)
        if width < max(reaches):
            width -= width % _HISTORY_STEP
            self.steps_left = width - longest
        recent = [[*row[max(len(row) - width, 0) :]] for row in tokens]
        self._history = mx.array([[MAX_LENGTH] * (width - len(row)) + row for row in recent])
        self._history = self._history.astype(mx.uint32)  # as tokens are, which saves conversions

    def step(
        self, logits: mx.array, inputs: mx.array, context: Callable[[int], mx.array]
    ) -> tuple[mx.array, mx.array]:
        """The next tokens and the logprobs. `context` gives a row's tokens, with its input."""
        self.steps_left -= 1
        if self._bias:
            if logits.shape[1] < self._least_vocabulary:  # MLX would write into another row
                raise ValueError(
                    f"[mlx_argred] logit_bias has a token outside the model's {logits.shape[1]}."
                )
            places, values = self._bias
            logits = logits.at[places].add(values.astype(logits.dtype))
        if self._penalties:
            newest = inputs.astype(mx.uint32)[:, None]
            self._history = mx.concatenate([self._history[:, 1:], newest], 1)
            logits = penalize(logits, self._history, **self._penalties)

        processed = {}
        for row, processors in self.other_processors.items():
            tokens, processed[row] = context(row), logits[row : row + 1]
            for processor in processors:
                processed[row] = processor(tokens, processed[row])
        logits = _with_rows(logits, processed)

        logprobs = logits - decoding_logsumexp(logits)
        drawn = {
            row: sampler(logprobs[row : row + 1]) for row, sampler in self._other_samplers.items()
        }
        return _with_rows(self._sampler(logprobs), drawn), logprobs


def _bias(biases: list[dict[int, float]]) -> tuple[tuple[mx.array, mx.array], mx.array] | None:
    """The rows and tokens that have a bias, and its values."""
    entries = [(row, *entry) for row, bias in enumerate(biases) for entry in bias.items()]
    if not entries:
        return None
    rows, tokens, values = map(mx.array, map(list, zip(*entries, strict=True)))
    return (rows, tokens), values


def _penalties(known: Sequence[dict[str, KnownProcessor]]) -> dict[str, Any]:
    """The keywords of `penalize`."""
    keywords = {}
    for kind, off in zip(PENALTIES, (1.0, 0.0, 0.0), strict=True):
        if present := [row[kind] for row in known if kind in row]:
            values = [float(row[kind].value) if kind in row else off for row in known]
            windows = [row.get(kind, present[0]).window for row in known]
            keywords[kind] = _shared_or_array(values, mx.float32)
            keywords[f"{kind}_window"] = _shared_or_array(windows, mx.int32)
    return keywords


def _shared_sampler(samplers: Sequence[Sampler]) -> tuple[Sampler, dict[int, Sampler]]:
    """One sampler for the whole batch, and those of the rows that it cannot serve."""
    if all(sampler is samplers[0] for sampler in samplers):
        return samplers[0], {}
    own = [s if type(s) is OwnSampler and s.min_tokens == 1 else GREEDY for s in samplers]
    others = {row: sampler for row, sampler in enumerate(samplers) if sampler is not own[row]}
    if all(sampler == own[0] for sampler in own):
        return own[0], others
    columns = zip(*((s.temp, s.top_k, s.top_p, s.min_p) for s in own), strict=True)
    settings = tuple(map(_shared_or_array, columns, SETTINGS.values()))
    return lambda logprobs: draw("sample", logprobs, settings, filter_first=True)[0], others


def _shared_or_array(values: Sequence[Any], dtype: mx.Dtype) -> Any:
    return values[0] if len(set(values)) == 1 else mx.array(list(values), dtype)


def _with_rows(a: mx.array, rows: dict[int, mx.array]) -> mx.array:
    """`a` with these rows in place of its own, in a dtype that holds them all."""
    if not rows:
        return a
    pieces, start = [], 0
    for row, replacement in rows.items():
        pieces += [a[start:row]] * (start < row) + [replacement]
        start = row + 1
    return mx.concatenate(pieces + [a[start:]] * (start < len(a)))
