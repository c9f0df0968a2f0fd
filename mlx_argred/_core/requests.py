"""What a public op asks of a backend, once its arguments are checked."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal, NamedTuple, Protocol

import mlx.core as mx

Stream = mx.Stream | mx.ThreadLocalStream | mx.Device | mx.DeviceType | None
Shape = tuple[int, ...]

# The shape and dtype of each result, by the name that kernels know it by.
Outputs = dict[str, tuple[Shape, mx.Dtype]]

# MLX's own limit on the length of an axis.
MAX_LENGTH = 2**31 - 1

# The sampler's settings, in the order in which a draw takes them.
SETTINGS = {"temperature": mx.float32, "top_k": mx.int32, "top_p": mx.float32, "min_p": mx.float32}

# And those of `penalize`, with the penalties in the order in which they apply.
PENALTIES = ("repetition", "presence", "frequency")
PENALTY_SETTINGS = dict.fromkeys(PENALTIES, mx.float32) | {
    f"{p}_window": mx.int32 for p in PENALTIES
}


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
    decoding: bool = False  # the input is a decoding loop's logits, which have their own GPU plan

    def outputs(self, shape: Shape, dtype: mx.Dtype) -> Outputs:
        return _choices(_reduced_shape(shape, self.axes, self.keepdims), dtype, self.with_values)


class TopK(NamedTuple):
    """A search for the `k` best elements over `axes`. They take the place of the first of those.

    `with_lengths`, it has one axis, and its function also takes an int32 array of the kept shape.
    """

    axes: tuple[int, ...]
    k: int
    largest: bool
    ties_last: bool
    with_values: bool
    skip_nan: bool = False
    sorted: bool = True
    with_lengths: bool = False

    def outputs(self, shape: Shape, dtype: mx.Dtype) -> Outputs:
        kept, place = _reduced_shape(shape, self.axes, keepdims=False), self.axes[0]
        return _choices((*kept[:place], self.k, *kept[place:]), dtype, self.with_values)


class Reduction(NamedTuple):
    """A reduction without indices over the sorted `axes`, which may be empty or hold no element."""

    op: str  # a key of REDUCE_OPS
    axes: tuple[int, ...]
    keepdims: bool
    dtype: mx.Dtype  # of the result
    decoding: bool = False  # as in ArgReduction

    def outputs(self, shape: Shape, dtype: mx.Dtype) -> Outputs:
        return {"results": (_reduced_shape(shape, self.axes, self.keepdims), self.dtype)}


class Sampling(NamedTuple):
    """A draw of one token from each row of float logits, whose tokens are on the last axis.

    After the logits, its function takes one key or a key a row, and then each of SETTINGS: a
    number, or an array with one value a row.
    """

    rows_a_key: int  # consecutive rows that share a key, and so need their position in the seed
    key_is_global: bool  # it comes from mx.random.state, so it is normally on the device already
    with_logprobs: bool
    filter_first: bool  # as mlx-lm: top-p and min-p weigh the whole row at temperature 1
    min_tokens: int  # that min-p must leave, later ties first: at most top-k

    def outputs(self, shape: Shape, dtype: mx.Dtype) -> Outputs:
        tokens: Outputs = {"tokens": (shape[:-1], mx.uint32)}
        return {**tokens, "logprobs": (shape[:-1], mx.float32)} if self.with_logprobs else tokens


class Routing(NamedTuple):
    """A choice of `k` experts along the last axis of float logits, and their weights.

    Its function also takes the bias, if there is one. The fields from `choice_dtype` on are not
    `route`'s: they are the habits of mlx-lm's routers.
    """

    k: int
    # "chosen_softmax" chooses by the logits, and weighs by a softmax of the chosen ones. It needs
    # `normalize`, and takes no bias or groups.
    score: Literal["softmax", "sigmoid", "chosen_softmax"] | None
    dtype: mx.Dtype  # of the weights. The three dtypes below are each this or float32.
    score_dtype: mx.Dtype = mx.float32
    bias: mx.Dtype | None = None
    bias_per_row: bool = False  # it broadcasts to the logits, as under vmap
    groups: int = 1
    keep_groups: int = 1
    normalize: bool = False
    scale: float = 1.0
    ties_last: bool = False
    group_ties_last: bool = False
    choice_dtype: mx.Dtype = mx.float32  # of the biased scores and the groups' merits
    step_dtype: mx.Dtype = mx.float32  # of each step from the chosen scores to the weights
    run: int = 1  # a GPU adds this many chosen scores in such steps, and those sums in float32
    epsilon: float = 0.0  # is added to that sum
    worst_first: bool = False
    groups_by_best: bool = False  # a group's merit is its best alone
    drops_to_zero: bool = False  # the experts of a dropped group still compete, at 0

    def outputs(self, shape: Shape, dtype: mx.Dtype) -> Outputs:
        chosen = (*shape[:-1], self.k)
        return {"experts": (chosen, mx.uint32), "weights": (chosen, self.dtype)}


Search = ArgReduction | TopK
Request = Search | Reduction | Sampling | Routing

# Takes a request's input and any further arguments, and gives its outputs in order.
Function = Callable[..., list[mx.array]]
Prepare = Callable[[Request, Shape, mx.Dtype, Stream], Function]


class Backend(Protocol):
    name: str
    replays: bool  # whether its graphs are worth recording, and safe to

    def prepare(self, request: Request, shape: Shape, dtype: mx.Dtype, stream: Stream) -> Function:
        """A lazy function for inputs of this shape and dtype.

        It follows every MLX transform, and serves only the thread that asked for it.
        """


def on_stream(stream: Stream) -> AbstractContextManager[object]:
    """A context for a result that is made of several ops."""
    return nullcontext() if stream is None else mx.stream(stream)


def settled(stream: Stream) -> Stream:
    """The stream that this means now. A transform's rule may run under another default."""
    return mx.default_stream(mx.default_device()) if stream is None else stream


def with_numbers(numbers: Iterable[float | None], others: Iterable[Any]) -> list[Any]:
    """`numbers`, with the next of `others` in place of each None."""
    rest = iter(others)
    return [next(rest) if number is None else number for number in numbers]


def kept_axes(axes: tuple[int, ...], ndim: int) -> tuple[int, ...]:
    return tuple(axis for axis in range(ndim) if axis not in axes)


def _reduced_shape(shape: Shape, axes: tuple[int, ...], keepdims: bool) -> Shape:
    if keepdims:
        return tuple([1 if axis in axes else size for axis, size in enumerate(shape)])
    return tuple([size for axis, size in enumerate(shape) if axis not in axes])


def _choices(shape: Shape, dtype: mx.Dtype, with_values: bool) -> Outputs:
    indices: Outputs = {"indices": (shape, mx.uint32)}
    return {**indices, "values": (shape, dtype)} if with_values else indices
