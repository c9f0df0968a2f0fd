"""The disk cache of CUDA kernels serves later processes, and never gives a wrong kernel."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import mlx_argred
from targets import needs_cuda

pytestmark = [pytest.mark.gpu, needs_cuda]

# Prints the answer, and how many kernels we compiled.
PROGRAM = """
import os, sys
import mlx.core as mx
import mlx_argred
from mlx_argred._backends.gpu import cuda_cache
compiled, compile_cubin = [], cuda_cache.compile_cubin
cuda_cache.compile_cubin = lambda *arguments: compiled.append(1) or compile_cubin(*arguments)
{}
print(mlx_argred.argmax(mx.array([1.0, 7, 3, 0] * 3)[::-1]).item(), len(compiled))
"""
COMPILED, LOADED = ["2", "1"], ["2", "0"]


def run(folder, before="", **options):
    settings = os.environ | {"MLX_PTX_CACHE_DIR": str(folder)}
    command = [sys.executable, "-c", PROGRAM.format(before)]
    return subprocess.run(
        command, env=settings, capture_output=True, text=True, **options
    ).stdout.split()


def entry(folder, suffix=".ptx"):
    (path,) = folder.glob(f"*argred*{suffix}")
    return path


def test_16_processes_may_start_at_once_and_a_later_one_compiles_nothing(tmp_path):
    with ThreadPoolExecutor(16) as pool:
        outputs = list(pool.map(run, [tmp_path] * 16))
    assert all(output in (COMPILED, LOADED) for output in outputs)
    assert len(list(tmp_path.glob("*argred*"))) == 2
    assert run(tmp_path) == LOADED


def test_a_process_that_is_killed_while_writing_leaves_no_entry(tmp_path):
    dying = """if True:
        from pathlib import Path
        write = Path.write_bytes
        def write_half(path, content):
            write(path, content if len(content) < 1000 else content[:1000])
            if len(content) >= 1000:
                os.kill(os.getpid(), 9)
        Path.write_bytes = write_half
    """
    assert run(tmp_path, dying) == []
    assert not list(tmp_path.glob("*argred*.ptx"))
    assert run(tmp_path) == COMPILED


@pytest.mark.parametrize("suffix", [".ptx", ".txt"])
def test_a_truncated_entry_is_compiled_again(tmp_path, suffix):
    assert run(tmp_path) == COMPILED
    path = entry(tmp_path, suffix)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    assert run(tmp_path) == COMPILED
    assert path.stat().st_size == len(whole)


def test_an_edited_header_gets_an_entry_of_its_own(tmp_path):
    shutil.copytree(Path(mlx_argred.__file__).parent, tmp_path / "mlx_argred")
    own_copy = "from mlx_argred._backends.gpu import source; from pathlib import Path\n"
    own_copy += (
        f"source.FOLDER = Path({str(tmp_path / 'mlx_argred/metal')!r}); source._read.cache_clear()"
    )
    assert run(tmp_path / "cache", own_copy) == COMPILED
    header = tmp_path / "mlx_argred/metal/reduce/arg_operator.h"
    header.write_text(header.read_text().replace("= best.index;", "= best.index + 100;"))
    assert run(tmp_path / "cache", own_copy) == ["102", "1"]


def test_another_architecture_gets_an_entry_of_its_own(tmp_path):
    older = "own = cuda_cache.quirks.cuda_toolchain()\n"
    older += "cuda_cache.quirks.cuda_toolchain = lambda: own._replace(architecture='sm_75')"
    run(tmp_path, older)
    assert entry(tmp_path).exists()
    assert run(tmp_path) == COMPILED


def test_mlx_compiles_when_a_damaged_entry_cannot_be_replaced(tmp_path):
    assert run(tmp_path) == COMPILED
    entry(tmp_path).write_bytes(b"damaged")
    # Permissions do not bind root, so the writing itself is made to fail.
    unwritable = "def refuse(*_): raise PermissionError\ncuda_cache._replace = refuse"
    assert run(tmp_path, unwritable)[0] == "2"
    assert entry(tmp_path).read_bytes() == b"damaged"


def test_mlx_compiles_when_the_folder_cannot_be_made(tmp_path):
    (tmp_path / "file").touch()
    assert run(tmp_path / "file" / "cache") == LOADED


def test_mlx_compiles_without_nvidias_binding(tmp_path):
    assert run(tmp_path, "sys.modules['cuda.bindings'] = None")[0] == "2"
    assert not list(tmp_path.glob("*argred*"))
