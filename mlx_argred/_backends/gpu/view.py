"""The view of an input that kernels read: kept axes first, reduced axes last, no unit axes."""

from math import prod

import mlx.core as mx

from ..._core.mlx_quirks import MAX_KERNEL_RANK
from ..._core.requests import MAX_LENGTH, Shape, Stream
from .planning import PACK_BYTES, Problem


class View:
    """For inputs of one shape. Without unit axes, (n,), (1, n) and (1, 1, n) share a kernel."""

    def __init__(
        self, shape: Shape, dtype: mx.Dtype, axes: tuple[int, ...], realign: bool = False
    ) -> None:
        self.input_shape, self.dtype, self._realign = shape, dtype, realign
        kept: list[int] = []
        reduced: list[int] = []
        for axis, size in enumerate(shape):
            if size > 1:
                (reduced if axis in axes else kept).append(axis)
        # Kernels count a row in 31 bits. Axes beyond that stay apart until the merge launch.
        self.parts = 1
        while prod(reduced_sizes := [shape[axis] for axis in reduced] or [1]) > MAX_LENGTH:
            kept.append(min(reduced, key=shape.__getitem__))
            reduced.remove(kept[-1])
            self.parts *= shape[kept[-1]]
        kept_sizes = [shape[axis] for axis in kept] or [1]
        self.outputs, self.length = prod(kept_sizes), prod(reduced_sizes)

        self._transposed: list[int] | None = None
        inner, run = self.outputs, self.length
        if (order := kept + reduced) != sorted(order):
            self._transposed = [axis for axis, size in enumerate(shape) if size == 1] + order
            # In a contiguous input: the size of the last run of kept axes, and what lies behind it.
            last = max(kept)
            start = max((axis + 1 for axis in reduced if axis < last), default=0)
            inner, run = prod(shape[start : last + 1]), prod(shape[last + 1 :])
        if len(kept_sizes) + len(reduced_sizes) > MAX_KERNEL_RANK:
            kept_sizes, reduced_sizes, run = [self.outputs], [self.length], self.length
        self._shape = (*kept_sizes, *reduced_sizes)
        self.macros = (("KEPT_RANK", len(kept_sizes)), ("REDUCED_RANK", len(reduced_sizes)))

        # What a contiguous input poses. Its columns are those of argred_has_columns.
        if run == 1 or (run < self.length and run * dtype.size < PACK_BYTES):
            self.problem = Problem(self.outputs, self.length, inner, dtype.size)
        else:
            self.problem = Problem(self.outputs, self.length, 1, dtype.size, self.length // run)

    def keep_unit_axes(self) -> None:
        """Reads an input whose last axis alone is reduced as it is, with no reshape."""
        self._shape, self._transposed = self.input_shape, None
        self.macros = (("KEPT_RANK", len(self._shape) - 1), ("REDUCED_RANK", 1))

    def of(self, a: mx.array, stream: Stream) -> mx.array:
        """Copies nothing, unless the input has too many axes or must be realigned."""
        if self._transposed:
            a = mx.transpose(a, self._transposed, stream=stream)
        if self._transposed or self.input_shape != self._shape:
            a = mx.reshape(a, self._shape, stream=stream)
        if self._realign:  # unlike an elementwise op, this cannot take over the input's buffer
            a = mx.split(mx.concatenate([a, a], stream=stream), 2, stream=stream)[0]
        return a
