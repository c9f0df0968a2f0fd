"""Kernel variants, put together from the files in `metal/`."""

import re
import zlib
from collections.abc import Callable, Sequence
from functools import cache, partial
from importlib.resources import files
from typing import cast

import mlx.core as mx

from ..base import Shape

Kernel = Callable[..., list[mx.array]]
Macros = tuple[tuple[str, str | int], ...]
Outputs = dict[str, tuple[Shape, mx.Dtype]]

_FOLDER = files("mlx_argred") / "metal"

# Headers move in front of the kernel. A part of a body stays where it is included.
_INCLUDE = re.compile(r'^#include "(.+\.h)"$', re.MULTILINE)
_PART = re.compile(r'^#include "(.+\.metal)"$', re.MULTILINE)


class Kernels:
    """Makes each variant once. `make_kernel` has the signature of `mx.fast.metal_kernel`."""

    def __init__(self, dialect: str, make_kernel: Callable[..., object]) -> None:
        self.dialect = dialect
        self._make_kernel = make_kernel
        self.variant = cache(self._make_variant)

    def launch(
        self,
        sources: tuple[str, ...],
        macros: Macros,
        outputs: Outputs,
        *,
        inputs: tuple[str, ...] = ("x",),
        groups: tuple[int, int, int],
        threads: tuple[int, int],
    ) -> Kernel:
        """A launch of whole threadgroups that still takes the input arrays and a stream.

        The last of `sources` is the kernel's body. Only they and `macros` are compiled in.
        """
        shapes, dtypes = zip(*outputs.values(), strict=True)
        return partial(
            self.variant(sources, macros, inputs, tuple(outputs)),
            output_shapes=shapes,
            output_dtypes=dtypes,
            grid=(groups[0] * threads[0], groups[1] * threads[1], groups[2]),
            threadgroup=(*threads, 1),
        )

    def header(self, names: Sequence[str]) -> str:
        """The prelude, and then these files and all that they include."""
        return _expand([f"prelude_{self.dialect}.h", *names], set())

    def _make_variant(
        self,
        sources: tuple[str, ...],
        macros: Macros,
        inputs: tuple[str, ...],
        outputs: tuple[str, ...],
    ) -> Kernel:
        *headers, body = sources
        macros = (*macros, ("OUTPUTS", ", ".join(outputs)))
        defines = "".join(f"#define ARGRED_{name} {value}\n" for name, value in macros)
        headers += _INCLUDE.findall(_read(body))
        text = defines + self.header(headers)
        # MLX copies and hashes the source at every call, which takes 4 us with the headers' text.
        # NVIDIA's compiler can read the files instead, but we cannot test that on Metal.
        paths = (_FOLDER / name for name in ("prelude_cuda.h", *headers))
        includes = defines + "".join(f'#include "{path}"\n' for path in paths)
        kernel = self._make_kernel(
            # MLX keeps compiled kernels by name.
            name=f"argred_{body.partition('.')[0]}_{zlib.crc32(text.encode()):08x}",
            input_names=inputs,
            output_names=outputs,
            header=includes if self.dialect == "cuda" else text,
            source=_with_parts(body),
            ensure_row_contiguous=False,
        )
        return cast(Kernel, kernel)


@cache
def _read(name: str) -> str:
    """A kernel file in as few bytes as will do, to be joined with others."""
    text = (_FOLDER / name).read_text(encoding="utf-8").replace("#pragma once", "")
    lines = (" ".join(line.partition("//")[0].split()) for line in text.splitlines())
    return "".join(f"{line}\n" for line in lines if line)


def _with_parts(name: str) -> str:
    return _PART.sub(lambda part: _with_parts(part[1]), _INCLUDE.sub("", _read(name)))


def _expand(names: Sequence[str], seen: set[str]) -> str:
    """The files, each once and after those it includes."""
    text = ""
    for name in names:
        if name not in seen:
            seen.add(name)
            text += _expand(_INCLUDE.findall(_read(name)), seen) + _INCLUDE.sub("", _read(name))
    return text
