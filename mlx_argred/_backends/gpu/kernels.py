"""Kernel variants, put together from the files in `metal/`."""

import re
import zlib
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import NamedTuple, cast

import mlx.core as mx

Kernel = Callable[..., list[mx.array]]
KernelFactory = Callable[..., object]  # mx.fast.metal_kernel, or one with its signature

_INCLUDE = re.compile(r'^#include "(.+)"$', re.MULTILINE)


class Variant(NamedTuple):
    """What is compiled into a kernel. Sizes are not: they arrive with each launch."""

    body: str
    operator: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    macros: tuple[tuple[str, str | int], ...]


class Kernels:
    """Makes each variant once, with the prelude of `dialect`."""

    def __init__(self, dialect: str, make_kernel: KernelFactory) -> None:
        self.dialect = dialect
        self._make_kernel = make_kernel
        self.get = cache(self._make)

    def _make(self, variant: Variant) -> Kernel:
        prelude, body = f"prelude_{self.dialect}.h", _read(variant.body)
        macros = (*variant.macros, ("OUTPUTS", ", ".join(variant.outputs)))
        header = "".join(f"#define ARGRED_{name} {value}\n" for name, value in macros)
        header += _expand([prelude, variant.operator, *_INCLUDE.findall(body)], set())
        kernel = self._make_kernel(
            # MLX keeps compiled kernels by name.
            name=f"argred_{variant.body.partition('.')[0]}_{zlib.crc32(header.encode()):08x}",
            input_names=variant.inputs,
            output_names=variant.outputs,
            header=header,
            source=_INCLUDE.sub("", body),
            ensure_row_contiguous=False,
        )
        return cast(Kernel, kernel)


@cache
def _read(name: str) -> str:
    """A kernel file without comments or indentation: MLX copies and hashes it at every call."""
    text = (files("mlx_argred") / "metal" / name).read_text(encoding="utf-8")
    lines = (" ".join(line.partition("//")[0].split()) for line in text.splitlines())
    return "".join(f"{line}\n" for line in lines if line)


def _expand(names: list[str], seen: set[str]) -> str:
    """The files, each once and after those it includes."""
    text = ""
    for name in names:
        if name not in seen:
            seen.add(name)
            text += _expand(_INCLUDE.findall(_read(name)), seen) + _INCLUDE.sub("", _read(name))
    return text
