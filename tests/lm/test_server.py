"""`mlx-argred server` on loopback, driven by the openai client, and the other commands."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import mlx.core as mx
import numpy as np
import pytest
from mlx_lm import load, sample_utils, stream_generate
from openai import OpenAI

import mlx_argred
from benchmarks.models import save_model
from benchmarks.servers import running_server
from mlx_argred import lm
from targets import MODEL

NAN, INF = float("nan"), float("inf")
PROMPT = "w3 w1 w4 w1 w5"
NEVER_ENDS = {"logit_bias": {"299": -100}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, tiny_config):
    folder = tmp_path_factory.mktemp("model")
    save_model(folder, tiny_config | {"tie_word_embeddings": False}, mx.float32)
    return str(folder)


@pytest.fixture(scope="module")
def server(folder):
    with running_server("-m", "mlx_argred", "server", "--model", folder) as running:
        yield running


def chat(address, max_tokens=12, stream=False, prompt=PROMPT, **settings):
    return OpenAI(
        base_url=address, api_key="none", max_retries=0, timeout=120
    ).chat.completions.create(
        model="default_model",
        messages=[{"role": "user", "content": prompt}],
        max_tokens=max_tokens,
        stream=stream,
        extra_body={"logprobs": True, **NEVER_ENDS, **settings},
    )


def tokens_of(*replies):
    entries = [reply.choices[0].logprobs for reply in replies]
    return [entry.id for logprobs in entries if logprobs for entry in logprobs.content]


def library_steps(folder, temp=0.0, **penalties):
    options = {"sampler": sample_utils.make_sampler(temp)}
    options["logits_processors"] = sample_utils.make_logits_processors({299: -100.0}, **penalties)
    return list(stream_generate(*load(folder), PROMPT, 12, **options))


def post(address, path="chat/completions", **body):
    body = {"messages": [{"role": "user", "content": PROMPT}], "max_tokens": 2} | body
    try:
        with urlopen(Request(f"{address}/{path}", json.dumps(body).encode()), timeout=120) as reply:
            return reply.status, json.load(reply)
    except HTTPError as error:
        return error.code, json.load(error)


def test_concurrent_requests_with_mixed_settings_each_get_their_own_answer(server, folder):
    penalties = [
        {},
        {"repetition_penalty": 2.0},
        {"presence_penalty": 2.0, "frequency_penalty": 1.0},
    ]
    samplers = [
        {"temperature": 0},
        {"temperature": 2.0, "top_k": 1},
        {"temperature": 0.5, "min_p": 1.0},
    ]
    samplers.append({"temperature": 1.0, "top_k": 1, "xtc_probability": 1e-9})
    requests = [sampler | penalty for penalty in penalties for sampler in samplers]
    with ThreadPoolExecutor(5) as pool:
        replies = list(pool.map(lambda settings: chat(server[0], **settings), requests))
    expected = [[step.token for step in library_steps(folder, **each)] for each in penalties]
    assert list(map(tokens_of, replies)) == [tokens for tokens in expected for _ in samplers]


def test_a_seed_gives_the_tokens_of_the_library_streamed_or_not(server, folder):
    lm.patch()
    model_and_tokenizer = load(folder)
    mx.random.seed(5)
    options = {
        "sampler": lm.make_sampler(1.0),
        "logits_processors": sample_utils.make_logits_processors({299: -100.0}),
    }
    expected = [step.token for step in stream_generate(*model_and_tokenizer, PROMPT, 12, **options)]
    whole = chat(server[0], temperature=1.0, seed=5)
    chunks = list(chat(server[0], temperature=1.0, seed=5, stream=True))
    assert (
        tokens_of(whole)
        == tokens_of(*chunks)
        == expected
        != tokens_of(chat(server[0], temperature=1.0, seed=6))
    )
    assert (
        "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
        == whole.choices[0].message.content
    )


@pytest.mark.parametrize("alone", [{}, {"seed": 1}], ids=["batched", "seeded"])
def test_logprobs_report_the_drawn_token_and_its_alternatives_best_first(server, folder, alone):
    reply = chat(server[0], temperature=3.0, top_logprobs=4, **alone)
    entries, (model, tokenizer) = reply.choices[0].logprobs.content, load(folder)
    assert [entry.token for entry in entries] == reply.choices[0].message.content.split()
    logits = np.array(model(mx.array([tokenizer.encode(PROMPT) + tokens_of(reply)]))[0, 4:-1])
    logits[:, 299] -= 100
    for entry, row in zip(entries, logits - np.logaddexp.reduce(logits, 1)[:, None], strict=True):
        assert entry.logprob == pytest.approx(row[entry.id], abs=5e-3)
        np.testing.assert_allclose(
            [other.logprob for other in entry.top_logprobs], -np.sort(-row)[:4], 0, 5e-3
        )
    assert any(entry.id != entry.top_logprobs[0].id for entry in entries)


BAD_REQUESTS = [
    *(
        {name: NAN}
        for name in ("temperature", "top_p", "min_p", "repetition_penalty", "xtc_probability")
    ),
    {"temperature": INF},
    {"temperature": 10**400},
    {"presence_penalty": -INF},
    {"frequency_penalty": 1e300},
    {"repetition_context_size": 10**30},
    {"xtc_threshold": 0.9, "xtc_probability": 0.5, "temperature": 1.0},
    {"top_k": 300, "xtc_probability": 0.5, "temperature": 1.0},
    *(
        {"logit_bias": bias}
        for bias in ({"300": 1}, {"-5": 1}, {"1": NAN}, {"1": None}, {"1": 10**400})
    ),
    *({"stop": stop} for stop in (5, [5], [["a"]], {"a": 1}, ["\ud800"])),
    *(
        {"messages": messages}
        for messages in ("hello", [5], None, [{"role": "user", "content": ""}])
    ),
    {"messages": [{"role": "user", "content": [5]}]},
    {"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": 5}]}]},
    {"seed": -1},
    {"seed": 2**64},
    {"draft_model": 5},
    {"top_k": True, "xtc_probability": 0.5, "temperature": 1.0},
    {"stream": True, "stream_options": 3},
]


def test_a_bad_request_gets_a_400_and_the_next_is_served(server):
    for body in BAD_REQUESTS:
        status, reply = post(server[0], **body)
        assert (body, status, list(reply)) == (body, 400, ["error"])
    for prompt in ("", ["w1", "w2"], [1, 2], 5):
        assert post(server[0], "completions", prompt=prompt)[0] == 400
    assert post(server[0], presence_penalty=10**20, seed=1)[0] == 200
    assert post(server[0], temperature=1e-300, top_p=1e-300, top_k=2**31 - 1)[0] == 200


def test_a_stream_with_empty_options_ends_properly(server):
    chunks = list(chat(server[0], 3, stream=True, stream_options={}))
    assert chunks[-1].choices[0].finish_reason == "length"
    body = {"prompt": PROMPT, "max_tokens": 2, "stream": True, "stream_options": {}}
    with urlopen(
        Request(f"{server[0]}/completions", json.dumps(body).encode()), timeout=120
    ) as reply:
        assert reply.read().split()[-1] == b"[DONE]"


def test_an_impossible_token_has_a_logprob_that_json_can_hold(server):
    bias = {str(token): -INF for token in range(2, 300)}
    _, reply = post(server[0], logit_bias=bias, logprobs=True, top_logprobs=3)
    assert reply["choices"][0]["logprobs"]["content"][0]["top_logprobs"][2]["logprob"] == -9999


def test_a_token_that_only_the_tokenizer_has_gets_a_400(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    tokenizer = json.loads((tmp_path / "tokenizer.json").read_text())
    tokenizer["model"]["vocab"]["w300"] = 300
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    with running_server("-m", "mlx_argred", "server", "--model", str(tmp_path)) as (address, _):
        assert post(address, logit_bias={"300": 100})[0] == 400
        assert post(address, logit_bias={"299": 100})[0] == 200


def test_a_prompt_that_is_wholly_cached_is_served(server):
    first = post(server[0], "completions", prompt="w7 w8", **NEVER_ENDS)[1]["choices"][0]["text"]
    assert post(server[0], "completions", prompt=f"w7 w8 {first}")[0] == 200


def test_a_fault_in_a_step_fails_its_requests_and_no_later_one(folder):
    faulty = """if True:
        from mlx_lm.models.qwen3 import Model
        from mlx_argred import __main__
        import sys
        call = Model.__call__
        Model.__call__ = lambda m, x, **k: 1 / 0 if 77 in x[0].tolist() else call(m, x, **k)
        __main__.run_mlx_lm("server", sys.argv[1:])
    """
    with running_server("-c", faulty, "--model", folder) as (address, _):
        with pytest.raises(ConnectionError):
            post(address, "completions", prompt="w77 w77")
        assert post(address)[0] == 200


def test_a_client_that_hangs_up_frees_its_row(server):
    with chat(server[0], max_tokens=10**6, stream=True, temperature=1.0) as stream:
        next(iter(stream))
    # A request with a seed waits until the batch is empty.
    assert len(tokens_of(chat(server[0], seed=1))) == 12


def test_memory_stays_flat_over_3000_steps(server):
    def megabytes_after(rounds):
        requests = [
            {"temperature": 0.5 + n / 100, "presence_penalty": n % 3, "top_logprobs": n % 4}
            for n in range(3 * rounds)
        ]
        with ThreadPoolExecutor(3) as pool:
            list(
                pool.map(
                    lambda settings: post(server[0], max_tokens=100, **NEVER_ENDS, **settings),
                    requests,
                )
            )
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(server[1])])) / 1024

    settled = megabytes_after(6)
    assert megabytes_after(30) - settled < 25


@pytest.mark.model
def test_the_real_model_is_served_by_the_module_form_too(model):
    messages = [{"role": "user", "content": "Hi"}]
    prompt = model[1].apply_chat_template(messages, add_generation_prompt=True)
    expected = [step.token for step in stream_generate(*model, prompt, 3)]
    with running_server("-m", "mlx_argred.server", "--model", MODEL) as (address, _):
        assert tokens_of(chat(address, 3, prompt="Hi", logit_bias=None)) == expected


def command(*arguments, **options):
    return subprocess.run(
        [sys.executable, "-m", "mlx_argred", *arguments], capture_output=True, text=True, **options
    )


def test_generate_is_mlx_lms_with_our_sampler(folder):
    options = [
        "--prompt",
        PROMPT,
        "--temp",
        "1",
        "--seed",
        "3",
        "--max-tokens",
        "8",
        "--verbose",
        "F",
    ]
    done = command("generate", "--model", folder, *options)
    mx.random.seed(3)
    loaded = load(folder)  # which draws from the random state, as the command's does
    steps = stream_generate(*loaded, PROMPT, 8, sampler=lm.make_sampler(1.0))
    assert done.stdout.split() == "".join(step.text for step in steps).split()


def test_chat_answers(folder):
    done = command(
        "chat", "--model", folder, "--temp", "0", "--max-tokens", "1", input=f"{PROMPT}\nq\n"
    )
    assert f"w{library_steps(folder)[0].token}" in done.stdout


def test_the_version_and_the_advice_without_mlx_lm():
    assert command("--version").stdout.split() == ["mlx-argred", mlx_argred.__version__]
    code = "import runpy, sys; sys.modules['mlx_lm'] = None; "
    code += "runpy.run_module('mlx_argred', run_name='__main__')"
    done = subprocess.run([sys.executable, "-c", code, "chat"], capture_output=True, text=True)
    assert done.returncode == 1 and "pip install '.[lm]'" in done.stderr
