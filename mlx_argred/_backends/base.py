"""What ops ask of a backend."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol

import mlx.core as mx

Stream = mx.Stream | mx.ThreadLocalStream | mx.Device | mx.DeviceType | None
Shape = tuple[int, ...]

# MLX's own limit on the length of an axis.
MAX_LENGTH = 2**31 - 1


class Order(NamedTuple):
    """Which element is best. NaN beats every number, unless it is skipped."""

    largest: bool
    skip_nan: bool = False


class ArgReduction(NamedTuple):
    """A search for the best element. Its index counts over the sorted `axes` in row-major order."""

    axes: tuple[int, ...]
    keepdims: bool
    order: Order
    with_values: bool
    host_bound: bool = False  # the caller's loop waits for the host sooner than for the device

    def result_shape(self, shape: Shape) -> Shape:
        return _reduced_shape(shape, self.axes, self.keepdims)


class TopK(NamedTuple):
    """A search for the `k` best elements over `axes`. They take the place of the first of those."""

    axes: tuple[int, ...]
    k: int
    largest: bool
    ties_last: bool
    with_values: bool
    only_values: bool = False  # the caller takes the last result, so the indices may be left out

    def result_shape(self, shape: Shape) -> Shape:
        kept = [shape[axis] for axis in kept_axes(self.axes, len(shape))]
        return (*kept[: self.axes[0]], self.k, *kept[self.axes[0] :])


Search = ArgReduction | TopK

FoldOp = Literal["sum", "prod", "mean", "max", "min", "maxabs", "any", "all", "logsumexp"]


class Fold(NamedTuple):
    """A reduction without indices over the sorted `axes`, which may be empty or hold no element."""

    op: FoldOp
    axes: tuple[int, ...]
    keepdims: bool

    def result_shape(self, shape: Shape) -> Shape:
        return _reduced_shape(shape, self.axes, self.keepdims)


# Whatever takes one array.
Request = Search | Fold


# Of temperature, top-k, top-p and min-p.
SETTING_DTYPES = (mx.float32, mx.int32, mx.float32, mx.float32)


class Sampling(NamedTuple):
    """A draw of one token from each row of logits."""

    settings: tuple[float | None, ...]  # those four, with None for an array with a value a row
    rows_a_key: int  # consecutive rows that share a key, and so need their position in the seed
    key_is_global: bool  # and so the output of an earlier op, but for the first call after a seed
    with_logprobs: bool
    filter_first: bool  # as mlx-lm: top-p and min-p weigh the whole row at temperature 1
    min_tokens: int  # that min-p must leave, later ties first: at most top-k


# Gives `[result]` for a fold, which over no elements is the op's identity. For a search it gives
# `[indices]` or `[indices, values]`, best first, and the indices carry no gradient.
Function = Callable[[mx.array], list[mx.array]]

# Takes float logits with the tokens last, one key or a key a row, and an array for each setting
# that is None. Gives `[tokens]` or `[tokens, logprobs]`.
Draw = Callable[[Sequence[mx.array]], list[mx.array]]

Prepare = Callable[[Shape, mx.Dtype, Request, Stream], Function]
PrepareDraw = Callable[[Shape, mx.Dtype, Sampling, Stream], Draw]


class Backend(Protocol):
    """Turns a checked request into a lazy function for inputs of one shape and dtype.

    The function follows every MLX transform, and serves the thread that asked for it.
    """

    name: str

    def prepare(
        self, shape: Shape, dtype: mx.Dtype, request: Request, stream: Stream
    ) -> Function: ...

    def prepare_draw(
        self, shape: Shape, dtype: mx.Dtype, request: Sampling, stream: Stream
    ) -> Draw: ...


def batched(request: Request, batch_axis: int) -> tuple[Request, int]:
    """`request` on an input with a new `batch_axis`, and that axis's place in the result."""
    removed = sum(axis < batch_axis for axis in request.axes)
    if isinstance(request, TopK):
        removed = max(removed - 1, 0)
    elif request.keepdims:
        removed = 0
    axes = tuple(axis + (axis >= batch_axis) for axis in request.axes)
    return request._replace(axes=axes), batch_axis - removed


def kept_axes(axes: tuple[int, ...], ndim: int) -> tuple[int, ...]:
    return tuple(axis for axis in range(ndim) if axis not in axes)


def _reduced_shape(shape: Shape, axes: tuple[int, ...], keepdims: bool) -> Shape:
    if keepdims:
        return tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return tuple(shape[axis] for axis in kept_axes(axes, len(shape)))
