"""A backend for code without transform rules, which keeps the cost of a call low."""

import threading
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import TypeVar

import mlx.core as mx

from .base import Draw, Fold, Function, Prepare, PrepareDraw, Request, Sampling, Shape, Stream, TopK
from .sampling_rules import no_tokens, with_sampling_rules
from .transforms import empty_results, is_empty, with_rules

# Bounded, because a length that grows with every token never repeats.
CACHED_FUNCTIONS = 256

_Input = TypeVar("_Input")
_Request = TypeVar("_Request")
_Run = Callable[[_Input], list[mx.array]]
_Prepare = Callable[[Shape, mx.Dtype, _Request, Stream], _Run[_Input]]


class ReplaySampler(threading.local):
    """Adds the rules to the draws that `bare_draw` prepares for logits that are not empty.

    Each thread has its own functions, because MLX forgets a deleted one only in the thread that
    called it last.
    """

    def __init__(self, bare_draw: PrepareDraw) -> None:
        self._bare_draw = bare_draw
        self._draws = lru_cache(CACHED_FUNCTIONS)(self._make_draw)

    def prepare_draw(
        self, shape: Shape, dtype: mx.Dtype, request: Sampling, stream: Stream
    ) -> Draw:
        return self._draws(shape, dtype, request, stream)

    def _make_draw(self, shape: Shape, dtype: mx.Dtype, request: Sampling, stream: Stream) -> Draw:
        run: Draw = partial(no_tokens, request, stream)
        if 0 not in shape:
            run = self._bare_draw(shape, dtype, request, stream)
        return _replayed(run, partial(with_sampling_rules, request, stream), self._draws)


class ReplayBackend(ReplaySampler):
    """Does the same for the functions of `bare`, whose inputs and results are not empty."""

    def __init__(self, name: str, bare: Prepare, bare_draw: PrepareDraw) -> None:
        super().__init__(bare_draw)
        self.name = name
        self._bare = bare
        self._functions = lru_cache(CACHED_FUNCTIONS)(self._make_function)

    def prepare(self, shape: Shape, dtype: mx.Dtype, request: Request, stream: Stream) -> Function:
        return self._functions(shape, dtype, request, stream)

    def _make_function(
        self, shape: Shape, dtype: mx.Dtype, request: Request, stream: Stream
    ) -> Function:
        if _result_is_input(shape, request):  # the rules for a single result take less time
            request = Fold("max", (), keepdims=True)
        run: Function = partial(empty_results, request, stream)
        if not is_empty(shape, request):
            run = self._bare(shape, dtype, request, stream)
        return _replayed(run, partial(with_rules, request, stream), self._functions)


def _result_is_input(shape: Shape, request: Request) -> bool:
    if not isinstance(request, TopK) or not request.only_values:
        return False
    return request.k == 1 and request.result_shape(shape) == shape


def _replayed(
    bare: _Run[_Input],
    add_rules: Callable[[_Run[_Input], _Prepare[_Request, _Input]], _Run[_Input]],
    prepare: _Prepare[_Request, _Input],
) -> _Run[_Input]:
    """`bare` with rules, which reach their other requests through `prepare`.

    `mx.compile` replays a recorded graph faster than Python builds it. Under any transform the
    tracer makes it step aside, so that graph needs no rules. Stepping aside takes 4 us, so the call
    after one that needed a rule goes around it.
    """
    needed_rule = False

    def again(shape: Shape, dtype: mx.Dtype, request: _Request, stream: Stream) -> _Run[_Input]:
        nonlocal needed_rule
        needed_rule = True
        return prepare(shape, dtype, request, stream)

    ruled = add_rules(bare, again)
    constant, tracer = mx.array(0), always_traced()
    replay = mx.compile(lambda a, probe, _: (bare if _is_placeholder(probe) else ruled)(a))

    def run(a: _Input) -> list[mx.array]:
        nonlocal needed_rule
        if needed_rule:
            needed_rule = False
            return ruled(a)
        results: list[mx.array] = replay(a, constant, tracer)
        return results

    return run


@cache
def always_traced() -> mx.array:
    """An array that counts as traced whenever any transform is tracing. It is never evaluated.

    A transform takes that mark off all that its results depend on. So a real input may lack it
    after an inner gradient, and a result that was left behind keeps it.
    """
    unused: list[mx.array] = []

    def identity(a: mx.array) -> mx.array:
        unused.append(mx.stop_gradient(a, stream=mx.cpu))
        return a

    mx.vmap(identity)(mx.array([0]))
    return unused[0]


def _is_placeholder(probe: mx.array) -> bool:
    """Whether `mx.compile` has put a placeholder in place of a constant, to record a graph."""
    try:
        probe.item()
    except ValueError:
        return True
    return False
