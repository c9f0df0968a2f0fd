"""`patch_model` leaves each family the model that it was."""

import copy
import pickle
from contextlib import contextmanager

import mlx.core as mx
import mlx.nn as nn
import mlx_lm
import numpy as np
import pytest
from families import FAMILIES, tiny_model
from mlx.utils import tree_flatten
from mlx_lm.models import deepseek_v3, qwen3_moe
from mlx_lm.models.cache import make_prompt_cache
from mlx_lm.models.switch_layers import SwitchLinear
from mlx_lm.tuner.utils import linear_to_lora_layers

from arrays import each_dtype, noise, numbers_of
from benchmarks.models import QWEN3_30B_A3B, SMALL, save_model
from mlx_argred import lm
from mlx_argred._backends import backend_for, using
from mlx_argred._core.requests import Routing, TopK
from mlx_argred.lm import selection
from mlx_argred.lm.internals.families import SWAPS
from targets import backend_of, needs_checker

pytestmark = pytest.mark.filterwarnings("error:.*mlx_argred")

TOKENS = mx.array(np.random.default_rng(0).integers(64, size=(2, 12)))
TRAINABLE = [family for family in FAMILIES if family != "deepseek_v41"]  # mlx-lm's own raises
each_family = pytest.mark.parametrize("family", FAMILIES)


class Noting:
    """The usual backend, which notes each request that it runs."""

    name, replays = "noting", False

    def __init__(self):
        self.backend, self.requests = backend_for("test", None), []

    def prepare(self, request, *call):
        function = self.backend.prepare(request, *call)
        return lambda *arrays: self.requests.append(request) or function(*arrays)


@contextmanager
def requests():
    with using(backend := Noting()):
        yield backend.requests


def logits_of(model):
    """Those of a prompt, and of one step after it."""
    cache = make_prompt_cache(model)
    return numbers_of(
        mx.concatenate([model(TOKENS, cache=cache), model(TOKENS[:, :1], cache=cache)], 1)
    )


def gradients_of(model):
    def loss(model):
        return nn.losses.cross_entropy(model(TOKENS[:, :-1]), TOKENS[:, 1:]).mean()

    model.train()
    return {name: np.array(a) for name, a in tree_flatten(nn.value_and_grad(model, loss)(model)[1])}


def assert_close(ours, theirs, error=2e-4):
    if mx.default_device() == mx.gpu:  # whose float32 products round their inputs to 10 bits
        error = max(error, 5e-3)
    assert np.abs(ours - theirs).max() <= error * np.abs(theirs).max() + 1e-7


def test_each_row_of_the_table_has_a_family_here():
    kinds = {type(module) for family in FAMILIES for module in tiny_model(family).modules()}
    assert set(SWAPS) <= {f"{kind.__module__.split('.')[-1]}.{kind.__name__}" for kind in kinds}


@each_family
def test_the_logits_stay_and_unpatch_undoes_it(family):
    model = tiny_model(family)
    stock, parameters = logits_of(model), [name for name, _ in tree_flatten(model.parameters())]
    names = lm.patch_model(model)
    assert names and set(names) <= dict(model.named_modules()).keys()
    assert lm.patch_model(model) == names
    assert [name for name, _ in tree_flatten(model.parameters())] == parameters
    with requests() as made:
        assert_close(logits_of(model), stock)
    assert len(made) >= len(names) and all(isinstance(r, Routing | TopK) for r in made)
    lm.unpatch()
    with requests() as made:
        np.testing.assert_array_equal(logits_of(model), stock)
    assert not made


@pytest.mark.parametrize("family", TRAINABLE)
def test_the_gradients_stay(family):
    model = tiny_model(family)
    stock = gradients_of(model)
    assert lm.patch_model(model)
    for name, gradient in gradients_of(model).items():
        assert_close(gradient, stock[name], 2e-3)


@each_family
def test_quantised_and_with_lora_after_patching(family):
    model, stock = tiny_model(family), tiny_model(family)
    assert lm.patch_model(model)
    for each in (model, stock):
        mx.random.seed(1)
        nn.quantize(
            each,
            32,
            8,
            class_predicate=lambda _, m: (
                isinstance(m, nn.Linear | SwitchLinear) and m.weight.shape[-1] % 32 == 0
            ),
        )
        each.freeze()
        linear_to_lora_layers(each, 2, {"rank": 2, "scale": 2.0, "dropout": 0.0})
    with requests() as made:
        assert_close(logits_of(model), logits_of(stock))
    assert made
    if family in TRAINABLE:
        wanted = gradients_of(stock)
        for name, gradient in gradients_of(model).items():
            assert_close(gradient, wanted[name], 2e-3)


def routers_of(family, dtype, **changes):
    model = tiny_model(family, dtype, **changes)
    return model, [dict(model.named_modules())[name] for name in lm.patch_model(model)]


@each_family
@each_dtype([mx.bfloat16, mx.float16])
def test_half_precision_passes_the_probe(family, dtype):
    assert routers_of(family, dtype)[1]


@pytest.mark.parametrize("family", ["bailing_moe", "deepseek_v3", "kimi_linear", "qwen3_moe"])
def test_one_expert_and_no_groups_pass_the_probe(family):
    ones = dict.fromkeys(
        [
            "num_experts_per_tok",
            "num_experts_per_token",
            "n_group",
            "topk_group",
            "num_expert_group",
        ],
        1,
    )
    assert routers_of(family, mx.bfloat16, **ones, moe_router_enable_expert_bias=False)[1]


@pytest.mark.parametrize(
    "family", ["bailing_moe", "deepseek_v2", "deepseek_v3", "granitemoe", "granitemoehybrid"]
)
def test_bfloat16_gates_choose_the_same_experts_with_the_same_weights(family):
    sizes = dict.fromkeys(["num_experts", "n_routed_experts", "num_local_experts"], 128)
    gate, x = routers_of(family, mx.bfloat16, **sizes)[1][0], noise((1, 4000, 64), mx.bfloat16)
    results = [gate(x)]
    lm.unpatch()
    results.append(gate(x))
    if mx.default_device() == mx.cpu:  # where mlx-lm's order is arbitrary
        results = [
            [mx.take_along_axis(a, mx.argsort(pair[0]), -1) for a in pair] for pair in results
        ]
    (experts, weights), (their_experts, their_weights) = [map(numbers_of, pair) for pair in results]
    close = np.abs(weights - their_weights) <= 2 ** (np.floor(np.log2(their_weights)) - 7)
    assert ((experts == their_experts) & close).all(-1).mean() >= 0.999


@pytest.mark.parametrize("family", ["qwen3_moe", "longcat_flash", "deepseek_v3"])
def test_our_launch_weighs_too_and_rounds_as_this_device_does(family):
    model = routers_of(family, mx.bfloat16, num_experts_per_tok=8, moe_topk=8)[0]
    with requests() as made:
        model(TOKENS)
    assert made and all(request.normalize for request in made)


def test_weights_that_round_otherwise_are_left_to_stock_ops():
    class Coarse(Noting):
        def prepare(self, request, *call):
            return super().prepare(
                request._replace(scale=1.01) if request.normalize else request, *call
            )

    model = tiny_model("qwen3_moe")
    stock = logits_of(model)
    with using(backend := Coarse()):
        assert lm.patch_model(model)
        backend.requests.clear()
        assert_close(logits_of(model), stock)
    assert backend.requests and not any(request.normalize for request in backend.requests)


@needs_checker
@pytest.mark.parametrize(
    "family", ["bailing_moe", "deepseek_v2", "kimi_linear", "mixtral", "qwen3_moe"]
)
def test_the_metal_kernel_has_each_habit(family):
    with mx.stream(mx.cpu), using(backend_of("checker")):
        assert routers_of(family, mx.bfloat16)[1]


def test_other_models_and_dense_ones_are_left_alone(tiny):
    first, second = tiny_model("qwen3_moe"), tiny_model("qwen3_moe")
    assert lm.patch_model(first) == ["model.layers.0.mlp", "model.layers.1.mlp"]
    assert lm.patch_model(tiny) == []
    lm.unpatch()
    lm.patch_model(second)
    with requests() as made:
        logits_of(first)
    assert not made
    with pytest.raises(TypeError, match=r"model .* str"):
        lm.patch_model("a name")


def test_a_patched_model_follows_later_changes_and_can_be_copied_and_compiled():
    model, stock = tiny_model("qwen3_moe"), tiny_model("qwen3_moe")
    state = mx.random.state[0]
    lm.patch_model(model)
    assert mx.array_equal(state, mx.random.state[0])
    for each in (model, stock):
        each.layers[0].mlp.top_k, each.layers[1].mlp.norm_topk_prob = 2, False
    compiled = mx.compile(lambda tokens: model(tokens))
    assert_close(np.array(compiled(TOKENS)), np.array(stock(TOKENS)))
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert_close(logits_of(twin), logits_of(stock))


def test_a_shard_of_a_block_keeps_its_own_code():
    model = tiny_model("qwen3_moe")
    stock = logits_of(model)
    lm.patch_model(model)
    for layer in model.layers:
        layer.mlp.sharding_group = mx.distributed.init()
    np.testing.assert_array_equal(logits_of(model), stock)


def with_later_ties(select):
    def changed(logits, bias, *settings):
        experts, weights = select(logits[..., ::-1], bias[::-1], *settings)
        return logits.shape[-1] - 1 - experts, weights

    return changed


def with_other_weights(select):
    return lambda *args: (select(*args)[0], select(*args)[1] * 1.02)


@pytest.mark.parametrize("change", [with_later_ties, with_other_weights])
def test_a_router_that_differs_stays_and_one_warning_says_so(monkeypatch, change):
    monkeypatch.setattr(deepseek_v3, "group_expert_select", change(deepseek_v3.group_expert_select))
    model = tiny_model("deepseek_v3")
    stock = logits_of(model)
    with pytest.warns(RuntimeWarning, match=r"MoEGate.* other results") as warned:
        assert lm.patch_model(model) == []
    assert len(warned) == 1
    np.testing.assert_array_equal(logits_of(model), stock)


def test_a_block_that_does_more_than_it_did_stays(monkeypatch):
    block = qwen3_moe.Qwen3MoeSparseMoeBlock

    def changed(self, x, call=block.__call__):
        return call(self, x) + x

    changed.__code__ = changed.__code__.replace(co_filename=qwen3_moe.__file__)
    monkeypatch.setattr(block, "__call__", changed)
    with pytest.warns(RuntimeWarning, match="other results"):
        assert lm.patch_model(tiny_model("qwen3_moe")) == []


def test_the_probe_sees_scores_that_are_rounded_too_late(monkeypatch):
    row = SWAPS["deepseek.MoEGate"]
    monkeypatch.setitem(
        SWAPS, "deepseek.MoEGate", row._replace(habits=row.habits._replace(rounds="weights"))
    )
    with pytest.warns(RuntimeWarning, match="other results"):
        assert lm.patch_model(tiny_model("deepseek", mx.bfloat16, n_routed_experts=64)) == []


@pytest.mark.parametrize("wrapped_first", [True, False])
def test_a_wrapper_around_a_block_keeps_running(monkeypatch, wrapped_first):
    model, block, calls = tiny_model("qwen3_moe"), qwen3_moe.Qwen3MoeSparseMoeBlock, []
    if not wrapped_first:
        lm.patch_model(model)
    inner = block.__call__
    monkeypatch.setattr(block, "__call__", lambda *args: calls.append(1) or inner(*args))
    if wrapped_first:
        with pytest.warns(RuntimeWarning, match="other code has replaced it"):
            assert lm.patch_model(model) == []
    lm.unpatch()
    with requests() as made:
        model(TOKENS)
    assert len(calls) == 2 and not made
    monkeypatch.undo()


def test_a_float32_gate_leaves_the_dtype_of_a_half_precision_model():
    router = routers_of("longcat_flash", mx.bfloat16)[1][0]
    router.classifier.set_dtype(mx.float32)
    assert router(noise((1, 3, 64), mx.bfloat16))[1].dtype == mx.bfloat16


def test_a_growing_context_is_probed_only_when_a_size_doubles(monkeypatch):
    model, probes, prove = (
        tiny_model("deepseek_v41", index_topk=32, candidate_topk_blocks=32),
        [],
        selection._prove,
    )
    monkeypatch.setattr(selection, "_prove", lambda *args: probes.append(args) or prove(*args))
    lm.patch_model(model)
    cache = make_prompt_cache(model)
    for _ in range(100):
        model(TOKENS[:1, :1], cache=cache)
    assert 1 < len(probes) <= 4


def test_an_indexer_that_keeps_its_whole_partition_is_left_alone():
    def method(self, scores):
        order = mx.argpartition(scores, -2)
        return order[..., -2:], order.shape

    indexer = tiny_model("deepseek_v32").layers[0].self_attn.indexer
    with pytest.warns(RuntimeWarning, match="does not just take a slice"):
        assert not selection.Selection("index_topk", largest=True).is_trusted(method, indexer)


def test_any_other_slice_of_a_partition_is_that_of_mlx():
    def method(scores):
        return mx.argpartition(scores, -5)[..., :3], mx.argpartition(scores, 1, 0)[..., :2]

    scores = noise((4, 20))
    ours = selection.Selection("index_topk", largest=True).replacement(method)(scores)
    assert [each.tolist() for each in ours] == [each.tolist() for each in method(scores)]


@pytest.mark.parametrize("family", ["mixtral", "minimax_m3_vl"])
def test_a_kernel_that_does_not_compile_leaves_the_original(family):
    class Broken(Noting):
        def prepare(self, *call):
            raise RuntimeError("no compiler")

    with using(Broken()), pytest.warns(RuntimeWarning, match="RuntimeError: no compiler"):
        assert lm.patch_model(tiny_model(family)) == []


def test_patch_applies_it_on_load(tmp_path):
    config = (
        QWEN3_30B_A3B
        | SMALL
        | {
            "model_type": "qwen3_moe",
            "vocab_size": 64,
            "num_experts": 16,
            "moe_intermediate_size": 32,
        }
    )
    save_model(tmp_path, config, mx.float32)
    stock = logits_of(mlx_lm.load(tmp_path)[0])
    lm.patch()
    model = mlx_lm.load(tmp_path, lazy=True)[0]
    with requests() as made:
        assert_close(logits_of(model), stock)
    assert len(made) == 4
