"""The CUDA cache's own logic, with stand-ins for MLX and NVRTC so that it needs no GPU."""

import mlx.core as mx
import pytest

from mlx_argred._backends.gpu import cuda_cache
from mlx_argred._core import mlx_quirks as quirks


def cached_name():
    definition = {"name": "plain", "header": "// header", "source": "out[0] = 1;"}
    return cuda_cache.cached_name(definition, "", quirks.Signature((mx.int32,), (mx.int32,)))


@pytest.fixture(autouse=True)
def compiles(monkeypatch, tmp_path):
    def generated(definition, _):
        paths = (tmp_path / (definition["name"] + suffix) for suffix in (".ptx", ".txt"))
        return quirks.GeneratedKernel(definition["header"] + definition["source"], "f", *paths)

    calls = []
    monkeypatch.setattr(
        quirks, "cuda_toolchain", lambda: quirks.CudaToolchain("sm_90", (13, 0), "1")
    )
    monkeypatch.setattr(quirks, "generated_cuda_kernel", generated)
    monkeypatch.setattr(cuda_cache, "compile_cubin", lambda *_: calls.append(1) or (b"code", "f"))
    return calls


def test_an_entry_is_compiled_once_and_again_when_damaged(compiles, tmp_path):
    name = cached_name()
    assert name.startswith("plain_")
    assert (cached_name(), len(compiles)) == (name, 1)
    (tmp_path / f"{name}.ptx").write_bytes(b"code")
    assert (cached_name(), len(compiles)) == (name, 2)


@pytest.mark.parametrize(
    ("owner", "step"),
    [(quirks, "cuda_toolchain"), (quirks, "generated_cuda_kernel"), (cuda_cache, "compile_cubin")],
)
def test_any_fault_leaves_the_compile_to_mlx(monkeypatch, owner, step):
    def fail(*_):
        raise RuntimeError

    monkeypatch.setattr(owner, step, fail)
    assert cached_name() == "plain"
