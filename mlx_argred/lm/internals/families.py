"""The table of mlx-lm's routers and sparse-attention selections, by module and class."""

from collections.abc import Callable
from typing import Any

import mlx.core as mx
import mlx.nn as nn

from ..models import Method, Swap
from ..probe import Parts
from ..routers import Habits, Route, Router, Settings
from ..selection import Selection, with_globals

Forward = Callable[[Method, Route], Method]

# Three ways to put a route into a module.


def _function(name: str, has_bias: bool = True) -> Forward:
    """mlx-lm's own method runs, and finds the route in place of the function that it calls."""

    def forward(original: Method, route: Route) -> Method:
        return with_globals(original, **{name: lambda *args: route(*args[: 1 + has_bias])})

    return forward


def _gate(logits: Callable[[Any, mx.array], mx.array], bias: str = "") -> Forward:
    """For a module that only routes."""
    return lambda _, route: lambda module, x: route(logits(module, x), module.get(bias))


def _block(parts: Parts, keeps_dtype: bool = False, beside: Method | None = None) -> Forward:
    """For one that also mixes its experts, and adds what runs `beside` them, unless sharded."""

    def forward(original: Method, route: Route) -> Method:
        def call(block: Any, x: mx.array) -> Any:
            if block.__dict__.get(parts.shards) is not None:
                return original(block, x)
            experts, weights = route(block[parts.gate](x))
            outputs = block[parts.experts](x, experts)
            mixed = mx.sum(outputs * mx.expand_dims(weights, -1), -2)
            mixed = mixed.astype(outputs.dtype) if keeps_dtype else mixed
            return mixed + beside(block, x) if beside else mixed

        return call

    return forward


# What some families do around the routing.


def _by_matrix(gate: Any, x: mx.array) -> mx.array:
    return mx.matmul(x, gate["weight"].T)


def _by_layer(name: str) -> Callable[[Any, mx.array], mx.array]:
    return lambda gate, x: gate[name](x)


def _with_temperature(gate: Any, x: mx.array) -> mx.array:
    x, matrix = (a.astype(mx.float32) for a in (x, gate["weight"]))
    return mx.matmul(x, matrix.T) / float(gate.gate_temp)


def _capped(gate: Any, x: mx.array) -> mx.array:
    logits, cap = gate["proj"](x).astype(mx.float32), float(gate.softcap)
    return mx.multiply(cap, mx.tanh(logits / cap)) if cap > 0 else logits


def _gemma(_: Method, route: Route) -> Method:
    """Its softmax is in half precision, and so stays MLX's."""

    def call(gate: Any, x: mx.array) -> Any:
        normed = mx.fast.rms_norm(x, gate._root_size * gate["scale"], gate.eps)
        experts, logits = route(gate["proj"](normed))
        return experts, mx.take(gate["per_expert_scale"], experts) * mx.softmax(logits, -1)

    return call


def _longcat(_: Method, route: Route) -> Method:
    def call(gate: Any, x: mx.array) -> Any:
        experts, weights = route(gate["classifier"](x), gate[_BIAS])
        return experts, weights.astype(x.dtype)

    return call


def _gated_shared_expert(block: Any, x: mx.array) -> Any:
    return block["shared_expert"](x) * mx.sigmoid(block["shared_expert_gate"](x))


def _kimi_scores(score: str, logits: mx.array, bias: Any) -> tuple[mx.array, Any]:
    scores = mx.sigmoid(logits) if score == "sigmoid" else mx.softmax(logits, -1, precise=True)
    return scores, None if bias is None else bias.astype(scores.dtype)


def _half_softmax(_: str, logits: mx.array, bias: Any) -> tuple[mx.array, Any]:
    return mx.softmax(logits, -1), bias


def _or_softplus(
    logits: Callable[[Any, mx.array], mx.array],
) -> Callable[[Any, mx.array], mx.array]:
    """`route` has no root of a softplus, so that comes with the logits."""

    def scores(gate: Any, x: mx.array) -> mx.array:
        plain = logits(gate, x)
        return plain if _named(gate.score_func) else mx.sqrt(nn.softplus(plain))  # type: ignore[attr-defined]

    return scores


# Where the settings are.


def _named(score: str) -> str | None:
    return score if score in ("sigmoid", "softmax") else None


def _grouped(gate: Any, score: str = "sigmoid") -> Settings:
    scale = gate.routed_scaling_factor
    return Settings(gate.top_k, score, gate.norm_topk_prob, scale, gate.n_group, gate.topk_group)


def _bailing(gate: Any) -> Settings:
    return _grouped(gate, "sigmoid" if gate.score_function == "sigmoid" else "softmax")


def _bailing_v3(gate: Any) -> Settings:
    return Settings(
        gate.top_k, "sigmoid", True, gate.routed_scaling_factor, gate.n_group, gate.topk_group
    )


def _deepseek_v2(gate: Any) -> Settings:
    groups = gate.n_group if gate.topk_method == "group_limited_greedy" else 1
    return Settings(
        gate.top_k, "softmax", False, gate.routed_scaling_factor, groups, gate.topk_group
    )


def _kimi(args: Any, score: str) -> Settings:
    groups = args.num_expert_group, args.topk_group
    return Settings(
        args.num_experts_per_token, score, args.moe_renormalize, args.routed_scaling_factor, *groups
    )


def _mistral(block: Any) -> Settings:
    args = block.args
    scaling = args.norm_topk_prob, args.routed_scaling_factor
    return Settings(block.num_experts_per_tok, "softmax", *scaling, args.n_group, args.topk_group)


def _ungrouped(gate: Any) -> Settings:
    return Settings(gate.top_k, "sigmoid", gate.norm_topk_prob, gate.routed_scaling_factor)


def _qwen(block: Any) -> Settings:
    return Settings(block.top_k, "softmax", block.norm_topk_prob)


def _mixtral(block: Any) -> Settings:
    return Settings(block.num_experts_per_tok, "chosen_softmax")


def _granite(gate: Any) -> Settings:
    return Settings(gate.top_k, "chosen_softmax")


_BIAS, _EPSILON = "e_score_correction_bias", 1e-20
_MATRIX, _PROJECTION = Parts("weight", _BIAS), Parts("gate_proj", "expert_bias")
_BLOCK = Parts("gate", _BIAS, "switch_mlp", "sharding_group")
_OSS_BLOCK = _BLOCK._replace(gate="router", experts="experts")
_SELECT, _PRIVATE_SELECT = _function("group_expert_select"), _function("_group_expert_select")

_V3 = Habits(normalizes_one=False)
_V3_EPSILON = _V3._replace(epsilon=_EPSILON)
_BAILING = _V3_EPSILON._replace(rounds="weights")
_QWEN = Habits("every step", from_the_end=True)

_DEEPSEEK_V3 = Router(_SELECT, _grouped, _MATRIX, _V3)
_WITH_EPSILON = _DEEPSEEK_V3._replace(habits=_V3_EPSILON)

SWAPS: dict[str, Swap] = {
    # Routers that are a function.
    "bailing_moe.BailingMoeGate": Router(
        _SELECT, _bailing, _PROJECTION, _BAILING._replace(from_the_end=True)
    ),
    "bailing_moe_linear.Gate": Router(
        _SELECT, _bailing, _PROJECTION, _V3._replace(rounds="weights")
    ),
    "bailing_moe_v3.BailingGate": Router(
        _PRIVATE_SELECT,
        _bailing_v3,
        Parts("weight", "expert_bias"),
        Habits(epsilon=_EPSILON, drops_to_zero=False),
    ),
    "deepseek_v3.MoEGate": _DEEPSEEK_V3,
    "deepseek_v32.MoEGate": _DEEPSEEK_V3,
    "dots1.Dots1TopkRouter": _DEEPSEEK_V3,
    "exaone_moe.MoEGate": _WITH_EPSILON,
    "glm4_moe.MoEGate": _DEEPSEEK_V3,
    "glm4_moe_lite.MoEGate": _WITH_EPSILON,
    "kimi_k3.KimiK3SparseMoE": Router(
        _PRIVATE_SELECT, lambda block: _kimi(block.args, "sigmoid"), _BLOCK, _BAILING
    ),
    "kimi_linear.KimiSparseMoE": Router(
        _PRIVATE_SELECT,
        lambda block: _kimi(block.args, block.args.moe_router_activation_func),
        _BLOCK,
        _V3_EPSILON._replace(rounds="every step", before=_kimi_scores),
    ),
    "mimo_v2_flash.MoEGate": _WITH_EPSILON,
    "mistral4.Mistral4MoE": Router(
        _function("mistral4_expert_select", has_bias=False),
        _mistral,
        _BLOCK,
        Habits(epsilon=_EPSILON),
    ),
    "nemotron_h.MoEGate": _WITH_EPSILON,
    "step3p5.Step3p5MoEGate": Router(
        _function("moe_gate_select"),
        _ungrouped,
        Parts("gate", "router_bias"),
        Habits(epsilon=_EPSILON),
    ),
    # Gate modules.
    "bailing_hybrid.Gate": Router(
        _gate(_by_layer("gate_proj"), "expert_bias"),
        _bailing,
        _PROJECTION,
        _BAILING._replace(drops_to_zero=False),
    ),
    "deepseek.MoEGate": Router(
        _gate(_by_matrix),
        lambda gate: Settings(gate.top_k, "softmax"),
        _MATRIX,
        Habits("every step"),
    ),
    "deepseek_v2.MoEGate": Router(
        _gate(_by_matrix), _deepseek_v2, _MATRIX, Habits("every step", groups_by_best=True)
    ),
    "deepseek_v41.Router": Router(
        _gate(_or_softplus(_with_temperature), _BIAS),
        lambda gate: Settings(
            gate.top_k, _named(gate.score_func), gate.norm_topk_prob, gate.route_scale
        ),
        _MATRIX,
        _V3_EPSILON,
    ),
    "gemma4_text.Router": Router(
        _gemma, lambda gate: Settings(gate.config.top_k_experts, None), Parts("proj"), _QWEN
    ),
    "granitemoe.GraniteMoeTopKGating": Router(
        _gate(_by_layer("layer")), _granite, Parts("layer"), Habits(from_the_end=True)
    ),
    "granitemoehybrid.GraniteMoeHybridTopKGating": Router(
        _gate(_by_layer("layer")), _granite, Parts("layer"), Habits("weights", from_the_end=True)
    ),
    "laguna.MoEGate": Router(
        _gate(_or_softplus(_capped), _BIAS),
        lambda gate: Settings(gate.top_k, _named(gate.score_func), True),
        Parts("proj", _BIAS),
    ),
    "longcat_flash.LongcatFlashTopkRouter": Router(
        _longcat,
        _ungrouped,
        Parts("classifier", _BIAS),
        _QWEN._replace(epsilon=_EPSILON, before=_half_softmax),
    ),
    # Blocks.
    "gpt_oss.MLPBlock": Router(
        _block(_OSS_BLOCK), _mixtral, _OSS_BLOCK, Habits("weights", from_the_end=True)
    ),
    "mixtral.MixtralSparseMoeBlock": Router(_block(_BLOCK), _mixtral, _BLOCK, Habits("weights")),
    "qwen3_moe.Qwen3MoeSparseMoeBlock": Router(
        _block(_BLOCK, keeps_dtype=True), _qwen, _BLOCK, _QWEN
    ),
    "qwen3_next.Qwen3NextSparseMoeBlock": Router(
        _block(_BLOCK, beside=_gated_shared_expert), _qwen, _BLOCK, _QWEN
    ),
    # Sparse attention.
    "deepseek_v32.Indexer": Selection("index_topk", largest=True),
    "deepseek_v41.Indexer": Selection("index_topk", largest=False),
    "minimax_m3_vl.Attention": Selection("index_topk_blocks", largest=False, method="_block_mask"),
}


def swap_for(kind: type) -> Swap | None:
    swap = SWAPS.get(f"{kind.__module__.removeprefix('mlx_lm.models.')}.{kind.__name__}")
    return swap if swap and swap.method in vars(kind) else None
