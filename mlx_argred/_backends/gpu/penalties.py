"""Turns `penalize` into one launch."""

from typing import Any

import mlx.core as mx

from ..._core.mlx_quirks import carrier
from ..._core.requests import PENALTY_SETTINGS, Function, Stream
from .inputs import RowSettings, SmallInputs
from .kernels import Kernels
from .launch import CARRIER, FLOAT_FORMATS, wrapped_grid
from .planning import MAX_GROUPS, THREADS, ceil_div
from .source import constant, settings_of
from .view import View

_TOKENS = constant("penalties/settings.h", "PENALTY_TOKENS")
_settings = settings_of("penalties/settings.h")
_ROW_SETTINGS = RowSettings(PENALTY_SETTINGS)

# Every threadgroup reads its row's whole history, so sorting a longer one costs less.
_MAX_PLACES = 16 * _TOKENS

# A row takes a threadgroup however short it is. With more short rows than this, most
# threads would have nothing to do, so the histories are sorted instead.
_MAX_SHORT_ROWS = 1 << 16


def prepare_penalties(
    kernels: Kernels, view: View, places: int, small: SmallInputs, stream: Stream
) -> Function | None:
    """A function of logits, their uint32 history and PENALTY_SETTINGS, where the kernel fits."""
    groups = view.outputs * ceil_div(view.length, _TOKENS)
    is_wasteful = view.length < THREADS and view.outputs > _MAX_SHORT_ROWS
    if view.dtype not in FLOAT_FORMATS or places > _MAX_PLACES or is_wasteful or groups >= 2**31:
        return None
    launch = kernels.launch(
        ("penalties/penalize.metal",),
        (
            *view.macros,
            ("BITS", f"uint{8 * view.dtype.size}_t"),
            ("FORMAT", FLOAT_FORMATS[view.dtype]),
            ("THREADS", THREADS),
        ),
        (CARRIER, ("x", view.dtype), ("history", mx.uint32), *_ROW_SETTINGS.parameters),
        {"penalized": (view.input_shape, view.dtype)},
        wrapped_grid(groups, 1, MAX_GROUPS),
        (THREADS, 1),
        stream,
    )

    def run(logits: mx.array, history: mx.array, *settings: Any) -> list[mx.array]:
        fields, arrays = _ROW_SETTINGS.split(settings, small)
        numbers = carrier(_settings(**fields, places=places), stream)
        return launch(inputs=[numbers, view.of(logits, stream), small.of(history), *arrays])

    return run
