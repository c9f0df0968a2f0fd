"""Language models with random weights, which need no download."""

import json
from importlib import import_module
from pathlib import Path
from typing import Any

import mlx.core as mx
import mlx.nn as nn
from tokenizers import Tokenizer, models, pre_tokenizers

from .cases import VOCABULARY

QWEN3_0_6B = {
    "model_type": "qwen3",
    "hidden_size": 1024,
    "num_hidden_layers": 28,
    "intermediate_size": 3072,
    "num_attention_heads": 16,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "rms_norm_eps": 1e-6,
    "vocab_size": VOCABULARY,
    "max_position_embeddings": 40960,
    "rope_theta": 1e6,
    "tie_word_embeddings": True,
}

# The same vocabulary, behind as little as a CPU can run quickly.
SMALL = QWEN3_0_6B | {
    "hidden_size": 64,
    "num_hidden_layers": 2,
    "intermediate_size": 128,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "head_dim": 32,
}

QWEN3_30B_A3B = QWEN3_0_6B | {
    "model_type": "qwen3_moe",
    "hidden_size": 2048,
    "num_hidden_layers": 48,
    "intermediate_size": 6144,
    "num_attention_heads": 32,
    "num_key_value_heads": 4,
    "num_experts": 128,
    "num_experts_per_tok": 8,
    "moe_intermediate_size": 768,
    "decoder_sparse_step": 1,
    "mlp_only_layers": [],
    "norm_topk_prob": True,
    "tie_word_embeddings": False,
}

DEEPSEEK_V3_ROUTER = {
    "model_type": "deepseek_v3",
    "vocab_size": 157184,
    "hidden_size": 2048,
    "num_hidden_layers": 26,
    "moe_intermediate_size": 512,
    "num_attention_heads": 16,
    "num_key_value_heads": 16,
    "q_lora_rank": None,
    "n_shared_experts": 1,
    "n_routed_experts": 256,
    "num_experts_per_tok": 8,
    "n_group": 8,
    "topk_group": 4,
    "routed_scaling_factor": 2.5,
}

# mlx-lm's default indexer is V3.2's: 64 heads choose 2048 keys.
DEEPSEEK_V32_INDEXER = DEEPSEEK_V3_ROUTER | {"model_type": "deepseek_v32", "q_lora_rank": 1536}


def random_model(config: dict[str, Any], dtype: mx.Dtype) -> Any:
    mx.random.seed(0)
    family = import_module(f"mlx_lm.models.{config['model_type']}")
    model = family.Model(family.ModelArgs.from_dict(config))
    model.set_dtype(dtype)
    mx.eval(model.parameters())
    return model


def repeated_layer_model(config: dict[str, Any]) -> Any:
    """A 4-bit model whose layers are all the same one, so that it is quick to make."""
    model, layers = (
        random_model(config | {"num_hidden_layers": 1}, mx.bfloat16),
        config["num_hidden_layers"],
    )
    gate = model.model.layers[0].mlp.gate
    gate.weight = mx.random.normal(gate.weight.shape, mx.bfloat16) / 32  # some start as zeros
    nn.quantize(model, bits=4)  # type: ignore[attr-defined]
    mx.eval(model.parameters())
    model.model.layers *= layers
    model.model.num_layers = model.model.end_idx = layers
    return model


def save_model(folder: Path, config: dict[str, Any], dtype: mx.Dtype) -> None:
    """A folder that mlx-lm loads. Token n is the word "wn", and the last token ends a text."""
    random_model(config, dtype).save_weights(str(folder / "model.safetensors"))
    last = config["vocab_size"] - 1
    tokenizer = Tokenizer(models.WordLevel({f"w{n}": n for n in range(last + 1)}, "w0"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "config.json").write_text(json.dumps(config))
    tokenizer_config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "eos_token": f"w{last}",
        "chat_template": "{% for message in messages %}{{ message.content }} {% endfor %}",
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer_config))
