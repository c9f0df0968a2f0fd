"""Turns a draw of tokens and its plan into launches."""

from typing import Any

import mlx.core as mx

from ...._core.mlx_quirks import carrier
from ...._core.requests import SETTINGS, Function, Order, Outputs, Sampling, Stream
from ..inputs import RowSettings, SmallInputs
from ..kernels import Kernels, Launch
from ..launch import CARRIER, order_macros, wrapped_grid
from ..planning import TEAM_THREADS, THREADS, ceil_div
from ..source import constant, settings_of
from ..view import View
from .plan import TILE_LENGTH, SamplingPlan

_settings = settings_of("sampling/settings.h")
_PLAIN_STATS = constant("sampling/sampler.h", "PLAIN_MASS")  # those before it need no logprobs
_ROW_SETTINGS = RowSettings(SETTINGS)


def prepare_sampling(
    kernels: Kernels,
    plan: SamplingPlan,
    view: View,
    request: Sampling,
    small: SmallInputs,
    stream: Stream,
) -> Function:
    """A function that draws from any logits that `view` fits."""
    *earlier, last = _launches(kernels, plan, view, request, stream)

    def run(logits: mx.array, key: mx.array, *settings: Any) -> list[mx.array]:
        bits, arrays = _ROW_SETTINGS.split(settings, small)
        fields = _settings(
            **bits,
            min_tokens=request.min_tokens,
            filter_first=int(request.filter_first),
            shared_key=int(key.ndim == 1),
            rows_a_key=request.rows_a_key,
        )
        key = small.of(key, may_be_on_host=not request.key_is_global)
        inputs = [carrier(fields, stream), view.of(logits, stream), key, *arrays]
        for launch in earlier:
            inputs += launch(inputs=inputs)
        return last(inputs=inputs)

    return run


def _launches(
    kernels: Kernels, plan: SamplingPlan, view: View, request: Sampling, stream: Stream
) -> list[Launch]:
    macros = (
        *order_macros(view.dtype, Order(largest=True)),
        *view.macros,
        ("COUNT", f"uint{plan.count_bits}_t"),
        ("LOGPROBS", int(request.with_logprobs)),
    )
    inputs = (CARRIER, ("x", view.dtype), ("key", mx.uint32), *_ROW_SETTINGS.parameters)
    results, teams = request.outputs(view.input_shape, view.dtype), TEAM_THREADS // plan.lanes

    def in_teams(body: str, outputs: Outputs, groups: int) -> Launch:
        grid = wrapped_grid(groups, 1, plan.max_groups)
        return kernels.launch((body,), macros, inputs, outputs, grid, (plan.lanes, teams), stream)

    if not plan.threads:
        return [in_teams("sampling/short_rows.metal", results, ceil_div(view.outputs, teams))]
    groups = ceil_div(view.length, TILE_LENGTH * teams)
    tiles = (view.outputs, groups * teams)
    stats: Outputs = {
        "best": (tiles, view.dtype),
        "stats": ((*tiles, _PLAIN_STATS + request.with_logprobs), mx.float32),
    }
    items = 7 if plan.threads > THREADS else 5  # room for the tokens of ARGRED_LISTED_K
    draw = kernels.launch(
        ("sampling/sample.metal",),
        (*macros, ("THREADS", plan.threads), ("ITEMS", items), ("MAX_TILES", plan.max_tiles)),
        (*inputs, ("best", view.dtype), ("stats", mx.float32)),
        results,
        wrapped_grid(view.outputs, 1, plan.max_groups),
        (plan.threads, 1),
        stream,
    )
    return [in_teams("sampling/tile_stats.metal", stats, view.outputs * groups), draw]
