"""Compiles each CUDA kernel once for the machine, and leaves it where MLX looks before compiling.

MLX would take 2 s for each kernel in every process, mostly for headers that ours do not need. It
loads whatever file it finds, so a kernel takes the name of an entry only once that is verified.
"""

import hashlib
import os
from pathlib import Path
from typing import Any

from ..._core import mlx_quirks as quirks
from . import source

_OPTIONS = ("--device-as-default-execution-space", "--std=c++17")
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def cached_name(definition: dict[str, Any], header_text: str, signature: quirks.Signature) -> str:
    """A name under which MLX finds this kernel compiled, or else one under which it finds nothing.

    `definition` has the arguments of `mx.fast.cuda_kernel`. Its header names files, whose text is
    `header_text`.
    """
    plain: str = definition["name"]
    try:
        return _entry_name(definition, header_text, signature) or plain
    except Exception:  # the folder, NVIDIA's binding or a later MLX: MLX can still compile it
        return plain


def _entry_name(
    definition: dict[str, Any], header_text: str, signature: quirks.Signature
) -> str | None:
    if (toolchain := quirks.cuda_toolchain()) is None:
        return None
    prologue = f"#define ARGRED_MAX_RANK {quirks.MAX_KERNEL_RANK}\n"
    prologue += source.header(["platform/cuda_prologue.h"])
    decisive = (prologue, header_text, definition["source"], signature, toolchain, _OPTIONS)
    name = f"{definition['name']}_{hashlib.sha256(repr(decisive).encode()).hexdigest()[:32]}"
    kernel = quirks.generated_cuda_kernel({**definition, "name": name}, signature)
    if _is_whole(kernel):
        return name
    program = prologue + header_text + kernel.source.partition(definition["header"])[2]
    kernel.binary_path.parent.mkdir(parents=True, exist_ok=True)
    if os.access(kernel.binary_path.parent, os.W_OK):
        binary, symbol = compile_cubin(program, kernel.function, toolchain.architecture)
        names = f"{kernel.function}\t{symbol}\n".encode()
        _replace(kernel.names_path, names)
        _replace(kernel.binary_path, binary + _checksum(kernel, names, binary))
    return name if _is_whole(kernel) else None


class CompileError(Exception):
    """NVRTC's log. MLX's own compile then reports any fault in the source."""


def compile_cubin(program: str, function: str, architecture: str) -> tuple[bytes, str]:
    """The binary, and the symbol of `function` in it."""
    from cuda.bindings import nvrtc  # which takes 0.1 s, so a process with every entry skips it

    _, handle = nvrtc.nvrtcCreateProgram(program.encode(), b"kernel.cu", 0, [], [])
    try:
        nvrtc.nvrtcAddNameExpression(handle, function.encode())
        options = [option.encode() for option in (*_OPTIONS, f"--gpu-architecture={architecture}")]
        (status,) = nvrtc.nvrtcCompileProgram(handle, len(options), options)
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            log = bytearray(nvrtc.nvrtcGetProgramLogSize(handle)[1])
            nvrtc.nvrtcGetProgramLog(handle, log)
            raise CompileError(log.decode())
        binary = bytearray(nvrtc.nvrtcGetCUBINSize(handle)[1])
        nvrtc.nvrtcGetCUBIN(handle, binary)
        return bytes(binary), nvrtc.nvrtcGetLoweredName(handle, function.encode())[1].decode()
    finally:
        nvrtc.nvrtcDestroyProgram(handle)


def _is_whole(kernel: quirks.GeneratedKernel) -> bool:
    """An entry's checksum follows its binary, where CUDA's loader ignores it."""
    try:
        names, entry = kernel.names_path.read_bytes(), kernel.binary_path.read_bytes()
    except OSError:
        return False
    return entry[-_CHECKSUM_BYTES:] == _checksum(kernel, names, entry[:-_CHECKSUM_BYTES])


def _checksum(kernel: quirks.GeneratedKernel, names: bytes, binary: bytes) -> bytes:
    return hashlib.sha256(kernel.binary_path.name.encode() + names + binary).digest()


def _replace(path: Path, content: bytes) -> None:
    """No other process ever sees a part of `content`."""
    draft = path.with_name(f"argred_{os.urandom(16).hex()}.tmp")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
