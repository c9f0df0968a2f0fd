"""A model's router as one `route`, with that router's own tie rule, order and rounding."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Literal, NamedTuple

import mlx.core as mx

from .._core.requests import Function, Routing
from .._dispatch import Call, prepared
from .._transforms.scores import weights_of
from ..routing import check_bias_shape, checked_counts, prepare_routing
from .models import Method, proved
from .probe import Parts, agrees, count_experts, dtype_of, summed_in_turn

_EXPERTS = "_argred_experts"  # how many a module has, noted on it once

# From logits and a bias, or None, to experts and their weights.
Route = Callable[..., tuple[mx.array, mx.array]]


class Settings(NamedTuple):
    """What a router reads from its module, at every call."""

    k: int
    score: Any  # as in Routing, or the name of a score that a `before` step knows
    normalize: bool = False
    scale: float = 1.0
    groups: int = 1
    keep_groups: int = 1


class Habits(NamedTuple):
    """What a family's code always does."""

    # Which results have the logits' dtype. The others are float32.
    rounds: Literal["nothing", "weights", "every step"] = "nothing"
    from_the_end: bool = False  # it takes the end of an ascending order, so later ties win
    epsilon: float = 0.0
    normalizes_one: bool = True  # whether it does so for k = 1 too
    drops_to_zero: bool = True
    groups_by_best: bool = False
    # A step that stays with stock ops, whose half-precision rounding differs by device. It takes
    # the score's name, the logits and the bias, and gives scores and a bias.
    before: Callable[[Any, mx.array, Any], tuple[mx.array, Any]] | None = None


class Router(NamedTuple):
    """The swap for the `__call__` of a module that routes."""

    forward: Callable[[Method, Route], Method]  # from the original and a route to the new method
    settings: Callable[[Any], Settings]
    parts: Parts
    habits: Habits = Habits()
    method: str = "__call__"

    def replacement(self, original: Method) -> Method:
        def call(module: Any, *args: Any, **kwargs: Any) -> Any:
            if kwargs or len(args) != 1:
                return original(module, *args, **kwargs)
            return (self._proved(original, module, args[0].dtype) or original)(module, *args)

        return call

    def is_trusted(self, original: Method, module: Any) -> bool:
        with suppress(KeyError, StopIteration):  # which the proof meets again, and reports
            vars(module)[_EXPERTS] = count_experts(module[self.parts.gate])
        return self._proved(original, module, dtype_of(module)) is not None

    def _proved(self, original: Method, module: Any, dtype: mx.Dtype) -> Method | None:
        try:
            settings: Settings | None = self.settings(module)
        except AttributeError:  # as above
            settings = None
        bias = module.get(self.parts.bias)
        key = (
            original,
            settings,
            module.__dict__.get(_EXPERTS),
            dtype,
            -1 if bias is None else bias.itemsize,
        )
        return proved(key, original.__qualname__, self._prove, original, module, dtype)

    def _prove(self, original: Method, module: Any, dtype: mx.Dtype) -> Method | None:
        """If our sum of the chosen scores rounds otherwise than this device's, that is left out."""
        for weighs in (True, False):
            forward = partial(self.forward, original)
            route = _route(self.settings(module), self.habits, weighs)
            if agrees(original, forward, route, module, self.parts, dtype):
                return forward(route)
        return None


def _route(settings: Settings, habits: Habits, weighs: bool) -> Route:
    def route(logits: mx.array, bias: mx.array | None = None) -> tuple[mx.array, mx.array]:
        if habits.before:
            logits, bias = habits.before(settings.score, logits, bias)
        if bias is None:
            experts, weights = prepared(prepare, "route", logits, None)(logits)
        else:
            experts, weights = prepared(prepare, "route", logits, None, bias.shape, bias.dtype)(
                logits, bias
            )
        return experts, weights

    def prepare(call: Call, shape: Any = None, bias: mx.Dtype | None = None) -> Function:
        check_bias_shape(call.shape[-1], shape)
        request = _request(settings, habits, call.shape[-1], call.dtype, bias)
        if request.normalize and request.score != "chosen_softmax":
            run = summed_in_turn(request.step_dtype, request.k, mx.default_device().type)
            request = request._replace(run=run)
        if weighs:
            return prepare_routing(call, request)
        score = None if request.score == "chosen_softmax" else request.score
        unweighted = request._replace(
            score=score, dtype=request.score_dtype, normalize=False, scale=1.0
        )
        choose = prepare_routing(call, unweighted)

        def weigh(*arrays: mx.array) -> list[mx.array]:
            experts, chosen = choose(*arrays)
            return [experts, weights_of(chosen, request)]

        return weigh

    return route


def _request(
    settings: Settings, habits: Habits, experts: int, dtype: mx.Dtype, bias: mx.Dtype | None
) -> Routing:
    k, score, normalize, scale, groups, keep_groups = settings
    k, groups, keep_groups = checked_counts(experts, k, groups, keep_groups if groups > 1 else 1)
    steps = dtype if habits.rounds == "every step" else mx.float32
    return Routing(
        k,
        None if habits.before else score,
        mx.float32 if habits.rounds == "nothing" else dtype,
        score_dtype=steps,
        bias=bias,
        groups=groups,
        keep_groups=keep_groups,
        normalize=score == "chosen_softmax" or bool(normalize and (k > 1 or habits.normalizes_one)),
        scale=float(scale),
        ties_last=habits.from_the_end,
        group_ties_last=True,  # every family drops the first groups of an ascending order
        choice_dtype=steps if bias is None or bias == steps else mx.float32,
        step_dtype=steps,
        epsilon=habits.epsilon,
        worst_first=habits.from_the_end,
        groups_by_best=habits.groups_by_best,
        drops_to_zero=habits.drops_to_zero,
    )
