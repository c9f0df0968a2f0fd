"""Takes from MLX what it would hand to Metal."""

from collections.abc import Callable
from typing import NamedTuple

import mlx.core as mx


class Dispatch(NamedTuple):
    source: str
    grid: tuple[int, int, int]
    threadgroup: tuple[int, int, int]
    # For each input, whether the kernel takes its shape, its strides and its ndim.
    layout_arguments: list[tuple[bool, bool, bool]]
    row_contiguous: bool


def capture(kernel: Callable, inputs: list[mx.array], **arguments) -> Dispatch:
    """The dispatch of one call. MLX builds a Metal kernel without a GPU only while exporting."""
    records = []
    mx.export_function(records.append, lambda *xs: kernel(inputs=list(xs), **arguments), *inputs)
    (state,) = (record["arguments"] for record in records if record.get("name") == "CustomKernel")

    # The fields have no names, and MLX releases differ in how many come before the grid.
    layout = next(i for i, field in enumerate(state) if isinstance(field, list))
    return Dispatch(
        source=state[1],
        grid=tuple(state[layout - 6 : layout - 3]),
        threadgroup=tuple(state[layout - 3 : layout]),
        layout_arguments=state[layout],
        row_contiguous=state[layout + 1],
    )
