"""The examples and the benchmark, run as a user runs them."""

import re
import subprocess
import sys
from pathlib import Path

import mlx.core as mx
import pytest
from mlx_lm import generate, stream_generate

import mlx_argred

ROOT = Path(__file__).parents[2]


def run(*args):
    return subprocess.run([sys.executable, *args], cwd=ROOT, capture_output=True, text=True)


def stock_greedy(logprobs):
    return mx.argmax(logprobs, axis=-1)


@pytest.mark.model
def test_greedy_tokens_equal_those_of_mx_argmax(target, model):
    def tokens(sampler):
        steps = stream_generate(*model, "The capital of France is", 8, sampler=sampler)
        return [step.token for step in steps]

    assert tokens(mlx_argred.lm.make_sampler()) == tokens(stock_greedy)


@pytest.mark.model
def test_generate_prints_the_text_the_backend_and_the_speed(model):
    question = "Why is the sky blue?"
    output = run("examples/generate.py", "--prompt", question, "--max-tokens", "6").stdout
    messages = [{"role": "user", "content": question}]
    prompt = model[1].apply_chat_template(messages, add_generation_prompt=True)
    assert output.startswith(generate(*model, prompt, max_tokens=6, sampler=stock_greedy))
    assert re.search(r"backend: \w+, 6 tokens, [\d.]+ tokens/s\n$", output)


def test_generate_names_a_model_that_it_cannot_load(tmp_path):
    result = run("examples/generate.py", "--prompt", "Hi", "--model", str(tmp_path))
    assert result.returncode == 2
    assert f"cannot load model '{tmp_path}'" in result.stderr


def test_the_router_picks_the_same_experts():
    result = run("examples/moe_router.py", "--tokens", "1", "200")
    assert result.returncode == 0, result.stderr
    assert re.findall(r"(\d+) routed alike", result.stdout) == ["1", "200"]


def test_the_benchmark_needs_only_mlx():
    without_peers = (
        "import runpy, sys; sys.modules.update(numpy=None, torch=None, cupy=None); "
        "runpy.run_module('benchmarks', run_name='__main__')"
    )
    result = run("-c", without_peers, "--match", "1x151936 bfloat16", "--seconds", "0.01")
    assert result.returncode == 0, result.stderr
    assert "| wall ours | wall MLX | first call" in result.stdout
    assert "| argmax 1x151936 bfloat16 |" in result.stdout
    assert "| argtopk 1x151936 bfloat16, k 50 |" in result.stdout


@pytest.mark.model
def test_generate_samples_the_same_text_from_the_same_seed(model):
    def text(seed):
        filters = ["--temp=3", "--top-k=50", "--top-p=0.99", "--min-p=0.001", f"--seed={seed}"]
        output = run("examples/generate.py", "--prompt=Hi", "--max-tokens=6", *filters).stdout
        return output.partition("backend")[0]

    assert text("1") == text("1") != text("2")
