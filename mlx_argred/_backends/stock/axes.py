"""The steps from which the stock backend builds its reductions, with and without known shapes."""

from collections.abc import Callable
from math import prod
from typing import NamedTuple

import mlx.core as mx

from ..._core.mlx_quirks import guarded, without_overlap
from ..._transforms.gather import as_rows

_Reduce = Callable[..., mx.array]

# MLX adds a row's elements in turn, so its error grows with the length. Blocks of this many keep
# that of a float32 sum within 1e-5.
_BLOCK = 64


def widest_float() -> mx.Dtype:
    return mx.float64 if mx.default_device().type is mx.cpu else mx.float32


class Axes(NamedTuple):
    """Reduces `axes` of arrays whose shapes are final. Results keep those axes, with length 1."""

    axes: tuple[int, ...]

    def rows(self, a: mx.array) -> mx.array:
        return as_rows(a, self.axes)

    def constant(self, value: int, like: mx.array) -> mx.array:
        return mx.array(float(value), like.dtype)

    def readable(self, a: mx.array) -> mx.array:
        return without_overlap(a)

    def checked(self, a: mx.array, refuse_empty: bool) -> mx.array:
        return a

    def padded(self, a: mx.array, neutral: int) -> mx.array:
        return a

    def length(self, a: mx.array) -> mx.array:
        return mx.array(float(prod(a.shape[axis] for axis in self.axes)), widest_float())

    def apply(self, reduce: _Reduce, a: mx.array, neutral: int | None = None) -> mx.array:
        """`neutral` is the number that changes no result. None says that a repeat changes none."""
        return reduce(a, self.axes, True)

    def total(self, a: mx.array) -> mx.array:
        if a.dtype == mx.float32 and prod(a.shape[axis] for axis in self.axes) > _BLOCK:
            for axis in sorted(self.axes, key=lambda axis: -a.shape[axis]):
                while a.shape[axis] > 2 * _BLOCK:
                    a = in_blocks(mx.sum, a, axis, _BLOCK)
                a = mx.sum(a, axis, True)
        return self.apply(mx.sum, a)


class ShapelessAxes(Axes):
    """The same in a shapeless trace, which replays its graph on any later shape.

    MLX drops a reduction over one element from the trace, and crashes if a replayed one meets a
    single element. So each axis is lengthened first. Under vmap MLX also fixes the shape that a
    scalar broadcasts to, so constants are made from the data.
    """

    def constant(self, value: int, like: mx.array) -> mx.array:
        like = mx.stop_gradient(like)
        never = mx.less(like, like)
        result, one = never.astype(like.dtype), mx.logical_not(never).astype(like.dtype)
        for digit in f"{value:b}":
            result = result + result + one if digit == "1" else result + result
        return result

    def readable(self, a: mx.array) -> mx.array:
        return a  # lengthening copies it

    def checked(self, a: mx.array, refuse_empty: bool) -> mx.array:
        for axis in self.axes:
            a = mx.swapaxes(guarded(mx.swapaxes(a, axis, -1), refuse_empty), axis, -1)
        return a

    def padded(self, a: mx.array, neutral: int) -> mx.array:
        for axis in self.axes:
            slab = mx.any(mx.concatenate([mx.stop_gradient(a)] * 2, axis), axis, True)
            a = mx.concatenate([a, *[self.constant(neutral, slab.astype(a.dtype))] * 2], axis)
        return a

    def length(self, a: mx.array) -> mx.array:
        return self.total(self.constant(1, a).astype(widest_float()))

    def apply(self, reduce: _Reduce, a: mx.array, neutral: int | None = None) -> mx.array:
        if neutral is not None:
            a = self.padded(a, neutral)
        elif self.axes:
            a = mx.concatenate([a, a], self.axes[0])
        return reduce(a, self.axes, True)

    def total(self, a: mx.array) -> mx.array:
        wide = a.astype(widest_float()) if a.dtype == mx.float32 else a
        return self.apply(mx.sum, wide, 0).astype(a.dtype)


def in_blocks(reduce: _Reduce, a: mx.array, axis: int, size: int) -> mx.array:
    """Shortens `axis` to about 1 / `size` of its length, by reducing `size` elements at a time."""
    whole = a.shape[axis] - a.shape[axis] % size
    head, tail = mx.split(a, [whole], axis)
    # MLX is fastest when it reduces distant elements into neighbouring results.
    blocks = reduce(mx.unflatten(head, axis, (size, -1)), axis)
    return mx.concatenate([blocks, reduce(tail, axis, True)], axis) if tail.size else blocks
