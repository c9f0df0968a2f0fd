"""Describes arrays to the runtime."""

import ctypes
import enum
import itertools
import math

import mlx.core as mx
import numpy as np

from .errors import Fault

OUTPUT_ALIGNMENT = 16
# Unowned bytes around an output, so that a short overrun cannot land in another buffer.
OUTPUT_MARGIN = 256
MAX_GAPPED_AXES = 8


class Role(enum.IntEnum):
    INPUT = 0
    OUTPUT = 1
    FILLED_OUTPUT = 2


class Buffer(ctypes.Structure):
    """Mirrors `Buffer` in runtime/memory.h."""

    _fields_ = (
        ("role", ctypes.c_size_t),
        ("address", ctypes.c_size_t),
        ("begin", ctypes.c_size_t),
        ("end", ctypes.c_size_t),
        ("run", ctypes.c_size_t),
        ("axis_count", ctypes.c_size_t),
        ("axes", ctypes.c_size_t * 2 * MAX_GAPPED_AXES),
    )


def bind_input(
    x: mx.array, layout_arguments: tuple[bool, bool, bool], row_contiguous: bool
) -> list[Buffer]:
    """The buffers that MLX binds for one input: its data, in place, then its layout."""
    view = _numpy_view(x)
    if row_contiguous and not view.flags.c_contiguous:
        view = view.copy()
    if view.size < 8 and view.ctypes.data % 4:
        raise Fault("an input in constant space is misaligned: its offset must be a multiple of 4")
    views = [view]
    if view.ndim:
        layout = (
            np.array(view.shape, np.int32),
            np.array(view.strides, np.int64) // view.itemsize,
            np.array(view.ndim, np.int32),
        )
        views += itertools.compress(layout, layout_arguments)
    return [_describe(view, Role.INPUT) for view in views]


def bind_output(shape, dtype: mx.Dtype, init_value: float | None) -> tuple[mx.array, Buffer]:
    """A new array and its buffer.

    MLX's CPU allocator aligns less than Metal's, so the array is a slice of a larger one. It is
    then still aligned when a second kernel reads it.
    """
    size = math.prod(shape)
    margin = OUTPUT_MARGIN // dtype.size
    fill = mx.array(init_value or 0, mx.float32).astype(dtype)
    storage = mx.full(size + 2 * margin, fill)
    view = _numpy_view(storage)
    start = margin - view.ctypes.data % OUTPUT_ALIGNMENT // dtype.size
    owned = slice(start, start + size)
    role = Role.OUTPUT if init_value is None else Role.FILLED_OUTPUT
    return storage[owned].reshape(shape), _describe(view[owned], role)


def _numpy_view(x: mx.array) -> np.ndarray:
    """The same memory, offset and strides, in a dtype that NumPy has."""
    return np.array(x.view(mx.uint16) if x.dtype == mx.bfloat16 else x, copy=False)


def _describe(view: np.ndarray, role: Role) -> Buffer:
    address = view.ctypes.data
    begin, end = np.lib.array_utils.byte_bounds(view) if view.size else (address, address)
    run, axes = _runs(view) or (end - begin, ())
    buffer = Buffer(role, address, begin, end, run, len(axes), axes)
    buffer.keep_alive = view
    return buffer


def _runs(view: np.ndarray) -> tuple[int, tuple[tuple[int, int], ...]] | None:
    """The bytes in each gapless run of a view, and the (stride, length) axes that repeat the run.

    None if axes interleave, as they can after `as_strided`: the whole span is then readable.
    """
    run = extent = view.itemsize
    axes = []
    for stride, length in sorted(zip(map(abs, view.strides), view.shape, strict=True)):
        if stride == 0 or length <= 1:
            continue
        if stride < extent or len(axes) == MAX_GAPPED_AXES:
            return None
        if stride == run:
            run *= length
        else:
            axes.insert(0, (stride, length))
        extent += stride * (length - 1)
    return run, tuple(axes)
