"""What ops ask of a backend."""

from typing import NamedTuple, Protocol

import mlx.core as mx

Stream = mx.Stream | mx.ThreadLocalStream | mx.Device | mx.DeviceType | None
Shape = tuple[int, ...]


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

    def kept_axes(self, ndim: int) -> tuple[int, ...]:
        return tuple(axis for axis in range(ndim) if axis not in self.axes)

    def result_shape(self, shape: Shape) -> Shape:
        if self.keepdims:
            return tuple(1 if axis in self.axes else size for axis, size in enumerate(shape))
        return tuple(shape[axis] for axis in self.kept_axes(len(shape)))

    def batched(self, batch_axis: int) -> tuple["ArgReduction", int]:
        """This search on an input with a new `batch_axis`, and that axis's place in the result."""
        before = 0 if self.keepdims else sum(axis < batch_axis for axis in self.axes)
        axes = tuple(axis + (axis >= batch_axis) for axis in self.axes)
        return self._replace(axes=axes), batch_axis - before


class Backend(Protocol):
    """Runs checked requests lazily. Results follow every MLX transform."""

    name: str

    def arg_reduce(self, a: mx.array, reduction: ArgReduction, stream: Stream) -> list[mx.array]:
        """`[indices]`, or `[indices, values]`. The indices carry no gradient."""
        ...
