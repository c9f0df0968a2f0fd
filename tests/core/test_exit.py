"""A program whose threads used the package exits cleanly, and one variable turns kernels off."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import mlx.core as mx
import pytest

import mlx_argred
from targets import GPU

# The program ends as soon as its threads do, which is when their last destructors still run.
WORKERS = """
import sys, threading
import mlx.core as mx
import mlx_argred as A
mx.set_default_device(getattr(mx, sys.argv[1]))
backend = A._backends.backend_for("test", None)
backend.replays = backend.name != "stock"  # as on a GPU

def work():
    x = mx.array([[1.0, 3, 2] * 50] * 2)
    for _ in range(3):
        mx.eval(A.sample(x, temperature=0), A.lm.make_sampler(0.7)(x), A.argmax(x, -1))
        mx.eval(A.topk_with_indices(x, 2), mx.vmap(A.sample)(x), mx.grad(A.sum)(x))

threads = [threading.Thread(target=work) for _ in range(int(sys.argv[2]))]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
"""


def run(code, *arguments, **settings):
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)


@pytest.mark.parametrize("device", ["cpu", GPU])
def test_a_program_exits_after_its_workers_without_clearing_streams(device):
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda n: run(WORKERS, device, str(1 + n % 2)), range(24)))
    assert [(done.returncode, done.stderr) for done in runs] == [(0, "")] * 24


@pytest.mark.parametrize("device", ["cpu", GPU])
def test_what_a_drawing_worker_leaves_behind_stays_usable(device):
    def work():
        tokens = mlx_argred.sample(mx.eye(2000) * 100, stream=getattr(mx, device))
        mx.async_eval(tokens)
        return tokens, mx.new_thread_unsafe_stream(getattr(mx, device))

    with ThreadPoolExecutor(1) as pool:
        tokens, stream = pool.submit(work).result()
    assert mx.add(tokens, 1, stream=stream).tolist() == list(range(1, 2001))


def test_the_environment_turns_kernels_off_in_every_thread():
    code = """if True:
        from concurrent.futures import ThreadPoolExecutor
        import mlx.core as mx, mlx_argred
        print(mlx_argred.backend())
        print(ThreadPoolExecutor().submit(mlx_argred.backend, mx.cpu).result())
    """
    assert run(code, MLX_ARGRED_BACKEND="stock").stdout.split() == ["stock", "stock"]
    assert "must be 'stock' or unset but is 'metal'" in run(code, MLX_ARGRED_BACKEND="metal").stderr
