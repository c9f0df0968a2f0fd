"""Kernel variants. Every launch of the package goes through here."""

import zlib
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import mlx.core as mx

from ..._core.mlx_quirks import Signature
from ..._core.requests import Outputs, Stream
from . import source
from .cuda_cache import cached_name
from .shrink import shrunk

# Takes `inputs`, a list of arrays, and gives the outputs.
Launch = Callable[..., list[mx.array]]
Macros = tuple[tuple[str, str | int], ...]
Parameters = tuple[tuple[str, mx.Dtype], ...]


class Kernels:
    """Makes each variant once. `make_kernel` has the signature of `mx.fast.metal_kernel`.

    `lazy` is False if its kernels run as soon as they are called, as the Metal checker's do.
    """

    def __init__(
        self,
        dialect: str,
        make_kernel: Callable[..., Any],
        *,
        shrink: bool = True,
        lazy: bool = True,
    ) -> None:
        self.dialect, self.lazy = dialect, lazy
        self._shrink = shrink
        self._make_kernel = make_kernel
        self.variant = cache(self._make_variant)

    def launch(
        self,
        sources: tuple[str, ...],
        macros: Macros,
        inputs: Parameters,
        outputs: Outputs,
        groups: tuple[int, int, int],
        threads: tuple[int, int],
        stream: Stream,
    ) -> Launch:
        """A launch of `groups` threadgroups of `threads` each.

        The last of `sources` is the kernel's body, and `macros` lack their prefix ARGRED_. Only
        those two and the dtypes are compiled in.
        """
        shapes, dtypes = zip(*outputs.values(), strict=True)
        return partial(
            self.variant(sources, macros, inputs, tuple(zip(outputs, dtypes, strict=True))),
            output_shapes=shapes,
            output_dtypes=dtypes,
            grid=(groups[0] * threads[0], groups[1] * threads[1], groups[2]),
            threadgroup=(*threads, 1),
            stream=stream,
        )

    def header(self, names: Sequence[str]) -> str:
        """The platform's prelude, and then these files and all that they include."""
        return source.header([f"platform/{self.dialect}.h", *names])

    def _make_variant(
        self, sources: tuple[str, ...], macros: Macros, inputs: Parameters, outputs: Parameters
    ) -> Launch:
        *headers, body = sources
        macros = (*macros, ("OUTPUTS", ", ".join(name for name, _ in outputs)))
        defines = "".join(f"#define ARGRED_{name} {value}\n" for name, value in macros)
        headers += source.headers_of(body)
        text, code = defines + self.header(headers), source.body(body)
        stem = body.partition(".")[0].replace("/", "_")
        definition = {
            "name": f"argred_{stem}_{zlib.crc32((text + code).encode()):08x}",
            "input_names": [name for name, _ in inputs],
            "output_names": [name for name, _ in outputs],
            "header": text,
            "source": code,
            "ensure_row_contiguous": False,
        }
        # MLX copies and hashes the source at every launch. NVIDIA's compiler can read the headers
        # from their files, but we cannot test that on Metal.
        if self.dialect == "cuda":
            paths = (source.FOLDER / name for name in ("platform/cuda.h", *headers))
            definition["header"] = defines + "".join(f'#include "{path}"\n' for path in paths)
            dtypes = (tuple(dtype for _, dtype in names) for names in (inputs, outputs))
            definition["name"] = cached_name(definition, text, Signature(*dtypes))
        elif self._shrink:
            definition["header"], definition["source"] = shrunk(text, code, dict(inputs + outputs))
        kernel: Launch = self._make_kernel(**definition)
        return kernel
