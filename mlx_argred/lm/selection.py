"""The selection of sparse attention on our top-k. The method that selects stays mlx-lm's own."""

import ast
from inspect import getsource
from textwrap import dedent
from types import FunctionType, SimpleNamespace
from typing import Any, NamedTuple

import mlx.core as mx

from ..topk import argtopk
from .models import Method, proved
from .probe import dtype_of, noise

_WHAT = "The selection for sparse attention"


def with_globals(function: Any, **names: Any) -> Method:
    """`function`, seeing these in place of its module's names. Its code is the same object."""
    namespace = function.__globals__ | names
    twin = FunctionType(
        function.__code__, namespace, None, function.__defaults__, function.__closure__
    )
    twin.__kwdefaults__ = function.__kwdefaults__
    return twin


class Selection(NamedTuple):
    """The swap for a method that takes one end of an `mx.argpartition`."""

    k: str  # the attribute that says how many
    largest: bool
    method: str = "__call__"

    def replacement(self, original: Method) -> Method:
        return with_globals(original, mx=SimpleNamespace(**vars(mx) | {"argpartition": _Partition}))

    def is_trusted(self, original: Method, module: Any) -> bool:
        k = getattr(module, self.k, None)
        if not isinstance(k, int) or k < 1 or not proved(original, _WHAT, _check_uses, original):
            return False
        return _is_proved(dtype_of(module), 1, 3 * k, k, self.largest)


def _check_uses(method: Method) -> bool:
    """A `_Partition` is no array, so the method must do nothing with one but index it."""
    nodes = list(ast.walk(ast.parse(dedent(getsource(method)))))
    uses = {node for node in nodes if getattr(node, "attr", None) == "argpartition"}
    indexed = {getattr(node.value, "func", None) for node in nodes if type(node) is ast.Subscript}
    if not uses or uses - indexed:
        raise ValueError("it does not just take a slice of mx.argpartition")
    return True


class _Partition:
    """A call of `mx.argpartition`, which is made only if more than its chosen end is taken.

    Every layer of every decoding step makes one, so it builds no graph of its own.
    """

    def __init__(self, a: mx.array, kth: int, axis: int | None = -1, **options: Any) -> None:
        self._call = a, kth, axis, options

    def __getitem__(self, index: Any) -> mx.array:
        a, kth, axis, options = self._call
        k, end = (-kth, slice(kth, None)) if kth < 0 else (kth + 1, slice(kth + 1))
        is_end = (
            type(index) is tuple and len(index) == 2 and index[0] is ... and type(index[1]) is slice
        )
        if is_end and index[1] == end and axis == -1 and not options and (size := a.size):
            length = a.shape[-1]
            if k < length and _is_proved(a.dtype, size // length, length, k, kth < 0):
                return _chosen(a, k, kth < 0)
        return mx.argpartition(a, kth, axis, **options)[index]


def _chosen(a: mx.array, k: int, largest: bool) -> mx.array:
    """MLX's order is ascending and stable, with NaN at its end."""
    if largest:
        return argtopk(a, k, ties="last", sorted=False)
    return argtopk(a, k, largest=False, skip_nan=True, sorted=False)


def _is_proved(dtype: mx.Dtype, rows: int, length: int, k: int, largest: bool) -> bool:
    """Plans change with the sizes, so each doubling of one is probed."""
    rows = max(rows, 4)
    key = dtype, rows.bit_length(), length.bit_length(), k.bit_length(), largest
    return bool(proved(key, _WHAT, _prove, dtype, rows, length, k, largest))


def _prove(dtype: mx.Dtype, rows: int, length: int, k: int, largest: bool) -> bool | None:
    """Rows of noise, of ties and of either mask."""
    scores = noise((1, length), 0)
    masked = mx.where(scores > 2, scores, -mx.inf)
    kinds = mx.concatenate([scores, mx.round(scores), masked, -masked]).astype(dtype)
    stock = mx.argpartition(kinds, -k if largest else k - 1)
    stock = mx.sort(stock[:, -k:] if largest else stock[:, :k])
    kind_of_row = mx.arange(rows) % len(kinds)
    ours = _chosen(kinds[kind_of_row], k, largest)
    return bool(mx.array_equal(mx.sort(ours[-4:]), stock[kind_of_row[-4:]])) or None
