"""Turns a routing of up to 1024 experts into one launch."""

from struct import pack, unpack

import mlx.core as mx

from ..._core.mlx_quirks import MIN_DEVICE_ELEMENTS, carrier
from ..._core.requests import Function, Order, Routing, Stream
from .kernels import Kernels
from .launch import CARRIER, FLOAT_FORMATS, order_macros, wrapped_grid
from .planning import (
    MAX_GROUPS,
    SIMD_SIZE,
    TEAM_THREADS,
    ceil_div,
    ceil_power_of_two,
    floor_power_of_two,
)
from .source import constant, settings_of
from .view import View

MAX_EXPERTS = 32 * SIMD_SIZE

_settings = settings_of("routing/settings.h")
_SCORES = {
    score: constant("routing/settings.h", f"SCORE_{(score or 'logits').upper()}")
    for score in (None, "softmax", "sigmoid", "chosen_softmax")
}


def prepare_routing(kernels: Kernels, view: View, request: Routing, stream: Stream) -> Function:
    """A function that routes any logits that `view` fits."""
    # On Metal, so short a bias must be aligned to 4 bytes.
    is_short = view.length < MIN_DEVICE_ELEMENTS
    bias_dtype = mx.float32 if request.bias is None or is_short else request.bias
    rows = TEAM_THREADS // SIMD_SIZE
    launch = kernels.launch(
        ("routing/route.metal",),
        (
            *order_macros(mx.float32, Order(largest=True)),
            *view.macros,
            ("COUNT", "uint32_t" if view.outputs < 2**31 else "uint64_t"),
            ("THREADS", TEAM_THREADS),
            ("ITEMS", max(ceil_power_of_two(ceil_div(view.length, SIMD_SIZE)), 2)),
            ("HAS_BIAS", int(request.bias is not None)),
            ("LOGITS", FLOAT_FORMATS[view.dtype]),
            ("BIAS", FLOAT_FORMATS[bias_dtype]),
            ("WEIGHTS", FLOAT_FORMATS[request.dtype]),
        ),
        (CARRIER, ("x", view.dtype), *[("bias", bias_dtype)] * (request.bias is not None)),
        request.outputs(view.input_shape, view.dtype),
        wrapped_grid(ceil_div(view.outputs, rows), 1, MAX_GROUPS),
        (SIMD_SIZE, rows),
        stream,
    )
    settings = carrier(_fields(request, view), stream)

    def run(logits: mx.array, *bias: mx.array) -> list[mx.array]:
        biases = (a.astype(bias_dtype, stream=stream) for a in bias)
        return launch(inputs=[settings, view.of(logits, stream), *biases])

    return run


def _fields(request: Routing, view: View) -> tuple[int, ...]:
    size = view.length // request.groups
    flags = "ties_last worst_first groups_by_best group_ties_last drops_to_zero normalize"
    epsilon, scale = unpack("2I", pack("2f", request.epsilon, request.scale))
    return _settings(
        **{name: int(getattr(request, name)) for name in flags.split()},
        k=request.k,
        score=_SCORES[request.score],
        groups=request.groups,
        group_size=size,
        group_lanes=floor_power_of_two(max(SIMD_SIZE // request.groups, 1)),
        group_inverse=ceil_div(1 << 20, size),
        keep_groups=request.keep_groups,
        run=request.run,
        epsilon=epsilon,
        scale=scale,
        score_format=FLOAT_FORMATS[request.score_dtype],
        choice_format=FLOAT_FORMATS[request.choice_dtype],
        step_format=FLOAT_FORMATS[request.step_dtype],
    )
