"""Seconds from a process's first call to its answer, on an NVIDIA GPU that is already awake."""

import os
import subprocess
import sys
from tempfile import TemporaryDirectory

from .table import Table

_PROGRAM = """
from time import perf_counter
import mlx.core as mx
import mlx_argred
x = mx.random.normal((1, 151936)).astype(mx.bfloat16)
mx.eval(x)
start = perf_counter()
mx.eval({})
print(perf_counter() - start)
"""

# Ours, and the nearest stock call.
CALLS = {
    "argmax": ("mlx_argred.argmax(x, -1)", "mx.argmax(x, -1)"),
    "top 50": ("mlx_argred.argtopk(x, 50)", "mx.argpartition(x, -50)[..., -50:]"),
    "sampler": ("mlx_argred.lm.make_sampler(0.7, 0.9, top_k=50)(x)", "mx.random.categorical(x)"),
}


def first_call(call: str, cache: str) -> str:
    command = [sys.executable, "-c", _PROGRAM.format(call)]
    # NVIDIA's compiler has a cache of its own, which would hide most of a first call.
    folders = {"MLX_PTX_CACHE_DIR": cache, "CUDA_CACHE_PATH": cache}
    output = subprocess.check_output(command, env=os.environ | folders)
    return f"{float(output):.3f}"


def main() -> None:
    print(f"{__doc__}\n")
    table = Table()
    for name, (ours, stock) in CALLS.items():
        with TemporaryDirectory() as cache:
            runs = {"ours, first ever": ours, "ours, later": ours, "MLX": stock}
            table.add({"call": name} | {run: first_call(call, cache) for run, call in runs.items()})


if __name__ == "__main__":
    main()
