"""The cases: between them they reach every kernel body, monoid, plan and element width.

Compiling takes nearly all the time, so the cases share kernel variants where they can. Another
length, view, k, sampler setting or team size is free. Another op or dtype is a new variant.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import mlx.core as mx

from .. import argreduce, reduce
from .._backends.gpu import AnyPlan
from .._backends.gpu.reduce.plan import Plan
from .._backends.gpu.sampling.plan import SamplingPlan
from .._backends.gpu.topk.plan import TopKPlan
from ..logits import top_logprobs
from ..penalties import penalize
from ..routing import route
from ..sampling import sample, sample_with_logprobs
from ..topk import argtopk, topk_with_indices
from .inputs import (
    awkward,
    columns,
    logits,
    misaligned,
    near_one,
    odd,
    sparse,
    strided,
    tiny,
    two_rows,
)

_Results = mx.array | Sequence[mx.array]
_Bound = partial[Any]
Op = Callable[[mx.array], _Results]


class Case(NamedTuple):
    name: str
    op: Op
    input: Callable[[], mx.array]
    plan: AnyPlan | None = None  # None leaves it to the planner
    tolerance: float = 0  # relative and absolute, for float results
    reference: Op | None = None  # for an `op` that is not one of the package's


def _case(
    what: str,
    op: _Bound,
    make: Callable[[mx.Dtype, int], mx.array],
    dtype: mx.Dtype,
    length: int,
    plan: AnyPlan | None = None,
    tolerance: float = 0,
) -> Case:
    name = f"{op.func.__name__} {str(dtype).rpartition('.')[2]}: {what}"
    return Case(name, op, partial(make, dtype, length), plan, tolerance)


def _along(op: Callable[..., _Results], axis: int = -1) -> _Bound:
    return partial(op, axis=axis)


def _top(k: int, ties: Literal["first", "last"] = "first") -> _Bound:
    return partial(topk_with_indices, k=k, ties=ties)


def _unsorted(a: mx.array) -> mx.array:
    return mx.sort(argtopk(a, 700, sorted=False))


def _draw(**settings: Any) -> _Bound:
    return partial(sample_with_logprobs, **settings, key=_KEY)


_KEY = mx.random.key(7)
_F16, _BF16, _F32 = mx.float16, mx.bfloat16, mx.float32
# Two steps of a half type, and for float32 the error of adding thousands of terms in another order.
_F16_ERROR, _BF16_ERROR, F32_ERROR = 2**-9, 2**-6, 2e-4

_MAX = _along(argreduce.max_with_indices)
_NANARGMIN = _along(argreduce.nanargmin, 0)
_ARG_REDUCTIONS = [
    _case("planned short rows", _MAX, awkward, _F32, 100),
    _case("planned long rows", _MAX, awkward, _F32, 20001),
    _case("a thread a row", _MAX, awkward, _F32, 301, Plan(1, 64)),
    _case("4 lanes a row", _MAX, awkward, _F32, 301, Plan(4, 8)),
    _case("a simdgroup a row", _MAX, awkward, _F32, 1001, Plan(32, 2)),
    _case("a threadgroup a row", _MAX, awkward, _F32, 5001, Plan(256, 1)),
    _case("wrapped grid", _MAX, awkward, _F32, 1001, Plan(64, 1, max_groups=3)),
    _case("split rows", _MAX, awkward, _F32, 1001, Plan(32, 1, splits=3)),
    _case("misaligned view", _MAX, misaligned, _F32, 1001),
    _case("strided view", _MAX, strided, _F32, 1001),
    _case("under 8 elements", _MAX, tiny, _F32, 5),
    _case(
        "64-bit count", _along(argreduce.argmin), awkward, mx.int64, 999, Plan(8, 4, count_bits=64)
    ),
    # Apple's compiler has dropped one-byte loads in a grid of exactly two threadgroups.
    _case("two threadgroups", _along(argreduce.argmax), two_rows, mx.int8, 4099, Plan(256, 1)),
    _case(
        "two threadgroups",
        _along(argreduce.argmax, 0),
        columns,
        mx.uint8,
        33,
        Plan(8, 8, columns=4),
    ),
    _case("planned columns", _NANARGMIN, columns, _BF16, 100),
    _case("a thread a column", _NANARGMIN, columns, _BF16, 301, Plan(1, 32, columns=1)),
    _case("4 columns", _along(argreduce.argmax, 0), columns, mx.uint8, 301, Plan(8, 8, columns=4)),
]

_SPLIT_COLUMNS = Plan(8, 4, splits=2, columns=4, other=Plan(8, 4))
_REDUCTIONS = [
    _case("split columns", _along(reduce.sum, 0), columns, _F16, 301, _SPLIT_COLUMNS, _F16_ERROR),
    _case("rows instead", _along(reduce.sum), columns, _F16, 301, _SPLIT_COLUMNS, _F16_ERROR),
    _case("planned rows", _along(reduce.sum), awkward, mx.int8, 1001),
    _case("two threadgroups", _along(reduce.sum), two_rows, mx.int8, 4099, Plan(256, 1)),
    _case("planned rows", _along(reduce.mean), awkward, mx.int32, 1001, None, F32_ERROR),
    _case("misaligned view", _along(reduce.mean), misaligned, _BF16, 1001, None, _BF16_ERROR),
    _case("planned rows", _along(reduce.prod), near_one, _F32, 1001, None, F32_ERROR),
    _case("planned rows", _along(reduce.prod), odd, mx.uint64, 1001),
    _case("misaligned view", _along(reduce.max), misaligned, _F16, 1001),
    _case("strided view", _along(reduce.min), strided, mx.int32, 1001),
    _case("planned rows", _along(reduce.maxabs), awkward, mx.int16, 1001),
    _case("planned rows", _along(reduce.any), sparse, mx.bool_, 1001),
    _case("planned rows", _along(reduce.all), awkward, _F32, 1001),
    _case("planned long rows", _along(reduce.logsumexp), awkward, _F32, 20001, None, F32_ERROR),
]

_BOTTOM = partial(argtopk, k=300, largest=False)
_RAGGED = partial(_top(40), lengths=mx.array([3001, 0, 39, 40, 41, 1500, 9999, 7]), skip_nan=True)
_TOP_K = [
    _case("planned short rows", _top(8), awkward, _BF16, 100),
    _case("4 lanes a row", _top(16, "last"), strided, _BF16, 16, TopKPlan("short", 4, 4)),
    _case("under 8 elements", _top(3), tiny, _BF16, 5),
    _case("select, sort by counting", _top(5), awkward, _F32, 3001),
    # The rows with ties crowd a bin, which sends them on to the merge sort.
    _case("select, sort by bins or merging", _top(200), awkward, _F32, 3001),
    _case("select from a misaligned view", _top(40, "last"), misaligned, _F32, 3001),
    _case("select from a strided view", _top(40), strided, _F32, 3001),
    _case("planned tiles, large k", _top(1000), awkward, _F32, 12001),
    _case("planned merge", _top(3000), awkward, _F32, 3001),
    _case("select, then merge", _BOTTOM, awkward, mx.int64, 3001, TopKPlan("select-merge", 128, 1)),
    _case("merge", _BOTTOM, awkward, mx.int64, 700, TopKPlan("merge", 128, 1, max_groups=5)),
    _case("sort in one launch", _top(150), awkward, mx.uint8, 200, TopKPlan("merge", 32, 7)),
    _case("two threadgroups", _top(150), two_rows, mx.uint8, 200, TopKPlan("merge", 32, 7)),
    _case("select in two threadgroups", _top(40), two_rows, mx.int8, 4099),
    _case("tournament", _top(20, "last"), misaligned, _F32, 1001, TopKPlan("tournament", 32, 1)),
    _case("lengths, skipping NaN", _RAGGED, awkward, _BF16, 3001),
    Case(
        "argtopk float32: unsorted",
        _unsorted,
        partial(awkward, _F32, 3001),
        TopKPlan("unsorted", 256, 32),
    ),
]

_SETTINGS = {
    "no filter": _draw(temperature=0.8),
    "greedy": _draw(temperature=0),
    "listed top-k": _draw(top_k=40),
    "listed top-k and top-p": _draw(top_k=100, top_p=0.5),
    "long list of top-k": _draw(top_k=700, top_p=0.9),
    "unlisted top-k": _draw(top_k=400, temperature=2),
    "unlisted top-k and top-p": _draw(top_k=1100, top_p=0.5, temperature=2),
    "top-p": _draw(top_p=0.3),
    "min-p": _draw(min_p=0.05),
}
_NUCLEUS = partial(sample, top_p=0.6, key=_KEY)
_SAMPLING = [
    *(_case(what, op, logits, _BF16, 5001, None, F32_ERROR) for what, op in _SETTINGS.items()),
    *(
        _case(f"short, {what}", op, logits, _BF16, 250, None, F32_ERROR)
        for what, op in _SETTINGS.items()
        if "unlisted" not in what and "long" not in what
    ),
    _case("under 8 elements", _draw(top_p=0.9), tiny, _BF16, 5, None, F32_ERROR),
    _case("narrow teams", _NUCLEUS, logits, _F32, 5001, SamplingPlan(4, 256, max_groups=3)),
]

_HISTORY = mx.array([[(7 * row + place**2) % 40 - 1 for place in range(20)] for row in range(8)])
_PENALIZE = partial(penalize, history=_HISTORY, repetition=1.3, presence=0.5, frequency=0.25)
_LOGITS = [
    _case("planned rows", partial(top_logprobs, n=5), logits, _BF16, 100, None, F32_ERROR),
    _case("repeats and padding", _PENALIZE, logits, _BF16, 100, None, _BF16_ERROR),
]

_BIAS = mx.array([(7 * expert % 11) / 64 for expert in range(96)])
_GROUPED = partial(route, k=6, score="sigmoid", bias=_BIAS, groups=8, keep_groups=3, normalize=True)
_ROUTING = [
    _case("softmax", partial(route, k=8, ties="last"), logits, _BF16, 96, None, _BF16_ERROR),
    _case("bias and groups", _GROUPED, logits, _BF16, 96, None, _BF16_ERROR),
]

CASES = [*_ARG_REDUCTIONS, *_REDUCTIONS, *_TOP_K, *_SAMPLING, *_LOGITS, *_ROUTING]

# MLX has float64 on the CPU alone.
FLOAT64_CASES = [
    _case("rows", _MAX, awkward, mx.float64, 1001),
    _case("rows", _top(40), awkward, mx.float64, 1001),
    _case("columns", _along(reduce.sum, 0), columns, mx.float64, 301, None, 1e-10),
]
