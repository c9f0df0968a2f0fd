"""The drop-in for `mx.fast.metal_kernel`."""

from collections.abc import Callable

import mlx.core as mx

from .buffers import bind_input, bind_output
from .build import build
from .capture import capture
from .launch import launch

# Looked up on import, so that a test may put the checker in its place.
_real_metal_kernel = mx.fast.metal_kernel


def metal_kernel(*, version: int = 310, **definition) -> Callable[..., list[mx.array]]:
    """Like `mx.fast.metal_kernel`, but each call runs at once, on the CPU, under the checks.

    `version` is the Metal language version: 310, 320, 400 or 410.
    """
    real_kernel = _real_metal_kernel(**definition)

    def call(*, inputs, output_shapes, output_dtypes, init_value=None, stream=None, **arguments):
        inputs = [x if isinstance(x, mx.array) else mx.array(x) for x in inputs]
        dispatch = capture(
            real_kernel,
            inputs,
            output_shapes=output_shapes,
            output_dtypes=output_dtypes,
            **arguments,
        )
        library = build(dispatch.source, version)

        buffers, outputs = [], []
        for x, layout_arguments in zip(inputs, dispatch.layout_arguments, strict=True):
            buffers += bind_input(x, layout_arguments, dispatch.row_contiguous)
        for shape, dtype in zip(output_shapes, output_dtypes, strict=True):
            output, buffer = bind_output(shape, dtype, init_value)
            outputs.append(output)
            buffers.append(buffer)

        launch(library, dispatch, buffers)
        return outputs

    return call
