"""A tiny model of each family that `patch_model` covers."""

from importlib import import_module

import mlx.core as mx
from mlx.utils import tree_map_with_path


def _all(value, names):
    return dict.fromkeys(names.split(), value)


# Each family takes the keys that it knows.
_COMMON = {
    **_all(64, "vocab_size hidden_size intermediate_size vocab_size_per_layer_input"),
    **_all(
        32,
        """moe_intermediate_size moe_shared_expert_intermediate_size shared_expert_intermediate_size
        shared_intermediate_size dense_intermediate_size share_expert_dim ffn_hidden_size
        expert_ffn_hidden_size head_dim global_head_dim swa_head_dim v_head_dim swa_v_head_dim
        kv_lora_rank q_lora_rank o_lora_rank qk_nope_head_dim index_head_dim linear_key_head_dim
        linear_value_head_dim""",
    ),
    **_all(16, "num_experts n_routed_experts num_local_experts moe_num_experts qk_rope_head_dim"),
    **_all(
        4,
        """num_experts_per_tok num_experts_per_token top_k_experts moe_top_k moe_topk n_group
        num_expert_group linear_conv_kernel_dim zero_expert_num index_topk""",
    ),
    **_all(
        2,
        """num_hidden_layers num_layers num_attention_heads num_key_value_heads topk_group
        num_attention_groups swa_num_attention_heads swa_num_key_value_heads index_n_heads
        linear_num_value_heads linear_num_key_heads layer_group_size full_attention_interval""",
    ),
    **_all(
        1, "num_shared_experts n_shared_experts decoder_sparse_step moe_layer_freq group_norm_size"
    ),
    **_all(0, "first_k_dense_replace num_kv_shared_layers hidden_size_per_layer_input"),
    **_all(1.0, "logits_scaling attention_multiplier embedding_multiplier residual_multiplier"),
    **_all(1e-5, "rms_norm_eps layernorm_epsilon layer_norm_epsilon"),
    **_all(1e4, "rope_theta swa_rope_theta"),
    **_all(512, "max_position_embeddings model_max_length sliding_window sliding_window_size"),
    **_all(
        True,
        """mla_scale_q_lora mla_scale_kv_lora
        norm_topk_prob use_qk_norm enable_moe_block moe_router_enable_expert_bias""",
    ),
    **_all(
        False,
        """tie_word_embeddings attention_bias mlp_bias use_bias use_conv_bias mamba_proj_bias
        add_swa_attention_sink_bias add_full_attention_sink_bias""",
    ),
    "routed_scaling_factor": 2.5,
    "partial_rotary_factor": 0.5,
    "mlp_only_layers": [],
    "rope_scaling": None,
    "topk_method": "noaux_tc",
}
_ROPE = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4}}
_LLAMA_4 = {"llama_4_scaling_beta": 0.1, "original_max_position_embeddings": 512}
_MIXED_LAYERS = {"layer_types": ["sliding_attention", "full_attention"]}
_KIMI = {
    "linear_attn_config": {
        "kda_layers": [1],
        "full_attn_layers": [2],
        "num_heads": 2,
        "head_dim": 32,
        "short_conv_kernel_size": 4,
    }
}

FAMILIES = {
    "bailing_hybrid": {},
    "bailing_moe": {"score_function": "sigmoid"},
    "bailing_moe_linear": {"score_function": "softmax"},
    "bailing_moe_v3": {},
    "deepseek": {},
    "deepseek_v2": {"topk_method": "group_limited_greedy", "rope_scaling": {"factor": 1.0}},
    "deepseek_v3": {},
    "deepseek_v32": {},
    "deepseek_v41": {
        "compress_ratios": (1, 1),
        "kv_source_layer_ids": (0,),
        "index_source_layer_ids": (0, 1),
        "candidate_source_layer_id": 0,
        "candidate_topk_blocks": 3,
        "candidate_block_size": 2,
    },
    "dots1": {},
    "exaone_moe": _MIXED_LAYERS | {"is_moe_layer": [True, True]},
    "gemma4_text": _MIXED_LAYERS,
    "glm4_moe": {},
    "glm4_moe_lite": {},
    "glm_moe_dsa": _ROPE | {"scoring_func": "sigmoid"},
    "gpt_oss": _MIXED_LAYERS,
    "granitemoe": {},
    "granitemoehybrid": {"layer_types": ["attention"] * 2},
    "kimi_k3": _KIMI,
    "kimi_linear": _KIMI,
    "laguna": {"moe_router_logit_softcapping": 30.0},
    "longcat_flash": {"attention_method": "MLA", "zero_expert_type": "identity"},
    "mimo_v2_flash": {
        "hybrid_layer_pattern": [0, 1],
        "moe_layer_freq": [1, 1],
        "scoring_func": "sigmoid",
    },
    "minimax_m3_vl": {
        "moe_layer_freq": [0, 0],
        "index_block_size": 2,
        "index_topk_blocks": 3,
        "sparse_attention_freq": [1, 1],
    },
    "mistral4": {"rope_parameters": _ROPE["rope_parameters"] | _LLAMA_4},
    "mixtral": {},
    "nemotron_h": _all(2, "mamba_num_heads n_groups conv_kernel")
    | _all(32, "mamba_head_dim ssm_state_size")
    | {"hybrid_override_pattern": "M*E"},
    "qwen3_5": {},
    "qwen3_moe": {},
    "qwen3_next": {},
    "step3p5": {},
}


def tiny_model(family, dtype=mx.float32, **changes):
    mx.random.seed(0)
    module = import_module(f"mlx_lm.models.{family}")
    config = _COMMON | FAMILIES[family] | {"model_type": family} | changes
    if family in ("kimi_k3", "minimax_m3_vl", "qwen3_5"):
        config = {"model_type": family, "text_config": config}
    model = module.Model(module.ModelArgs.from_dict(config))

    def filled(path, a):
        """Many gates and biases start as zeros."""
        is_blank = mx.issubdtype(a.dtype, mx.floating) and not a.any()
        return mx.random.normal(a.shape) / 8 if is_blank else a

    model.update(tree_map_with_path(filled, model.parameters()))
    model.set_dtype(dtype)
    model.eval()
    return model
